package check

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleNeverDefault = source.Rule{
		Name: "default-route-annotation",
		Doc:  "`" + device.DefaultRouteAnnotation + "` is misspelt, misplaced or has an unknown value.",
	}
	ruleDefaultTaken = source.Rule{
		Name: "default-route-taken",
		Doc:  "A pod loses the cluster's DNS and services to another network's default route.",
	}

	defaultRouteRules = []source.Rule{ruleNeverDefault, ruleDefaultTaken}
)

func (n *network) isNeverDefault() bool {
	return n.Annotations[device.DefaultRouteAnnotation] == device.DefaultRouteNever
}

// checkNeverDefault reads the keys as written, since the reader drops others with our prefix.
func checkNeverDefault(c *checker, n *network) {
	const key, outcome = device.DefaultRouteAnnotation, "so the network may take its pods' default route"
	if value := n.Annotations[key]; value != "" && !n.isNeverDefault() {
		c.errorf(ruleNeverDefault, n.Tree.At("metadata", "annotations", key),
			"%s cannot be %q, and a device refuses the network's pods; write %q, or leave it empty",
			key, value, device.DefaultRouteNever)
	}
	if field := n.Tree.Get("metadata", "labels").Field(key); field != nil && !n.isNeverDefault() {
		c.errorf(ruleNeverDefault, field.Pos, "as a label this does nothing, %s; move it to the annotations", outcome)
	}
	if annotations := n.Tree.Get("metadata", "annotations"); annotations != nil {
		for _, field := range annotations.Fields {
			if meant, certain := meansNeverDefault(field); meant && field.Key != key {
				c.reportf(certain, ruleNeverDefault, field.Pos, "netlayer does not know this annotation, %s; %s",
					outcome, suggest.DidYouMean(key))
			}
		}
	}
}

// meansNeverDefault is certain only of a key that names netlayer, as any other may be another tool's.
func meansNeverDefault(field source.Field) (meant, certain bool) {
	key, never := strings.ToLower(field.Key), strings.EqualFold(field.Value.Str(), device.DefaultRouteNever)
	if suggest.Closest(key, []string{device.DefaultRouteAnnotation}) != "" {
		return true, true
	}
	domain, name := path.Split(device.DefaultRouteAnnotation)
	hasName := suggest.Closest(path.Base(key), []string{name}) != ""
	if !strings.HasPrefix(key, "netlayer") {
		return hasName && never, false
	}
	hasWord := slices.ContainsFunc([]string{"default", "route", "gateway"},
		func(word string) bool { return strings.Contains(key, word) })
	return hasName || hasWord && (never || strings.HasPrefix(key, domain)), true
}

// checkNeverDefaultOn takes an object or a template that is not a network.
func (c *checker) checkNeverDefaultOn(kind string, holder *source.Node) {
	annotations := holder.Get("metadata", "annotations")
	if annotations == nil {
		return
	}
	for _, field := range annotations.Fields {
		if meant, _ := meansNeverDefault(field); meant && !c.isOnANetwork(field) {
			c.warnf(ruleNeverDefault, field.Pos, "on a %s this annotation does nothing; put %s on the network",
				kind, device.DefaultRouteAnnotation)
		}
	}
}

// isOnANetwork finds an annotation that a kustomization gives to every object.
func (c *checker) isOnANetwork(field source.Field) bool {
	return slices.ContainsFunc(c.networks, func(n *network) bool {
		own := n.Tree.Get("metadata", "annotations").Field(field.Key)
		return own != nil && own.Pos == field.Pos
	})
}

// checkPrimaryRequest judges the network of a default-network annotation.
func (c *checker) checkPrimaryRequest(s config) {
	id := networkID{cmp.Or(s.str("namespace"), device.DefaultNetworkNamespace), s.str("name")}
	if n := c.nearestNetwork(id, s.Pos.File); n != nil && n.isNeverDefault() {
		c.reportf(c.inOneCluster(s.Pos, n.Tree.Pos), ruleRequest, s.at("name"),
			"%s never takes the default route, so a pod with it as its default network would not start; "+
				"ask for it in %s", n.ID(), device.NetworksAnnotation)
	}
}

