//go:build linux

package vm

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	macLength  = 6
	macsLength = 2 * macLength
	tagLength  = 4
)

// plantVLANs are the segments on the plant's switch. VLAN 0 is untagged.
func plantVLANs() map[uint16]string {
	vlans := map[uint16]string{0: "plant", 42: "plant42", 43: "plant43", 44: "plant44"}
	for _, segment := range fleetSegments() {
		vlans[segment.vlan] = segment.name
	}
	return vlans
}

// port sends an untagged frame of a VLAN, and never blocks.
type port struct {
	send func(vlan uint16, frame []byte)
}

type station struct {
	vlan uint16
	mac  [macLength]byte
}

// plantSwitch learns where each MAC is, as a real one does. Each card has a trunk port, and the site's taps share
// one. It adds and removes the 802.1Q tags itself, since the host's kernel may have no VLAN support.
type plantSwitch struct {
	mutex   sync.Mutex
	ports   map[*port]bool
	learned map[station]*port
}

// cable leads from a card of qemu's to the plant's switch.
func (s *site) cable(netdev string) []string {
	return []string{"-netdev", "stream,id=" + netdev + ",server=off,addr.type=unix,addr.path=" + s.path("trunk")}
}

func startSwitch(t *testing.T, s *site) {
	t.Helper()
	taps := map[uint16]*os.File{}
	for vlan, segment := range plantVLANs() {
		testenv.Must(t, s.inside(func() (err error) {
			taps[vlan], err = openTap(segment)
			return err
		}))
		t.Cleanup(func() { _ = taps[vlan].Close() })
	}
	toSite := &port{func(vlan uint16, frame []byte) {
		if tap, ok := taps[vlan]; ok {
			_, _ = tap.Write(frame)
		}
	}}
	plant := &plantSwitch{ports: map[*port]bool{toSite: true}, learned: map[station]*port{}}
	for vlan, tap := range taps {
		go plant.serveTap(toSite, vlan, tap)
	}
	listener, err := net.Listen("unix", s.path("trunk"))
	testenv.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			cable, err := listener.Accept()
			if err != nil {
				return
			}
			go plant.serveCable(cable)
		}
	}()
}

func openTap(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (s *plantSwitch) forward(from *port, vlan uint16, frame []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.learned[station{vlan, [macLength]byte(frame[macLength:])}] = from
	known := s.learned[station{vlan, [macLength]byte(frame)}]
	for to := range s.ports {
		if to != from && (to == known || !s.ports[known]) {
			to.send(vlan, frame)
		}
	}
}

func (s *plantSwitch) plug(p *port) (unplug func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.ports[p] = true
	return func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.ports, p)
	}
}

func (s *plantSwitch) serveTap(from *port, vlan uint16, tap *os.File) {
	buffer := make([]byte, 1<<16)
	for {
		length, err := tap.Read(buffer)
		if err != nil {
			return
		}
		s.forward(from, vlan, buffer[:length])
	}
}

// serveCable talks to qemu, which puts a 32-bit length before each frame.
func (s *plantSwitch) serveCable(cable net.Conn) {
	defer cable.Close()
	queue := make(chan []byte, 1024)
	defer close(queue)
	go func() {
		for frame := range queue {
			_, _ = cable.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
		}
	}()
	card := &port{func(vlan uint16, frame []byte) {
		var tag []byte
		if vlan != 0 {
			tag = binary.BigEndian.AppendUint32(nil, unix.ETH_P_8021Q<<16|uint32(vlan))
		}
		select {
		case queue <- slices.Concat(frame[:macsLength], tag, frame[macsLength:]):
		default: // qemu reads nothing for a card that is down.
		}
	}}
	defer s.plug(card)()
	for {
		var length uint32
		if binary.Read(cable, binary.BigEndian, &length) != nil {
			return
		}
		frame := make([]byte, length)
		if _, err := io.ReadFull(cable, frame); err != nil {
			return
		}
		if len(frame) <= macsLength+tagLength {
			continue
		}
		var vlan uint16
		if binary.BigEndian.Uint16(frame[macsLength:]) == unix.ETH_P_8021Q {
			vlan = binary.BigEndian.Uint16(frame[macsLength+2:]) & 0xfff
			frame = slices.Delete(frame, macsLength, macsLength+tagLength)
		}
		s.forward(card, vlan, frame)
	}
}
