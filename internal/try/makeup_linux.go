package try

import (
	"cmp"
	"fmt"
	"net"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// Names that no config is likely to have.
const (
	// farEnd is the other end of the link's cable.
	farEnd     = "try-far"
	farVLAN    = "try-far-vlan"
	bridgePort = "try-port"
	primaryEnd = "try-primary"
)

// makeUp makes the pod, and what the job says that the device has.
func (t *trial) makeUp(main cniconf.Plugin) (err error) {
	if t.pod, err = ns.TempNetNS(); err != nil {
		return err
	}
	if err := cmp.Or(setUp("lo"), t.makePrimary()); err != nil {
		return err
	}
	for _, path := range t.EmptyFiles {
		if err := touch(path); err != nil {
			return err
		}
	}
	if t.Link != nil {
		if err := t.makeLink(main); err != nil {
			return fmt.Errorf("%s: %w", t.Link.Name, err)
		}
	}
	if err := t.pod.Do(func(ns.NetNS) (err error) {
		t.before, err = linkNames()
		return err
	}); err != nil || t.DHCPSocket == "" {
		return err
	}
	return t.startDHCP(main)
}

// makePrimary gives the pod the default route that it has before any extra network. RFC 2544 reserves the addresses.
func (t *trial) makePrimary() error {
	if err := t.makeCable(primaryName, primaryEnd, t.PrimaryMTU, nil, true); err != nil {
		return fmt.Errorf("%s: %w", primaryName, err)
	}
	return t.pod.Do(func(ns.NetNS) error {
		return cmp.Or(setUp("lo"), setUp(primaryName), addDefaultRoute(primaryName, net.IPv4(198, 19, 255, 254)))
	})
}

func (t *trial) makeCable(name, peer string, mtu int, mac net.HardwareAddr, inPod bool) error {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.Flags = peer, mtu, net.FlagUp
	cable := netlink.NewVeth(attrs)
	cable.PeerName, cable.PeerHardwareAddr = name, mac
	if inPod {
		cable.PeerNamespace = netlink.NsFd(t.pod.Fd())
	}
	return netlink.LinkAdd(cable)
}

func (t *trial) makeLink(main cniconf.Plugin) error {
	l := t.Link
	if l.IsBridge {
		return t.makeBridge(main)
	}
	mac, _ := net.ParseMAC(l.MAC) // The plugin refuses a bad one.
	if err := t.makeCable(l.Name, farEnd, l.MTU, mac, l.InPod); err != nil {
		return err
	}
	if l.InPod {
		return t.pod.Do(func(ns.NetNS) error { return setUp(l.Name) })
	}
	if err := setUp(l.Name); err != nil || !l.HasDefaultRoute {
		return err
	}
	return addDefaultRoute(l.Name, net.IPv4(198, 19, 255, 253))
}

func (t *trial) makeBridge(main cniconf.Plugin) error {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.Flags = t.Link.Name, t.Link.MTU, net.FlagUp
	bridge := &netlink.Bridge{LinkAttrs: attrs}
	if main.FiltersVLANs() {
		bridge.VlanFiltering = new(true)
	}
	if err := cmp.Or(netlink.LinkAdd(bridge), t.makeCable(bridgePort, farEnd, t.Link.MTU, nil, false)); err != nil {
		return err
	}
	port, err := netlinksafe.LinkByName(bridgePort)
	if err != nil {
		return err
	}
	if err := cmp.Or(netlink.LinkSetMaster(port, bridge), netlink.LinkSetUp(port)); err != nil || main.VLAN == 0 {
		return err
	}
	// Untagged, so that the DHCP server need not know of the VLAN.
	return netlink.BridgeVlanAdd(port, uint16(main.VLAN), true, true, false, true)
}

func setUp(name string) error {
	link, err := netlinksafe.LinkByName(name)
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(link)
}

func addDefaultRoute(name string, address net.IP) error {
	link, err := netlinksafe.LinkByName(name)
	if err != nil {
		return err
	}
	return cmp.Or(netlink.AddrAdd(link, &netlink.Addr{IPNet: netlink.NewIPNet(address)}),
		netlink.RouteAdd(&netlink.Route{
			LinkIndex: link.Attrs().Index, Gw: net.IPv4(198, 19, 255, 1), Flags: int(netlink.FLAG_ONLINK),
		}))
}
