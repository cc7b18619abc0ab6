package check

import (
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleNotInImage = source.Rule{
		Name: "plugin-not-in-image",
		Doc:  "Neither the layer nor the platform has a network's plugin, or its DHCP daemon.",
	}
	ruleUnavailable = source.Rule{
		Name: "plugin-unavailable",
		Doc:  "The spec's `plugins` names a plugin that has no source.",
	}

	imageRules = []source.Rule{ruleNotInImage, ruleUnavailable}
)

// dhcpSocket is the dhcp plugin's default, which the device leads to its own daemon.
const dhcpSocket = "/run/cni/dhcp.sock"

func checkInstalled(c *checker) {
	if c.spec == nil {
		return
	}
	for _, item := range c.spec.Tree.Get("plugins").Elements() {
		if name := item.Str(); name != "" && !c.canBake(name) {
			c.errorf(ruleUnavailable, item.Pos, "%q is not a reference plugin, so it cannot be baked; %s",
				name, c.assetCure(name))
		}
	}
	for _, n := range c.networks {
		for _, p := range n.plugins {
			if p.poolName() == "" {
				c.checkInImage(p.value("type"))
			}
			c.checkInImage(p.child("ipam").value("type"))
			if socket := p.child("ipam").str("daemonSocketPath"); p.ipamType() == "dhcp" && socket != "" &&
				socket != dhcpSocket {
				c.warnf(ruleNotInImage, p.child("ipam").at("daemonSocketPath"),
					"the image's DHCP daemon does not listen at %s, so pods start only if you run another there; "+
						"remove daemonSocketPath", socket)
			}
		}
	}
}

func (c *checker) checkInImage(typ *source.Node) {
	name := typ.Str()
	// OVN-Kubernetes installs its own plugin, and no other build of it would do. A typo has its own rule.
	if name == "" || name == ovnOverlay || c.canBake(name) || c.meantType(name) != "" {
		return
	}
	c.warnf(ruleNotInImage, typ.Pos,
		"the plugin %q is not in the image, so pods on this network start only if something else installs it; %s",
		name, c.assetCure(name))
}

func (c *checker) canBake(name string) bool {
	_, hasAsset := c.spec.Assets[name]
	return hasAsset || cniassets.IsReference(name) || name == cniconf.Whereabouts && c.runsWhereabouts()
}

func (c *checker) runsWhereabouts() bool {
	return c.spec != nil && cniconf.RunsWhereabouts(c.spec.Plugins, c.spec.Assets)
}

func (c *checker) assetCure(name string) string {
	if name == cniconf.Whereabouts {
		return `add "whereabouts" to the spec's plugins`
	}
	if near := suggest.Closest(name, slices.Concat(cniassets.ReferencePlugins(), []string{cniconf.Whereabouts},
		slices.Sorted(maps.Keys(c.spec.Assets)))); near != "" {
		return suggest.DidYouMean(near)
	}
	cure := "name its binary, archive or Go module under [assets." + name + "]"
	if name == cniconf.SRIOV {
		cure += ", or give the network a pool, which needs no plugin"
	}
	return cure
}
