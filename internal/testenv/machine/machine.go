// Package machine runs a test as if on a small machine of its own: with a
// private network, processes, /run, /etc and /var/lib, so that system daemons
// can use their usual paths and touch nothing outside.
package machine

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/namespace"
)

// imagesVariable carries the built images into the namespaces.
const imagesVariable = "NETLAYER_TEST_MACHINE"

// Machine is the inside of the namespaces.
type Machine struct {
	t      *testing.T
	images []string
	booted bool
	// systemd is its process ID, once it runs.
	systemd int
}

// Run builds the specs, then runs the top-level test t again inside new namespaces, where it calls body.
func Run(t *testing.T, specs []string, body func(*Machine)) {
	t.Helper()
	run(t, specs, body, func(cmd *exec.Cmd) error {
		return namespace.Run(cmd, syscall.CLONE_NEWPID|syscall.CLONE_NEWUTS|syscall.CLONE_NEWIPC)
	})
}

func run(t *testing.T, specs []string, body func(*Machine), isolate func(*exec.Cmd) error) {
	t.Helper()
	if namespace.Inside() {
		m := &Machine{t: t, images: filepath.SplitList(os.Getenv(imagesVariable))}
		m.mount()
		body(m)
		return
	}
	testenv.Root(t)
	testenv.Tools(t, "unshare", "mount", "ip")
	var reserved []*build
	for _, spec := range specs {
		reserved = append(reserved, reserve(t, spec))
	}
	t.Parallel()
	var images []string
	for _, b := range reserved {
		images = append(images, b.output(t))
	}
	// The end of the first process of a PID namespace is the end of all the daemons in it.
	cmd := namespace.Self("-test.run="+pattern(t), "-test.v", "-test.timeout=15m")
	cmd.Env = append(os.Environ(), imagesVariable+"="+strings.Join(images, ":"), "LC_ALL=C")
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := isolate(cmd); err != nil || !strings.Contains(out.String(), "--- PASS: "+t.Name()) {
		t.Fatalf("inside the namespaces: %v\n%s", err, &out)
	}
	t.Logf("inside the namespaces:\n%s", &out)
}

// pattern selects t alone. It keeps the subtests of a plain -run TEST/SUBTEST, and otherwise runs them all.
func pattern(t *testing.T) string {
	levels := strings.Split(flag.Lookup("test.run").Value.String(), "/")
	if meant, _ := regexp.MatchString(levels[0], t.Name()); meant && len(levels) == 2 &&
		!strings.Contains(levels[0], "|") {
		return "^" + t.Name() + "$/(" + levels[1] + ")"
	}
	return "^" + t.Name() + "$"
}

func (m *Machine) mount() {
	if os.Getpid() != 1 {
		m.t.Fatal("a machine must be the first process of its own PID namespace")
	}
	// A read-only /sys tells NetworkManager not to wait for udev.
	m.Sh(`mount -t proc -o nosuid,nodev,noexec proc /proc
		mount -t sysfs -o ro sysfs /sys
		for dir in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs $dir; done
		mkdir -p /run/etc/upper /run/etc/work
		mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work overlay /etc
		ip link set lo up`)
}

// Boot lays the image of the spec at an index over /usr, in place of the one before.
func (m *Machine) Boot(index int) {
	m.t.Helper()
	if m.booted {
		m.Sh("umount --lazy /usr")
	}
	testenv.Run(m.t, "mount", "-t", "overlay", "-o", "lowerdir="+m.lowerDirs(index)+":/usr", "overlay", "/usr")
	m.booted = true
}

func (m *Machine) lowerDirs(index int) string {
	return strings.Join(testenv.Value(filepath.Glob(filepath.Join(m.images[index], "rootfs", "*", "usr"))), ":")
}

// ImageFile is where the machine finds a file that the image of the spec at an index has, booted or not.
func (m *Machine) ImageFile(index int, path string) string {
	m.t.Helper()
	found := testenv.Value(filepath.Glob(filepath.Join(m.images[index], "rootfs", "*", path)))
	if len(found) != 1 {
		m.t.Fatalf("the image has %s as %q", path, found)
	}
	return found[0]
}

// Sh runs a script, every line of which must succeed, and returns its output.
func (m *Machine) Sh(format string, args ...any) string {
	m.t.Helper()
	return strings.TrimSpace(testenv.Run(m.t, "sh", "-ec", fmt.Sprintf(format, args...)))
}

// Succeeds reports whether a script does.
func (m *Machine) Succeeds(format string, args ...any) bool {
	return exec.Command("sh", "-ec", fmt.Sprintf(format, args...)).Run() == nil
}

// Await repeats a script until it succeeds.
func (m *Machine) Await(format string, args ...any) {
	m.t.Helper()
	script := fmt.Sprintf(format, args...)
	testenv.Wait(m.t, func() error {
		if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", script, err, out)
		}
		return nil
	})
}

// Start runs a daemon until the test ends or stop is called. A failed test shows the end of its log.
func (m *Machine) Start(format string, args ...any) (stop func()) {
	m.t.Helper()
	return testenv.StartDaemon(m.t, exec.Command("sh", "-c", "exec "+fmt.Sprintf(format, args...))).Stop
}
