package check

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// distinctOVNNetworks returns the first NAD of each network, having compared the others with it.
func (c *checker) distinctOVNNetworks(networks []*ovnNetwork) []*ovnNetwork {
	var distinct []*ovnNetwork
	bySwitch := map[string]*ovnNetwork{}
	for _, o := range networks {
		switchName := strings.NewReplacer("-", ".", "/", ".").Replace(o.cniName)
		first, seen := bySwitch[switchName]
		switch {
		case !seen:
			bySwitch[switchName] = o
			distinct = append(distinct, o)
		case first.cniName == o.cniName:
			c.checkOVNAgreement(first, o)
		case first.topology == o.topology:
			other := first.ConfigTree.At("name")
			c.clashf(ruleOVNName, o.ConfigTree.At("name"), other,
				"OVN-Kubernetes gives the networks %q and %q (at %s) one switch, as it turns hyphens into dots; "+
					"rename one", o.cniName, first.cniName, other)
		}
	}
	return distinct
}

func (c *checker) checkOVNAgreement(first, o *ovnNetwork) {
	const format = "the NAD at %s is also the network %q but differs in %q, so OVN-Kubernetes refuses whichever " +
		"comes later; make them agree, or give each its own name"
	theirs := first.identity()
	for i, ours := range o.identity() {
		if ours == theirs[i] {
			continue
		}
		pos, other := o.conf.at(ours.key), first.conf.at(ours.key)
		if ours.key == "mtu" && o.conf.has("mtu") != first.conf.has("mtu") {
			// An absent MTU is the cluster's, which may be the same.
			c.warnf(ruleOVNDisagree, pos, format, other, o.cniName, ours.key)
		} else {
			c.clashf(ruleOVNDisagree, pos, other, format, other, o.cniName, ours.key)
		}
		return
	}
}

type ovnSetting struct{ key, value string }

// identity is what all NADs of one network must have in common.
func (o *ovnNetwork) identity() []ovnSetting {
	sorted := func(prefixes []netip.Prefix) string {
		return fmt.Sprint(slices.SortedFunc(slices.Values(prefixes), netip.Prefix.Compare))
	}
	onlyIf := func(applies bool, value string) string {
		if applies {
			return value
		}
		return ""
	}
	localnet := o.topology == ovnLocalnet
	return []ovnSetting{
		{"topology", o.topology},
		{"vlanID", onlyIf(localnet, fmt.Sprint(o.conf.integer("vlanID")))},
		{"physicalNetworkName", onlyIf(localnet, o.conf.str("physicalNetworkName"))},
		{"subnets", onlyIf(o.topology != ovnLayer3, sorted(o.subnets))}, // a layer3 network can grow
		{"excludeSubnets", sorted(o.excluded)},
		{"role", cmp.Or(o.conf.str("role"), "secondary")},
		{"allowPersistentIPs", fmt.Sprint(o.conf.isTrue("allowPersistentIPs"))},
		{"transport", onlyIf(!localnet, o.conf.str("transport"))},
		{"mtu", fmt.Sprint(o.conf.integer("mtu"))},
	}
}

func (o *ovnNetwork) physicalNetwork() string {
	return cmp.Or(o.conf.str("physicalNetworkName"), o.cniName)
}

// ovnPool is a run of addresses that the network at an index assigns.
type ovnPool struct {
	span
	network int
}

func (c *checker) checkLocalnetOverlap(networks []*ovnNetwork, bridges map[string]string) {
	type segment struct {
		name string
		vlan int64
	}
	byName, byBridge := map[segment][]ovnPool{}, map[segment][]ovnPool{}
	for i, o := range networks {
		if o.topology != ovnLocalnet {
			continue
		}
		pools, physical := o.pools(i), segment{o.physicalNetwork(), o.conf.integer("vlanID")}
		byName[physical] = append(byName[physical], pools...)
		if bridge := (segment{bridges[physical.name], physical.vlan}); bridge.name != "" {
			byBridge[bridge] = append(byBridge[bridge], pools...)
		}
	}
	const cure = "use another VLAN, or divide the addresses with excludeSubnets"
	for on, pools := range byName {
		for pair, address := range overlappingPairs(pools) {
			first, o := networks[pair[0]], networks[pair[1]]
			other := first.conf.at("subnets")
			c.clashf(ruleOVNOverlap, o.conf.at("subnets"), other,
				"this network and %q (at %s) are both %s on %q and can both assign %s; %s",
				first.cniName, other, describeTag(on.vlan), on.name, address, cure)
		}
	}
	for on, pools := range byBridge {
		for pair, address := range overlappingPairs(pools) {
			if first, o := networks[pair[0]], networks[pair[1]]; first.physicalNetwork() != o.physicalNetwork() {
				c.warnf(ruleOVNOverlap, o.conf.at("subnets"),
					"this network and %q (at %s) are both %s on the bridge %q and can both assign %s; %s",
					first.cniName, first.conf.at("subnets"), describeTag(on.vlan), on.name, address, cure)
			}
		}
	}
}

func describeTag(vlan int64) string {
	if vlan == 0 {
		return "untagged"
	}
	return fmt.Sprintf("in VLAN %d", vlan)
}

// overlappingPairs gives pairs of networks, the earlier first, with the lowest address
// that they share. Every network that overlaps another is in at least one pair.
func overlappingPairs(pools []ovnPool) map[[2]int]netip.Addr {
	slices.SortStableFunc(pools, func(a, b ovnPool) int { return a.First.Compare(b.First) })
	shared := map[[2]int]netip.Addr{}
	var furthest ovnPool
	for _, p := range pools {
		pair := [2]int{min(p.network, furthest.network), max(p.network, furthest.network)}
		if _, known := shared[pair]; !known && pair[0] != pair[1] && !furthest.Last.Less(p.First) {
			shared[pair] = p.First
		}
		if furthest.Last.Less(p.Last) {
			furthest = p
		}
	}
	return shared
}

func (o *ovnNetwork) pools(index int) (pools []ovnPool) {
	for _, free := range o.without(o.excluded) {
		pools = append(pools, ovnPool{free, index})
	}
	return pools
}

// without is the addresses for hosts in the subnets, less some ranges.
func (o *ovnNetwork) without(ranges []netip.Prefix) (free []span) {
	var holes []span
	for _, prefix := range ranges {
		holes = append(holes, spanOf(prefix))
	}
	for _, subnet := range o.subnets {
		if hosts := hostsOf(subnet); hosts.IsValid() {
			free = append(free, hosts.Without(holes)...)
		}
	}
	return free
}
