//go:build linux

package vm

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	macsLength = 12
	tagLength  = 4
)

// plantVLANs are the segments behind the plant's switch port. VLAN 0 is untagged.
func plantVLANs() map[uint16]string {
	vlans := map[uint16]string{0: "plant", 42: "plant42", 43: "plant43", 44: "plant44"}
	for _, segment := range fleetSegments() {
		vlans[segment.vlan] = segment.name
	}
	return vlans
}

// trunk is that switch port. It adds and removes the 802.1Q tags itself, since
// the host's kernel may have no VLAN support.
type trunk struct {
	taps map[uint16]*os.File
	// cable leads to qemu, which puts a 32-bit length before each frame.
	cable atomic.Pointer[net.UnixConn]
}

func startTrunk(t *testing.T, s *site) {
	t.Helper()
	port := &trunk{taps: map[uint16]*os.File{}}
	for vlan, segment := range plantVLANs() {
		testenv.Must(t, s.inside(func() (err error) {
			port.taps[vlan], err = openTap(segment)
			return err
		}))
		t.Cleanup(func() { _ = port.taps[vlan].Close() })
		go port.toGuest(vlan, port.taps[vlan])
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.path("trunk")})
	testenv.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			cable, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			port.cable.Store(cable)
			port.fromGuest(cable)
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

func (p *trunk) toGuest(vlan uint16, tap *os.File) {
	buffer := make([]byte, 1<<16)
	for {
		length, err := tap.Read(buffer)
		if err != nil {
			return
		}
		frame := buffer[:length]
		if vlan != 0 {
			tag := binary.BigEndian.AppendUint32(nil, unix.ETH_P_8021Q<<16|uint32(vlan))
			frame = slices.Concat(frame[:macsLength], tag, frame[macsLength:])
		}
		if cable := p.cable.Load(); cable != nil {
			// With the power off, the frame is lost.
			_, _ = cable.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
		}
	}
}

func (p *trunk) fromGuest(cable *net.UnixConn) {
	defer cable.Close()
	for {
		var length uint32
		if binary.Read(cable, binary.BigEndian, &length) != nil {
			return
		}
		frame := make([]byte, length)
		if _, err := io.ReadFull(cable, frame); err != nil {
			return
		}
		var vlan uint16
		if len(frame) > macsLength+tagLength && binary.BigEndian.Uint16(frame[macsLength:]) == unix.ETH_P_8021Q {
			vlan = binary.BigEndian.Uint16(frame[macsLength+2:]) & 0xfff
			frame = slices.Delete(frame, macsLength, macsLength+tagLength)
		}
		if tap, ok := p.taps[vlan]; ok {
			_, _ = tap.Write(frame)
		}
	}
}
