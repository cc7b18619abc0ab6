package units

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

const resourceSpec = spec + `uplinks.radio.match.drivers = ["igb"]
sriov.du = { uplink = "radio", vfs = 2, resource = "example.com/du" }
`

const (
	// maxPluginMemory is the most that the device plugin may ever have resident, in bytes.
	maxPluginMemory = 20_000_000
	pluginSockets   = platform.DevicePluginDir + "/netlayer-*"
)

// node has a real kubelet, containerd and runc under systemd, and no API server. Its VFs are
// directories in a made-up sysfs, and its vfio nodes are copies of /dev/null.
type node struct {
	*machine.Machine
	t *testing.T
	// dev is the /dev that systemd's services have.
	dev string
}

func newNode(t *testing.T, m *machine.Machine) node {
	m.Boot(0)
	m.PrepareKubelet("/run/node")
	m.Sh("sh testdata/kubelet/setup.sh %s", machine.UnitDir)
	m.Systemctl("start runtime")
	n := node{Machine: m, t: t}
	n.dev = "/proc/" + n.pids("containerd", "--config", "/run/node/containerd.toml")[0] + "/root/dev"
	m.Sh("cd %s; mkdir -p vfio shm; cp -a /dev/null kmsg; cp -a /dev/null vfio/vfio", n.dev)
	m.Sh("ctr -n k8s.io images import --no-unpack /run/node/image.tar")
	return n
}

// pool makes VFs on a PCI bus. With a first group, they are bound to vfio-pci.
func (n node) pool(resource string, bus, vfs, firstGroup int) device.PoolState {
	pool := device.PoolState{Pool: device.Pool{Resource: resource, VFIO: firstGroup > 0}}
	for i := range vfs {
		vf, driver := device.VF{Index: i, PCIAddress: fmt.Sprintf("0000:%02x:%02x.%d", bus, i/8, i%8)}, "igbvf"
		if pool.VFIO {
			vf.IOMMUGroup, driver = strconv.Itoa(firstGroup+i), device.VFIODriver
			n.Sh("cd %s/vfio; cp -a /dev/null %s; chmod 600 %[2]s", n.dev, vf.IOMMUGroup)
		}
		dir := "/run/node/pci/" + vf.PCIAddress
		testenv.Must(n.t, os.RemoveAll(dir))
		testenv.WriteFile(n.t, dir+"/numa_node", "0\n")
		testenv.Must(n.t, os.Symlink("../../drivers/"+driver, dir+"/driver"))
		pool.Ready = append(pool.Ready, vf)
	}
	return pool
}

func (n node) setPools(pools ...device.PoolState) {
	testenv.WriteFile(n.t, device.PoolsPath+".new", string(testenv.Value(json.Marshal(pools))))
	testenv.Must(n.t, os.Rename(device.PoolsPath+".new", device.PoolsPath))
}

// awaitHealthy reads the kubelet's own record.
func (n node) awaitHealthy(resource string, want int) {
	n.t.Helper()
	type checkpoint struct {
		Data struct{ RegisteredDevices map[string][]string }
	}
	testenv.Wait(n.t, func() error {
		c, err := device.ReadJSON[checkpoint](platform.DevicePluginDir + "/kubelet_internal_checkpoint")
		if err == nil && len(c.Data.RegisteredDevices[resource]) != want {
			return fmt.Errorf("want %d of %s, and the kubelet has %v", want, resource, c.Data.RegisteredDevices)
		}
		return err
	})
}

// awaitReport waits for what status reads. An empty problem is a registration that was taken.
func (n node) awaitReport(resource, problem string) {
	n.t.Helper()
	testenv.Wait(n.t, func() error {
		all, err := device.ReadJSON[device.Registrations](device.RegistrationsPath)
		if err != nil {
			return err
		}
		if r := (*all)[resource]; r.Taken != (problem == "") || !strings.Contains(r.Problem, problem) {
			return fmt.Errorf("%s is %+v, want it %s", resource, r, cmp.Or(problem, "taken"))
		}
		return nil
	})
}

