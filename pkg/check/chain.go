package check

import (
	"slices"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleChainOrder = source.Rule{
		Name: "chain-order",
		Doc:  "A plugin is in the wrong place in its list, repeats another's work, or is swapped with an IPAM plugin.",
	}
	ruleChainNeeds = source.Rule{
		Name: "chain-mismatch",
		Doc:  "A plugin needs what the earlier ones do not give, such as a veth for bandwidth.",
	}

	chainRules = []source.Rule{ruleChainOrder, ruleChainNeeds}
)

// otherAdjusters are not in pluginTypes, but are known to be made for a later place in a list.
var otherAdjusters = []string{"ovs-mirror-consumer", "ovs-mirror-producer", "rdma", "route-override"}

func (c *checker) checkChain(n *network) {
	maker := ""
	for i, p := range n.plugins {
		if p.known == nil {
			if i == 0 && slices.Contains(otherAdjusters, p.typ) {
				c.warnf(ruleChainOrder, p.at("type"),
					"%s is made to follow another plugin and has none here; "+
						"in a list of plugins, put it after the one that makes the interface", p.typ)
			}
			continue
		}
		switch p.known.Role {
		case cniconf.Main:
			if maker != "" {
				c.errorf(ruleChainOrder, p.at("type"),
					"%s has already made the pod's interface, so %s cannot; give each interface a NAD of its own",
					maker, p.typ)
			}
			maker = p.typ
		case cniconf.Meta:
			if i > 0 && !p.is("tuning") && p.is(n.plugins[i-1].referenceType()) {
				c.warnf(ruleChainOrder, p.at("type"),
					"%s runs twice, and pods do not start if it finds its own work done; merge the two", p.typ)
			}
			if i == 0 {
				c.errorf(ruleChainOrder, p.at("type"),
					"%s adjusts the interface of an earlier plugin and has none here, so pods would not start; "+
						"in a list of plugins, put it after one such as bridge or macvlan", p.typ)
			}
		case cniconf.Addresses:
			// ipvlan, and perhaps plugins unknown here, take the addresses of the result before them.
			if rest := n.plugins[i+1:]; len(rest) == 0 || rest[0].known != nil && !rest[0].is("ipvlan") {
				c.errorf(ruleChainOrder, p.at("type"),
					`%s only chooses addresses and sets up no interface; name it inside a main plugin, `+
						`as "ipam": {"type": %q}`, p.typ, p.typ)
			}
		case cniconf.Standalone:
		}
	}
}

// maker is the plugin that made the interface which p adjusts. It is the zero
// plugin if an unknown one comes before p, as that may have done anything.
func (n *network) maker(p plugin) plugin {
	for _, earlier := range n.plugins {
		if earlier.Node == p.Node {
			return n.plugins[0]
		}
		if earlier.known == nil {
			break
		}
	}
	return plugin{}
}
