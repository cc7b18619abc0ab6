package show

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// network is what the text and the diagram say of a NAD.
type network struct {
	id string
	// plugins and addresses are phrases, such as "macvlan + tuning" and "static 192.0.2.5/24".
	plugins, addresses string
	// link is the node's interface or bridge, if the config names one, and vlans those that the plugin uses on it.
	link, vlans string
	// pool is set in place of link for a network of VFs.
	pool     string
	onBridge bool
	required bool
	// routing is a phrase, if the network never takes the default route.
	routing string
}

func (v *View) networks() (networks []network) {
	required := map[string]bool{}
	for _, n := range v.setup.Networks {
		required[n.ID()] = n.Required
	}
	for _, object := range v.setup.Objects.Items {
		if object.Kind != device.KindNAD {
			continue
		}
		n := network{id: object.ID(), plugins: "no config", required: required[object.ID()]}
		if object.Metadata.Annotations[device.DefaultRouteAnnotation] == device.DefaultRouteNever {
			n.routing = "never the default route"
		}
		if config, err := cniconf.ParseNAD(object); err == nil {
			var binaries []string
			for _, plugin := range config.Plugins {
				binaries = append(binaries, plugin.Binary)
			}
			main := config.Main()
			n.plugins, n.addresses, n.pool = strings.Join(binaries, " + "), addressesOf(main), main.Pool
			n.link, n.vlans, n.onBridge = main.Link(), vlansOf(main), cniconf.LinkKey(main.Type) == cniconf.BridgeKey
		}
		networks = append(networks, n)
	}
	return networks
}

func vlansOf(plugin cniconf.Plugin) string {
	var vlans []string
	add := func(first, last cniconf.Int) {
		if first != 0 && first == last {
			vlans = append(vlans, fmt.Sprint(first))
		} else if first != 0 {
			vlans = append(vlans, fmt.Sprintf("%d-%d", first, last))
		}
	}
	add(plugin.VlanID, plugin.VlanID)
	add(plugin.VLAN, plugin.VLAN)
	for _, item := range plugin.VLANTrunk {
		add(item.ID, item.ID)
		add(item.MinID, item.MaxID)
	}
	return labelled("VLAN", vlans...)
}

// addressesOf knows the keys of static, host-local and whereabouts, and OVN-Kubernetes's subnets.
func addressesOf(plugin cniconf.Plugin) string {
	type pool struct{ Address, Subnet, Range string }
	var config struct {
		Subnets string
		IPAM    struct {
			pool
			Addresses, IPRanges []pool
			Ranges              [][]pool
		}
	}
	_ = json.Unmarshal(plugin.Text, &config) // Another IPAM plugin may give these keys other types.
	ipam := config.IPAM
	words := []string{plugin.IPAM.Type, config.Subnets}
	for _, p := range slices.Concat([]pool{ipam.pool}, ipam.Addresses, ipam.IPRanges, slices.Concat(ipam.Ranges...)) {
		words = append(words, p.Address, p.Subnet, p.Range)
	}
	return join(" ", words...)
}

// matchOf gives an uplink's match in the spec's keys.
func matchOf(u device.Uplink) string {
	return join(", ", labelled("names", u.Match.Names...), labelled("macs", u.Match.MACs...),
		labelled("paths", u.Match.Paths...), labelled("drivers", u.Match.Drivers...))
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// labelled is empty if the words are.
func labelled(label string, words ...string) string {
	if text := join(" ", words...); text != "" {
		return label + " " + text
	}
	return ""
}

// numbered is labelled for numbers, of which 0 is not set.
func numbered(label string, numbers ...int) string {
	var words []string
	for _, number := range numbers {
		if number != 0 {
			words = append(words, fmt.Sprint(number))
		}
	}
	return labelled(label, words...)
}
