package check

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/source"
)

// addressing is what a network's IPAM gives to pods, as far as its config says.
type addressing struct {
	// owner is the plugin that calls IPAM.
	owner plugin
	ipam  config
	typ   string
	// subnets holds those that parse.
	subnets []subnet
	// whole says that subnets is not empty and lacks nothing that was written.
	whole bool
	// certain says further that a pod cannot replace the addresses, and that the owner applies them.
	certain bool
}

// subnet is one host-local or whereabouts range, or one static address.
type subnet struct {
	// config holds the subnet's own keys, and key names the one with its prefix.
	config
	key    string
	prefix netip.Prefix
	// span is the addresses to hand out, before exclusions.
	span
	// gateway is the zero value if there is none.
	gateway netip.Addr
	// set numbers the subnets of which a pod gets one address.
	set         int
	hasSiblings bool
}

type span = cniconf.Span

// The device reads addresses in the same way.
var (
	spanOf        = cniconf.SpanOf
	parseIP       = cniconf.ParseIP
	parseCIDR     = cniconf.ParseCIDR
	parseIPOrCIDR = cniconf.ParseIPOrCIDR
)

// hostsOf is a subnet less its own address and IPv4's broadcast address.
func hostsOf(prefix netip.Prefix) span {
	hosts := spanOf(prefix)
	if hosts.First = hosts.First.Next(); hosts.Last.Is4() {
		hosts.Last = hosts.Last.Prev()
	}
	return hosts
}

func newAddressing(plugins []plugin) addressing {
	index := slices.IndexFunc(plugins, func(p plugin) bool { return p.callsIPAM() && p.ipamType() != "" })
	if index < 0 {
		return addressing{}
	}
	owner := plugins[index]
	a := addressing{owner: owner, ipam: owner.child("ipam"), typ: owner.ipamType(), whole: true}
	switch a.typ {
	case "host-local":
		if a.ipam.has("subnet") {
			a.addHostLocal(a.ipam, 0, false)
		}
		for i, set := range a.ipam.list("ranges") {
			a.whole = a.whole && set.Kind == source.List
			for _, item := range set.Items {
				a.addHostLocal(config{item}, i+1, len(set.Items) > 1)
			}
		}
	case cniconf.Whereabouts:
		if a.ipam.str("range") != "" {
			a.addWhereabouts(a.ipam)
		}
		for _, item := range a.ipam.list("ipRanges") {
			a.addWhereabouts(config{item})
		}
		fallthrough
	case "static":
		for _, item := range a.ipam.list("addresses") {
			a.addStatic(config{item})
		}
	}
	a.whole = a.whole && len(a.subnets) > 0
	replaceable := a.typ == "static" && (owner.declares("ips") || owner.hasArguments())
	a.certain = a.whole && !replaceable && owner.known != nil
	return a
}

func (a *addressing) add(s subnet) {
	if s.prefix.IsValid() {
		a.subnets = append(a.subnets, s)
	} else {
		a.whole = false
	}
}

func (a *addressing) addHostLocal(entry config, set int, hasSiblings bool) {
	s := subnet{
		config: entry, key: "subnet", prefix: parseCIDR(entry.str("subnet")), set: set, hasSiblings: hasSiblings,
	}
	if s.prefix.IsValid() {
		hosts := hostsOf(s.prefix)
		s.gateway = s.addrOr("gateway", hosts.First)
		s.span = span{First: s.addrOr("rangeStart", hosts.First), Last: s.addrOr("rangeEnd", hosts.Last)}
	}
	a.add(s)
}

func (a *addressing) addWhereabouts(entry config) {
	written := entry.asRange()
	s := subnet{config: entry, key: "range", prefix: written.Subnet(), set: len(a.subnets)}
	if s.prefix.IsValid() {
		s.span = written.Span()
		if gateway := parseIP(a.ipam.str("gateway")); gateway.BitLen() == s.prefix.Addr().BitLen() {
			s.gateway = gateway
		}
	}
	a.add(s)
}

func (c config) asRange() cniconf.Range {
	r := cniconf.Range{Text: c.str("range"), Start: c.str("range_start"), End: c.str("range_end")}
	for _, item := range c.list("exclude") {
		r.Exclude = append(r.Exclude, item.Str())
	}
	return r
}

func (a *addressing) addStatic(entry config) {
	prefix := parseCIDR(entry.str("address"))
	a.add(subnet{
		config: entry, key: "address", prefix: prefix, span: span{First: prefix.Addr(), Last: prefix.Addr()},
		gateway: parseIP(entry.str("gateway")), set: len(a.subnets),
	})
}

func (c config) addrOr(key string, fallback netip.Addr) netip.Addr {
	if text := c.str(key); text != "" {
		if addr := parseIP(text); addr.IsValid() {
			return addr
		}
	}
	return fallback
}

func (s subnet) pos() source.Position { return s.at(s.key) }

func (s subnet) isStatic() bool { return s.key == "address" }

// free is the addresses that pods can get from s.
func (s subnet) free() []span {
	if !s.IsValid() || !s.prefix.Contains(s.First) || !s.prefix.Contains(s.Last) {
		return nil
	}
	var holes []span
	if s.key == "subnet" {
		holes = append(holes, span{First: s.gateway, Last: s.gateway})
	}
	if s.key == "range" {
		holes = s.asRange().Holes()
	}
	return s.Without(holes)
}

// reaches reports whether a pod can send to addr without a gateway.
func (a addressing) reaches(addr netip.Addr) bool {
	return addr.Is6() && addr.IsLinkLocalUnicast() ||
		slices.ContainsFunc(a.subnets, func(s subnet) bool { return s.prefix.Contains(addr) })
}

func (a addressing) hasFamily(of netip.Addr) bool {
	return slices.ContainsFunc(a.subnets, func(s subnet) bool { return s.prefix.Addr().Is4() == of.Is4() })
}

func (a addressing) hasSeveralInAFamily() bool {
	firstSet := map[bool]int{}
	for _, s := range a.subnets {
		if s.key == "range" {
			continue
		}
		set, seen := firstSet[s.prefix.Addr().Is4()]
		if seen && set != s.set {
			return true
		}
		firstSet[s.prefix.Addr().Is4()] = s.set
	}
	return false
}

// subnetsText names the first few subnets, for a message.
func (a addressing) subnetsText() string {
	var names []string
	for _, s := range a.subnets[:min(len(a.subnets), 4)] {
		names = append(names, s.prefix.Masked().String())
	}
	return strings.Join(slices.Compact(names), " or ")
}
