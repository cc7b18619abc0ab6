package check

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleRequest = source.Rule{
		Name: "request-unfit",
		Doc: "A pod's `ips`, `mac`, `portMappings` or `default-route`, or a KubeVirt virtual machine, " +
			"does not fit its network.",
	}
	ruleRequestTwice = source.Rule{Name: "request-repeated", Doc: "Several pods would get one address on one network."}

	requestRules = []source.Rule{ruleRequest, ruleRequestTwice}
)

// requestCapabilities pairs each request of a pod with the capability that carries it to a plugin.
var requestCapabilities = [][2]string{
	{"ips", "ips"},
	{"mac", "mac"},
	{"portMappings", "portMappings"},
	{"bandwidth", "bandwidth"},
	{"infiniband-guid", "infinibandGUID"},
}

func (c *checker) checkRequests(s config, n *network) {
	// Without a spec, a NAD in another file may not be the one that the pod meets.
	certain := c.inOneCluster(s.Pos, n.Tree.Pos)
	first := n.plugins[0]
	c.checkCapabilities(s, n)
	if s.str("mac") != "" && first.is("ipvlan") {
		hasTuning := slices.ContainsFunc(n.plugins, func(p plugin) bool { return p.is("tuning") })
		c.reportf(certain && hasTuning, ruleRequest, s.keyAt("mac"),
			"%s is an ipvlan network, whose interfaces cannot have their own MAC address; remove mac, or use macvlan",
			n.ID())
	}
	if n.isNeverDefault() && s.has("default-route") {
		c.reportf(certain, ruleRequest, s.keyAt("default-route"),
			"%s never takes the default route, so the pod would not start; remove default-route, "+
				"or the network's annotation %s", n.ID(), device.DefaultRouteAnnotation)
		return
	}
	if n.isVFIO() && len(s.list("default-route")) > 0 {
		c.errorf(ruleRequest, s.keyAt("default-route"),
			"%s gives a vfio device and no interface to route through, so the pod would not start; "+
				"remove default-route", n.ID())
		return
	}
	c.warnIf(!certain, func() { c.checkPassedValues(s, n) })
	a := n.addressing
	switch ips := s.list("ips"); {
	case a.typ == "static":
		a = c.checkStaticRequest(s, n, certain)
	case len(ips) == 0:
	case first.is(ovnOverlay) && first.str("subnets") != "":
		c.reportf(certain && first.str("role") != "primary", ruleRequest, s.keyAt("ips"),
			"OVN-Kubernetes refuses ips on %s, which has subnets, so the pod would not start; remove one of the two",
			n.ID())
	case first.is(ovnOverlay):
		c.requestedSubnets(ips, n, certain)
	case a.typ == "host-local":
		c.checkHostLocalRequest(ips, n, certain)
	case a.typ == cniconf.Whereabouts:
		if len(c.requestedSubnets(ips, n, certain)) == len(ips) && slices.ContainsFunc(a.subnets, func(s subnet) bool {
			return !s.isStatic()
		}) {
			c.warnf(ruleRequest, s.keyAt("ips"),
				"whereabouts does not reserve these addresses, and gives the pod one from the range of %s too; "+
					"use a network with static IPAM", n.ID())
		}
		a.whole = false
	case a.typ == "dhcp" || first.known != nil && first.givesNoAddress() && len(n.plugins) == 1:
		c.warnf(ruleRequest, s.keyAt("ips"),
			"%s has no IPAM that takes a pod's requested addresses, so ips has no effect; "+
				"give it static or host-local IPAM", n.ID())
	}
	for _, item := range s.list("default-route") {
		// To the kernel, 0.0.0.0 means a route with no gateway.
		if gateway := parseIP(item.Str()); gateway.IsValid() && gateway != netip.IPv4Unspecified() && a.whole &&
			!a.reaches(gateway) && !a.hasLinkRouteTo(gateway) {
			c.reportOffLink(certain && a.certain, item.Pos, gateway, a)
		}
	}
}

// hasLinkRouteTo finds a route with a scope, which may make a gateway outside the subnet a neighbour.
func (a addressing) hasLinkRouteTo(gateway netip.Addr) bool {
	return slices.ContainsFunc(a.ipam.list("routes"), func(item *source.Node) bool {
		entry := config{item}
		return entry.has("scope") && parseCIDR(entry.str("dst")).Contains(gateway)
	})
}

// checkPassedValues judges what Multus passes on unseen, for each plugin that takes it.
func (c *checker) checkPassedValues(s config, n *network) {
	for _, p := range n.plugins {
		switch {
		case p.is("bridge", "macvlan", "tuning", "ovs", "sriov") && s.str("mac") != "":
			checkUnicastMAC(c, setting{s.value("mac"), "mac", "Multus"})
		case p.is("bandwidth") && p.declares("bandwidth") && !p.has("ingressRate") && !p.has("egressRate"):
			c.checkLimits(n, p, s.child("bandwidth"))
		case p.is("portmap") && p.declares("portMappings"):
			for _, item := range s.list("portMappings") {
				for _, key := range []string{"hostPort", "containerPort"} {
					if mapping := (config{item}); mapping.str(key) == "" &&
						(mapping.integer(key) < 1 || mapping.integer(key) > math.MaxUint16) {
						c.errorf(ruleRequest, mapping.at(key),
							"portmap needs a %s from 1 to 65535, so the pod would not start; give it one", key)
					}
				}
			}
		}
	}
}

