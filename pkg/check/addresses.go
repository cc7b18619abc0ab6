package check

import (
	"net/netip"
	"slices"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleHostBits = source.Rule{
		Name: "subnet-host-bits",
		Doc:  "A host-local `subnet` or an IPv4 route's `dst` has host bits set.",
	}
	ruleRangeEmpty    = source.Rule{Name: "range-empty", Doc: "A range has no address to hand out."}
	ruleRangeOutside  = source.Rule{Name: "range-outside-subnet", Doc: "An end of a range is outside its subnet."}
	ruleRangeConflict = source.Rule{
		Name: "range-conflict",
		Doc:  "One network's ranges or addresses overlap, or a host-local range set mixes IPv4 and IPv6.",
	}
	ruleExcludeOutside = source.Rule{
		Name: "exclude-outside-subnet",
		Doc:  "A whereabouts exclusion is outside its range.",
	}
	ruleReserved = source.Rule{
		Name: "address-reserved",
		Doc:  "A pod would get the gateway's, the subnet's or the broadcast address.",
	}
	ruleUnsupported = source.Rule{Name: "key-unsupported", Doc: "The baked whereabouts refuses a key."}

	addressRules = []source.Rule{
		ruleHostBits, ruleRangeEmpty, ruleRangeOutside, ruleRangeConflict, ruleExcludeOutside, ruleReserved,
		ruleUnsupported,
	}
)

func checkAddresses(c *checker, n *network) {
	a := n.addressing
	switch a.typ {
	case "host-local":
		c.checkHostLocal(a)
	case cniconf.Whereabouts:
		c.checkWhereabouts(a)
		c.checkStatic(a)
	case "static":
		c.checkStatic(a)
	default:
		return
	}
	c.checkOwnOverlaps(a)
	c.checkRoutes(a)
	c.checkIPv6MTU(n)
}

func (c *checker) checkHostLocal(a addressing) {
	ipam := a.ipam
	if !ipam.has("subnet") {
		if sets := ipam.value("ranges"); (sets == nil || sets.Kind == source.List && len(sets.Items) == 0) &&
			!a.owner.has("runtimeConfig") {
			c.errorf(ruleIPAMMissing, ipam.placeOfMissing("subnet"),
				"host-local has no addresses to hand out, so pods would not start; give it subnet or ranges")
		} else {
			c.reportStrayKeys(ipam, "subnet", "ranges", "rangeStart", "rangeEnd", "gateway")
		}
	}
	for _, set := range ipam.list("ranges") {
		if set.Kind == source.List && len(set.Items) == 0 {
			c.errorf(ruleRangeEmpty, set.Pos,
				"host-local refuses an empty range set, so pods would not start; remove it")
		}
		c.requireInEach(set.Items, "subnet", "host-local")
	}
	for i, s := range a.subnets {
		if i > 0 && a.subnets[i-1].set == s.set && a.subnets[i-1].prefix.Addr().Is4() != s.prefix.Addr().Is4() {
			c.errorf(ruleRangeConflict, s.pos(),
				"host-local refuses IPv4 and IPv6 in one range set, so pods would not start; "+
					"give each family its own inner list, as in [[{…}], [{…}]]")
		}
		if s.prefix != s.prefix.Masked() {
			c.errorf(ruleHostBits, s.pos(),
				"host-local wants the network's address in subnet, so pods would not start; %s",
				suggest.DidYouMean(s.prefix.Masked().String()))
		}
		if !c.checkSubnetSize(s) {
			continue
		}
		if !s.prefix.Contains(s.gateway) {
			c.errorf(ruleGateway, s.at("gateway"),
				"host-local refuses the gateway %s, which is outside %s, so pods would not start; "+
					"use an address of that subnet", s.gateway, s.prefix.Masked())
		}
		c.checkRange(s, "rangeStart", "rangeEnd", "pods would not start")
	}
}

// reportStrayKeys is for the keys that describe the single range, when only the list is given.
func (c *checker) reportStrayKeys(ipam config, single, list string, keys ...string) {
	for _, key := range keys {
		if ipam.has(key) {
			c.warnf(ruleKeyIgnored, ipam.keyAt(key),
				"here %s applies only to a %s beside it, so it has no effect; move it into an entry of %s",
				key, single, list)
		}
	}
}

func (c *checker) requireInEach(items []*source.Node, key, reader string) {
	for _, item := range items {
		if entry := (config{item}); item.Kind == source.Map && !entry.has(key) {
			c.errorf(ruleKeyRequired, entry.placeOfMissing(key),
				"%s needs %s in this entry, so pods would not start; add it", reader, key)
		}
	}
}

