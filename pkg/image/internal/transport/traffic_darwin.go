package transport

import "golang.org/x/sys/unix"

// bytesMoved changes as a TCP connection receives, and as its peer takes what was sent.
func bytesMoved(fd int) uint64 {
	info, err := unix.GetsockoptTCPConnectionInfo(fd, unix.IPPROTO_TCP, unix.TCP_CONNECTION_INFO)
	if err != nil {
		return 0
	}
	return info.Rxbytes + uint64(info.Snd_sbbytes)
}
