package try

import (
	"cmp"
	"net/netip"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
)

const (
	assumedMTU = ", with an MTU of %d, which the spec does not give it"
	// spareName is for an interface that the config does not name.
	spareName = "nic0"
)

// What the DHCP server hands out by default. RFC 5737 keeps these for examples.
var (
	leased = netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, 2, 100}), 24)
	router = netip.AddrFrom4([4]byte{192, 0, 2, 1})
)

// link is the interface of a device that a network builds on. A NIC, a bond and a VLAN link are all one end of a veth
// pair: a plugin cannot tell them apart, every kernel has it, and the other end can serve DHCP.
type link struct {
	Name, MAC string
	MTU       int
	// IsBridge makes it a bridge, with that end as its port.
	IsBridge bool
	// HasDefaultRoute is how a plugin finds a master that the config does not name.
	HasDefaultRoute bool
	InPod           bool
}

func (j *job) planLink(config cniconf.Config, uplinks []device.Uplink) {
	main, mtu := config.Main(), largestMTU(config)
	l := &link{Name: cmp.Or(main.Link(), main.Master), InPod: main.LinkInContainer}
	onBridge := cniconf.LinkKey(main.Type) == cniconf.BridgeKey
	if onBridge {
		l.Name = cmp.Or(main.Bridge, cniconf.DefaultBridge)
	}
	what := l.follow(uplinks)
	isSpecs := what != ""
	switch kind := cniconf.Lookup(main.Type); {
	case l.InPod && cmp.Or(l.Name, primaryName) == primaryName:
		j.PrimaryMTU = mtu
		j.madeUp("%s, the pod's primary interface%s", primaryName, unlessZero(assumedMTU, mtu))
		return
	case l.InPod:
		what = l.Name + ", an interface that the pod must have already"
	case isSpecs:
	case onBridge && main.IPAM.Type == "dhcp":
		l.IsBridge, what = true, "a port on "+l.Name+", which the spec joins to no uplink"
	case onBridge:
		return // The plugin makes it.
	case main.Type == cniconf.HostDevice && l.Name == "" && main.HWAddr != "":
		l.Name, l.MAC, what = spareName, main.HWAddr, "an interface with the MAC address "+main.HWAddr
	case l.Name == "" && (main.Type == "macvlan" || main.Type == "ipvlan"):
		l.Name, l.HasDefaultRoute, what = spareName, true, "the interface of the device's default route"
	case l.Name == "" || l.Name == "lo" || kind.Reference && kind.LinkKey == "":
		return
	default:
		what = l.Name + ", an interface of the device"
	}
	// Nothing but the spec sets up an uplink.
	if !isSpecs && !l.IsBridge && main.Type != cniconf.HostDevice {
		l.MTU, what = mtu, what+unlessZero(assumedMTU, mtu)
	}
	j.Link = l
	j.madeUp("%s", what)
}

// largestMTU is the most that a plugin of the chain asks for, or 0 if any interface allows that.
func largestMTU(config cniconf.Config) (mtu int) {
	for _, plugin := range config.Plugins {
		if plugin.MTU > site.EthernetMTU {
			mtu = max(mtu, int(plugin.MTU))
		}
	}
	return mtu
}

// follow shapes the link as the spec does, and says what it is. That is empty for one that the spec does not make.
func (l *link) follow(uplinks []device.Uplink) (what string) {
	if l.InPod {
		return ""
	}
	for _, u := range uplinks {
		for _, b := range u.Bridges {
			if b.Name == l.Name {
				l.IsBridge, l.MTU = true, b.MTU
				return l.Name + ", a bridge on " + describe(u, b.VLAN)
			}
		}
	}
	for _, u := range uplinks {
		if name, vlan := device.SplitVLANLink(l.Name); name == u.Name {
			l.MTU = u.MTU
			return l.Name + ", for " + describe(u, vlan)
		}
	}
	return ""
}

func describe(u device.Uplink, vlan int) string {
	kind := "the uplink "
	if u.Bond != nil {
		kind = "the bond "
	}
	return unlessZero("VLAN %d of ", vlan) + kind + u.Name
}
