package try

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
)

const (
	defaultMTU = 1500
	// spareName is for an interface that the config does not name.
	spareName = "nic0"
)

// What the DHCP server hands out. RFC 5737 keeps these for examples.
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

func (j *job) planLink(main cniconf.Plugin, uplinks []device.Uplink) {
	l := &link{Name: cmp.Or(main.Link(), main.Master), InPod: main.LinkInContainer}
	onBridge := cniconf.LinkKey(main.Type) == cniconf.BridgeKey
	if onBridge {
		l.Name = cmp.Or(main.Bridge, cniconf.DefaultBridge)
	}
	what := l.follow(uplinks)
	switch kind := cniconf.Lookup(main.Type); {
	case l.InPod && cmp.Or(l.Name, primaryName) == primaryName:
		j.madeUp("%s, the pod's primary interface", primaryName)
		return
	case l.InPod:
		what = l.Name + ", an interface that the pod must have already"
	case what != "":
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
	if l.MTU == 0 && main.MTU > defaultMTU && !l.IsBridge {
		l.MTU = int(main.MTU)
		what += fmt.Sprintf(", with an MTU of %d, which the spec does not give it", l.MTU)
	}
	j.Link = l
	j.madeUp("%s", what)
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
