package check

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleClusterRange  = source.Rule{Name: "cluster-range-overlap", Doc: "A subnet overlaps the platform's default pod or service range: 10.42.0.0/16 and 10.43.0.0/16 on MicroShift and k3s, and 10.96.0.0/12 for kubeadm's services. Silence it if your cluster uses other ranges."}
	ruleClusterBridge = source.Rule{Name: "cluster-bridge", Doc: "The bridge plugin is pointed at a bridge of the platform's primary network: cni0 on k3s, which is also the plugin's default, or br-ex and br-int on MicroShift."}

	platformRules = []source.Rule{ruleClusterRange, ruleClusterBridge}
)

type clusterRange struct {
	users  string
	prefix netip.Prefix
}

var (
	edgeRanges    = []clusterRange{{"pods", netip.MustParsePrefix("10.42.0.0/16")}, {"services", netip.MustParsePrefix("10.43.0.0/16")}}
	clusterRanges = map[string][]clusterRange{
		"microshift": edgeRanges,
		"k3s":        edgeRanges,
		"kubeadm":    {{"services", netip.MustParsePrefix("10.96.0.0/12")}},
	}
	clusterBridges = map[string][]string{"microshift": {"br-ex", "br-int"}, "k3s": {"cni0"}}
)

func (c *checker) hasOneNode() bool { return c.spec != nil && c.spec.Platform == "microshift" }

func checkPlatform(c *checker) {
	if c.spec == nil {
		return
	}
	for _, n := range c.networks {
		for _, s := range n.addressing.subnets {
			c.checkClusterRanges(s.prefix, s.pos())
		}
		for _, p := range n.plugins {
			if p.is(ovnOverlay) {
				for text := range strings.SplitSeq(p.str("subnets"), ",") {
					c.checkClusterRanges(parseCIDR(strings.TrimSpace(text)), p.at("subnets"))
				}
			}
			if p.is("bridge") && slices.Contains(clusterBridges[c.spec.Platform], p.bridgeName()) {
				c.warnf(ruleClusterBridge, p.placeOfMissing("bridge"), "%s belongs to the primary network of %s, so pods would land on that network or not start; set bridge to a name of its own", p.bridgeName(), c.spec.Platform)
			}
		}
	}
}

func (c *checker) checkClusterRanges(prefix netip.Prefix, pos source.Position) {
	for _, taken := range clusterRanges[c.spec.Platform] {
		if prefix.Overlaps(taken.prefix) {
			c.warnf(ruleClusterRange, pos, "%s overlaps %s, where %s has its %s by default, so a pod on this network cannot reach some of them; use another subnet", prefix.Masked(), taken.prefix, c.spec.Platform, taken.users)
			return
		}
	}
}
