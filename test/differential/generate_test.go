//go:build linux

package differential

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

type (
	object = map[string]any
	list   = []any
)

// sample is a network's config, and the entry with which a pod asks for it.
type sample struct {
	config, selection object
}

// generator writes working configs from the plugins' documented keys.
type generator struct {
	*rand.Rand
	// plugins are those that this kernel runs.
	plugins []string
}

var (
	mainPlugins = []string{"bridge", "macvlan", "ptp", "host-device", "tap", "ipvlan", "vlan", "dummy"}
	metaPlugins = []string{"tuning", "sbr", "bandwidth", "portmap", "firewall", "vrf"}
)

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// some copies each of the optional keys into base with a chance of one in n.
func (g generator) some(n int, base, optional object) object {
	for _, key := range slices.Sorted(maps.Keys(optional)) {
		if g.oneIn(n) {
			base[key] = optional[key]
		}
	}
	return base
}

func (g generator) runs(name string) bool { return slices.Contains(g.plugins, name) }

func (g generator) sample() sample {
	typ := ""
	for !g.runs(typ) {
		typ = pick(g, append([]string{"bridge", "bridge", "macvlan"}, mainPlugins...)...)
	}
	s := sample{selection: g.some(4, object{"name": "lab"}, object{"interface": "lab0", "namespace": "default"})}
	first := g.mainPlugin(typ)
	if !slices.Contains([]string{"bridge", "macvlan", "host-device", "tap", "vlan"}, typ) || !g.oneIn(6) {
		g.addIPAM(first, s.selection)
	} else {
		for _, needsAddresses := range []string{"isGateway", "isDefaultGateway", "ipMasq", "ipMasqBackend"} {
			delete(first, needsAddresses)
		}
	}
	plugins := list{first}
	for _, meta := range metaPlugins {
		fits := (meta != "bandwidth" || typ == "bridge" || typ == "ptp") && (meta == "tuning" || first["ipam"] != nil)
		if g.runs(meta) && fits &&
			g.oneIn(map[string]int{
				"tuning": 3, "sbr": 6, "bandwidth": 5, "portmap": 8, "firewall": 20, "vrf": 20,
			}[meta]) {
			plugins = append(plugins, g.metaPlugin(meta))
		}
	}
	if (typ == "bridge" || typ == "macvlan") && first["capabilities"] == nil && g.oneIn(6) {
		first["capabilities"], s.selection["mac"] = object{"mac": true}, "02:42:0a:00:00:11"
	}
	s.config = first
	if len(plugins) > 1 || g.oneIn(4) {
		s.config = object{"plugins": plugins}
	}
	s.config["cniVersion"] = pick(g, "0.4.0", "1.0.0", "1.1.0")
	g.some(2, s.config, object{"name": "lab-net"})
	return s
}

func (g generator) mainPlugin(typ string) object {
	mtu := pick(g, 1400, 1500, 9000)
	switch typ {
	case "bridge":
		bridge := g.some(5, object{"type": typ, "bridge": "br-lab"}, object{
			"mtu":                                    mtu,
			pick(g, "isGateway", "isDefaultGateway"): true,
			pick(g, "hairpinMode", "promiscMode"):    true,
			"forceAddress":                           false,
			"portIsolation":                          true,
			"dns": object{
				"nameservers": list{"192.0.2.53"}, "search": list{"example.com"},
			},
		})
		if g.runs("bridge VLANs") {
			g.some(4, bridge, object{"vlan": 100, "vlanTrunk": list{object{"id": 7}, object{"minID": 20, "maxID": 30}}})
		}
		if g.oneIn(12) {
			bridge["ipMasq"], bridge["ipMasqBackend"] = true, "nftables"
		}
		return bridge
	case "macvlan":
		return g.some(3, object{"type": typ, "master": "lan0"}, object{
			"mode":       pick(g, "bridge", "private", "vepa", "passthru"),
			"mtu":        mtu,
			"mac":        "02:42:0a:00:00:22",
			"bcqueuelen": 2000,
		})
	case "ipvlan":
		return g.some(2, object{"type": typ, "master": "lan0"}, object{"mode": pick(g, "l2", "l3"), "mtu": mtu})
	case "vlan":
		return g.some(2, object{"type": typ, "master": "lan0", "vlanId": 100}, object{"mtu": mtu})
	case "host-device":
		return object{"type": typ, "device": "lan1"}
	case "tap":
		return g.some(3, object{"type": typ}, object{
			"mtu": mtu, "multiQueue": true, "mac": "02:42:0a:00:00:33", "owner": 107,
		})
	case "ptp":
		return g.some(2, object{"type": typ}, object{"mtu": mtu})
	}
	return object{"type": typ}
}

