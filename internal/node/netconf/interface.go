package netconf

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/host"
)

// State is the condition of a network's interface on the node.
type State string

// The states.
const (
	Up        State = "up"
	Down      State = "down"
	Unplugged State = "unplugged"
	Missing   State = "missing"
	// InPod is an interface that only one pod can have, while one has it.
	InPod State = "in-pod"
	// OnDemand is a bridge that the first pod will make.
	OnDemand State = "on-demand"
)

// Interface is the node's interface that a network hangs on.
type Interface struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Link is nil while the interface is not on the node.
	Link netlink.Link `json:"-"`
}

// Interface looks up the plugin's interface. It is nil if the plugin names none that we know of.
func (p Plugin) Interface() *Interface {
	switch {
	case p.LinkInContainer:
		return nil
	case p.Type == "bridge":
		return bridge(cmp.Or(p.Bridge, "cni0"))
	case p.Type == "host-device":
		return p.hostDevice()
	case p.Type == "macvlan" || p.Type == "ipvlan" || p.Type == "vlan":
		return p.master()
	}
	return nil
}

// HasNoCarrier reports whether a link is switched on and yet has no signal.
func HasNoCarrier(link netlink.Link) bool {
	return link.Attrs().RawFlags&(unix.IFF_UP|unix.IFF_LOWER_UP) == unix.IFF_UP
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
	link, err := netlink.LinkByName(name)
	switch {
	case err != nil:
		return &Interface{Name: name, State: Missing}
	case link.Attrs().Flags&net.FlagUp == 0:
		return &Interface{name, Down, link}
	case HasNoCarrier(link):
		return &Interface{name, Unplugged, link}
	}
	return &Interface{name, Up, link}
}

// bridge judges by the ports, since a bridge's own carrier comes and goes with its pods.
func bridge(name string) *Interface {
	found := lookUp(name)
	if found.State == Missing {
		found.State = OnDemand
		return found
	}
	// The plugin brings it up.
	found.State = Up
	for _, port := range links() {
		switch {
		case port.Attrs().MasterIndex != found.Link.Attrs().Index:
		case HasNoCarrier(port):
			found.State = Unplugged
		case port.Type() != "veth" && port.Attrs().Flags&net.FlagUp != 0:
			found.State = Up
			return found
		}
	}
	return found
}

func (p Plugin) master() *Interface {
	found := lookUp(cmp.Or(p.Master, defaultRouteLink()))
	found.Name = cmp.Or(found.Name, "the default route's")
	if p.Type == "vlan" && found.Link != nil && anyPodHas(func(link netlink.Link) bool {
		vlan, ok := link.(*netlink.Vlan)
		return ok && vlan.VlanId == p.VlanID && vlan.ParentIndex == found.Link.Attrs().Index
	}) {
		found.State = InPod
	}
	return found
}

func defaultRouteLink() string {
	routes, _ := netlink.RouteList(nil, netlink.FAMILY_ALL) // With no routes the interface counts as missing.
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

func (p Plugin) hostDevice() *Interface {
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
	found := &Interface{Name: name, State: Missing}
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
	if found.State == Missing && anyPodHas(matches) {
		found.State = InPod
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
		return &Interface{Name: name, State: InPod}
	}
	return &Interface{Name: name, State: Missing}
}

func links() []netlink.Link {
	all, _ := netlink.LinkList() // A list that a change interrupted is good enough for a report.
	return all
}

func anyPodHas(matches func(netlink.Link) bool) bool {
	attachments, _ := host.Attachments(host.AttachmentDir).List() // status reports a record that cannot be read.
	return slices.ContainsFunc(attachments, func(attachment host.Attachment) bool {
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

// OpenNetns reaches the links and routes of a pod's network namespace.
func OpenNetns(path string) (*netlink.Handle, error) {
	namespace, err := netns.GetFromPath(path)
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	return netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
}
