package check

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

const (
	// ovnOwnNetwork is the physical network that OVN-Kubernetes maps for itself.
	ovnOwnNetwork   = "physnet"
	mappingNameCure = "leave out commas, colons, spaces and shell syntax"
)

// readOVNMappings returns the bridge of each physical network that the spec or an nmstate policy maps.
func (c *checker) readOVNMappings() map[string]string {
	bridges := map[string]string{}
	var baked map[string]string
	if c.spec != nil {
		baked = c.spec.OVN.BridgeMappings
	}
	for name, bridge := range baked {
		c.checkOVNMapping(name, bridge)
		bridges[name] = bridge
	}
	for _, policy := range c.set.Others {
		if policy.Kind != "NodeNetworkConfigurationPolicy" {
			continue
		}
		for _, entry := range policy.Tree.Get("spec", "desiredState", "ovn", "bridge-mappings").Elements() {
			name, bridge := entry.Get("localnet").Str(), entry.Get("bridge").Str()
			if entry.Get("state").Str() == "absent" {
				bridge = ""
			}
			if ours, isBaked := baked[name]; isBaked && ours != bridge {
				c.warnf(ruleOVNMapping, entry.At("localnet"),
					"the spec maps %q to %q at %s, and on the nodes that it selects this policy undoes that; "+
						"keep one of the two", name, ours, c.spec.Tree.At("ovn", "bridge_mappings", name))
			} else if bridge != "" {
				bridges[name] = bridge
			}
		}
	}
	return bridges
}

func (c *checker) checkOVNMapping(name, bridge string) {
	pos := c.spec.Tree.At("ovn", "bridge_mappings", name)
	switch {
	case c.spec.Tree.Get("ovn", "bridge_mappings", name).Kind != source.String: // refused with the spec
	case name == ovnOwnNetwork:
		c.errorf(ruleOVNMapping, pos,
			"OVN-Kubernetes maps %q itself, and overwrites any other entry for it; "+
				"remove this one, or choose another name", name)
	case !fitsMapping(name):
		c.errorf(ruleOVNMapping, pos, "Open vSwitch's list of mappings cannot hold the name %q; %s",
			name, mappingNameCure)
	case !fitsMapping(bridge) || strings.Contains(bridge, "/") || len(bridge) > maxLinkNameLength:
		c.errorf(ruleOVNMapping, pos,
			"%q cannot be the name of a mapped bridge; use 1 to 15 bytes with no comma, colon, slash, "+
				"space or shell syntax", bridge)
	case bridge == "br-int":
		c.errorf(ruleOVNMapping, pos,
			"br-int is OVN's own bridge and reaches no physical network; name the bridge that has the interface, "+
				"such as br-ex or breth0")
	}
}

// fitsMapping also keeps out shell syntax, as others pass the whole list through ovs-vsctl and scripts.
func fitsMapping(name string) bool {
	return name != "" && !strings.ContainsAny(name, ",: \"'\\$`") && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsPrint(r)
	})
}

func (c *checker) checkOVNMapped(networks []*ovnNetwork, bridges map[string]string) {
	if c.spec == nil {
		return
	}
	mapped := slices.Sorted(maps.Keys(bridges))
	for _, o := range networks {
		name := o.physicalNetwork()
		if _, ok := bridges[name]; ok || o.topology != ovnLocalnet || name == ovnOwnNetwork || !fitsMapping(name) {
			continue
		}
		pos, cure := o.conf.at("physicalNetworkName"), "add it to [ovn.bridge_mappings]"
		if !o.conf.has("physicalNetworkName") {
			pos, cure = o.ConfigTree.At("name"), cure+`, or name a mapped one in "physicalNetworkName"`
		} else if near := suggest.Closest(name, mapped); near != "" {
			cure = suggest.DidYouMean(near)
		}
		c.warnf(ruleOVNUnmapped, pos,
			"nothing here maps the physical network %q to a bridge, and without a mapping its pods do not start; %s",
			name, cure)
	}
}
