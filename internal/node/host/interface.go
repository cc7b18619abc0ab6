package host

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// InterfaceState is the condition of a network's interface on the node.
type InterfaceState string

// The states.
const (
	InterfaceUp        InterfaceState = "up"
	InterfaceDown      InterfaceState = "down"
	InterfaceUnplugged InterfaceState = "unplugged"
	InterfaceMissing   InterfaceState = "missing"
	// InterfaceInPod is an interface that only one pod can have, while one has it.
	InterfaceInPod InterfaceState = "in-pod"
	// InterfaceOnDemand is a bridge that the first pod will make.
	InterfaceOnDemand InterfaceState = "on-demand"
)

// Interface is the node's interface that a network attaches to.
type Interface struct {
	Name  string         `json:"name"`
	State InterfaceState `json:"state"`
	// Link is nil while the interface is not on the node.
	Link netlink.Link `json:"-"`
}

// InterfaceOf looks up the plugin's interface. It is nil if the plugin names none that we know of.
func InterfaceOf(p cniconf.Plugin) *Interface {
	switch key := cniconf.Lookup(p.Type).LinkKey; {
	case key == cniconf.BridgeKey:
		return bridge(cmp.Or(p.Bridge, cniconf.DefaultBridge))
	case key == cniconf.DeviceKey:
		return hostDevice(p)
	case key == cniconf.MasterKey && !p.LinkInContainer:
		return master(p)
	}
	return nil
}

// HasNoCarrier reports whether a link is switched on and yet has no signal.
func HasNoCarrier(link netlink.Link) bool {
	return link.Attrs().RawFlags&(unix.IFF_UP|unix.IFF_LOWER_UP) == unix.IFF_UP
}

// HasNoPorts reports whether the bond of that name is there, and empty.
func HasNoPorts(bond string) bool {
	link, err := netlinksafe.LinkByName(bond)
	return err == nil && !slices.ContainsFunc(links(), func(port netlink.Link) bool {
		return port.Attrs().MasterIndex == link.Attrs().Index
	})
}

// Ports names the node's physical interfaces that are switched on, with and without a carrier.
func Ports() (plugged, unplugged []string) {
	for _, link := range links() {
		switch attrs := link.Attrs(); {
		case link.Type() != "device" || attrs.Flags&(net.FlagUp|net.FlagLoopback) != net.FlagUp:
		case HasNoCarrier(link):
			unplugged = append(unplugged, attrs.Name)
		default:
			plugged = append(plugged, attrs.Name)
		}
	}
	return plugged, unplugged
}

func lookUp(name string) *Interface {
	link, err := netlinksafe.LinkByName(name)
	switch {
	case err != nil:
		return &Interface{Name: name, State: InterfaceMissing}
	case link.Attrs().Flags&net.FlagUp == 0:
		return &Interface{name, InterfaceDown, link}
	case HasNoCarrier(link):
		return &Interface{name, InterfaceUnplugged, link}
	}
	return &Interface{name, InterfaceUp, link}
}

// bridge judges by the ports, since a bridge's own carrier comes and goes with its pods.
func bridge(name string) *Interface {
	found := lookUp(name)
	if found.State == InterfaceMissing {
		found.State = InterfaceOnDemand
		return found
	}
	// The plugin brings it up.
	found.State = InterfaceUp
	for _, port := range links() {
		switch {
		case port.Attrs().MasterIndex != found.Link.Attrs().Index:
		// A pod's port, as the plugin names it, has no carrier while the pod starts or ends.
		case port.Type() == "veth" && strings.HasPrefix(port.Attrs().Name, "veth"):
		case HasNoCarrier(port):
			found.State = InterfaceUnplugged
		case port.Type() != "veth" && port.Attrs().Flags&net.FlagUp != 0:
			found.State = InterfaceUp
			return found
		}
	}
	return found
}

func master(p cniconf.Plugin) *Interface {
	found := lookUp(cmp.Or(p.Master, defaultRouteLink()))
	found.Name = cmp.Or(found.Name, "the default route's")
	if p.Type == "vlan" && found.Link != nil && anyPodHas(func(link netlink.Link) bool {
		vlan, ok := link.(*netlink.Vlan)
		return ok && vlan.VlanId == int(p.VlanID) && vlan.ParentIndex == found.Link.Attrs().Index
	}) {
		found.State = InterfaceInPod
	}
	return found
}

func defaultRouteLink() string {
	routes, _ := netlinksafe.RouteList(nil, netlink.FAMILY_ALL) // With no routes the interface counts as missing.
	for _, route := range routes {
		if route.Dst != nil && !strings.HasSuffix(route.Dst.String(), "/0") {
			continue
		}
		if link, err := netlink.LinkByIndex(route.LinkIndex); err == nil {
			return link.Attrs().Name
		}
	}
	return ""
}

func hostDevice(p cniconf.Plugin) *Interface {
	name := cmp.Or(p.Device, p.HWAddr, p.KernelPath, p.PCIBusID)
	if name == "" {
		return nil
	}
	matches := func(link netlink.Link) bool {
		attrs := link.Attrs()
		if p.Device != "" {
			// In a pod, the plugin keeps the device's own name as its alias.
			return attrs.Alias == p.Device || slices.Contains(attrs.AltNames, p.Device)
		}
		address, err := net.ParseMAC(p.HWAddr)
		return err == nil && slices.Equal(address, attrs.HardwareAddr)
	}
	found := &Interface{Name: name, State: InterfaceMissing}
	switch {
	case p.Device != "":
		found = lookUp(p.Device)
	case p.HWAddr != "":
		all := links()
		if i := slices.IndexFunc(all, matches); i >= 0 {
			found = lookUp(all[i].Attrs().Name)
		}
	default:
		return onBus(name, cmp.Or(p.KernelPath, "/sys/bus/pci/devices/"+strings.ToLower(p.PCIBusID)))
	}
	if found.State == InterfaceMissing && anyPodHas(matches) {
		found.State = InterfaceInPod
	}
	return found
}

// onBus looks in sysfs, where a device that is in a pod or has a user-space driver shows no interface.
func onBus(name, dir string) *Interface {
	for _, pattern := range []string{"net/*", "virtio*/net/*"} {
		if paths, _ := filepath.Glob(filepath.Join(dir, pattern)); len(paths) > 0 {
			return lookUp(filepath.Base(paths[0]))
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "driver")); err == nil {
		return &Interface{Name: name, State: InterfaceInPod}
	}
	return &Interface{Name: name, State: InterfaceMissing}
}

func links() []netlink.Link {
	all, _ := netlinksafe.LinkList() // With no list the interface counts as missing.
	return all
}

func anyPodHas(matches func(netlink.Link) bool) bool {
	attachments, _ := Attachments(AttachmentDir).List() // status reports a record that cannot be read.
	return slices.ContainsFunc(attachments, func(attachment Attachment) bool {
		return slices.ContainsFunc(linksIn(attachment.Netns), matches)
	})
}

// linksIn is empty for a namespace that has gone.
func linksIn(path string) []netlink.Link {
	handle, err := OpenNetns(path)
	if err != nil {
		return nil
	}
	defer handle.Close()
	all, _ := handle.LinkList()
	return all
}

// OpenNetns reaches the links and routes of the network namespace at path.
func OpenNetns(path string) (handle netlinksafe.Handle, err error) {
	// A socket stays in the namespace that it was opened in.
	err = ns.WithNetNSPath(path, func(ns.NetNS) (err error) {
		handle, err = netlinksafe.NewHandle(unix.NETLINK_ROUTE)
		return err
	})
	return handle, err
}
