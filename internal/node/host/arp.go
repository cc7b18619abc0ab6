package host

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// arpProtocol is ETH_P_ARP in network byte order.
func arpProtocol() uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ARP))
}

// ARPSocket opens one in the thread's network namespace.
func ARPSocket() (int, error) {
	return unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, int(arpProtocol()))
}

// ARPBroadcast is everyone on the link.
func ARPBroadcast(link netlink.Link) *unix.SockaddrLinklayer {
	return &unix.SockaddrLinklayer{
		Protocol: arpProtocol(),
		Ifindex:  link.Attrs().Index,
		Halen:    6,
		Addr:     [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
	}
}

// SendARP asks everyone on the link for the target. Asking for one's own address announces it.
func SendARP(socket int, link netlink.Link, from, target netip.Addr) error {
	ethernetIPv4Request := []byte{0, 1, 8, 0, 6, 4, 0, 1}
	request := slices.Concat(ethernetIPv4Request, link.Attrs().HardwareAddr, from.AsSlice(), make([]byte, 6),
		target.AsSlice())
	return unix.Sendto(socket, request, 0, ARPBroadcast(link))
}
