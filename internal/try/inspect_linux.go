package try

import (
	"cmp"
	"net"
	"slices"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device/podroute"
)

// inspect reads from the kernel what the network has added to the current namespace, the pod's.
func (t *trial) inspect(result *Result) error {
	links, err := netlinksafe.LinkList()
	if err != nil {
		return err
	}
	names := map[int]string{}
	for _, link := range links {
		attrs := link.Attrs()
		if slices.Contains(t.before, attrs.Name) {
			continue
		}
		names[attrs.Index] = attrs.Name
		addresses, err := netlinksafe.AddrList(link, netlink.FAMILY_ALL)
		if err != nil {
			return err
		}
		found := Interface{
			Name: attrs.Name, Kind: link.Type(), MAC: attrs.HardwareAddr.String(), MTU: attrs.MTU,
			Up: attrs.Flags&net.FlagUp != 0,
		}
		for _, address := range addresses {
			if !isAutomatic(address.IP) {
				found.Addresses = append(found.Addresses, address.IPNet.String())
			}
		}
		result.Interfaces = append(result.Interfaces, found)
	}
	if result.Routes, err = routesOn(names); err != nil {
		return err
	}
	rules, _ := netlinksafe.RuleList(netlink.FAMILY_ALL) // A kernel may lack them.
	for _, rule := range rules {
		if rule.Src != nil {
			result.Rules = append(result.Rules, Rule{From: rule.Src.String(), Table: rule.Table})
		}
	}
	return nil
}

func linkNames() (names []string, err error) {
	links, err := netlinksafe.LinkList()
	for _, link := range links {
		names = append(names, link.Attrs().Name)
	}
	return names, err
}

func routesOn(names map[int]string) (routes []Route, err error) {
	// This filter is for every table.
	listed, err := netlinksafe.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{}, netlink.RT_FILTER_TABLE)
	for _, route := range listed {
		to := podroute.Destination(route)
		if route.Type != unix.RTN_UNICAST || !to.IsValid() || isAutomatic(route.Dst.IP) {
			continue
		}
		hops := route.MultiPath
		if hops == nil {
			hops = []*netlink.NexthopInfo{{LinkIndex: route.LinkIndex, Gw: route.Gw}}
		}
		for _, hop := range hops {
			found := Route{To: to.String(), Interface: names[hop.LinkIndex], Metric: route.Priority}
			if hop.Gw != nil {
				found.Via = hop.Gw.String()
			}
			if route.Table != unix.RT_TABLE_MAIN {
				found.Table = route.Table
			}
			if found.Interface != "" {
				routes = append(routes, found)
			}
		}
	}
	slices.SortStableFunc(routes, func(a, b Route) int { return cmp.Compare(a.Table, b.Table) })
	return routes, err
}

func isAutomatic(ip net.IP) bool { return ip.To4() == nil && ip.IsLinkLocalUnicast() }
