package boot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/host"
)

// setup is something that an image makes of the node's own links, and that outlasts its pods.
type setup struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`
	// Settings are only compared.
	Settings string `json:"settings,omitempty"`
}

const (
	bridgeKind  = "bridge"
	gatewayKind = "gateway address on"
)

// unknownSetup stands for those of a release that recorded none.
var unknownSetup = setup{Kind: "bridges and uplinks"}

// keptSetup stands for what an apply had kept for running pods.
var keptSetup = setup{Kind: "links of earlier values"}

func (s setup) String() string { return strings.TrimSpace(s.Kind + " " + s.Name) }

// exists is false for a bridge that no pod has asked for.
func (s setup) exists(layer *host.Layer) bool {
	return s.Kind != bridgeKind && s.Kind != gatewayKind || layer.Has("/sys/class/net/"+s.Name)
}

// hinders reports whether an image with the wanted setups would work otherwise after a full reboot.
func (s setup) hinders(wanted []setup) bool {
	// An empty bridge does nothing.
	if s.Kind == bridgeKind && !slices.ContainsFunc(wanted, func(w setup) bool { return w.Name == s.Name }) {
		return false
	}
	return !slices.Contains(wanted, s)
}

// setupsOf splits an image's setup so finely that one which only adds to it lacks none of the parts.
func setupsOf(layer *host.Layer) []setup {
	var setups []setup
	for _, u := range layer.Uplinks {
		add := func(format string, args ...any) {
			setups = append(setups, setup{"uplink", u.Name, fmt.Sprintf(format, args...)})
		}
		match, _ := json.Marshal(u.Match) // It has only strings.
		add("match %s, mtu %d, %s", match, u.MTU, u.IfInUse)
		if b := u.Bond; b != nil {
			add("bond %s, miimon %d, %s, %s", b.Mode, b.MIIMon, b.LACPRate, b.XmitHashPolicy)
			for _, port := range b.Ports {
				add("port %s", port)
			}
		}
		for _, vlan := range u.VLANs {
			add("vlan %d", vlan)
		}
		for _, b := range u.Bridges {
			add("bridge %s, vlan %d, mtu %d", b.Name, b.VLAN, b.MTU)
			for _, vlans := range b.Trunk {
				add("bridge %s carries %d-%d", b.Name, vlans.First, vlans.Last)
			}
		}
	}
	for _, pool := range layer.Pools {
		setups = append(setups,
			setup{"pool", pool.Name, fmt.Sprintf("%d on %s, vfio %t", pool.VFs, pool.Uplink, pool.VFIO)})
	}
	for _, nad := range layer.NADs {
		config, _ := cniconf.ParseNAD(nad) // A NAD with no config has no plugins.
		for _, plugin := range config.Plugins {
			if cniconf.LinkKey(plugin.Type) == cniconf.BridgeKey {
				setups = append(setups, bridgeSetups(plugin)...)
			}
		}
	}
	return setups
}

// bridgeSetups are what the plugin sets only in a bridge that it makes, and the addresses that it never takes off one.
func bridgeSetups(plugin cniconf.Plugin) []setup {
	name := cmp.Or(plugin.Bridge, cniconf.DefaultBridge)
	setups := []setup{{bridgeKind, name, fmt.Sprintf("mtu %d, promiscuous %t, filtering %t",
		plugin.MTU, plugin.PromiscMode, plugin.FiltersVLANs())}}
	if ipam := plugin.IPAM; plugin.IsGateway || plugin.IsDefaultGateway {
		setups = append(setups, setup{gatewayKind, name, fmt.Sprintf("vlan %d, {%s %s %v %v}",
			plugin.VLAN, ipam.Subnet, ipam.Gateway, ipam.Ranges, ipam.Addresses)})
	}
	return setups
}