func (c *checker) checkSubnetSize(s subnet) bool {
	longest := s.prefix.Addr().BitLen() - 2
	if s.prefix.Bits() > longest {
		c.errorf(ruleRangeEmpty, s.pos(),
			"%s is too small to hand out addresses from, so pods would not start; "+
				"use /%d or shorter, or static for a single address", s.prefix, longest)
	}
	return s.prefix.Bits() <= longest
}

func (c *checker) checkRange(s subnet, startKey, endKey, outcome string) {
	all, inside := spanOf(s.prefix), true
	for i, end := range []netip.Addr{s.First, s.Last} {
		if !end.IsValid() || s.prefix.Contains(end) {
			continue
		}
		key, usable := []string{startKey, endKey}[i], span{First: all.First.Next(), Last: all.Last.Prev()}
		if key == "range_start" && end.Less(all.First) || key == "range_end" && all.Last.Less(end) {
			c.warnf(ruleRangeOutside, s.at(key),
				"%s is outside %s, so whereabouts goes to that end of the subnet; use one from %s",
				end, s.prefix.Masked(), usable)
		} else {
			c.errorf(ruleRangeOutside, s.at(key), "%s is outside %s, so %s; use one from %s",
				end, s.prefix.Masked(), outcome, usable)
		}
		inside = false
	}
	switch {
	case !inside || !s.First.IsValid():
	case !s.IsValid():
		key := endKey
		if !s.has(key) {
			key = startKey
		}
		c.errorf(ruleRangeEmpty, s.at(key),
			"the range starts at %s, after its end %s, so %s; put the lower address first", s.First, s.Last, outcome)
	case len(s.free()) == 0:
		c.reportf(!s.hasSiblings, ruleRangeEmpty, s.pos(),
			"the gateway or the exclusions take all of %s, so no pod gets an address from it; widen the range", s.span)
	case s.key == "subnet" && s.First.Is4() && s.First == all.First:
		c.warnf(ruleReserved, s.at(startKey), "the first pod gets %s, the subnet's own address; start at %s",
			s.First, s.First.Next())
	case s.key == "subnet" && s.Last.Is4() && s.Last == all.Last:
		c.warnf(ruleReserved, s.at(endKey), "in time a pod gets %s, the subnet's broadcast address; end at %s",
			s.Last, s.Last.Prev())
	}
}

func (c *checker) checkStatic(a addressing) {
	c.requireInEach(a.ipam.list("addresses"), "address", a.typ)
	for _, s := range a.subnets {
		if !s.isStatic() {
			continue
		}
		all := spanOf(s.prefix)
		switch addr := s.First; {
		case addr == s.gateway:
			c.warnf(ruleReserved, s.pos(),
				"the pod's address is also its gateway, so it cannot reach beyond its subnet; change one")
		case addr.IsMulticast() || addr.IsUnspecified():
			c.warnf(ruleReserved, s.pos(), "%s is not an address for one host; give the pod its own", addr)
		case addr.Is4() && s.prefix.Bits() < 31 && (addr == all.First || addr == all.Last):
			c.warnf(ruleReserved, s.pos(),
				"%s stands for the whole of %s, so other hosts may not answer it; use one from %s",
				addr, s.prefix.Masked(), span{First: all.First.Next(), Last: all.Last.Prev()})
		}
	}
}

func (c *checker) checkOwnOverlaps(a addressing) {
	if len(a.subnets) < 2 || a.typ == cniconf.Whereabouts {
		return
	}
	sorted := slices.DeleteFunc(slices.Clone(a.subnets), func(s subnet) bool { return !s.IsValid() })
	slices.SortStableFunc(sorted, func(x, y subnet) int { return x.First.Compare(y.First) })
	var reach subnet
	for _, s := range sorted {
		// The kernel takes one IPv4 address twice if the prefix lengths differ.
		if reach.IsValid() && reach.Holds(s.First) && (!s.isStatic() || s.First.Is6() || s.prefix == reach.prefix) {
			later := slices.MaxFunc([]source.Position{s.pos(), reach.pos()}, source.Position.Compare)
			c.errorf(ruleRangeConflict, later, "%s and %s overlap, so pods would not start; keep them apart",
				reach.span, s.span)
		}
		if reach.Last.Less(s.Last) {
			reach = s
		}
	}
}

func (c *checker) checkIPv6MTU(n *network) {
	for _, p := range n.plugins {
		mtu := p.integer("mtu")
		if minLinkMTU <= mtu && mtu < minIPv6MTU && p.known != nil && p.known.keys["mtu"] == anMTU &&
			n.addressing.hasFamily(netip.IPv6Loopback()) {
			c.errorf(ruleValueRange, p.at("mtu"),
				"Linux turns IPv6 off on an interface with an MTU of %d, so pods cannot have their IPv6 address; "+
					"use %d or more", mtu, minIPv6MTU)
		}
	}
}
