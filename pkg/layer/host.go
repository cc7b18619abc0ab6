package layer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/spec"
)

// bridgeZone lets frames cross a bridge, and lets nothing into the node.
const bridgeZone = `<?xml version="1.0" encoding="utf-8"?>
<zone>
  <short>netlayer bridge</short>
  <description>Traffic may cross this bridge. netlayer-node adds the bridge at run time.</description>
  <forward/>
</zone>
`

func describeHost(s *spec.Spec, networks []network) device.Host {
	host := device.Host{BridgeMappings: s.OVN.BridgeMappings, Protected: device.Interfaces(s.Protected)}
	for _, name := range slices.Sorted(maps.Keys(s.Uplinks)) {
		host.Uplinks = append(host.Uplinks, describeUplink(s, name, networks))
	}
	return host
}

func describeUplink(s *spec.Spec, name string, networks []network) device.Uplink {
	written := s.Uplinks[name]
	u := device.Uplink{
		Name: name, Match: device.Interfaces(written.Match), MTU: written.MTU, IfInUse: device.IfInUse(written.IfInUse),
	}
	for i, bridge := range slices.Sorted(maps.Keys(s.Bridges)) {
		if b := s.Bridges[bridge]; b.Uplink == name {
			// A zone each keeps the node from routing between bridges. Numbered, as a zone's name is short.
			u.Bridges = append(u.Bridges, device.Bridge{
				Name: bridge, VLAN: b.VLAN, MTU: cmp.Or(b.MTU, u.MTU), Zone: fmt.Sprintf("netlayer-%d", i+1),
			})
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
	return u
}

func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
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

func hostFiles(host device.Host) []File {
	var files []File
	for _, u := range host.Uplinks {
		for _, b := range u.Bridges {
			files = append(files, NewFile("/usr/lib/firewalld/zones/"+b.Zone+".xml", plainMode, []byte(bridgeZone)))
		}
	}
	return files
}