func (c *checker) checkCapabilities(s config, n *network) {
	// These read the pod's annotation themselves, or may.
	if first := n.plugins[0]; first.known == nil || first.is(ovnOverlay) {
		return
	}
	for _, pair := range requestCapabilities {
		key, capability := pair[0], pair[1]
		// Each of these has a finding of its own, which a capability would not cure.
		if key == "mac" && n.plugins[0].is("ipvlan") || key == "ips" && n.addressing.typ == cniconf.Whereabouts {
			continue
		}
		if !s.has(key) || slices.ContainsFunc(n.plugins, func(p plugin) bool {
			return p.declares(capability) && (key != "ips" || p.callsIPAM())
		}) {
			continue
		}
		outcome := "has no effect"
		if key == "ips" || key == "mac" {
			// That path works, which is enough for a network that the pod may never meet.
			if c.borrowed[n.Network] != nil {
				continue
			}
			outcome = "reaches the plugin only by a path that Multus has deprecated"
		}
		c.warnf(ruleCapability, s.keyAt(key),
			`%s does not declare the capability where it is needed, so %s %s; `+
				`give the plugin that handles it "capabilities": {%q: true}`, n.ID(), key, outcome, capability)
	}
}

// requestedSubnets is for static, whereabouts and OVN-Kubernetes, which take only addresses with a prefix length.
func (c *checker) requestedSubnets(ips []*source.Node, n *network, certain bool) (subnets []subnet) {
	for _, item := range ips {
		if prefix := parseCIDR(item.Str()); prefix.IsValid() {
			subnets = append(subnets, subnet{prefix: prefix})
		} else if addr := parseIP(item.Str()); addr.IsValid() {
			c.reportf(certain, ruleRequest, item.Pos,
				"%s on %s wants a prefix length, so the pod would not start; add it, as in %q",
				cmp.Or(n.addressing.typ, n.plugins[0].typ), n.ID(), withUsualLength(addr))
		}
	}
	return subnets
}

// checkStaticRequest returns the addressing that this pod ends up with.
func (c *checker) checkStaticRequest(s config, n *network, certain bool) addressing {
	a, ips := n.addressing, s.list("ips")
	if s.has("cni-args") || a.owner.hasArguments() {
		return addressing{}
	}
	if len(ips) == 0 {
		if !s.has("ips") && len(a.ipam.list("addresses")) == 0 && !a.owner.isTrue("useInterfaceNetwork") {
			c.reportf(certain && a.owner.known != nil, ruleRequest, s.at("name"),
				`%s has static IPAM with no addresses and the pod gives none, so it would not start; `+
					`use the JSON form, with "ips": ["ADDRESS/LENGTH"]`, n.ID())
		}
		return a
	}
	requested := c.requestedSubnets(ips, n, certain)
	if a.owner.declares("ips") {
		a.subnets = nil
	}
	a.subnets = slices.Concat(a.subnets, requested)
	a.whole, a.certain = len(requested) == len(ips), a.owner.known != nil
	for _, entry := range a.ipam.list("routes") {
		via := parseIP(config{entry}.str("gw"))
		if !via.IsValid() || via.IsUnspecified() {
			break // a route without a gateway may lead to the later ones'
		}
		if a.whole && !a.reaches(via) {
			c.reportf(certain && a.certain, ruleRequest, s.at("ips"),
				"%s has a route through %s (%s), which is outside %s, so the pod would not start; "+
					"ask for an address on the gateway's subnet", n.ID(), via, entry.Pos, a.subnetsText())
			break
		}
	}
	return a
}

func (c *checker) checkHostLocalRequest(ips []*source.Node, n *network, certain bool) {
	if len(ips) > 1 {
		c.reportf(certain, ruleRequest, ips[1].Pos,
			"Multus passes several ips in a form that host-local cannot read, so the pod would not start; "+
				"ask for one, or use static IPAM")
		return
	}
	a, addr := n.addressing, parseIPOrCIDR(ips[0].Str()).Addr()
	holds := func(s subnet) bool { return s.Holds(addr) && addr != s.gateway }
	if addr.IsValid() && a.whole && !slices.ContainsFunc(a.subnets, holds) {
		c.reportf(certain, ruleRequest, ips[0].Pos,
			"%s is the gateway or outside the ranges of %s, so the pod would not start; ask for another from %s",
			addr, n.ID(), a.subnets[0].span)
	}
}

func (c *checker) checkDefaultRoutes(selections []config) {
	first := map[int]netip.Addr{}
	for _, s := range selections {
		for _, item := range s.list("default-route") {
			gateway := parseIP(item.Str())
			if other, taken := first[gateway.BitLen()]; taken && gateway.IsValid() {
				c.errorf(ruleRequest, item.Pos,
					"the pod already has %s as its default route and Multus allows one for each family, "+
						"so it would not start; keep one", other)
			}
			first[gateway.BitLen()] = gateway
		}
	}
}
