package check

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleClusterRange = source.Rule{
		Name: "cluster-range-overlap",
		Doc:  "A subnet overlaps `cluster_ranges`, by default " + byPlatform(rangesOf) + ".",
	}
	ruleClusterBridge = source.Rule{
		Name: "cluster-bridge",
		Doc: "The bridge plugin, whose default is " + cniconf.DefaultBridge +
			", is pointed at a bridge of the platform's primary network: " +
			byPlatform(func(n platform.PrimaryNetwork) []string { return n.Bridges }) + ".",
	}

	platformRules = []source.Rule{ruleClusterRange, ruleClusterBridge}
)

// byPlatform words a fact of each primary network for the manual.
func byPlatform(fact func(platform.PrimaryNetwork) []string) string {
	var parts []string
	for _, p := range platform.All {
		if values := fact(p.Primary); len(values) > 0 {
			parts = append(parts, strings.Join(values, " and ")+" on "+p.Title)
		}
	}
	return strings.Join(parts, "; ")
}

func rangesOf(primary platform.PrimaryNetwork) (ranges []string) {
	for _, prefix := range primary.Ranges() {
		ranges = append(ranges, prefix.String())
	}
	return ranges
}

// platform may be called only if there is a spec.
func (c *checker) platform() *platform.Platform { return platform.Named(c.spec.Platform) }

func (c *checker) hasOneNode() bool { return c.spec != nil && c.platform().SingleNode }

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
			if p.is("bridge") && slices.Contains(c.platform().Primary.Bridges, p.bridgeName()) {
				c.warnf(ruleClusterBridge, p.placeOfMissing("bridge"),
					"%s belongs to the primary network of %s, so pods would land on that network or not start; "+
						"set bridge to a name of its own", p.bridgeName(), c.spec.Platform)
			}
		}
	}
}

func (c *checker) checkClusterRanges(prefix netip.Prefix, pos source.Position) {
	if c.spec.Multus.ClusterRanges != nil {
		ranges := c.spec.ClusterRanges()
		if i := slices.IndexFunc(ranges, prefix.Overlaps); i >= 0 {
			c.warnf(ruleClusterRange, pos,
				"%s overlaps %s of cluster_ranges, so a pod on this network cannot reach some pods or services; "+
					"use another subnet", prefix.Masked(), ranges[i])
		}
		return
	}
	users, taken := "pods", c.platform().Primary.Pods
	if !prefix.Overlaps(taken) {
		users, taken = "services", c.platform().Primary.Services
	}
	if prefix.Overlaps(taken) {
		c.warnf(ruleClusterRange, pos,
			"%s overlaps %s, where %s has its %s by default, so a pod on this network cannot reach some of them; "+
				"use another subnet", prefix.Masked(), taken, c.spec.Platform, users)
	}
}
