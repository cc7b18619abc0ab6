//go:build linux

package netns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
	"github.com/netlayer/netlayer/internal/testenv/namespace"
	"github.com/netlayer/netlayer/internal/testenv/podman"
)

const specHeader = "name = \"test\"\nbase = \"" + podman.Base + "\"\n"

// layer is the /usr directories of an image. An empty one is the base alone.
type layer []string

// builtByPodman returns the files of the image that podman builds.
func builtByPodman(tb testing.TB, spec string) (files layer) {
	tb.Helper()
	namespace.OnHostNetwork(tb, func() { files = layer{filepath.Join(podman.ImageFiles(tb, specHeader+spec), "usr")} })
	return files
}

// built returns the same files sooner, from the build context.
func built(tb testing.TB, spec string, flags ...string) (files layer) {
	tb.Helper()
	namespace.OnHostNetwork(tb, func() {
		var err error
		files, err = filepath.Glob(filepath.Join(testenv.Build(tb, specHeader+spec, flags...), "rootfs", "*", "usr"))
		testenv.Must(tb, err)
	})
	return files
}

// node turns this mount namespace into a device. What it writes to /etc, /opt and /var/lib lasts over its boots.
type node struct {
	platform *platform.Platform
	disk     string
	mounts   []string
	cluster  *cluster.Cluster
}

func newNode(tb testing.TB, platform *platform.Platform) *node {
	n := &node{platform: platform, disk: tb.TempDir()}
	tb.Cleanup(func() { n.powerOff(tb) })
	return n
}

func (n *node) mount(tb testing.TB, source, target, fsType string, flags uintptr, options string) {
	tb.Helper()
	if err := unix.Mount(source, target, fsType, flags, options); err != nil {
		tb.Fatalf("mount %s on %s: %v", source, target, err)
	}
	n.mounts = append(n.mounts, target)
}

// powerOn gives the node a read-only /usr with the layer, and an empty /run.
func (n *node) powerOn(tb testing.TB, files layer) {
	tb.Helper()
	n.powerOff(tb)
	fresh := !exists(n.disk + "/var")
	for _, dir := range []string{"/var", "/etc", "/etc-work", "/opt", "/opt-work"} {
		testenv.Must(tb, os.MkdirAll(n.disk+dir, 0o755))
	}
	if len(files) > 0 {
		n.mount(tb, "usr", "/usr", "overlay", unix.MS_RDONLY, "lowerdir="+strings.Join(files, ":")+":/usr")
	}
	for _, dir := range []string{"/etc", "/opt"} {
		n.mount(tb, "disk", dir, "overlay", 0,
			fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%[2]s-work", dir, n.disk+dir))
	}
	n.mount(tb, n.disk+"/var", "/var/lib", "", unix.MS_BIND, "")
	n.mount(tb, "run", "/run", "tmpfs", 0, "mode=0755")
	if fresh {
		for _, dir := range []string{"/etc/cni", "/etc/crio", "/etc/containerd", "/etc/kubernetes", "/opt/cni"} {
			testenv.Must(tb, os.RemoveAll(dir))
		}
	}
}

// powerOff is a power cut: nothing is told, and every mount goes.
func (n *node) powerOff(tb testing.TB) {
	for _, target := range slices.Backward(n.mounts) {
		testenv.Must(tb, unix.Unmount(target, unix.MNT_DETACH))
	}
	n.mounts = nil
}

// boot does what the layer's units do, for a node that has joined the cluster.
func (n *node) boot(tb testing.TB, files layer) {
	tb.Helper()
	n.powerOn(tb, files)
	installProbe(tb, n.platform.Primary.PluginDirs[0])
	testenv.Run(tb, device.NodeBinary, "prepare")
	testenv.WriteFile(tb, n.primaryPath(), primaryConfig)
	testenv.WriteFile(tb, n.platform.NodeKubeconfig, testenv.ReadFile(tb, n.cluster.NodeKubeconfig))
	testenv.WriteFile(tb, n.platform.AdminKubeconfig, testenv.ReadFile(tb, n.cluster.AdminKubeconfig))
	testenv.Run(tb, device.NodeBinary, "sync", "--timeout", "3m")
}

// primaryConfig is older than the runtime's version, as most are.
const primaryConfig = `{"cniVersion":"0.3.1","name":"cluster","plugins":[
	{"type":"bridge","bridge":"cni0","isDefaultGateway":true,
	"ipam":{"type":"host-local","subnet":"10.42.0.0/24"}}]}`

// probedPrimary has the probe, which only the platform's plugin directory holds.
const probedPrimary = `{"cniVersion":"1.1.0","name":"cluster","plugins":[
	{"type":"bridge","bridge":"cni0","isDefaultGateway":true,
	"ipam":{"type":"host-local","subnet":"10.42.0.0/24"}},
	{"type":"probe","own":"key","capabilities":{"portMappings":true,"dns":true,"bandwidth":false}}]}`

func (n *node) primaryPath() string { return n.platform.Primary.ConfDir + "/10-cluster.conflist" }

// replace changes a file until it is restored or the test ends. Empty content removes it.
func replace(tb testing.TB, path, content string) (restore func()) {
	tb.Helper()
	put := func(present bool, content string) {
		if testenv.Must(tb, os.RemoveAll(path)); present {
			testenv.WriteFile(tb, path, content)
		}
	}
	before, err := os.ReadFile(path)
	put(content != "", content)
	restore = func() { put(err == nil, string(before)) }
	tb.Cleanup(restore)
	return restore
}

// ip runs commands of ip, one a line.
func ip(tb testing.TB, commands string) {
	tb.Helper()
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(commands)
	testenv.Output(tb, cmd)
}

// startJournal runs the real journald on the node's /run.
func startJournal(tb testing.TB) {
	tb.Helper()
	const journald = "/lib/systemd/systemd-journald"
	testenv.Tools(tb, journald, "journalctl")
	testenv.WriteFile(tb, "/etc/systemd/journald.conf",
		"[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nForwardToWall=no\nRateLimitBurst=0\n")
	testenv.WriteFile(tb, "/etc/machine-id", strings.Repeat("1", 32)+"\n")
	testenv.StartDaemon(tb, exec.Command(journald))
	testenv.WaitUntil(tb, "journald listens", func() bool { return exists("/run/systemd/journal/socket") })
}

// waitForLog waits for a message of the shim that has the text and the journal fields.
func waitForLog(tb testing.TB, text string, fields ...string) {
	tb.Helper()
	testenv.Wait(tb, func() error {
		args := append([]string{"--directory", "/run/log/journal", "--output", "cat", "--identifier", "netlayer"},
			fields...)
		log, err := exec.Command("journalctl", args...).CombinedOutput()
		if !strings.Contains(string(log), text) {
			return errors.Join(fmt.Errorf("want %q in the journal for %v:\n%s", text, fields, log), err)
		}
		return nil
	})
}
