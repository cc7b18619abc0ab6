package site

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// Zones names the firewalld zone of each bridge. A zone each keeps the node from routing between bridges.
func (t *Template) Zones() map[string]string {
	zones := map[string]string{}
	for i, bridge := range slices.Sorted(maps.Keys(t.Bridges)) {
		// Numbered, as a zone's name is short.
		zones[bridge] = fmt.Sprintf("netlayer-%d", i+1)
	}
	return zones
}

// leaveOutWaitingPorts lets a bond come up with the ports that have their values. It waits only if all of them do.
func (r *renderer) leaveOutWaitingPorts(uplinks map[string]Uplink) {
	waitingUplinks := maps.Clone(r.waitingLinks)
	for name, u := range uplinks {
		if u.Bond == nil {
			continue
		}
		var ready, missing []string
		waiting := map[string][]string{}
		for _, port := range u.Bond.Ports {
			if lacks := waitingUplinks[port]; lacks != nil {
				waiting[port], missing = sortedSet(lacks), append(missing, lacks...)
			} else {
				ready = append(ready, port)
			}
		}
		if missing != nil && ready == nil {
			r.waitingLinks[name] = missing
			delete(uplinks, name)
		} else if missing != nil {
			u.Bond.Ports, u.Bond.waiting = ready, waiting
		}
	}
}

// describeUplinks works out what each uplink must carry.
func describeUplinks(
	uplinks map[string]Uplink, bridges map[string]Bridge, zones map[string]string, networks []network,
) (described []device.Uplink) {
	for _, name := range slices.Sorted(maps.Keys(uplinks)) {
		written := uplinks[name]
		u := device.Uplink{Name: name, Match: written.Match, MTU: written.MTU, IfInUse: device.IfInUse(written.IfInUse)}
		u.Bond = written.Bond.Described()
		for _, bridge := range slices.Sorted(maps.Keys(bridges)) {
			if b := bridges[bridge]; b.Uplink == name {
				u.Bridges = append(u.Bridges,
					device.Bridge{Name: bridge, VLAN: b.VLAN, MTU: cmp.Or(b.MTU, u.MTU), Zone: zones[bridge]})
				u.VLANs = append(u.VLANs, b.VLAN)
			}
		}
		for _, n := range networks {
			for _, plugin := range n.config.Plugins {
				if addNeeds(&u, plugin) {
					u.Networks = append(u.Networks, n.ID())
				}
			}
		}
		u.VLANs = slices.DeleteFunc(sortedSet(u.VLANs), func(vlan int) bool { return vlan == 0 })
		u.MovedToPods, u.Networks = sortedSet(u.MovedToPods), sortedSet(u.Networks)
		described = append(described, u)
	}
	return described
}

// Described is the bond with its defaults filled in, and nil for none.
func (b *Bond) Described() *device.Bond {
	if b == nil {
		return nil
	}
	const miimon = 100
	bond := &device.Bond{
		Mode: cmp.Or(b.Mode, device.ActiveBackup), Ports: b.Ports, MIIMon: cmp.Or(b.MIIMon, miimon),
		Waiting: b.waiting,
	}
	if bond.Mode == device.LACP {
		bond.LACPRate, bond.XmitHashPolicy = cmp.Or(b.LACPRate, "slow"), cmp.Or(b.XmitHashPolicy, "layer2")
	}
	return bond
}

// addPoolNetworks gives a PF the networks of its pool.
func addPoolNetworks(uplinks []device.Uplink, pools []device.Pool) {
	for i, u := range uplinks {
		for _, pool := range pools {
			if pool.Uplink == u.Name {
				uplinks[i].Networks = sortedSet(slices.Concat(uplinks[i].Networks, pool.Networks))
			}
		}
	}
}

// addNeeds records what the plugin needs of the uplink, and reports whether it needs it at all.
func addNeeds(u *device.Uplink, plugin cniconf.Plugin) bool {
	link, key := plugin.Link(), cniconf.LinkKey(plugin.Type)
	if i := slices.IndexFunc(u.Bridges, func(b device.Bridge) bool { return b.Name == link }); i >= 0 {
		if key == cniconf.BridgeKey {
			u.Bridges[i].Trunk = append(u.Bridges[i].Trunk, trunk(plugin)...)
		}
		return true
	}
	name, vlan := device.SplitVLANLink(link)
	if name != u.Name {
		return false
	}
	u.VLANs = append(u.VLANs, vlan)
	if key == cniconf.DeviceKey {
		u.MovedToPods = append(u.MovedToPods, link)
	}
	return true
}

func trunk(bridge cniconf.Plugin) (ranges []device.VLANRange) {
	add := func(first, last cniconf.Int) {
		if first != 0 {
			ranges = append(ranges, device.VLANRange{First: int(first), Last: int(last)})
		}
	}
	add(bridge.VLAN, bridge.VLAN)
	for _, item := range bridge.VLANTrunk {
		add(item.ID, item.ID)
		add(item.MinID, item.MaxID)
	}
	return ranges
}
