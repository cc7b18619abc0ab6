package check

import (
	"cmp"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleBond = source.Rule{Name: "uplink-bond", Doc: "A bond's ports or settings do not fit."}

	bondRules = []source.Rule{ruleBond}
)

// checkBondUplink returns the bond's use of each sound port.
func (c *checker) checkBondUplink(name string) (uses []linkUse) {
	table := c.spec.Tree.Get("uplinks", name)
	for _, key := range []string{"match", "if_in_use"} {
		if field := table.Field(key); field != nil {
			c.errorf(ruleBond, field.Pos,
				"the device makes the bond %q, so there is no interface for %s to apply to; move it to the ports",
				name, key)
		}
	}
	c.checkBondName(name)
	c.checkBondSettings(name)
	ports := table.Get("bond", "ports")
	switch {
	case ports == nil || ports.Kind == source.List && len(ports.Items) == 0:
		c.errorf(ruleBond, table.At("bond", "ports"),
			`the bond %q has no ports; declare an uplink for each interface, and list them as ports = ["a", "b"]`, name)
	case len(ports.Items) == 1:
		c.warnf(ruleBond, ports.Pos, "with one port, the bond %q goes down with that link; add another", name)
	}
	var seen []string
	for _, port := range ports.Elements() {
		if port.Kind != source.String {
			continue
		}
		if slices.Contains(seen, port.Text) {
			c.errorf(ruleBond, port.Pos, "%q is a port of the bond %q already; name another uplink", port.Text, name)
		} else if c.checkBondPort(name, port) {
			uses = append(uses, linkUse{uplink: port.Text, kind: asBondPort, by: "the bond " + name, pos: port.Pos})
		}
		seen = append(seen, port.Text)
	}
	return uses
}

// checkBondName only warns, since a list of names may be for several kinds of device.
func (c *checker) checkBondName(name string) {
	pos := c.tableAt("uplinks", name)
	if device.Interfaces(c.spec.Protected).Selects(device.Interfaces{Names: []string{name}}) {
		c.warnf(ruleUplinkName, pos,
			"%q is under [protected], as one of the node's own interfaces; give the bond another name", name)
	}
	for _, other := range slices.Sorted(maps.Keys(c.spec.Uplinks)) {
		if other != name && slices.Contains(c.spec.Uplinks[other].Match.Names, name) {
			c.warnf(ruleUplinkName, pos,
				"uplinks.%s.match names an interface %q, and a device that has it cannot make the bond; "+
					"give the bond another name", other, name)
		}
	}
}

func (c *checker) checkBondPort(bond string, port *source.Node) (sound bool) {
	u, known := c.spec.Uplinks[port.Text]
	at := func(key string) source.Position { return c.spec.Tree.At("uplinks", port.Text, key) }
	switch mtu := cmp.Or(c.spec.Uplinks[bond].MTU, ethernetMTU); {
	case !known:
		// At a site that lacks one of a port's values, the port is written but waits.
		if c.spec.Tree.Get("uplinks", port.Text) == nil {
			c.errorf(ruleUplinkUnknown, port.Pos, "the bond %q has the port %q, which is not an uplink of the spec; %s",
				bond, port.Text, c.interfaceUplinkCure(port.Text))
		}
		return false
	case u.Bond != nil:
		c.errorf(ruleBond, port.Pos, "%q is a bond, and a port must be an interface; list uplinks that have a match",
			port.Text)
		return false
	case device.IfInUse(u.IfInUse) == device.Share:
		c.errorf(ruleBond, at("if_in_use"),
			`the bond %q needs all of its port %q, which would cut off the addresses that the node shares it with; `+
				`remove if_in_use, or write "take"`, bond, port.Text)
	case u.MTU != 0 && u.MTU != mtu:
		c.errorf(ruleUplinkMTU, at("mtu"),
			"the kernel gives a port its bond's MTU, which is %d and not %d; set mtu under [uplinks.%s] only",
			mtu, u.MTU, bond)
	}
	return true
}

func (c *checker) checkBondSettings(name string) {
	const slowMIIMon = 10000
	bond, table := c.spec.Uplinks[name].Bond, c.spec.Tree.Get("uplinks", name, "bond")
	switch written := table.Get("miimon"); {
	case !wasDecoded(written, bond.MIIMon):
	case bond.MIIMon < 1:
		c.errorf(ruleBond, written.Pos,
			"a bond must check its links to leave a dead one; give miimon 1 or more milliseconds, or remove it")
	case bond.MIIMon > slowMIIMon:
		c.warnf(ruleBond, written.Pos,
			"miimon is in milliseconds, so a dead link would lose frames for up to %d seconds; 100 is usual",
			bond.MIIMon/1000)
	}
	// Where each site has its own mode, the keys are there for those with LACP.
	if mode := c.written.Get("uplinks", name, "bond", "mode"); mode != nil && mode.Str() != device.ActiveBackup {
		return
	}
	for _, key := range []string{"lacp_rate", "xmit_hash_policy"} {
		if field := table.Field(key); field != nil {
			c.warnf(ruleKeyIgnored, field.Pos, "%s has no effect in the mode %s; remove it, or set mode = %q",
				key, device.ActiveBackup, device.LACP)
		}
	}
}

// wasDecoded is false for a number of the spec that is absent, or that the reader has refused.
func wasDecoded(written *source.Node, decoded int) bool {
	if written == nil || written.Kind != source.Number {
		return false
	}
	number, whole := wholeNumber(written)
	return whole && number == int64(decoded)
}
