package selftest

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// denials returns what SELinux has refused anyone since start, and netlayer or
// Multus since boot. The second kind matters because pods' plugins run in the
// runtime's domain, and ours in the caller's.
func denials(start, boot time.Time) []string {
	found := []string{}
	// The kernel logs them itself unless auditd runs.
	for _, path := range []string{"/var/log/audit/audit.log", "/dev/kmsg"} {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		for _, line := range denialsIn(nonBlocking(fd), start, boot) {
			if !slices.Contains(found, line) {
				found = append(found, line)
			}
		}
		unix.Close(fd)
	}
	return found
}

// nonBlocking ends where the kernel's log does. An os.File would wait for more.
type nonBlocking int

func (fd nonBlocking) Read(buffer []byte) (int, error) {
	n, err := unix.Read(int(fd), buffer)
	if n <= 0 {
		return 0, io.EOF
	}
	return n, os.NewSyscallError("read", err)
}

func denialsIn(log io.Reader, start, boot time.Time) []string {
	var found []string
	lines := bufio.NewScanner(log)
	// /dev/kmsg refuses a read that is shorter than its next record.
	lines.Buffer(make([]byte, 1<<20), 1<<20)
	for lines.Scan() {
		line := lines.Text()
		_, record, ok := strings.Cut(line, "audit(")
		if !ok || !strings.Contains(record, "avc:  denied") {
			continue
		}
		timestamp, _, _ := strings.Cut(record, ":")
		seconds, err := strconv.ParseFloat(timestamp, 64)
		if err != nil {
			continue
		}
		// Timestamps come from the kernel's coarse clock.
		at := time.UnixMilli(int64(seconds * 1000)).Add(20 * time.Millisecond)
		ours := strings.Contains(record, "netlayer") || strings.Contains(record, "multus")
		if at.After(start) || ours && at.After(boot) {
			found = append(found, "audit("+record)
		}
	}
	return found
}
