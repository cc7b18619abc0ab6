package selftest

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// The probes stay on the link layer, where no firewall drops them as it may a ping.

const probeInterval = 500 * time.Millisecond

var errNoAnswer = errors.New("does not answer")

// arpProtocol is ETH_P_ARP in network byte order.
func arpProtocol() uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ARP))
}

func arpSocket() (int, error) {
	return unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, int(arpProtocol()))
}

// probeARP asks for the gateway until it answers. From 0.0.0.0 that is RFC 5227's probe, which claims no address.
func probeARP(ctx context.Context, socket int, link netlink.Link, from, gateway netip.Addr) error {
	broadcast := &unix.SockaddrLinklayer{
		Protocol: arpProtocol(),
		Ifindex:  link.Attrs().Index,
		Halen:    6,
		Addr:     [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
	}
	timeout := unix.NsecToTimeval(probeInterval.Nanoseconds())
	if err := errors.Join(unix.Bind(socket, broadcast),
		unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout)); err != nil {
		return err
	}
	ethernetIPv4Request := []byte{0, 1, 8, 0, 6, 4, 0, 1}
	request := slices.Concat(ethernetIPv4Request, link.Attrs().HardwareAddr, from.AsSlice(), make([]byte, 6),
		gateway.AsSlice())
	const senderAddress = 14
	packet := make([]byte, 28)
	for sent := (time.Time{}); ctx.Err() == nil; {
		if time.Since(sent) >= probeInterval {
			sent = time.Now()
			_ = unix.Sendto(socket, request, 0, broadcast) // A link may still be coming up.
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
		select {
		case <-ctx.Done():
			return errNoAnswer
		case <-time.After(probeInterval / 5):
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
