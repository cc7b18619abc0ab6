package uplink

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
)

// original describes an interface as it was before we took it.
type original struct {
	Sysfs   string `json:"sysfs,omitempty"`
	MTU     int    `json:"mtu,omitempty"`
	Managed bool   `json:"managed,omitempty"`
	// Named is true if it had the uplink's name already.
	Named   bool `json:"named,omitempty"`
	IPv6Off bool `json:"ipv6Off,omitempty"`
	Down    bool `json:"down,omitempty"`
	// Addresses and Routes are those that nobody else would bring back.
	Addresses []netlink.Addr `json:"addresses,omitempty"`
	Routes    []route        `json:"routes,omitempty"`
}

// route is the part of a netlink.Route that can be saved.
type route struct {
	Dst                         *net.IPNet
	Src, Gw                     net.IP
	Scope                       netlink.Scope
	Protocol                    netlink.RouteProtocol
	Table, Priority, Flags, MTU int
}

func readOriginal(u device.Uplink, nic *link) (original, error) {
	o := original{
		Sysfs: nic.sysfs, MTU: nic.mtu, Managed: nic.managed, Down: !nic.up,
		Named:   slices.Contains(nic.identities.Names, u.Name),
		IPv6Off: valueIn(ipv6Setting(nic.name, "disable_ipv6"), "") == "1",
	}
	// A shared interface loses none, and NetworkManager sets its own again.
	if u.IfInUse == device.Share || nic.managed && nic.profile != "" {
		return o, nil
	}
	raw := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: nic.index}}
	addresses, addressErr := netlinksafe.AddrList(raw, netlink.FAMILY_ALL)
	const inEveryTable = netlink.RT_FILTER_OIF | netlink.RT_FILTER_TABLE
	filter := &netlink.Route{LinkIndex: nic.index}
	routes, routeErr := netlinksafe.RouteListFiltered(netlink.FAMILY_ALL, filter, inEveryTable)
	if err := errors.Join(addressErr, routeErr); err != nil {
		return o, fmt.Errorf("read the addresses and routes of %s: %w", nic.name, err)
	}
	for _, a := range addresses {
		// A lease may be another's by then.
		if a.Flags&unix.IFA_F_PERMANENT != 0 {
			o.Addresses = append(o.Addresses, a)
		}
	}
	for _, r := range routes {
		if len(o.Addresses) > 0 && (r.Protocol == unix.RTPROT_BOOT || r.Protocol == unix.RTPROT_STATIC) {
			o.Routes = append(o.Routes, route{
				r.Dst, r.Src, r.Gw, r.Scope, r.Protocol, r.Table, r.Priority, r.Flags & unix.RTNH_F_ONLINK, r.MTU,
			})
		}
	}
	// A gateway may lie behind one of the others.
	slices.SortStableFunc(o.Routes, func(a, b route) int { return len(a.Gw) - len(b.Gw) })
	return o, nil
}

// restoreAddressing replaces nothing that the node has set since.
func (o original) restoreAddressing(raw netlink.Link) error {
	var errs []error
	for _, a := range o.Addresses {
		// netlink wants four bytes, and takes zeros for none.
		if a.Broadcast = a.Broadcast.To4(); a.Broadcast == nil {
			a.Broadcast = net.IPv4zero
		}
		if err := netlink.AddrAdd(raw, &a); err != nil && !errors.Is(err, unix.EEXIST) {
			errs = append(errs, fmt.Errorf("restore the address %s: %w", a.IPNet, err))
		}
	}
	for _, r := range o.Routes {
		err := netlink.RouteAdd(&netlink.Route{
			LinkIndex: raw.Attrs().Index, Dst: r.Dst, Src: r.Src, Gw: r.Gw, Scope: r.Scope,
			Protocol: r.Protocol, Table: r.Table, Priority: r.Priority, Flags: r.Flags, MTU: r.MTU,
		})
		if err != nil && !errors.Is(err, unix.EEXIST) {
			errs = append(errs, fmt.Errorf("restore the route to %s: %w", r.Dst, err))
		}
	}
	return errors.Join(errs...)
}
