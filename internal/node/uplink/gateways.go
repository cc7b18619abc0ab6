package uplink

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
)

// With isGateway, the bridge plugin gives the node an address, and never takes it away. It puts that on the bridge,
// or for a VLAN on a veth that is named like a VLAN link of the bridge.

type gateway struct {
	VLAN    int          `json:"vlan,omitempty"`
	Address netip.Prefix `json:"address"`
	// Found is true if the node had the address before any pod asked for it.
	Found bool `json:"found,omitempty"`
	// Stale is true once no network has it. Pods are the indexes of the ports that the bridge had by then.
	Stale bool  `json:"stale,omitempty"`
	Pods  []int `json:"pods,omitempty"`
}

func (p planner) trackGateways(bridge string, r *bridgeRecord) {
	wanted := map[*gateway]bool{}
	for _, plugin := range p.pluginsOn(bridge) {
		if !plugin.IsGateway && !plugin.IsDefaultGateway {
			continue
		}
		for _, address := range plugin.IPAM.BridgeAddresses() {
			g := &gateway{VLAN: int(plugin.VLAN), Address: address}
			if i := slices.IndexFunc(r.Gateways, func(old *gateway) bool {
				return old.VLAN == g.VLAN && old.Address == address
			}); i >= 0 {
				g = r.Gateways[i]
			} else {
				// On a bridge that is only the plugin's, a pod may have come with the cluster's newer NAD.
				l := p.gatewayLink(bridge, g)
				g.Found = (r.Found || r.Zone != "") && l.has(address.Addr()) &&
					!p.isGateway(l, address.Addr().AsSlice())
				r.Gateways = append(r.Gateways, g)
			}
			wanted[g], g.Stale, g.Pods = true, false, nil
		}
	}
	for _, g := range r.Gateways {
		if wanted[g] || g.Stale {
			continue
		}
		g.Stale = true
		if l := p.named(bridge); l != nil {
			for _, port := range p.podPorts(l) {
				if g.VLAN == 0 || p.carries(port, g.VLAN) {
					g.Pods = append(g.Pods, port.index)
				}
			}
		}
	}
}

func (p planner) gatewayLink(bridge string, g *gateway) *link {
	return p.named(device.VLANLink(bridge, g.VLAN))
}

// gatewayLinks are the veths that the plugin has made for the bridge's VLANs.
func (p planner) gatewayLinks(bridge *link, r *bridgeRecord) (links []*link) {
	for _, g := range r.Gateways {
		if l := p.gatewayLink(bridge.name, g); l != nil && l.kind == "veth" && !g.Found && !slices.Contains(links, l) {
			links = append(links, l)
		}
	}
	return links
}

// isGateway reports whether it was the plugin that gave the link an address.
func (p planner) isGateway(l *link, address net.IP) bool {
	for bridge, r := range p.ledger.Bridges {
		if slices.ContainsFunc(r.Gateways, func(g *gateway) bool {
			return !g.Found && p.gatewayLink(bridge, g) == l && address.Equal(g.Address.Addr().AsSlice())
		}) {
			return true
		}
	}
	return false
}

// isGone reports whether nothing is left of a stale gateway that we would remove.
func (p planner) isGone(bridge string, g *gateway) bool {
	l := p.gatewayLink(bridge, g)
	return g.Stale && (l == nil || !slices.Contains(l.prefixes, g.Address) &&
		(g.VLAN == 0 || g.Found || len(p.gatewaysOn(bridge, g.VLAN, false)) > 0))
}

func (p planner) gatewaysOn(bridge string, vlan int, stale bool) (addresses []netip.Prefix) {
	for _, g := range p.ledger.Bridges[bridge].Gateways {
		if g.VLAN == vlan && g.Stale == stale {
			addresses = append(addresses, g.Address)
		}
	}
	return addresses
}

