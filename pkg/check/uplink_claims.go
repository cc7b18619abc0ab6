package check

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// checkClaimedUplinks compares the uses with what bonds and pools demand of an interface. It returns those that are
// left to compare with each other.
func (c *checker) checkClaimedUplinks(uses []linkUse) (rest []linkUse) {
	owners := map[string]linkUse{}
	for _, use := range uses {
		if _, taken := owners[use.uplink]; !taken && (use.kind == asBondPort || use.kind == asPF) {
			owners[use.uplink] = use
		}
	}
	for _, use := range uses {
		switch owner, owned := owners[use.uplink]; {
		case use == owner, owned && c.reportClaimed(owner, use):
		case use.kind == asDevice && use.vlan == 0 && c.spec.Uplinks[use.uplink].Bond != nil:
			c.errorf(ruleUplinkConflict, use.pos,
				"the kernel does not move a bond into a pod, so pods would not start; "+
					"use macvlan, or a VLAN such as %q", device.VLANLink(use.uplink, 100))
		default:
			rest = append(rest, use)
		}
	}
	for _, n := range c.networks {
		for _, p := range n.plugins {
			for name, owner := range owners {
				if use, found := c.useByIdentity(n, p, name); found {
					c.reportClaimed(owner, use)
				}
			}
		}
	}
	return rest
}

// reportClaimed reports a use that the owner of its uplink leaves no room for.
func (c *checker) reportClaimed(owner, use linkUse) (reported bool) {
	switch {
	case owner.kind == asBondPort:
		cure := "put it on the bond instead"
		if use.kind == asBondPort || use.kind == asPF || use.kind == asDevice && use.vlan == 0 {
			cure = "give it another uplink"
		}
		// A trunk's VLANs would repeat the finding about their bridge.
		if use.kind != asTrunk {
			c.errorf(ruleUplinkConflict, use.pos, "%q is a port of %s (at %s), so %s cannot use it; %s",
				use.uplink, owner.by, owner.pos, use.by, cure)
		}
	case use.kind == asPF:
		c.errorf(ruleUplinkConflict, use.pos,
			"%s (at %s) has all the VFs of %q, so %s cannot; let the networks share one pool, or use another uplink",
			owner.by, owner.pos, use.uplink, use.by)
	case use.vlan == 0 && (use.kind == asDevice || use.passthru):
		c.errorf(ruleUplinkConflict, use.pos,
			"%s gives all of %q to one pod, and %s (at %s) needs it on the node; give the pod a VF, or another uplink",
			use.by, use.uplink, owner.by, owner.pos)
	default:
		return false
	}
	return true
}

// useByIdentity finds a plugin that names an uplink's interface as the uplink's match does, and not by the uplink.
func (c *checker) useByIdentity(n *network, p plugin, uplink string) (use linkUse, found bool) {
	key, kind := cniconf.MasterKey, asMaster
	if selectors := p.selectors(); p.is("host-device") && len(selectors) > 0 && n.resource() == "" {
		key, kind = selectors[0], asDevice
	} else if !p.is("macvlan", "ipvlan") || p.isTrue("linkInContainer") {
		return use, false
	}
	// A pattern is no proof, as it may also fit a VF, which never becomes an uplink.
	named, match := identitiesBy(key, p.str(key)), c.spec.Uplinks[uplink].Match
	among := func(values, entries []string) bool {
		return len(values) == 1 && values[0] != "" &&
			slices.ContainsFunc(entries, func(entry string) bool { return strings.EqualFold(entry, values[0]) })
	}
	if c.isUplink(p.str(key)) ||
		!among(named.Names, match.Names) && !among(named.MACs, match.MACs) && !among(named.Paths, match.Paths) {
		return use, false
	}
	return linkUse{
		uplink: uplink, kind: kind, by: "the network " + n.ID(), pos: p.at(key), passthru: p.isPassthru(),
	}, true
}
