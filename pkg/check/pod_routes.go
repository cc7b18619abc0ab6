package check

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleRouteShadowed = source.Rule{
		Name: "route-shadowed",
		Doc:  "A route hides a pod's own subnet, or another network's route.",
	}
	ruleNoGateway = source.Rule{
		Name: "gateway-missing",
		Doc:  "A pod's route, or sbr's table, gets no gateway.",
	}

	podRouteRules = []source.Rule{ruleRouteShadowed, ruleNoGateway, ruleDNSIgnored}
)

// checkPodRoutes judges what is sound in a network until a pod uses it. A finding in a network says nothing of the pod,
// so that those of many pods are one.
func (c *checker) checkPodRoutes(p pod, podSpec config, selections []config, attachments []attachment, onPrimary bool) {
	// A guest has routes and a resolver of its own.
	if p.isMachine() {
		return
	}
	routings := make([]routing, len(attachments))
	for i, a := range attachments {
		routings[i] = newRouting(a, selections[a.place])
		c.checkDNS(a.network, podSpec)
		c.checkPTPRoutes(routings[i])
		c.checkRequestAfterSBR(routings[i])
	}
	taken := onPrimary && c.checkClusterRoutes(podSpec, selections, routings)
	if mayChangeRoutes(podSpec) {
		return
	}
	users := map[netip.Prefix]int{}
	for _, r := range routings {
		for _, own := range slices.Compact(r.ownSubnets()) {
			users[own]++
		}
	}
	for _, r := range routings {
		c.checkOwnSubnets(r)
		// Without a gateway, sbr still tells apart interfaces on one subnet.
		if !c.checkDirectRoutes(r) &&
			!slices.ContainsFunc(r.ownSubnets(), func(own netip.Prefix) bool { return users[own] > 1 }) {
			c.checkSBRGateway(r)
		}
	}
	c.checkRivalRoutes(routings, taken)
	// The pod's own default network may make tables and rules too.
	if onPrimary && len(attachments) == len(selections) {
		c.checkTables(routings)
	}
}

// mayChangeRoutes is true of a pod that can finish the work itself, as many do in an init container.
func mayChangeRoutes(podSpec config) bool {
	isNetAdmin := func(name *source.Node) bool { return strings.TrimPrefix(name.Str(), "CAP_") == "NET_ADMIN" }
	return slices.ContainsFunc(slices.Concat(podSpec.list("initContainers"), podSpec.list("containers")),
		func(container *source.Node) bool {
			rights := config{container}.child("securityContext")
			return rights.isTrue("privileged") ||
				slices.ContainsFunc(rights.child("capabilities").list("add"), isNetAdmin)
		})
}

func (c *checker) checkPTPRoutes(r routing) {
	if !r.owner.is("ptp") {
		return
	}
	for _, p := range r.overOwnSubnets(r.routes) {
		if p.dst.Addr().Is4() {
			c.errorf(ruleRoute, p.pos,
				"ptp adds its own route to %s and the kernel refuses it after this one, so pods would not start; "+
					"remove the route", p.dst)
		}
	}
}

func (c *checker) checkOwnSubnets(r routing) {
	// Here the node is the gateway, or neighbours are meant to be kept apart.
	if mode := r.owner.str("mode"); r.owner.isGateway() || r.owner.isTrue("portIsolation") || r.needsNoGateway() ||
		r.owner.is("ptp") || r.owner.is("macvlan") && (mode == "private" || mode == "vepa") {
		return
	}
	for _, p := range r.overOwnSubnets(r.mainRoutes()) {
		c.warnf(ruleRouteShadowed, p.pos,
			"%s is the pod's own subnet and this route goes ahead of the direct one, "+
				"so neighbours are reached only if a gateway passes the traffic back; remove the route", p.dst)
	}
}

// checkDirectRoutes finds the routes that were meant to have a gateway, and reports whether there are any.
func (c *checker) checkDirectRoutes(r routing) (found bool) {
	if !r.whole || r.needsNoGateway() || r.selection.has("default-route") {
		return false
	}
	for _, p := range r.routes {
		to := p.dst.Addr()
		if p.via.IsValid() || p.entry.str("gw") != "" || p.entry.has("scope") || to.IsMulticast() || !r.hasFamily(to) {
			continue
		}
		const outcome = "so pods look for every host of %s on their own segment; give the route a gw"
		switch {
		case r.network.addressing.gatewayOf(to).IsValid() && !r.reaches(to):
			c.warnf(ruleNoGateway, p.pos, "a pod's ips replace the addresses here and their gateway, "+outcome, p.dst)
		case device.IsDefaultRoute(p.dst):
			c.warnf(ruleNoGateway, p.pos, "neither this route nor the pod's address has a gateway, "+outcome, p.dst)
		default:
			continue
		}
		found = true
	}
	return found
}

