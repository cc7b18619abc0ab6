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

// usualIPv6Metric is that of a route which names none, as a primary network's default route does not. IPv4's is 0.
const usualIPv6Metric = 1024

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

// checkClusterRoutes warns once of a pod whose way to the cluster's DNS leads out by another network.
func (c *checker) checkClusterRoutes(podSpec config, selections []config, attachments []attachment) {
	const (
		outcome = "so the pod loses the cluster's DNS and services"
		keep    = "set keep_cluster_routes = true under [multus]"
	)
	if policy := podSpec.str("dnsPolicy"); c.spec == nil || c.spec.Multus.KeepClusterRoutes ||
		c.platform().Primary.RoutesRanges || policy == "None" || policy == "Default" {
		return
	}
	ranges := c.spec.ClusterRanges()
	matters := func(address netip.Addr) bool {
		return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Addr().BitLen() == address.BitLen() })
	}
	attachments = slices.DeleteFunc(slices.Clone(attachments), func(a attachment) bool {
		return a.network.isNeverDefault() || a.network.isVFIO()
	})
	for _, a := range attachments {
		for _, item := range selections[a.place].list("default-route") {
			if matters(parseIP(item.Str())) {
				c.warnf(ruleDefaultTaken, item.Pos, "this replaces the default route of eth0, %s; %s", outcome, keep)
				return
			}
		}
	}
	for _, a := range attachments {
		if how := a.network.takesDefaultRoute(matters); how != "" {
			c.warnf(ruleDefaultTaken, a.pos, "%s takes the default route %s, %s; give it the annotation %s = %q, or %s",
				a.network.ID(), how, outcome, device.DefaultRouteAnnotation, device.DefaultRouteNever, keep)
			return
		}
	}
}

// takesDefaultRoute says how the network does so, for a family that matters. Of two routes with one metric, the later
// wins in IPv4, and they share the traffic in IPv6.
func (n *network) takesDefaultRoute(matters func(netip.Addr) bool) (how string) {
	a := n.addressing
	// These move the routes to a table of their own.
	if a.owner.known == nil || slices.ContainsFunc(n.plugins, func(p plugin) bool {
		return p.is("vrf") || p.is("sbr") && !p.has("table")
	}) {
		return ""
	}
	// Only the site knows whether its server names a router.
	if a.typ == "dhcp" {
		return ""
	}
	for _, item := range a.ipam.list("routes") {
		entry := config{item}
		dst, metric := parseCIDR(entry.str("dst")), entry.integer("priority")
		wins := dst.Bits() > 0 || metric == 0 || dst.Addr().Is6() && metric <= usualIPv6Metric
		if device.IsDefaultRoute(dst) && wins && entry.integer("table") == 0 && matters(dst.Addr()) {
			return "by its route to " + dst.String()
		}
	}
	if a.owner.is("bridge") && a.owner.isTrue("isDefaultGateway") &&
		slices.ContainsFunc(a.subnets, func(s subnet) bool { return matters(s.prefix.Addr()) }) {
		return "by isDefaultGateway"
	}
	return ""
}
