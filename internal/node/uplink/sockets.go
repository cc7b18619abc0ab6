package uplink

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
)

// markSockets finds the links whose addresses a program has bound or connected
// from. It reads /proc, since the netlink way needs a module that may be absent.
func markSockets(links []*link) error {
	const established, listening = "01", "0A"
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, err := os.ReadFile(table)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if len(fields) < 4 || fields[3] != established && fields[3] != listening {
				continue
			}
			local := parseSocketAddress(fields[1])
			for _, l := range links {
				l.hasSockets = l.hasSockets || slices.ContainsFunc(l.addresses, local.Equal)
			}
		}
	}
	return nil
}

// parseSocketAddress reads ADDRESS:PORT, where the address is in hex words of the machine's byte order.
func parseSocketAddress(field string) net.IP {
	address, _, _ := strings.Cut(field, ":")
	words, err := hex.DecodeString(address)
	if err != nil || len(words)%4 != 0 {
		return nil
	}
	var ip net.IP
	for word := range slices.Chunk(words, 4) {
		ip = binary.NativeEndian.AppendUint32(ip, binary.BigEndian.Uint32(word))
	}
	return ip
}
