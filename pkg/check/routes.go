package check

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleGateway = source.Rule{Name: "gateway-outside-subnet", Doc: "A gateway is in none of the pod's subnets."}
	ruleRoute   = source.Rule{
		Name: "route-invalid",
		Doc:  "The kernel refuses a route as a duplicate, or for its gateway's family or its scope.",
	}

	routeRules = []source.Rule{ruleGateway, ruleRoute}
)

// scopeLink is the kernel's number for routes that need no gateway.
const scopeLink = 253

// route is what makes two routes the same to the kernel.
type route struct {
	dst             netip.Prefix
	via             netip.Addr
	table, priority int64
}

// router follows a pod's routes in the order in which its plugin adds them.
type router struct {
	addressing
	addsRoutes bool
	added      map[route]bool
	// direct holds the routes through which a later gateway can be reached.
	direct []netip.Prefix
	// used holds the gateways that a route goes through.
	used []netip.Addr
}

func (c *checker) checkRoutes(a addressing) {
	// A plugin that is not known here may never add the routes, nor does sriov on a device with a DPDK driver.
	r := router{addressing: a, addsRoutes: a.owner.known != nil && !a.owner.is("sriov")}
	r.certain = r.certain && r.addsRoutes
	entries := a.ipam.list("routes")
	if len(entries) > 0 {
		r.added = make(map[route]bool, len(entries))
		c.requireInEach(entries, "dst", a.typ)
	}
	for _, entry := range entries {
		c.checkRoute(&r, config{entry})
	}
	if a.typ != "host-local" && a.whole {
		c.checkGateways(&r)
	}
}

func (c *checker) checkRoute(r *router, entry config) {
	dst, via := parseCIDR(entry.str("dst")), parseIP(entry.str("gw"))
	if !dst.IsValid() || !via.IsValid() && entry.str("gw") != "" {
		return
	}
	certain := r.addsRoutes
	if dst.Addr().Is4() && dst != dst.Masked() {
		c.reportf(certain, ruleHostBits, entry.at("dst"),
			"the kernel wants the network's address in a route, so pods would not start; %s",
			suggest.DidYouMean(dst.Masked().String()))
	}
	switch {
	case !via.IsValid():
		via = r.gatewayOf(dst.Addr())
		if via.IsValid() && !r.reachesThroughRoutes(via) {
			r.used = append(r.used, via)
		}
	case via.Is4() != dst.Addr().Is4():
		c.reportf(certain, ruleRoute, entry.at("gw"),
			"the route to %s has a gateway of the other family, so pods would not start; use one of the same", dst)
	case via.IsUnspecified():
		via = netip.Addr{}
	case r.whole && !r.reachesThroughRoutes(via):
		c.reportOffLink(r.certain, entry.at("gw"), via, r.addressing)
	case r.isGivenFirst(via):
		c.warnf(ruleReserved, entry.at("gw"),
			"the first pod gets %s, the address of this route's gateway; start the range after it", via)
	}
	scope := entry.integer("scope")
	if !via.IsValid() && (dst.Addr().Is6() || scope == scopeLink) {
		r.direct = append(r.direct, dst)
	}
	if via.Is4() && scope >= scopeLink {
		c.reportf(certain, ruleRoute, entry.at("scope"),
			"a route of scope %d cannot go through a gateway, and this one gets %s, so pods would not start; "+
				"remove scope", scope, via)
	}
	key := route{dst.Masked(), via, entry.integer("table"), entry.integer("priority")}
	if r.added[key] {
		c.reportf(certain, ruleRoute, entry.Pos,
			"the route to %s is given twice and the kernel refuses the second, so pods would not start; remove one",
			dst)
	}
	// The plugin looks only for a default route that names its gateway, and otherwise adds its own.
	if r.owner.is("bridge") && r.owner.isTrue("isDefaultGateway") && via.IsValid() && !r.added[key] &&
		key == (route{dst: netip.PrefixFrom(dst.Addr(), 0).Masked(), via: via}) && !r.namesDefaultGateway(dst) {
		c.errorf(ruleRoute, entry.Pos,
			"isDefaultGateway adds this route too and the kernel refuses the second, so pods would not start; "+
				"remove one of the two")
	}
	r.added[key] = true
}

// isGivenFirst leaves whereabouts' own gateway to the rule that knows it.
func (r *router) isGivenFirst(addr netip.Addr) bool {
	return slices.ContainsFunc(r.subnets, func(s subnet) bool {
		if s.isStatic() || !s.Holds(addr) || addr == s.gateway ||
			r.owner.isGateway() && addr == s.bridgeAddress().Addr() {
			return false
		}
		free := s.free()
		return len(free) > 0 && free[0].First == addr
	})
}

func (a addressing) namesDefaultGateway(dst netip.Prefix) bool {
	return slices.ContainsFunc(a.ipam.list("routes"), func(entry *source.Node) bool {
		return parseCIDR(config{entry}.str("dst")) == dst && config{entry}.str("gw") != ""
	})
}

// gatewayOf is the one that comes with the pod's address of a family, if any does. A route without gw gets it.
func (a addressing) gatewayOf(family netip.Addr) netip.Addr {
	for _, s := range a.subnets {
		gateway := s.gateway
		if a.owner.isGateway() {
			gateway = s.bridgeAddress().Addr()
		}
		if gateway.BitLen() == family.BitLen() {
			return gateway
		}
	}
	return netip.Addr{}
}

// bridgeAddress is the address that a bridge takes as the gateway of s.
func (s subnet) bridgeAddress() netip.Prefix {
	return netip.PrefixFrom(cmp.Or(s.gateway, s.prefix.Masked().Addr().Next()), s.prefix.Bits())
}

func (r *router) reachesThroughRoutes(addr netip.Addr) bool {
	return r.reaches(addr) || slices.ContainsFunc(r.direct, func(dst netip.Prefix) bool { return dst.Contains(addr) })
}

// checkGateways is for static and whereabouts, which pass on any gateway unseen.
func (c *checker) checkGateways(r *router) {
	check := func(holder config) {
		gateway := parseIP(holder.str("gateway"))
		if !gateway.IsValid() {
			return
		}
		used := slices.Contains(r.used, gateway) ||
			!r.reachesThroughRoutes(gateway) && r.owner.is("bridge") && r.owner.isTrue("isDefaultGateway")
		// ptp adds a route to its gateway, though only after those of ipam.
		if used || !r.reachesThroughRoutes(gateway) && !r.owner.is("ptp") {
			c.reportOffLink(used && r.certain, holder.at("gateway"), gateway, r.addressing)
		}
	}
	if r.typ == cniconf.Whereabouts {
		check(r.ipam)
	}
	for _, s := range r.subnets {
		if s.isStatic() {
			check(s.config)
		}
	}
}

func (c *checker) reportOffLink(certain bool, pos source.Position, gateway netip.Addr, a addressing) {
	outcome := "no route can go through it"
	if certain {
		outcome = "its route cannot be added and pods would not start"
	}
	c.reportf(certain, ruleGateway, pos, "the gateway %s is outside %s, so %s; use an address on the pod's subnet",
		gateway, a.subnetsText(), outcome)
}
