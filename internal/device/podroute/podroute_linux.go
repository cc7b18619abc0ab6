package podroute

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
)

// Main lists the current namespace's main table, with one route for each next hop, as the kernel merges IPv6
// routes of one metric. Each is fit to be given back to the kernel.
func Main() ([]netlink.Route, error) {
	listed, err := netlinksafe.RouteList(nil, netlink.FAMILY_ALL)
	var routes []netlink.Route
	for _, route := range listed {
		hops := route.MultiPath
		if hops == nil {
			hops = []*netlink.NexthopInfo{
				{LinkIndex: route.LinkIndex, Gw: route.Gw, Via: route.Via, Flags: route.Flags},
			}
		}
		for _, hop := range hops {
			route.MultiPath, route.LinkIndex, route.Gw, route.Via = nil, hop.LinkIndex, hop.Gw, hop.Via
			// The other flags tell of the link's state.
			route.Flags = hop.Flags & unix.RTNH_F_ONLINK
			routes = append(routes, route)
		}
	}
	return routes, err
}

// Destination is invalid for a route of neither IPv4 nor IPv6.
func Destination(route netlink.Route) netip.Prefix {
	if route.Dst == nil {
		return netip.Prefix{}
	}
	bits, length := route.Dst.Mask.Size()
	address, _ := netip.AddrFromSlice(route.Dst.IP)
	if length == 8*net.IPv4len {
		address = address.Unmap()
	}
	return netip.PrefixFrom(address, bits)
}

// SetDefault leaves the current namespace one default route of the gateway's family.
func SetDefault(ifName string, gateway net.IP) error {
	link, err := netlinksafe.LinkByName(ifName)
	if err != nil {
		return err
	}
	family := netlink.FAMILY_V6
	if gateway.To4() != nil {
		family = netlink.FAMILY_V4
	}
	// This filter matches the routes with no destination.
	defaults, err := netlinksafe.RouteListFiltered(family, &netlink.Route{}, netlink.RT_FILTER_DST)
	if err != nil {
		return err
	}
	for _, route := range defaults {
		if err := netlink.RouteDel(&route); err != nil {
			return err
		}
	}
	return netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: gateway})
}

// BarDefault takes an interface's default routes out of the main table, and keeps routers from bringing more.
// Other tables, such as sbr's and a VRF's, serve only traffic that has chosen the network.
// DHCP needs no more, as a renewal sets no routes.
func BarDefault(ifName string) error {
	link, err := netlinksafe.LinkByName(ifName)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		return nil // A vfio device has no interface.
	} else if err != nil || isInVRF(link) {
		return err
	}
	// First, so that no advertisement comes between the two.
	if err := ignoreAdvertisedDefaults(ifName); err != nil {
		return err
	}
	routes, err := Main()
	for _, route := range routes {
		if route.LinkIndex == link.Attrs().Index && device.IsDefaultRoute(Destination(route)) {
			// An advertised one may have just run out.
			if failure := netlink.RouteDel(&route); !errors.Is(failure, unix.ESRCH) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

func isInVRF(link netlink.Link) bool {
	_, enslaved := link.Attrs().Slave.(*netlink.VrfSlave)
	return enslaved
}

// ignoreAdvertisedDefaults leaves the rest of an advertisement in force.
func ignoreAdvertisedDefaults(ifName string) error {
	for setting, change := range map[string]func(int) int{
		// This covers a route option for ::/0 too.
		"accept_ra_defrtr":           func(int) int { return 0 },
		"accept_ra_rt_info_min_plen": func(length int) int { return max(length, 2) },
	} {
		path := filepath.Join("/proc/sys/net/ipv6/conf", ifName, setting)
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // The kernel lacks IPv6, or route options.
		} else if err != nil {
			return err
		}
		value, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		if err := os.WriteFile(path, []byte(strconv.Itoa(change(value))), 0); err != nil {
			return err
		}
	}
	return nil
}