// runPod returns what the script prints in a pod that has VFs. The pod then stays.
func (n node) runPod(name, resource string, vfs int, script string) (printed string) {
	n.t.Helper()
	testenv.WriteFile(n.t, "/run/node/pod.json", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod",
		"metadata": {"name": %q}, "spec": {"hostNetwork": true, "containers": [{"name": "app", "image": %q,
		"imagePullPolicy": "Never", "command": ["/sh", "-c", %q], "resources": {"limits": {%q: %d}}}]}}`,
		name, machine.PodImage, script+"; echo END; exec sleep "+name, resource, vfs))
	n.Sh("mv /run/node/pod.json /run/node/pods/%s.json", name)
	log := filepath.Join("/var/log/pods", "default_"+name+"-*", "app", "0.log")
	n.Await("grep -q END %s", log)
	return n.Sh("grep -v END %s | cut -d ' ' -f 4-", log)
}

// pids finds the machine's processes by their arguments.
func (n node) pids(args ...string) (pids []string) {
	for _, file := range testenv.Value(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if line, _ := os.ReadFile(file); string(line) == strings.Join(args, "\x00")+"\x00" {
			pids = append(pids, filepath.Base(filepath.Dir(file)))
		}
	}
	return pids
}

func (n node) pluginPID() string {
	n.t.Helper()
	pids := n.pids(device.DevicePluginBinary)
	if len(pids) != 1 {
		n.t.Fatalf("the device plugin's processes are %q", pids)
	}
	return pids[0]
}

func TestDevicePluginWithTheKubelet(t *testing.T) {
	testenv.Tools(t, "/lib/systemd/systemd", "nsenter", "kubelet", "containerd", "ctr", "runc", "busybox")
	machine.Run(t, []string{resourceSpec}, func(m *machine.Machine) {
		const du, dpdk = "example.com/du", "example.com/fast-path"
		n := newNode(t, m)

		t.Log("It starts with no pools and no kubelet, and makes nothing in /var.")
		n.Systemctl("start %s", device.DevicePluginUnit)
		n.Await("test -e %s", device.RegistrationsPath)
		kernel, vfio := n.pool(du, 1, 1, 0), n.pool(dpdk, 2, 2, 20)
		n.setPools(kernel, vfio)
		n.awaitReport(du, "no kubelet listens")
		n.Sh("test ! -e /var/lib/kubelet")

		t.Log("The kubelet's first start makes its directory.")
		n.Systemctl("start kubelet")
		n.awaitHealthy(du, 1)
		n.awaitHealthy(dpdk, 2)
		n.awaitReport(dpdk, "")
		pid := n.pluginPID()

		t.Log("Pods get the variables, and the nodes of their own VFs.")
		got := n.runPod("1000", du, 1, "env | grep PCIDEVICE | sort; ls /dev | grep vfio")
		if want := `PCIDEVICE_EXAMPLE_COM_DU=0000:01:00.0
PCIDEVICE_EXAMPLE_COM_DU_INFO={"0000:01:00.0":{"generic":{"deviceID":"0000:01:00.0"}}}`; got != want {
			t.Errorf("the pod has\n%s\nwant\n%s", got, want)
		}
		n.Sh("rm /run/node/pci/0000:02:00.0/driver")
		n.awaitHealthy(dpdk, 1)
		// A shell drops a variable that has a hyphen.
		const look = "strings /proc/1/environ; echo /dev/vfio/*; echo >/dev/vfio/21 && echo opened"
		testenv.WantText(t, n.runPod("2000", dpdk, 1, look),
			"PCIDEVICE_EXAMPLE_COM_FAST-PATH=0000:02:00.1\n", "\n/dev/vfio/21 /dev/vfio/vfio\nopened",
			`"vfio":{"dev-mount":"/dev/vfio/21","mount":"/dev/vfio/vfio"}`)

		t.Log("A container does not start again with a group that has become another VF's.")
		vfio = n.pool(dpdk, 2, 2, 21)
		n.setPools(kernel, vfio)
		n.awaitHealthy(dpdk, 2)
		n.Sh("kill -KILL %s", strings.Join(n.pids("sleep", "2000"), " "))
		n.Await("grep -q 'remembers /dev/vfio/21 for 0000:02:00.1, which now needs /dev/vfio/22' /var/log/units")
		n.Sh("test ! -e /var/log/pods/default_2000-*/app/1.log")

		t.Log("It registers with each new kubelet: the longest name, two pools as one, and 1,024 VFs.")
		longest := strings.Repeat("a.", 116) + "example.com/" + strings.Repeat("b", 63)
		pools := []device.PoolState{kernel, vfio, n.pool(longest, 3, 1, 0), n.pool("kubernetes.io/du", 4, 1, 0)}
		for bus := range 8 {
			pools = append(pools, n.pool(fmt.Sprint("example.com/many", bus/2), 16+bus, 128, 0))
		}
		n.setPools(pools...)
		for _, signal := range []string{"TERM", "KILL", "KILL"} {
			n.Systemctl("kill --signal %s kubelet", signal)
			n.awaitReport(du, "no kubelet listens")
			n.Sh("rm %s/kubelet_internal_checkpoint", platform.DevicePluginDir)
			n.Systemctl("restart kubelet")
			n.awaitHealthy(longest, 1)
			n.awaitHealthy("example.com/many3", 256)
			n.awaitReport(du, "")
			n.awaitReport("kubernetes.io/du", "is invalid")
		}
		if n.pluginPID() != pid {
			t.Error("the plugin was started again")
		}
		peak := 1024 * testenv.Value(strconv.Atoi(n.Sh("awk '/VmHWM/ {print $2}' /proc/%s/status", pid)))
		if t.Logf("its peak resident memory is %d bytes", peak); peak >= maxPluginMemory {
			t.Errorf("it must stay under %d bytes", maxPluginMemory)
		}

		t.Log("It comes back after a crash, and takes its sockets when a pool goes and when it stops.")
		n.Sh("kill -KILL %s", pid)
		testenv.WaitUntil(t, "it runs again", func() bool {
			pids := n.pids(device.DevicePluginBinary)
			return len(pids) == 1 && !slices.Contains(pids, pid)
		})
		n.awaitReport(longest, "")
		n.setPools(n.pool(du, 1, 3, 0))
		n.awaitHealthy(du, 3)
		n.Await("test $(ls %s | wc -l) = 1", pluginSockets)
		n.Systemctl("stop %s", device.DevicePluginUnit)
		n.Sh("test ! -e %s; test ! -e %s", pluginSockets, device.RegistrationsPath)

		t.Log("It survives a reset of the node, which deletes the directory that its sandbox lets it write in.")
		n.Systemctl("start %s", device.DevicePluginUnit)
		n.awaitReport(du, "")
		n.Systemctl("stop kubelet")
		n.Sh("rm -r %s", platform.DevicePluginDir)
		n.Systemctl("start kubelet")
		n.awaitHealthy(du, 3)

		t.Log("After a power cut, the kubelet deletes the sockets, with or without the layer.")
		n.awaitReport(du, "")
		n.Sh("kill -STOP %s; test -e %s", n.pluginPID(), pluginSockets)
		n.Systemctl("restart kubelet")
		n.Await("test ! -e %s", pluginSockets)
	})
}