func (g generator) metaPlugin(typ string) object {
	plugin := object{"type": typ}
	switch typ {
	case "tuning":
		sysctl := pick(g, object{"net.core.somaxconn": "500"}, object{"net.ipv4.conf.IFNAME.arp_filter": "1"},
			object{"net.ipv6.conf.IFNAME.accept_ra": "0"})
		g.some(3, plugin, object{"mtu": 1300, "promisc": true, "allmulti": true, "txQLen": 2000, "sysctl": sysctl})
	case "sbr":
		g.some(3, plugin, pick(g, object{"table": 200}, object{"addSourceHints": true}))
	case "bandwidth":
		way := pick(g, "ingress", "egress")
		plugin[way+"Rate"], plugin[way+"Burst"] = 8000000, 800000
	case "portmap":
		plugin["capabilities"] = object{"portMappings": true}
		g.some(2, plugin, object{"snat": true, "markMasqBit": 13, "backend": pick(g, "iptables", "nftables")})
	case "firewall":
		g.some(2, plugin, object{"backend": "iptables", "ingressPolicy": "open"})
	case "vrf":
		plugin["vrfname"] = "blue"
	}
	return plugin
}

// lan writes the addresses of one subnet.
type lan struct{ stem, zero, length, anywhere, far string }

func (l lan) host(n int) string { return fmt.Sprint(l.stem, n) }

func (l lan) cidr(n int) string { return l.host(n) + l.length }

func (g generator) lans() []lan {
	v4 := lan{
		fmt.Sprintf("10.%d.%d.", 60+g.IntN(9), g.IntN(200)), "0", pick(g, "/24", "/25"), "0.0.0.0/0", "198.51.100.0/24",
	}
	v6 := lan{fmt.Sprintf("fd00:%x::", 1+g.IntN(999)), "", "/64", "::/0", "2001:db8:7::/48"}
	return pick(g, []lan{v4}, []lan{v4}, []lan{v4}, []lan{v6}, []lan{v4, v6})
}

func (g generator) addIPAM(plugin, selection object) {
	lans, ipam := g.lans(), object{"type": "host-local"}
	var ranges, addresses, requested, routes list
	for _, l := range lans {
		ranges = append(ranges, list{g.some(2, object{"subnet": l.stem + l.zero + l.length}, object{
			"rangeStart": l.host(20), "rangeEnd": l.host(60), "gateway": l.host(1),
		})})
		addresses = append(addresses, object{"address": l.cidr(40), "gateway": l.host(1)})
		requested = append(requested, l.cidr(41))
		if g.oneIn(2) {
			dst := l.far
			if plugin["isDefaultGateway"] == nil {
				dst = pick(g, l.anywhere, l.far)
			}
			routes = append(routes, g.some(2, object{"dst": dst}, object{"gw": l.host(1), "priority": 50}))
		}
	}
	if routes != nil {
		ipam["routes"] = routes
	}
	switch form := g.IntN(7); {
	case form < 2:
		ipam["type"], ipam["addresses"] = "static", addresses
	case form == 2 && plugin["type"] != "ptp":
		ipam["type"], plugin["capabilities"], selection["ips"] = "static", object{"ips": true}, requested
	case form < 5 && len(lans) == 1:
		maps.Copy(ipam, ranges[0].(list)[0].(object))
	default:
		ipam["ranges"] = ranges
		if g.oneIn(4) {
			plugin["capabilities"], selection["ips"] = object{"ips": true}, requested[:1]
		}
	}
	plugin["ipam"] = ipam
}
