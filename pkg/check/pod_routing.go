package check

import (
	"net/netip"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/source"
)

// These are the kernel's numbers.
const (
	mainTable, fallbackTable = 254, 253
	// usualIPv6Metric is that of a route which names none, as a primary network's default route does not. IPv4's is 0.
	usualIPv6Metric = 1024
	// directIPv6Metric is that of the route to an interface's own subnet. IPv4's is 0.
	directIPv6Metric = 256
)

// routing is what one network does to the routes of one pod.
type routing struct {
	attachment
	selection config
	// addressing has the addresses that the pod asks for, and is whole only if their gateways are known too.
	addressing
	// routes has table 0 for the main one, and the metric that the kernel gives.
	routes []podRoute
	// sbr is the zero value if the network has none.
	sbr plugin
	// moved says that sbr or vrf takes the routes out of the main table.
	moved bool
}

type podRoute struct {
	route
	// entry is the route's own, or the plugin's config for the one that isDefaultGateway adds.
	entry config
	pos   source.Position
}

// hasUnknownEffects is true of a network with a plugin that may do as it likes with routes and DNS.
func (n *network) hasUnknownEffects() bool {
	return slices.ContainsFunc(n.plugins, func(p plugin) bool {
		return p.known == nil && (p.typ == "route-override" || !slices.Contains(otherAdjusters, p.typ))
	})
}

func newRouting(a attachment, s config) routing {
	r, n := routing{attachment: a, selection: s}, a.network
	if n.isVFIO() || n.addressing.owner.known == nil || n.hasUnknownEffects() {
		return r
	}
	for _, p := range n.plugins {
		if p.is("sbr") {
			r.sbr = p
		}
		r.moved = r.moved || p.is("vrf") || p.is("sbr") && !p.has("table")
	}
	// Only the site knows which routes its server names.
	if n.addressing.typ != "dhcp" {
		r.addressing = n.addressing.forPod(s)
		r.readRoutes()
	}
	return r
}

// forPod adds the addresses that a pod asks of static IPAM, which come without a gateway.
func (a addressing) forPod(s config) addressing {
	if ips := s.list("ips"); a.typ == "static" && len(ips) > 0 {
		if a.owner.declares("ips") || len(a.ipam.list("addresses")) == 0 {
			a.subnets, a.whole = nil, true
		}
		a.subnets = slices.Clip(a.subnets)
		for _, item := range ips {
			a.add(subnet{prefix: parseCIDR(item.Str()), set: len(a.subnets)})
		}
	}
	isUnread := func(holder config) bool { return holder.has("gateway") && !parseIP(holder.str("gateway")).IsValid() }
	a.whole = a.whole && !s.has("cni-args") && !a.owner.hasArguments() &&
		!a.owner.isTrue("useInterfaceNetwork") && !isUnread(a.ipam) &&
		!slices.ContainsFunc(a.subnets, func(s subnet) bool { return isUnread(s.config) }) &&
		// That file may hold a gateway and routes.
		(a.typ != cniconf.Whereabouts || !a.ipam.has("configuration_path"))
	return a
}

func (r *routing) readRoutes() {
	for _, item := range r.ipam.list("routes") {
		entry := config{item}
		dst, via := parseCIDR(entry.str("dst")), parseIP(entry.str("gw"))
		isUnread := func(key string) bool { return entry.has(key) && entry.value(key).Kind != source.Number }
		switch {
		case !dst.IsValid() || !via.IsValid() && entry.str("gw") != "" || isUnread("table") || isUnread("priority"):
			r.whole = false
			continue
		case !via.IsValid():
			via = r.gatewayOf(dst.Addr())
		case via.IsUnspecified():
			via = netip.Addr{}
		}
		r.addRoute(route{dst.Masked(), via, entry.integer("table"), entry.integer("priority")}, entry, entry.at("dst"))
	}
	if !r.owner.is("bridge") || !r.owner.isTrue("isDefaultGateway") {
		return
	}
	for _, everywhere := range []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		dst := netip.PrefixFrom(everywhere, 0)
		if r.hasFamily(everywhere) && !r.namesDefaultGateway(dst) {
			r.addRoute(route{dst: dst, via: r.gatewayOf(everywhere)}, r.owner.config,
				r.owner.keyAt("isDefaultGateway"))
		}
	}
}

func (r *routing) addRoute(added route, entry config, pos source.Position) {
	if added.table == mainTable {
		added.table = 0
	}
	if added.priority == 0 && added.dst.Addr().Is6() {
		added.priority = usualIPv6Metric
	}
	if !r.network.isNeverDefault() || !device.IsDefaultRoute(added.dst) || added.table != 0 || r.moved {
		r.routes = append(r.routes, podRoute{added, entry, pos})
	}
}

// mainRoutes are those that a packet follows when nothing picks another table.
func (r routing) mainRoutes() []podRoute {
	return slices.DeleteFunc(slices.Clone(r.routes), func(p podRoute) bool { return r.moved || p.table != 0 })
}

// ownSubnets are those that the pod is sure to be on, which leaves out a choice among several.
func (r routing) ownSubnets() (own []netip.Prefix) {
	first, mixed := map[int]netip.Prefix{}, map[int]bool{}
	for _, s := range r.subnets {
		if other, seen := first[s.set]; !seen {
			first[s.set] = s.prefix
		} else if s.hasSiblings && other != s.prefix {
			mixed[s.set] = true
		}
	}
	for _, s := range r.subnets {
		if r.whole && !mixed[s.set] {
			own = append(own, s.prefix.Masked())
		}
	}
	return own
}

// overOwnSubnets picks the routes that win over the interface's direct ones.
func (r routing) overOwnSubnets(routes []podRoute) []podRoute {
	own := map[netip.Prefix]bool{}
	for _, prefix := range r.ownSubnets() {
		own[prefix] = true
	}
	return slices.DeleteFunc(slices.Clone(routes), func(p podRoute) bool {
		return !own[p.dst] || p.table != 0 || !p.beatsDirect()
	})
}

// needsNoGateway is true of an interface that hands every packet to the node, whatever its next hop.
func (r routing) needsNoGateway() bool {
	return r.owner.is("ipvlan") && r.owner.str("mode") != "" && r.owner.str("mode") != "l2" ||
		r.owner.is("dummy", "tap")
}

// beatsDirect reports whether p wins over an interface's own route to the same subnet. In IPv4, a plugin's route goes
// ahead of others with its metric.
func (p podRoute) beatsDirect() bool {
	return p.via.IsValid() && (p.priority == 0 || p.dst.Addr().Is6() && p.priority < directIPv6Metric)
}
