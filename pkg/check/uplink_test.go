package check_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestUplinkRules(t *testing.T) {
	const plant = "[uplinks.plant]\nmatch.names = ['eth1']\n"
	count := 0
	network := func(typ string, keys ...string) string {
		count++
		return fmt.Sprintf("[[network]]\nname = 'n%d'\ntype = %q\n%s\n", count, typ, strings.Join(keys, "\n"))
	}
	macvlan := func(master string, keys ...string) string {
		return network("macvlan", append(keys, "master = "+master)...)
	}
	// joined is a bridge of plant, and a network on it.
	joined := func(name, bridgeKeys string, keys ...string) string {
		return fmt.Sprintf("[bridges.%s]\nuplink = 'plant' %s\n", name, bridgeKeys) +
			network("bridge", append(keys, "bridge = '"+name+"'")...)
	}
	matching := func(match string) string { return "[uplinks.plant]\nmatch." + match + "\n" + macvlan("'plant'") }

	for name, text := range map[string]string{
		"good": plant + "mtu = 9000\n" + joined("br0", "", "vlan = 7") + joined("br1", "\nvlan = 100\nmtu = 1500") +
			macvlan("'plant.200'", "mtu = 9000") + macvlan("'plant.200'") + macvlan("'br0'") + macvlan("'eno1'") +
			network("vlan", "master = 'plant'", "vlanId = 300") + network("host-device", "device = 'plant.400'"),
		"good share": plant + "if_in_use = 'share'\n" + macvlan("'plant'", "mtu = 9000") +
			joined("br1", "\nvlan = 100"),
		"good matches": matching("names = ['en*']\nmatch.macs = ['00:1B:21:3a:4f:10', '00:1b:22:*']\n" +
			"match.paths = ['pci-0000:02:00.0', 'pci-0000:00:14.0-usb-0:1:1.0', 'platform-fd580000.ethernet', " +
			"'*-usb-*']\nmatch.drivers = ['igb']"),

		"good cnv-bridge": plant + "[bridges.br0]\nuplink = 'plant'\n" +
			network("cnv-bridge", "bridge = 'br0'", "vlan = 7"),
		"cnv-bridge": plant + "[bridges.br0]\nuplink = 'plant'\nvlan = 5\n" +
			network("cnv-bridge", "bridge = 'br0'", "vlan = 7 #! warning uplink-vlan"),

		"name":           "[uplinks.'a.b'] #! error uplink-name #! warning uplink-unused\nmatch.names = ['eth1']",
		"no match":       "[uplinks.plant] #! error uplink-match\n" + macvlan("'plant'"),
		"wrong types":    "uplinks.a = 3\nuplinks.b.match = 'eth0'\nbridges.c = 'a'",
		"bad pattern":    matching("names = ['eth['] #! error uplink-match"),
		"list in one":    matching("names = ['eth1,eth2'] #! error uplink-match"),
		"MAC as name":    matching("names = ['00:1b:21:3a:4f:10'] #! error uplink-match macs"),
		"MAC hyphens":    matching("macs = ['00-1B-21-3A-4F-10'] #! error uplink-match 00:1b:21:3a:4f:10"),
		"short MAC":      matching("macs = ['00:1b:21'] #! error uplink-match"),
		"bare PCI":       matching("paths = ['0000:02:00.0'] #! error uplink-match pci-0000:02:00.0"),
		"lspci's form":   matching("paths = ['02:00.0'] #! error uplink-match pci-0000:02:00.0"),
		"bad protection": "[protected]\nmacs = ['eth0'] #! error uplink-match",
		"protected match": "[protected]\nnames = ['eth*']\n" +
			matching("names = ['eth1'] #! warning uplink-match protected"),
		"two uplinks": "[uplinks.lab]\nmatch.drivers = ['igb']\n" + macvlan("'lab'") +
			matching("drivers = ['igb'] #! error uplink-match lab"),

		"unknown uplink": plant + macvlan("'plant'") +
			"[bridges.br0]\nuplink = 'plnt' #! error uplink-unknown plant\n" + network("bridge", "bridge = 'br0'"),
		"near master":   plant + macvlan("'plant'") + macvlan("'plnt.5' #! warning uplink-unknown plant.5"),
		"unused bridge": plant + "[bridges.br0] #! warning uplink-unused\nuplink = 'plant'",
		"cni0": plant + "[bridges.cni0] #! error uplink-name\nuplink = 'plant'\n" +
			network("bridge", "bridge = 'cni0'"),
		"long VLAN link": "[uplinks.factory-floor]\nmatch.names = ['eth1']\n" +
			macvlan("'factory-floor.100' #! error uplink-name"),
		"VLAN range": plant + joined("br0", "\nvlan = 4095 #! error uplink-vlan") +
			macvlan("'plant.5000' #! error uplink-vlan") + macvlan("'plant.010' #! error uplink-vlan"),
		"two tags": plant + joined("br0", "\nvlan = 5", "vlan = 5 #! warning uplink-vlan"),
		"gateway":  plant + joined("br0", "", "isGateway = true #! warning uplink-gateway"),

		"MTU range": plant + "mtu = -1 #! error uplink-mtu\n" + macvlan("'plant'"),
		"MTU over uplink": plant + "mtu = 1500\n" + joined("br0", "\nmtu = 9000 #! error uplink-mtu") +
			macvlan("'plant.5'", "mtu = 1501 #! error uplink-mtu"),
		"MTU over bridge": plant + joined("br0", "\nmtu = 1400", "mtu = 1500 #! error uplink-mtu"),
		"MTU over usual":  plant + macvlan("'plant'", "mtu = 9000 #! warning uplink-mtu"),

		"uplink as bridge": plant + macvlan("'plant'") +
			network("bridge", "bridge = 'plant' #! error uplink-conflict not a bridge"),
		"two bridges": plant + joined("br0", "") + joined("br1", "#! error uplink-conflict br0"),
		"port and master": plant + joined("br0", "") +
			macvlan(`'plant' #! error uplink-conflict make "br0" the master`),
		"VLAN twice": plant + joined("br0", "\nvlan = 5") +
			network("vlan", "master = 'plant'", "vlanId = 5 #! error uplink-conflict"),
		"trunk and link": plant +
			joined("br0", "", "vlanTrunk = [{minID = 4, maxID = 6}] #! error uplink-conflict plant.5") +
			joined("br1", "\nvlan = 5"),
		"moved and used": plant + network("host-device", "device = 'plant'") +
			macvlan("'plant.5' #! error uplink-conflict into a pod"),
		"shared and joined": plant + "if_in_use = 'share'\nmtu = 1400 #! error uplink-conflict\n" +
			joined("br0", "#! error uplink-conflict cut off"),
	} {
		t.Run(name, func(t *testing.T) { expectMarked(t, "uplink-", text, nil) })
	}
}
