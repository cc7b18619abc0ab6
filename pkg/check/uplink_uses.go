package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

// linkUse is one thing's need for an uplink, or for one VLAN on it.
type linkUse struct {
	uplink string
	vlan   int
	kind   useKind
	by     string
	pos    source.Position
	// passthru says that a macvlan gives all the master's frames to one pod.
	passthru bool
}

type useKind int

const (
	asPort   useKind = iota // of a joined bridge
	asMaster                // of macvlan or ipvlan
	asDevice                // which host-device moves into a pod
	asTag                   // the vlan plugin makes the VLAN's link itself
	asTrunk                 // the bridge plugin's VLAN, on the untagged bridge
	asBondPort
	asPF // of a pool
)

// checkUplinkUses adds the networks' uses to those of the bridges, and compares them.
func (c *checker) checkUplinkUses(uses []linkUse) {
	if len(c.spec.Uplinks) == 0 {
		return
	}
	named, tagged, trunked := map[string]bool{}, map[string]bool{}, map[linkUse]bool{}
	// Many networks may trunk the same thousands of VLANs.
	isRepeatedTrunk := func(use linkUse) bool {
		key := linkUse{uplink: use.uplink, vlan: use.vlan, kind: use.kind}
		repeated := use.kind == asTrunk && trunked[key]
		trunked[key] = true
		return repeated
	}
	for _, n := range c.networks {
		for _, p := range n.plugins {
			key := cniconf.LinkKey(p.typ)
			if link := p.str(key); link != "" && (key != cniconf.MasterKey || !p.isTrue("linkInContainer")) {
				named[link] = true
				// A mistake after the dot has its own finding.
				if uplink, _, dotted := strings.Cut(link, "."); dotted && key != "bridge" {
					tagged[uplink] = true
				}
				uses = append(uses,
					slices.DeleteFunc(c.usesOfPlugin(p, key, "the network "+n.ID()), isRepeatedTrunk)...)
			}
		}
	}
	c.checkUplinkConflicts(c.checkClaimedUplinks(uses))
	for name := range c.spec.Uplinks {
		if !tagged[name] && !slices.ContainsFunc(uses, func(use linkUse) bool { return use.uplink == name }) {
			c.warnf(ruleUplinkUnused, c.tableAt("uplinks", name),
				"no network here uses the uplink %q, yet the device sets an interface aside for it; "+
					"name it as a master or device, or join a bridge to it", name)
		}
	}
	for name := range c.spec.Bridges {
		if !named[name] {
			c.warnf(ruleUplinkUnused, c.tableAt("bridges", name),
				"no network here is on the bridge %q; write the name that the network has as its \"bridge\"", name)
		}
	}
}

func (c *checker) usesOfPlugin(p plugin, key, by string) []linkUse {
	link, pos := p.str(key), p.at(key)
	if _, joined := c.spec.Bridges[link]; joined {
		return c.usesOfBridge(p, link, by)
	}
	name, vlan := device.SplitVLANLink(link)
	u, isUplink := c.spec.Uplinks[name]
	switch {
	case !isUplink:
		c.checkNearUplink(link, key, pos)
		return nil
	case p.is("bridge"):
		c.errorf(ruleUplinkConflict, pos,
			"%q is an uplink, not a bridge; give the bridge a name of its own, "+
				"and join it with [bridges.NAME] uplink = %q", link, name)
		return nil
	}
	c.checkFitsUplink(p.integer("mtu"), u.MTU, name, p.at("mtu"))
	use := linkUse{uplink: name, vlan: vlan, kind: asMaster, by: by, pos: pos, passthru: p.isPassthru()}
	if p.typ == "host-device" {
		use.kind = asDevice
	} else if id := p.integer("vlanId"); p.typ == "vlan" && vlan == 0 && 0 < id && id <= maxVLANID {
		use.kind, use.vlan, use.pos = asTag, int(id), p.at("vlanId")
	}
	return []linkUse{use}
}

func (c *checker) isUplink(name string) bool {
	if c.spec == nil {
		return false
	}
	_, found := c.spec.Uplinks[name]
	return found
}