func (c *checker) checkSBRGateway(r routing) {
	if r.sbr.Node == nil || r.sbr.has("table") || !r.whole || r.needsNoGateway() || r.selection.has("default-route") {
		return
	}
	hasDefault := func(family netip.Addr) bool {
		return slices.ContainsFunc(r.sbr.list("gateways"), func(item *source.Node) bool {
			gateway := parseIP(item.Str())
			return !gateway.IsValid() || gateway.BitLen() == family.BitLen()
		}) || r.gatewayOf(family).IsValid()
	}
	for _, p := range r.routes {
		if p.via.Is6() && p.via.IsLinkLocalUnicast() && p.table == 0 && !hasDefault(p.via) {
			c.warnf(ruleNoGateway, p.entry.at("gw"),
				"sbr copies to its table only the routes through the pod's subnet, so not this one; "+
					"use the router's address on that subnet")
			return
		}
	}
	// Beside IPv4, an IPv6 address is often for the segment alone.
	family, cure := netip.IPv4Unspecified(), `{"dst": "0.0.0.0/0", "gw": "GATEWAY"}`
	if !r.hasFamily(family) {
		// The priority keeps it apart from the default route of eth0.
		family, cure = netip.IPv6Unspecified(), `{"dst": "::/0", "gw": "GATEWAY", "priority": 2048}`
	}
	if hasDefault(family) ||
		slices.ContainsFunc(r.routes, func(p podRoute) bool { return p.via.BitLen() == family.BitLen() }) {
		return
	}
	c.warnf(ruleNoGateway, r.sbr.at("type"),
		"the pod's address has no gateway, so sbr's table gets no default route and replies to other subnets leave "+
			"by eth0; add %s to the routes of ipam", cure)
}

// checkRequestAfterSBR knows that Multus adds a pod's default route to the main table, after all plugins.
func (c *checker) checkRequestAfterSBR(r routing) {
	if r.sbr.Node == nil || r.sbr.has("table") || r.sbr.isTrue("addSourceHints") || r.network.isNeverDefault() {
		return
	}
	for _, item := range r.selection.list("default-route") {
		if gateway := parseIP(item.Str()); gateway.IsGlobalUnicast() {
			c.reportf(c.inOneCluster(item.Pos, r.network.Tree.Pos), ruleRequest, item.Pos,
				"sbr takes the routes of %s out of the main table, so Multus finds no way to %s "+
					"and the pod would not start; remove default-route or sbr", r.network.ID(), gateway)
		}
	}
}

// checkRivalRoutes compares a pod's networks. It leaves out default routes if taken says that they have a finding.
func (c *checker) checkRivalRoutes(routings []routing, taken bool) {
	type claim struct {
		network *network
		via     netip.Addr
	}
	direct, claims := map[netip.Prefix]*network{}, map[route]claim{}
	for _, r := range routings {
		for _, own := range r.ownSubnets() {
			if !r.moved {
				direct[own] = r.network
			}
		}
		// The request settles which default route counts.
		taken = taken || r.selection.has("default-route")
	}
	for _, r := range routings {
		for _, p := range r.mainRoutes() {
			// A program names the interface for these.
			to := p.dst.Addr()
			if to.IsMulticast() || to.IsLinkLocalUnicast() || taken && device.IsDefaultRoute(p.dst) {
				continue
			}
			if other := direct[p.dst]; other != nil && p.beatsDirect() && !r.reaches(to) {
				c.warnf(ruleRouteShadowed, r.pos,
					"the pod is on %s by %s, but %s routes that subnet through a gateway (%s), which wins; "+
						`give that route a "priority" over %d`,
					p.dst, other.ID(), r.network.ID(), p.pos, directIPv6Metric)
				break
			}
			key := route{dst: p.dst, priority: p.priority}
			if other, seen := claims[key]; seen && other.network != r.network && other.via != p.via {
				outcome := "only the later one is used"
				if to.Is6() {
					outcome = "the pod may use either"
				}
				c.warnf(ruleRouteShadowed, r.pos,
					`%s and %s (%s) both have a route to %s, so %s; give one a "priority", or chain sbr`,
					other.network.ID(), r.network.ID(), p.pos, p.dst, outcome)
				break
			}
			claims[key] = claim{r.network, p.via}
		}
	}
}

// checkTables pairs the routes that name a table with the plugins that send packets there.
func (c *checker) checkTables(routings []routing) {
	filled, read := map[int64]bool{}, map[int64]bool{0: true, mainTable: true, fallbackTable: true}
	for _, r := range routings {
		// sbr and vrf then pick a table themselves, and an unknown plugin may do anything.
		if r.moved || r.network.hasUnknownEffects() || r.sbr.Node != nil && r.sbr.integer("table") == 0 {
			return
		}
		read[r.sbr.integer("table")] = true
		for _, p := range r.routes {
			filled[p.table] = true
		}
	}
	for _, r := range routings {
		if i := slices.IndexFunc(r.routes, func(p podRoute) bool { return !read[p.table] }); i >= 0 {
			c.warnf(ruleKeyIgnored, r.routes[i].entry.keyAt("table"),
				`no rule sends a pod's packets to table %d, so its routes are not used; remove table, `+
					`or chain {"type": "sbr", "table": %[1]d}`, r.routes[i].table)
		} else if table := r.sbr.integer("table"); table != 0 && table != mainTable && r.whole && !filled[table] {
			c.warnf(ruleNoGateway, r.sbr.keyAt("table"),
				`with table, sbr adds no routes and none names table %d, so replies to other subnets leave by eth0; `+
					`remove table, or add "table": %[1]d to the routes of ipam`, table)
		}
	}
}
