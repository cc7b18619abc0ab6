package machine

import (
	"crypto/rand"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/testenv"
)

// Base is the index of the image that has no layer.
const Base = -1

const (
	bootIDSysctl = "kernel/random/boot_id"
	nodePath     = "PATH=/usr/sbin:/usr/bin"
)

// nodeFiles are the script that boots a node, and what its base image has in /usr beyond the real machine's.
//
//go:embed node
var nodeFiles embed.FS

// Port is an interface of a node.
type Port struct {
	Name, MAC string
	// Switch is the machine's bridge in which the cable ends.
	Switch string
}

// Node is a further machine inside this one, which systemd boots from an image. It runs containerd, and a
// kubelet that needs kubeadm's credentials. It shares the kernel, and can write only to its own Disk and /run.
type Node struct {
	Name string
	// Disk holds the node's /etc, /opt and /var, which outlive a boot.
	Disk string

	m           *Machine
	dir, cgroup string
	ports       []Port
	// power is the parent of the node's first process, whose ID in the machine is pid. It is nil while the node is off.
	power *testenv.Daemon
	pid   int
}

// NewNode installs a node, which is off. At each boot it runs the script network, to set its ports up.
func (m *Machine) NewNode(name, network string, ports ...Port) *Node {
	m.t.Helper()
	dir := "/var/lib/nodes/" + name
	n := &Node{Name: name, Disk: dir + "/disk", m: m, dir: dir, cgroup: m.newCgroup(), ports: ports}
	m.t.Cleanup(func() { n.PowerOff(m.t) })
	testenv.Must(m.t, os.CopyFS(dir, testenv.Value(fs.Sub(nodeFiles, "node"))))
	// This hides the real machine's units.
	testenv.Must(m.t, unix.Setxattr(dir+"/usr/lib/systemd/system", "trusted.overlay.opaque", []byte("y"), 0))
	m.PrepareKubelet(n.Disk + "/etc/node")
	testenv.WriteFile(m.t, n.Disk+"/etc/node/network.sh", network)
	m.Sh("sh %s/install.sh %s", dir, name)
	return n
}

// Boot starts a node that is off, on the image of the spec at an index or on Base. It waits only for systemd.
func (n *Node) Boot(tb testing.TB, image int) {
	tb.Helper()
	script := "ip netns add " + n.Name
	for _, port := range n.ports {
		script += fmt.Sprintf("\nip link add %s up master %s type veth peer name %s address %s netns %s",
			n.cable(port.Name), port.Switch, port.Name, port.MAC, n.Name)
	}
	testenv.Run(tb, "sh", "-ec", script)
	id := make([]byte, 16)
	rand.Read(id)
	testenv.WriteFile(tb, n.Disk+"/etc/node/sysctl/"+bootIDSysctl,
		fmt.Sprintf("%x-%x-%x-%x-%x\n", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
	testenv.Must(tb, os.RemoveAll(n.dir+"/pid"))

	lowerDirs := n.dir + "/usr:/usr"
	if image != Base {
		lowerDirs = n.m.lowerDirs(image) + ":" + lowerDirs
	}
	// The node's uptime starts at zero, since status asks which pods have started in this boot.
	var uptime unix.Timespec
	testenv.Must(tb, unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime))
	cmd := exec.Command("nsenter", "--net=/run/netns/"+n.Name,
		"unshare", "--mount", "--pid", "--uts", "--ipc", "--time", fmt.Sprint("--boottime=", -uptime.Sec),
		"--fork", "--kill-child",
		"sh", n.dir+"/boot.sh", lowerDirs, n.cgroup, testenv.Value(exec.LookPath("kubelet")))
	cmd.Env = []string{nodePath, "container=test"}
	n.power = testenv.StartSharedDaemon(tb, cmd, n.dir+"/boot.log")
	testenv.Wait(tb, func() (err error) {
		n.power.WantRunning(tb)
		pid, _ := os.ReadFile(n.dir + "/pid") // Its absence fails below.
		if n.pid, err = strconv.Atoi(strings.TrimSpace(string(pid))); err != nil {
			return err
		}
		// Until systemd runs, the process may still have the machine's files.
		_, err = os.Stat(n.Root() + "/run/systemd/private")
		return err
	})
}

// IsOn is true from Boot to PowerOff.
func (n *Node) IsOn() bool { return n.power != nil }

// Root is where the machine sees the node's files in its present boot.
func (n *Node) Root() string { return fmt.Sprintf("/proc/%d/root", n.pid) }

// Enter is the start of a command that runs on the node in its present boot.
func (n *Node) Enter() []string {
	return []string{"nsenter", "--all", "--target", strconv.Itoa(n.pid), "env", "-i", nodePath}
}

// Shutdown has systemd stop the services in their order, and then cuts the power.
func (n *Node) Shutdown(tb testing.TB) {
	tb.Helper()
	line := append(n.Enter(), "systemctl", "start", "shutdown.target")
	testenv.Run(tb, line[0], line[1:]...)
	n.PowerOff(tb)
}

// PowerOff kills every process at once, and waits until the kernel has dropped the node's network.
func (n *Node) PowerOff(tb testing.TB) {
	tb.Helper()
	if !n.IsOn() {
		return
	}
	if n.pid != 0 && n.power.Running() && syscall.Kill(n.pid, syscall.SIGKILL) == nil {
		<-n.power.Exited()
	}
	n.power.Stop()
	n.power, n.pid = nil, 0
	testenv.Run(tb, "ip", "netns", "delete", n.Name)
	testenv.WaitUntil(tb, n.Name+" has no cgroup and no link left", func() bool {
		links, _ := filepath.Glob("/sys/class/net/" + n.cable("*")) // The pattern is sound.
		return n.m.Succeeds("find %s -mindepth 1 -depth -type d -exec rmdir {} +", n.cgroup) && len(links) == 0
	})
}

// SetCable plugs a port's cable in, or pulls it.
func (n *Node) SetCable(tb testing.TB, port string, plugged bool) {
	tb.Helper()
	state := "down"
	if plugged {
		state = "up"
	}
	testenv.Run(tb, "ip", "link", "set", n.cable(port), state)
}

// cable is the machine's end of a port.
func (n *Node) cable(port string) string { return n.Name + "-" + port }

// Journal reads the journal of all the node's boots, also while it is off.
func (n *Node) Journal(tb testing.TB, args ...string) string {
	tb.Helper()
	result := testenv.Try(tb, exec.Command("journalctl",
		append([]string{"--directory", n.Disk + "/var/log/journal", "--quiet", "--no-hostname"}, args...)...))
	return result.Stdout + result.Stderr
}
