package check

import (
	"net"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleProtected = source.Rule{
		Name: "interface-protected",
		Doc: "A pod would take a protected or shared interface, or `forceAddress` would replace a protected " +
			"bridge's address.",
	}

	protectedRules = []source.Rule{ruleProtected}
)

func checkProtected(c *checker) {
	if c.spec == nil {
		return
	}
	for _, n := range c.networks {
		for _, p := range n.plugins {
			switch selectors := p.selectors(); {
			case p.isPassthru() && !p.isTrue("linkInContainer"):
				c.checkPassthru(p)
			// Multus overwrites that key with the resource's device.
			case p.is("host-device") && len(selectors) > 0 && (selectors[0] != "pciBusID" || n.resource() == ""):
				c.checkUnprotected(p, selectors[0], "host-device would move it into a pod")
			case p.is("bridge") && p.isTrue("forceAddress") &&
				(p.isTrue("isGateway") || p.isTrue("isDefaultGateway")) &&
				device.Interfaces(c.spec.Protected).Selects(identitiesBy("bridge", p.str("bridge"))):
				c.errorf(ruleProtected, p.at("forceAddress"),
					"%q is under [protected], and this replaces its address with the network's gateway; "+
						"remove the key, or name another bridge", p.str("bridge"))
			}
		}
	}
}

func (c *checker) checkPassthru(p plugin) {
	const harm = "macvlan in passthru mode would give all its frames to a pod"
	switch master := p.str("master"); {
	case master == "":
		c.warnf(ruleProtected, p.at("mode"),
			"with no master this is the default route's interface, and %s, which a device with one such route "+
				"refuses; name another interface as the master", harm)
	case device.IfInUse(c.spec.Uplinks[master].IfInUse) == device.Share:
		c.errorf(ruleProtected, p.at("master"), "the node shares the uplink %q, and %s; use another mode, or a VLAN",
			master, harm)
	default:
		c.checkUnprotected(p, "master", harm)
	}
}

func (c *checker) checkUnprotected(p plugin, key, harm string) {
	name := p.str(key)
	if uplink, _ := device.SplitVLANLink(name); c.isUplink(uplink) {
		return
	}
	if device.Interfaces(c.spec.Protected).Selects(identitiesBy(key, name)) {
		c.errorf(ruleProtected, p.at(key),
			"%q is under [protected], and %s, so the device refuses and pods would not start; name another interface",
			name, harm)
		return
	}
	for _, protected := range c.spec.Protected.Names {
		if parent, vlan := device.SplitVLANLink(protected); vlan != 0 && parent == name {
			c.errorf(ruleProtected, p.at(key),
				"%q carries %q, which is under [protected], and %s, so the device refuses and pods would not start; "+
					"name another interface", name, protected, harm)
			return
		}
	}
}

// identitiesBy is what the value of a plugin's key tells of the interface that it names.
func identitiesBy(key, value string) device.Interfaces {
	switch key {
	case "hwaddr":
		mac, _ := net.ParseMAC(value) // Another rule reports a bad one.
		return device.Interfaces{MACs: []string{mac.String()}}
	case "pciBusID", "kernelpath":
		parts := slices.DeleteFunc(strings.Split(path.Clean(value), "/"), func(part string) bool {
			return strings.HasPrefix(part, "virtio")
		})
		if len(parts) == 0 || !pciAddress().MatchString(parts[len(parts)-1]) {
			return device.Interfaces{}
		}
		return device.Interfaces{Paths: []string{"pci-" + parts[len(parts)-1]}}
	}
	return device.Interfaces{Names: []string{value}}
}
