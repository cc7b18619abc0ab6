package dhcp

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/server4"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Release gives a container's addresses back to their servers. It must come before
// DEL, in which bridge removes the link that the message has to leave by.
func Release(ctx context.Context, containerID string) error {
	return eachLease(ctx, containerID, Lease.release)
}

// StopRenewing drops a container's leases, and leaves them with the servers for the pod's next try.
func StopRenewing(ctx context.Context, containerID string) error {
	return eachLease(ctx, containerID, Lease.stopRenewing)
}

func eachLease(ctx context.Context, containerID string, do func(Lease, context.Context) error) error {
	leases, err := leasesOf(containerID)
	for _, lease := range leases {
		err = errors.Join(err, do(lease, ctx))
	}
	return err
}

func (l Lease) release(ctx context.Context) error {
	err := l.stopRenewing(ctx)
	if err == nil && l.ClientID != "" && l.Server != nil && !l.isShared() {
		_ = l.sendRelease() // With its link or namespace gone, the lease runs out by itself.
	}
	return err
}

// stopRenewing ignores a failed call: only a dead daemon refuses, and that one renews nothing.
func (l Lease) stopRenewing(ctx context.Context) error {
	// A full /run may have no room for the lock's file, and the lease must go all the same.
	if unlock, err := lock(unix.LOCK_SH); err == nil {
		defer unlock()
	}
	if err := Leases().Delete(l.Key()); err != nil {
		return err
	}
	_, _ = l.call(ctx, "DEL")
	return nil
}

// isShared reports whether another sandbox has the same lease, as the pod's next one does.
func (l Lease) isShared() bool {
	others, _ := Leases().List() // One that cannot be read is not renewed either.
	return slices.ContainsFunc(others, func(other Lease) bool {
		return other.ClientID == l.ClientID &&
			(other.Address.Equal(l.Address) || other.Address == nil && other.Network == l.Network)
	})
}

// sendRelease is ours to do, as the daemon's message lacks a provided client ID, and so fits no lease.
func (l Lease) sendRelease() error {
	return ns.WithNetNSPath(l.Netns, func(ns.NetNS) error {
		link, err := net.InterfaceByName(l.IfName)
		if err != nil {
			return err
		}
		message, err := dhcpv4.New(
			dhcpv4.WithMessageType(dhcpv4.MessageTypeRelease), dhcpv4.WithClientIP(l.Address),
			dhcpv4.WithHwAddr(link.HardwareAddr),
			dhcpv4.WithOption(dhcpv4.OptServerIdentifier(l.Server)),
			dhcpv4.WithOption(dhcpv4.OptClientIdentifier([]byte(l.ClientID))),
		)
		if err != nil {
			return err
		}
		// The link may have lost its default route. If it has this one already, that serves.
		if l.Router != nil {
			_ = netlink.RouteAdd(&netlink.Route{LinkIndex: link.Index, Dst: netlink.NewIPNet(l.Server), Gw: l.Router})
		}
		// Bound to the link, as the pod's best route to a server behind a relay may be the primary network's.
		conn, err := server4.NewIPv4UDPConn(l.IfName, &net.UDPAddr{IP: l.Address, Port: dhcpv4.ClientPort})
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.WriteTo(message.ToBytes(), &net.UDPAddr{IP: l.Server, Port: dhcpv4.ServerPort})
		return err
	})
}
