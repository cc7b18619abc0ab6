package transport

import "golang.org/x/sys/unix"

// bytesMoved grows as a TCP connection receives, and as its peer takes what was sent.
func bytesMoved(fd int) uint64 {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	return info.Bytes_received + info.Bytes_acked
}