func (c *checker) checkNearUplink(link, key string, pos source.Position) {
	// A ${name} that is left has its own finding.
	if key == "bridge" || strings.Contains(link, "${") {
		return
	}
	name, suffix, dotted := strings.Cut(link, ".")
	if c.isUplink(name) {
		c.errorf(ruleUplinkVLAN, pos,
			"%q is not a VLAN of the uplink %q; write a number from 1 to 4094 after the dot, with no leading zero",
			suffix, name)
	} else if near := suggest.Closest(name, slices.Sorted(maps.Keys(c.spec.Uplinks))); near != "" {
		if dotted {
			near += "." + suffix
		}
		c.warnf(ruleUplinkUnknown, pos, "%q is not an uplink, so each device needs an interface of that very name; %s",
			link, suggest.DidYouMean(near))
	}
}

func (c *checker) usesOfBridge(p plugin, name, by string) []linkUse {
	b := c.spec.Bridges[name]
	c.checkFitsUplink(p.integer("mtu"), cmp.Or(b.MTU, c.spec.Uplinks[b.Uplink].MTU), b.Uplink, p.at("mtu"))
	if !p.is("bridge") {
		return nil
	}
	for _, key := range []string{"isGateway", "isDefaultGateway"} {
		if p.isTrue(key) {
			c.warnf(ruleUplinkGateway, p.keyAt(key),
				"with %s the node takes the gateway's address on %s, which reaches the site's network, "+
					"where a router or another node may have it; remove the key, and give the route under ipam",
				key, name)
			break
		}
	}
	var uses []linkUse
	trunk := func(first, last int64, pos source.Position) {
		if first > 0 && b.VLAN != 0 {
			c.warnf(ruleUplinkVLAN, pos,
				"%s is already in VLAN %d, so these frames leave with two tags; keep the VLAN in one of the two places",
				name, b.VLAN)
			return
		}
		for id := first; 0 < id && id <= min(last, maxVLANID); id++ {
			uses = append(uses, linkUse{uplink: b.Uplink, vlan: int(id), kind: asTrunk, by: by, pos: pos})
		}
	}
	trunk(p.integer("vlan"), p.integer("vlan"), p.at("vlan"))
	for _, node := range p.list("vlanTrunk") {
		item := config{node}
		trunk(item.integer("id"), item.integer("id"), node.Pos)
		trunk(item.integer("minID"), item.integer("maxID"), node.Pos)
	}
	return uses
}

func (c *checker) checkUplinkConflicts(uses []linkUse) {
	firstOnLink, moved := map[string]linkUse{}, map[string]linkUse{}
	for _, use := range uses {
		if use.kind == asDevice && use.vlan == 0 {
			moved[use.uplink] = use
		}
	}
	for _, use := range uses {
		link := device.VLANLink(use.uplink, use.vlan)
		first, taken := firstOnLink[link]
		mover, isMoved := moved[use.uplink]
		switch {
		case use.vlan < 0 || use.vlan > maxVLANID:
			c.errorf(ruleUplinkVLAN, use.pos, "there is no VLAN %d; use 1 to 4094", use.vlan)
		case use.vlan != 0 && len(link) > maxLinkNameLength && use.kind != asTag && use.kind != asTrunk:
			c.errorf(ruleUplinkName, use.pos,
				"the VLAN's link would be named %q, and the kernel allows 15 characters; "+
					"shorten the uplink's name to 10", link)
		case use.vlan == 0 && use.kind != asMaster &&
			device.IfInUse(c.spec.Uplinks[use.uplink].IfInUse) == device.Share:
			c.errorf(ruleUplinkConflict, use.pos,
				"%s needs all of %q, which would cut off the addresses that the node shares it with; "+
					"use a VLAN, macvlan or ipvlan", use.by, link)
		case isMoved && (use.vlan != 0 || use.kind != asDevice):
			c.errorf(ruleUplinkConflict, use.pos,
				"%s (at %s) moves %q into a pod, and %s then loses it; give one of them another uplink",
				mover.by, mover.pos, use.uplink, use.by)
		case !taken:
			firstOnLink[link] = use
		case use.kind != first.kind || use.kind == asPort:
			c.errorf(ruleUplinkConflict, use.pos, "%s and %s (at %s) cannot both receive the frames of %q; %s",
				use.by, first.by, first.pos, link, conflictCure(first, use))
		}
	}
}

func conflictCure(first, second linkUse) string {
	if bridge, found := strings.CutPrefix(first.by, "the bridge "); found && second.kind == asMaster {
		return fmt.Sprintf("make %q the master, or use another VLAN", bridge)
	}
	return "put both networks on one bridge or master, or use another VLAN"
}
