package uplink

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// node is what the machine's network looked like at one moment.
type node struct {
	links    []*link
	profiles []profile
	// managerErr says why a NetworkManager that has run in this boot gave no answer.
	managerErr error
}

type link struct {
	index int
	name  string
	// kind is "device" for hardware, and otherwise bridge, vlan and so on.
	kind       string
	identities device.Interfaces
	// sysfs is the hardware's directory. It stays while a pod has the link.
	sysfs string
	// isVF is true for an SR-IOV virtual function, which is for pods.
	isVF bool
	// master and lower are the indexes of the links above and below this one.
	master, lower int
	mtu           int
	up, carrier   bool
	wired         bool
	// renaming is true until udev has given the link its final name.
	renaming bool
	// made is true for a VLAN link, a bridge or a bond that we made.
	made bool
	// vlan is a VLAN link's ID.
	vlan         int
	filtersVLANs bool
	// bond is set for a bond, and bondPort for a port of one.
	bond     *netlink.Bond
	bondPort *netlink.BondSlave
	// leadsToGuest is true for a tap, and for a veth whose peer is in another namespace.
	leadsToGuest bool

	addresses []net.IP
	// prefixes are the same with their lengths, in the kernel's order.
	prefixes      []netip.Prefix
	defaultRoutes []defaultRoute
	// hasSockets is true if a TCP socket is bound to one of the addresses.
	hasSockets bool

	// known and managed are NetworkManager's view, and profile is the UUID of the active one.
	known, managed bool
	profile        string
	// networkFile is the systemd-networkd file that configures the link.
	networkFile string
}

type defaultRoute struct {
	Family string `json:"family"`
	Metric int    `json:"metric"`
}

// isPort reports whether the link ends in a cable. A board's own switch has dsa
// ports, and a node in a container has a veth.
func (l *link) isPort() bool { return l.kind == "device" || l.kind == "dsa" || l.kind == "veth" }

func (n *node) find(test func(*link) bool) *link {
	if i := slices.IndexFunc(n.links, test); i >= 0 {
		return n.links[i]
	}
	return nil
}

func (n *node) at(index int) *link { return n.find(func(l *link) bool { return l.index == index }) }

// has is false for no link.
func (l *link) has(address netip.Addr) bool {
	return l != nil && slices.ContainsFunc(l.prefixes, func(own netip.Prefix) bool { return own.Addr() == address })
}

// handle is enough for netlink to find the link.
func (l *link) handle() netlink.Link { return handle(l.index, l.name) }

func handle(index int, name string) netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: index, Name: name}}
}

func (l *link) delete(context.Context) error { return netlink.LinkDel(l.handle()) }

// named also finds a link by an alternative name, as the kernel does.
func (n *node) named(name string) *link {
	return n.find(func(l *link) bool { return slices.Contains(l.identities.Names, name) })
}

func readNode(ctx context.Context) (*node, error) {
	// Asked first, so that an address from a profile that became active since counts as foreign.
	manager, managerErr := askNetworkManager(ctx)
	links, err := readLinks()
	if err != nil {
		return nil, err
	}
	for _, l := range links {
		state, known := manager.devices[l.name]
		l.known, l.managed, l.profile = known, state.managed, state.profile
	}
	return &node{links, manager.profiles, managerErr}, nil
}

// readLinks retries by itself, because netlinksafe returns an inconsistent dump after its last attempt.
// A link missing from that could lose its record, or go to a pod though the node needs it.
func readLinks() ([]*link, error) {
	links, err := dumpLinks()
	for tries := 1; errors.Is(err, netlink.ErrDumpInterrupted) && tries < 10; tries++ {
		links, err = dumpLinks()
	}
	if err != nil {
		return nil, fmt.Errorf("list the interfaces: %w", err)
	}
	return links, nil
}

func dumpLinks() ([]*link, error) {
	all, linkErr := netlink.LinkList()
	addresses, addressErr := netlink.AddrList(nil, netlink.FAMILY_ALL)
	routes, routeErr := netlink.RouteList(nil, netlink.FAMILY_ALL)
	if err := errors.Join(linkErr, addressErr, routeErr); err != nil {
		return nil, err
	}
	var links []*link
	for _, raw := range all {
		if raw.Attrs().Flags&net.FlagLoopback != 0 {
			continue
		}
		l := describe(raw)
		for _, address := range addresses {
			if address.LinkIndex == l.index && address.IP.IsGlobalUnicast() {
				l.addresses = append(l.addresses, address.IP)
				if prefix, err := netip.ParsePrefix(address.IPNet.String()); err == nil {
					l.prefixes = append(l.prefixes, prefix)
				}
			}
		}
		for _, route := range routes {
			if isDefaultVia(route, l.index) {
				l.defaultRoutes = append(l.defaultRoutes, defaultRoute{familyName(route), route.Priority})
			}
		}
		links = append(links, l)
	}
	return links, markSockets(links)
}

