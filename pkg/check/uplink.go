package check

import (
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleUplinkName = source.Rule{
		Name: "uplink-name",
		Doc:  "The name of an uplink, its VLAN or a joined bridge is invalid or taken.",
	}
	ruleUplinkMatch = source.Rule{
		Name: "uplink-match",
		Doc:  "An entry of `match` or `[protected]` can select nothing, or is another uplink's too.",
	}
	ruleUplinkUnknown = source.Rule{
		Name: "uplink-unknown",
		Doc:  "A bridge, bond, pool or network names an uplink that the spec lacks.",
	}
	ruleUplinkVLAN = source.Rule{
		Name: "uplink-vlan",
		Doc:  "A VLAN is out of range, or a frame would be tagged twice.",
	}
	ruleUplinkMTU      = source.Rule{Name: "uplink-mtu", Doc: "An MTU is out of range, or larger than the uplink's."}
	ruleUplinkConflict = source.Rule{
		Name: "uplink-conflict",
		Doc:  "Two uses of an uplink, or of one VLAN on it, exclude each other.",
	}
	ruleUplinkGateway = source.Rule{
		Name: "uplink-gateway",
		Doc:  "The node would take the gateway's address on a bridge that reaches the site.",
	}
	ruleUplinkUnused = source.Rule{Name: "uplink-unused", Doc: "No network uses an uplink, pool or joined bridge."}

	uplinkRules = []source.Rule{
		ruleUplinkName, ruleUplinkMatch, ruleUplinkUnknown, ruleUplinkVLAN, ruleUplinkMTU, ruleUplinkConflict,
		ruleUplinkGateway, ruleUplinkUnused,
	}
)

func checkUplinks(c *checker) {
	if c.spec == nil || !c.hasUplinkTables() {
		return
	}
	c.checkSelectors(c.spec.Tree.Get("protected"))
	matchedBy := map[[2]string]string{}
	var uses []linkUse
	for _, name := range slices.Sorted(maps.Keys(c.spec.Uplinks)) {
		c.checkUplink(name)
		if c.spec.Uplinks[name].Bond != nil {
			uses = append(uses, c.checkBondUplink(name)...)
		} else {
			c.checkUplinkMatch(name, matchedBy)
		}
	}
	uses = append(uses, c.checkSRIOVPools()...)
	for _, name := range slices.Sorted(maps.Keys(c.spec.Bridges)) {
		uses = append(uses, c.checkJoinedBridge(name)...)
	}
	c.checkUplinkUses(uses)
}

// hasUplinkTables is false where the spec has been refused for a value in place
// of a table, which the rules would take for an empty one.
func (c *checker) hasUplinkTables() bool {
	var tables []*source.Node
	for name := range c.spec.Uplinks {
		table := c.spec.Tree.Get("uplinks", name)
		tables = append(tables, table, table.Get("match"), table.Get("bond"))
	}
	for name := range c.spec.SRIOV {
		tables = append(tables, c.spec.Tree.Get("sriov", name))
	}
	for name := range c.spec.Bridges {
		tables = append(tables, c.spec.Tree.Get("bridges", name))
	}
	return !slices.ContainsFunc(tables, func(n *source.Node) bool { return n != nil && n.Kind != source.Map })
}

// tableAt is the place of a name under one of the spec's tables.
func (c *checker) tableAt(table, name string) source.Position {
	return c.spec.Tree.Get(table).Field(name).Pos
}

func (c *checker) checkUplink(name string) {
	u := c.spec.Uplinks[name]
	if !isOwnLinkName(name, "-_") {
		c.errorf(ruleUplinkName, c.tableAt("uplinks", name),
			"%q cannot name an interface; use up to 15 letters, digits, '-' and '_', other than lo, all and default",
			name)
	}
	pos := c.spec.Tree.At("uplinks", name, "mtu")
	if c.checkMTURange(u.MTU, pos) && u.MTU != 0 && device.IfInUse(u.IfInUse) == device.Share {
		c.errorf(ruleUplinkConflict, pos,
			"a shared interface keeps the node's own settings; set the MTU in its NetworkManager profile instead")
	}
}

func isOwnLinkName(name, joiners string) bool {
	return len(name) <= maxLinkNameLength && isWord(name, isLetterOrDigit, joiners) &&
		!slices.Contains([]string{"lo", "all", "default"}, name)
}

func (c *checker) checkMTURange(mtu int, pos source.Position) (valid bool) {
	if valid = mtu == 0 || minLinkMTU <= mtu && mtu <= maxLinkMTU; !valid {
		c.errorf(ruleUplinkMTU, pos, "no interface takes an MTU of %d; use 68 to 65535", mtu)
	}
	return valid
}

// checkJoinedBridge returns the bridge's use of its uplink, if it has one.
func (c *checker) checkJoinedBridge(name string) []linkUse {
	b, pos := c.spec.Bridges[name], c.tableAt("bridges", name)
	at := func(key string) source.Position { return c.spec.Tree.At("bridges", name, key) }
	parent, _ := device.SplitVLANLink(name)
	switch _, isUplink := c.spec.Uplinks[parent]; {
	case !isOwnLinkName(name, "-_."):
		c.errorf(ruleUplinkName, pos,
			"%q cannot name a bridge; use up to 15 letters, digits, '-', '_' and '.', other than lo, all and default",
			name)
	case isUplink:
		c.errorf(ruleUplinkName, pos, "%q is the name of the uplink %q or of a VLAN on it; give the bridge another",
			name, parent)
	case slices.ContainsFunc(platform.All,
		func(p *platform.Platform) bool { return slices.Contains(p.Primary.Bridges, name) }):
		c.errorf(ruleUplinkName, pos,
			"%s is the bridge of the cluster's own network, which must not be joined to the site's; use another name",
			name)
	}
	if _, known := c.spec.Uplinks[b.Uplink]; !known {
		cure := "declare one as [uplinks.NAME]"
		if len(c.spec.Uplinks) > 0 {
			cure = suggest.Cure(b.Uplink, slices.Sorted(maps.Keys(c.spec.Uplinks)))
		}
		c.errorf(ruleUplinkUnknown, at("uplink"),
			"the bridge %q is joined to the uplink %q, which the spec does not have; %s", name, b.Uplink, cure)
		return nil
	}
	if c.checkMTURange(b.MTU, at("mtu")) {
		c.checkFitsUplink(int64(b.MTU), c.spec.Uplinks[b.Uplink].MTU, b.Uplink, at("mtu"))
	}
	use := linkUse{uplink: b.Uplink, vlan: b.VLAN, kind: asPort, by: "the bridge " + name, pos: at("uplink")}
	if b.VLAN != 0 {
		use.pos = at("vlan")
	}
	return []linkUse{use}
}

// checkFitsUplink compares an MTU with the limit below it, which is 0 if the spec sets none.
func (c *checker) checkFitsUplink(mtu int64, limit int, uplink string, pos source.Position) {
	switch {
	case limit > 0 && mtu > int64(limit):
		c.errorf(ruleUplinkMTU, pos,
			"an MTU of %d is more than the %d that the spec gives the way to the uplink %q; "+
				"lower this one, or raise that", mtu, limit, uplink)
	case limit == 0 && mtu > ethernetMTU && device.IfInUse(c.spec.Uplinks[uplink].IfInUse) != device.Share:
		c.warnf(ruleUplinkMTU, pos,
			"an MTU of %d is more than the 1500 that most interfaces start with; set mtu under [uplinks.%s] too",
			mtu, uplink)
	}
}
