package selftest

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// audit finds what SELinux has refused anyone since start, and the layer since boot. The second kind
// matters because pods' plugins run in the runtime's domain, and ours in the caller's.
type audit struct {
	start, boot time.Time
	layer       *host.Layer
	// files holds the layer's files and state as a record names them, which is seldom by path.
	files map[auditedFile]bool

	denials []string
	// complete is false without auditd, as the kernel then drops all but a few records a second.
	complete bool
}

type auditedFile struct{ name, inode string }

var (
	commandField = regexp.MustCompile(` comm="([^"]*)"`)
	fileFields   = regexp.MustCompile(` name="([^"]*)" dev="[^"]*" ino=(\d+)`)
)

func readAudit(layer *host.Layer, start time.Time) *audit {
	a := &audit{start: start, boot: host.BootTime(), layer: layer, files: ownFiles(), denials: []string{}}
	// auditd renames a full log to audit.log.1, and the older ones in turn.
	logs, _ := filepath.Glob("/var/log/audit/audit.log*") // The pattern is sound.
	for _, path := range slices.Backward(logs) {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(a.boot) && a.read(path) {
			a.complete = true
		}
	}
	a.read("/dev/kmsg")
	return a
}

func ownFiles() map[auditedFile]bool {
	files := map[auditedFile]bool{}
	for _, dir := range []string{device.BinDir, device.IPAMDir, device.LibDir, device.RunDir} {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			var stat unix.Stat_t
			if unix.Lstat(path, &stat) == nil {
				files[auditedFile{filepath.Base(path), strconv.FormatUint(stat.Ino, 10)}] = true
			}
			return nil
		})
	}
	return files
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

// read takes the denials from a log, and reports whether that has any record of this boot.
func (a *audit) read(path string) (current bool) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	lines := bufio.NewScanner(nonBlocking(fd))
	// /dev/kmsg refuses a read that is shorter than its next record.
	lines.Buffer(make([]byte, 1<<20), 1<<20)
	for lines.Scan() {
		_, record, _ := strings.Cut(lines.Text(), "audit(")
		timestamp, _, _ := strings.Cut(record, ":")
		seconds, err := strconv.ParseFloat(timestamp, 64)
		// Timestamps come from the kernel's coarse clock.
		at := time.UnixMilli(int64(seconds * 1000)).Add(20 * time.Millisecond)
		if err != nil || at.Before(a.boot) {
			continue
		}
		current = true
		record = "audit(" + record
		if strings.Contains(record, "avc:  denied") && (at.After(a.start) || a.namesLayer(record)) &&
			!slices.Contains(a.denials, record) {
			a.denials = append(a.denials, record)
		}
	}
	return current
}

func (a *audit) namesLayer(record string) bool {
	if command := commandField.FindStringSubmatch(record); command != nil && a.bakes(command[1]) {
		return true
	}
	if file := fileFields.FindStringSubmatch(record); file != nil && a.files[auditedFile{file[1], file[2]}] {
		return true
	}
	return strings.Contains(record, "netlayer") || strings.Contains(record, "multus")
}

// bakes knows that the kernel keeps 15 bytes of a command's name.
func (a *audit) bakes(command string) bool {
	return slices.ContainsFunc(a.layer.Components, func(component device.Component) bool {
		return slices.ContainsFunc(component.Binaries, func(name string) bool {
			return name[:min(len(name), 15)] == command
		})
	})
}

func (a *audit) print(w io.Writer) {
	switch {
	case len(a.denials) > 0:
		fmt.Fprintf(w, "SELinux denials:\n  %s\n", strings.Join(a.denials, "\n  "))
	case !host.HasSELinux():
		fmt.Fprintln(w, "SELinux is off.")
	case a.complete:
		fmt.Fprintln(w, "SELinux denied nothing.")
	default:
		fmt.Fprintln(w, "No SELinux denial was found, but auditd has logged nothing since boot, "+
			"and the kernel's log drops some.")
	}
}
