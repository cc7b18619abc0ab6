package shim

import (
	"cmp"
	"fmt"
	"net"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/vishvananda/netlink"
)

// applyDefaultRoutes does what a pod's default-route asks. Multus 4.3.0 does not
// recognise the primary network's default route, leaves it in place and reports success.
func (c *call) applyDefaultRoutes() error {
	for i, delegate := range c.cachedDelegates() {
		ifName := fmt.Sprintf("net%d", i)
		if i == 0 {
			ifName = c.IfName
		}
		for _, gateway := range delegate.DefaultRoute {
			err := ns.WithNetNSPath(c.Netns, func(ns.NetNS) error {
				return setDefaultRoute(cmp.Or(delegate.IfnameRequest, ifName), gateway)
			})
			if err != nil {
				return fmt.Errorf("network %s: set the default route to %s: %w", delegate.Name, gateway, err)
			}
		}
	}
	return nil
}

// setDefaultRoute leaves the current namespace one default route of the gateway's family.
func setDefaultRoute(ifName string, gateway net.IP) error {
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
