package sriov

import (
	"net/netip"
	"os"
	"slices"
	"time"

	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/host"
)

// announce tells the segment the MAC of the pod's addresses, which an earlier pod may have had on another VF.
// It reports no failure, since neighbours also find that out by themselves in time.
func announce(netns, ifName string, addresses []*types100.IPConfig) {
	if len(addresses) == 0 {
		return
	}
	_ = ns.WithNetNSPath(netns, func(ns.NetNS) error {
		// An IPv6 address that is still being probed cannot be announced, so the kernel must do that afterwards.
		_ = os.WriteFile("/proc/sys/net/ipv6/conf/"+ifName+"/ndisc_notify", []byte("1"), 0o644)
		link, err := netlinksafe.LinkByName(ifName)
		// A VF's driver may look for the carrier only every two seconds, and until then frames are dropped.
		for tries := 0; err == nil && link.Attrs().OperState != netlink.OperUp && tries < 60; tries++ {
			time.Sleep(50 * time.Millisecond)
			link, err = netlinksafe.LinkByName(ifName)
		}
		if err != nil {
			return err
		}
		for _, config := range addresses {
			if address, _ := netip.AddrFromSlice(config.Address.IP); address.Unmap().Is4() {
				_ = announceIPv4(link, address.Unmap())
			} else {
				_ = announceIPv6(link, address)
			}
		}
		return nil
	})
}

func announceIPv4(link netlink.Link, address netip.Addr) error {
	socket, err := host.ARPSocket()
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	return host.SendARP(socket, link, address, address)
}

// announceIPv6 sends RFC 4861's unsolicited neighbour advertisement. The kernel fills in the checksum.
func announceIPv6(link netlink.Link, address netip.Addr) error {
	socket, err := unix.Socket(unix.AF_INET6, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_ICMPV6)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if err := unix.SetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_HOPS, 255); err != nil {
		return err
	}
	overridingAdvertisement, targetMACOption := []byte{136, 0, 0, 0, 0x20, 0, 0, 0}, []byte{2, 1}
	return unix.Sendto(socket,
		slices.Concat(overridingAdvertisement, address.AsSlice(), targetMACOption, link.Attrs().HardwareAddr), 0,
		&unix.SockaddrInet6{Addr: netip.IPv6LinkLocalAllNodes().As16(), ZoneId: uint32(link.Attrs().Index)})
}
