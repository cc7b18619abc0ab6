package machine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/namespace"
)

// umlInit finds the modules where Debian's user-mode-linux has them, and makes the links in /dev that udev would.
const umlInit = `#!/bin/sh
cd "$(dirname "$0")"
. ./environment
mount -t proc proc /proc
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
mount -t tmpfs tmp tmp
mkdir tmp/lib
ln -s /usr/lib/uml/modules tmp/lib/modules
modprobe --dirname "$PWD/tmp" --all ipv6 8021q bonding bridge veth macvlan ipvlan overlay
TMPDIR=$PWD/tmp unshare --mount --net --pid --fork sh ./test
busybox poweroff -f
`

// RunWithVLANs is Run on a kernel that has bonds, VLAN links and bridges that filter them.
// Where the host's has not, that is User-Mode Linux, which sees the host's files and cannot write them.
// Where that cannot run, it is a guest in qemu, which is slower.
func RunWithVLANs(t *testing.T, specs []string, body func(*Machine)) {
	t.Helper()
	if namespace.Inside() || exec.Command("unshare", "--net", "sh", "-ec",
		"ip link add br0 type bridge vlan_filtering 1; ip link add link br0 name br0.2 type vlan id 2; "+
			"ip link add lan type bond").Run() == nil {
		Run(t, specs, body)
		return
	}
	// Debian 12's spins at its first program on a CPU with AMX, whose registers it has no room for.
	if strings.Contains(testenv.ReadFile(t, "/proc/cpuinfo"), " amx_tile") {
		guest{modules: "8021q bonding bridge veth macvlan ipvlan", namespaces: "--net"}.run(t, specs, body)
		return
	}
	testenv.Tools(t, "linux.uml", "modprobe", "busybox")
	run(t, specs, body, func(cmd *exec.Cmd) error {
		dir := t.TempDir()
		// This kernel does not keep all of a thread's registers over a signal.
		environment := append(guestEnvironment(cmd), "GODEBUG=asyncpreemptoff=1")
		testenv.WriteFile(t, filepath.Join(dir, "environment"), "export "+quote(environment))
		// The guest has no address space for the race detector.
		cmd.Args[0] = testenv.TestsWithoutRaceDetector(t)
		testenv.WriteFile(t, filepath.Join(dir, "test"), "exec "+quote(cmd.Args))
		testenv.Must(t, os.Mkdir(filepath.Join(dir, "tmp"), 0o755))
		testenv.Must(t, os.WriteFile(filepath.Join(dir, "init"), []byte(umlInit), 0o755))
		// As the first process of a PID namespace, the kernel takes its helpers with it.
		uml := exec.Command("unshare", "--pid", "--fork", "--kill-child", "setsid", "linux.uml", "mem=768M",
			"root=/dev/root", "rootfstype=hostfs", "ro", "quiet", "con=null", "con0=null,fd:1", "uml_dir="+dir,
			fmt.Sprintf("init=%s/init", dir))
		uml.Stdout, uml.Stderr = cmd.Stdout, cmd.Stderr
		testenv.KillWithParent(uml)
		return uml.Run()
	})
}
