package shim

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/podroute"
	"github.com/netlayer/netlayer/internal/node/host"
)

// nodeLocalDNS is the usual address of the cache that a node may run in front of the cluster's DNS.
var nodeLocalDNS = netip.MustParsePrefix("169.254.20.10/32")

// keepClusterRoutes gives the cluster's ranges routes of their own, which go the way of the primary's default route.
func (c *call) keepClusterRoutes(primary delegate) error {
	var index int
	var addresses []netip.Addr
	if err := c.inPod(func() (err error) {
		index, addresses, err = globalAddresses(primary.IfName)
		return err
	}); err != nil {
		return err
	}
	outside := slices.DeleteFunc(slices.Clone(addresses), c.isInCluster)
	if strings.Contains(primary.Name, "/") && len(outside) == len(addresses) {
		return nil // The pod has chosen a default network that is not the cluster's.
	}
	for _, address := range outside {
		c.log(host.PriorityWarning, nil, "%s has %s, which is in none of the cluster's ranges %v, so DNS and services "+
			"may be lost with the default route; correct cluster_ranges in netlayer.toml",
			primary.IfName, address, c.ClusterRanges)
	}
	wanted := append(slices.Clone(c.ClusterRanges), nodeLocalDNS)
	for _, address := range addresses {
		if source := probeSource(address); source.IsValid() && !c.isInCluster(source) {
			wanted = append(wanted, netip.PrefixFrom(source, source.BitLen()))
		}
	}
	return c.inPod(func() error {
		routes, err := podroute.Main()
		if err != nil {
			return err
		}
		for _, prefix := range wanted {
			route, needed := followDefault(routes, index, prefix)
			if !needed {
				continue
			}
			if slices.ContainsFunc(routes, func(r netlink.Route) bool { return podroute.Destination(r) == prefix }) {
				c.log(host.PriorityWarning, nil, "another network has a route to %s, which so does not stay on %s; "+
					"give that network another subnet or route", prefix, primary.IfName)
				continue
			}
			if err := netlink.RouteAdd(&route); err != nil {
				return fmt.Errorf("add a route to %s: %w", prefix, err)
			}
			routes = append(routes, route)
		}
		return nil
	})
}

func (c *call) isInCluster(address netip.Addr) bool {
	return slices.ContainsFunc(c.ClusterRanges, func(p netip.Prefix) bool { return p.Contains(address) })
}

func globalAddresses(ifName string) (index int, addresses []netip.Addr, err error) {
	link, err := netlinksafe.LinkByName(ifName)
	if err != nil {
		return 0, nil, err
	}
	listed, err := netlinksafe.AddrList(link, netlink.FAMILY_ALL)
	for _, entry := range listed {
		if address, _ := netip.AddrFromSlice(entry.IP); address.Unmap().IsGlobalUnicast() {
			addresses = append(addresses, address.Unmap())
		}
	}
	return link.Attrs().Index, addresses, err
}

// probeSource is the address from which the kubelet probes the pod. Under Calico that is the node's own.
func probeSource(pod netip.Addr) netip.Addr {
	routes, _ := netlink.RouteGet(pod.AsSlice()) // With no route, there are no probes.
	if len(routes) == 0 {
		return netip.Addr{}
	}
	source, _ := netip.AddrFromSlice(routes[0].Src)
	return source.Unmap()
}

// followDefault returns a route to the prefix with the gateway, MTU and all else of the link's default route.
// None is needed if the link has a closer route, or no route at all that leads there.
func followDefault(routes []netlink.Route, link int, prefix netip.Prefix) (route netlink.Route, needed bool) {
	for _, r := range routes {
		switch to := podroute.Destination(r); {
		case r.LinkIndex != link || to.Bits() > prefix.Bits() || !to.Contains(prefix.Addr()):
		case !device.IsDefaultRoute(to):
			return netlink.Route{}, false
		case !needed || r.Priority < route.Priority:
			route, needed = r, true
		}
	}
	route.Dst = &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
	route.Protocol = unix.RTPROT_BOOT
	return route, needed
}