// checkClusterRoutes warns once of a pod whose way to the cluster's DNS leads out by another network, and reports
// whether it did.
func (c *checker) checkClusterRoutes(podSpec config, selections []config, routings []routing) bool {
	const (
		outcome = "so the pod loses the cluster's DNS and services"
		keep    = "set keep_cluster_routes = true under [multus]"
	)
	switch policy := podSpec.str("dnsPolicy"); {
	case policy == "None" || policy == "Default":
		return false
	case c.spec == nil:
		return !mayChangeRoutes(podSpec) && c.checkSecondDefault(selections, routings)
	case c.spec.Multus.KeepClusterRoutes || c.platform().Primary.RoutesRanges:
		return false
	}
	ranges := map[int][]netip.Prefix{}
	for _, prefix := range c.spec.ClusterRanges() {
		ranges[prefix.Addr().BitLen()] = append(ranges[prefix.Addr().BitLen()], prefix)
	}
	for _, r := range routings {
		for _, item := range r.selection.list("default-route") {
			if ranges[parseIP(item.Str()).BitLen()] != nil && !r.network.isNeverDefault() && !r.network.isVFIO() {
				c.warnf(ruleDefaultTaken, item.Pos, "this replaces the default route of eth0, %s; %s", outcome, keep)
				return true
			}
		}
	}
	for _, r := range routings {
		if ranges[netip.IPv6Unspecified().BitLen()] != nil && slices.ContainsFunc(r.routes, r.isMissedBySBR) {
			c.warnf(ruleDefaultTaken, r.pos,
				`the route of %s to ::/0 merges with that of eth0 before sbr can move it, %s at times; `+
					`give it "priority": 2048, or %s`, r.network.ID(), outcome, keep)
			return true
		}
		for _, p := range r.mainRoutes() {
			switch family := ranges[p.dst.Addr().BitLen()]; {
			case family == nil:
			case p.beatsDefault():
				how := "its route to " + p.dst.String()
				if p.entry == r.owner.config {
					how = "isDefaultGateway"
				}
				c.warnf(ruleDefaultTaken, r.pos,
					"%s takes the default route by %s, %s; give it the annotation %s = %q, or %s",
					r.network.ID(), how, outcome, device.DefaultRouteAnnotation, device.DefaultRouteNever, keep)
				return true
			case slices.Contains(family, p.dst) && !r.reaches(p.dst.Addr()):
				c.warnf(ruleDefaultTaken, r.pos, "%s routes %s, which is a range of the cluster, so the pod loses "+
					"the services or pods there; remove the route", r.network.ID(), p.dst)
				return true
			// eth0 may have a route of its own to the pods, and the spec does not say which range is theirs.
			case p.dst.Bits() > 0 && !slices.ContainsFunc(family, func(inner netip.Prefix) bool {
				return inner.Bits() <= p.dst.Bits() || !p.dst.Contains(inner.Addr())
			}):
				c.warnf(ruleDefaultTaken, r.pos, "%s routes %s, which holds the cluster's ranges, %s; narrow it, or %s",
					r.network.ID(), p.dst, outcome, keep)
				return true
			}
		}
	}
	return false
}

// checkSecondDefault knows neither the primary network nor its ranges. So it leaves alone a pod that chooses its
// default route, and IPv6, for which most clusters have no route to lose.
func (c *checker) checkSecondDefault(selections []config, routings []routing) (found bool) {
	if slices.ContainsFunc(selections, func(s config) bool { return s.has("default-route") }) {
		return false
	}
	takes := func(p podRoute) bool { return p.dst.Addr().Is4() && p.beatsDefault() }
	for _, r := range routings {
		routes := r.mainRoutes()
		if i := slices.IndexFunc(routes, takes); i >= 0 {
			c.warnf(ruleDefaultTaken, routes[i].pos,
				"this takes the default route from eth0, so pods lose the cluster's DNS and services unless the "+
					"primary network routes those apart; route only the subnets behind this network, or chain sbr")
			found = true
		}
	}
	return found
}

// isMissedBySBR is true of a route that the kernel makes a next hop of the IPv6 default route of eth0.
func (r routing) isMissedBySBR(p podRoute) bool {
	return r.sbr.Node != nil && r.moved && !r.network.isNeverDefault() &&
		p.dst.Bits() == 0 && p.via.Is6() && p.table == 0 && p.priority == usualIPv6Metric
}

// beatsDefault reports whether p takes traffic from the default route of eth0. Of two routes with one metric, the later
// wins in IPv4, and they share the traffic in IPv6.
func (p podRoute) beatsDefault() bool {
	return device.IsDefaultRoute(p.dst) &&
		(p.dst.Bits() > 0 || p.priority == 0 || p.dst.Addr().Is6() && p.priority <= usualIPv6Metric)
}