func (p planner) staleGateways() (found []leftover) {
	for bridge, r := range p.knownBridges {
		for _, g := range r.Gateways {
			l := p.gatewayLink(bridge.name, g)
			if !g.Stale || l == nil || !slices.Contains(l.prefixes, g.Address) {
				continue
			}
			hindered := slices.DeleteFunc(p.gatewaysOn(bridge.name, g.VLAN, false), func(wanted netip.Prefix) bool {
				return !hinders(l.prefixes, g.Address, wanted)
			})
			stale := leftover{
				What: fmt.Sprintf("the gateway address %s on %s", g.Address, l.name),
				ForPods: p.pods().unsure ||
					slices.ContainsFunc(p.podPorts(bridge), func(port *link) bool {
						return slices.Contains(g.Pods, port.index)
					}),
				remove: func(context.Context) error { return removeAddress(l, g.Address) },
			}
			switch use := p.configuredUse(l); {
			case g.Found && len(hindered) == 0:
				continue
			case g.Found:
				stale.NodeUse = "it was there before any pod"
			case use != "":
				stale.NodeUse = l.name + " " + use
			case stale.ForPods && len(hindered) > 0:
				stale.stepAside = func() error { return putBehind(l, g.Address, hindered) }
			}
			found = append(found, stale)
		}
	}
	return found
}

// staleGatewayLinks are the plugin's veths that have lost their last address.
func (p planner) staleGatewayLinks() (found []leftover) {
	for bridge, r := range p.knownBridges {
		for _, l := range p.gatewayLinks(bridge, r) {
			_, vlan := device.SplitVLANLink(l.name)
			if len(l.addresses) == 0 && len(p.gatewaysOn(bridge.name, vlan, false)) == 0 && p.nodeUse(l) == "" {
				found = append(found, leftover{What: "the gateway link " + l.name, remove: l.delete})
			}
		}
	}
	return found
}

// hinders follows the plugin, which goes through a link's addresses until it finds its own, and refuses the pod
// at any other IPv4 address, or overlapping IPv6 one, that comes before.
func hinders(addresses []netip.Prefix, old, wanted netip.Prefix) bool {
	at := slices.Index(addresses, wanted)
	return (old.Addr().Is4() && wanted.Addr().Is4() || old.Overlaps(wanted)) &&
		(at < 0 || at > slices.Index(addresses, old))
}

// putBehind lets earlier and new pods each have their gateway. A rolling update needs that, as it
// ends no earlier pod until a new one runs.
func putBehind(l *link, old netip.Prefix, wanted []netip.Prefix) error {
	// The kernel lists IPv4 addresses from the oldest, and IPv6 ones from the newest.
	first, last := wanted, []netip.Prefix{old}
	if old.Addr().Is6() {
		first, last = last, first
	}
	var errs []error
	for _, address := range last {
		errs = append(errs, removeAddress(l, address))
	}
	for _, address := range slices.Concat(first, last) {
		errs = append(errs, addAddress(l, netlinkAddress(address)))
	}
	return errors.Join(errs...)
}

// removeAddress brings back the addresses of the same subnet, which the kernel may drop with the first.
func removeAddress(l *link, address netip.Prefix) error {
	others, err := netlinksafe.AddrList(l.handle(), netlink.FAMILY_V4)
	if err != nil {
		return err
	}
	doomed := netlinkAddress(address)
	if err = netlink.AddrDel(l.handle(), doomed); errors.Is(err, unix.EADDRNOTAVAIL) {
		return nil
	}
	for _, other := range others {
		if !other.Equal(*doomed) && other.Flags&unix.IFA_F_SECONDARY != 0 {
			err = errors.Join(err, addAddress(l, &other))
		}
	}
	return err
}

func addAddress(l *link, address *netlink.Addr) error {
	if err := netlink.AddrAdd(l.handle(), address); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

func netlinkAddress(address netip.Prefix) *netlink.Addr {
	ip := address.Addr()
	return &netlink.Addr{IPNet: &net.IPNet{IP: ip.AsSlice(), Mask: net.CIDRMask(address.Bits(), ip.BitLen())}}
}