func familyName(route netlink.Route) string {
	if route.Family == netlink.FAMILY_V6 {
		return "IPv6"
	}
	return "IPv4"
}

func isDefaultVia(route netlink.Route, index int) bool {
	if route.Dst != nil {
		if bits, _ := route.Dst.Mask.Size(); bits != 0 {
			return false
		}
	}
	return route.LinkIndex == index ||
		slices.ContainsFunc(route.MultiPath, func(hop *netlink.NexthopInfo) bool { return hop.LinkIndex == index })
}

// IsSelected reports whether the patterns select the link.
func IsSelected(raw netlink.Link, patterns device.Interfaces) bool {
	return patterns.Selects(describe(raw).identities)
}

func describe(raw netlink.Link) *link {
	attrs := raw.Attrs()
	dir := filepath.Join("/sys/class/net", attrs.Name)
	udev := fmt.Sprintf("/run/udev/data/n%d", attrs.Index)
	devtype := valueIn(dir+"/uevent", "DEVTYPE=")
	l := &link{
		index: attrs.Index, name: attrs.Name, kind: raw.Type(), master: attrs.MasterIndex, mtu: attrs.MTU,
		identities:  device.Interfaces{Names: append([]string{attrs.Name}, attrs.AltNames...)},
		up:          attrs.Flags&net.FlagUp != 0,
		carrier:     attrs.RawFlags&unix.IFF_LOWER_UP != 0,
		wired:       attrs.EncapType == "ether" && devtype != "wlan" && devtype != "wwan" && raw.Type() != "tuntap",
		renaming:    raw.Type() == "device" && host.Exists("/run/udev/control") && !host.Exists(udev),
		networkFile: valueIn(fmt.Sprintf("/run/systemd/netif/links/%d", attrs.Index), "NETWORK_FILE="),
	}
	switch raw := raw.(type) {
	case *netlink.Vlan:
		l.made, l.vlan = attrs.Group == ownGroup, raw.VlanId
	case *netlink.Bridge:
		l.made, l.filtersVLANs = attrs.Group == ownGroup, raw.VlanFiltering != nil && *raw.VlanFiltering
	case *netlink.Bond:
		l.made, l.bond = attrs.Group == ownGroup, raw
	}
	l.bondPort, _ = attrs.Slave.(*netlink.BondSlave)
	l.leadsToGuest = l.kind == "tuntap" || l.kind == "veth" && attrs.NetNsID >= 0
	if l.kind != "veth" && attrs.NetNsID < 0 {
		l.lower = attrs.ParentIndex
	}
	// Bridges, bonds and VLANs borrow a MAC, and only a name tells them from its owner.
	if l.isPort() {
		l.sysfs, _ = filepath.EvalSymlinks(dir + "/device") // empty for a veth
		l.isVF = host.Exists(dir + "/device/physfn")
		l.identifyHardware(attrs, valueIn(udev, "E:ID_PATH="))
	}
	return l
}

func (l *link) identifyHardware(attrs *netlink.LinkAttrs, udevPath string) {
	ids := &l.identities
	if mac := attrs.PermHWAddr; len(mac) > 0 {
		ids.MACs = []string{mac.String()}
	} else if port := l.bondPort; port != nil && len(port.PermHardwareAddr) > 0 {
		// It has the bond's for now.
		ids.MACs = []string{port.PermHardwareAddr.String()}
	} else if mac := attrs.HardwareAddr; len(mac) > 0 {
		ids.MACs = []string{mac.String()}
	}
	if udevPath != "" {
		ids.Paths = []string{udevPath}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(socket)
	if info, err := unix.IoctlGetEthtoolDrvinfo(socket, l.name); err == nil {
		ids.Drivers = []string{unix.ByteSliceToString(info.Driver[:])}
		// Older udevs give a virtio NIC another path.
		if bus := unix.ByteSliceToString(info.Bus_info[:]); bus != "" && host.Exists("/sys/bus/pci/devices/"+bus) &&
			"pci-"+bus != udevPath {
			ids.Paths = append(ids.Paths, "pci-"+bus)
		}
	}
}

// valueIn returns the rest of the first line of a file that has the prefix, or "".
func valueIn(path, prefix string) string {
	text, _ := os.ReadFile(path) // absent unless its writer runs here
	for line := range strings.Lines(string(text)) {
		if value, found := strings.CutPrefix(line, prefix); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
