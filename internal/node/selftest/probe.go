package selftest

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
)

// The probes stay on the link layer, where no firewall drops them as it may a ping.

const probeInterval = 500 * time.Millisecond

var errNoAnswer = errors.New("does not answer")

// probeARP asks for the gateway until it answers. From 0.0.0.0 that is RFC 5227's probe, which claims no address.
func probeARP(ctx context.Context, socket int, link netlink.Link, from, gateway netip.Addr) error {
	timeout := unix.NsecToTimeval(probeInterval.Nanoseconds())
	if err := errors.Join(unix.Bind(socket, host.ARPBroadcast(link)),
		unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout)); err != nil {
		return err
	}
	const senderAddress = 14
	packet := make([]byte, 28)
	for sent := (time.Time{}); ctx.Err() == nil; {
		if time.Since(sent) >= probeInterval {
			sent = time.Now()
			_ = host.SendARP(socket, link, from, gateway) // A link may still be coming up.
		}
		// Any ARP from the gateway shows that we share its segment.
		if n, _, err := unix.Recvfrom(socket, packet, 0); err == nil && n == len(packet) &&
			[4]byte(packet[senderAddress:]) == gateway.As4() {
			return nil
		}
	}
	return errNoAnswer
}

// probeNeighbour has the kernel solicit an IPv6 gateway, which it can do from the link-local address.
func probeNeighbour(ctx context.Context, handle netlinksafe.Handle, link netlink.Link, gateway netip.Addr) error {
	wanted := netlink.Neigh{
		LinkIndex: link.Attrs().Index, Family: netlink.FAMILY_V6, IP: gateway.AsSlice(), Flags: netlink.NTF_USE,
	}
	for {
		if err := handle.NeighSet(&wanted); err != nil {
			return err
		}
		if !command.Sleep(ctx, probeInterval/5) {
			return errNoAnswer
		}
		neighbours, err := handle.NeighList(wanted.LinkIndex, wanted.Family)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(neighbours, func(n netlink.Neigh) bool {
			return n.IP.Equal(wanted.IP) && n.State == netlink.NUD_REACHABLE
		}) {
			return nil
		}
	}
}
