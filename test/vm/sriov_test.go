//go:build linux

package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

// As telco.toml has them.
const (
	kernelVFs    = 3
	duVLAN       = 51
	vfioResource = "example.com/dpdk"
)

const devicePluginUnit = device.DevicePluginName + ".service"

// waitForAllocatable looks at what a scheduler would.
func (n *node) waitForAllocatable(t *testing.T) {
	t.Helper()
	want := strings.TrimSpace(n.Sh(t, "cat /proc/sys/kernel/random/boot_id")) + " 2 128Mi"
	waitFor(t, "the node offers its vfio VFs and huge pages", func() error {
		got := n.controlPlane.kubectl(t, "get", "node", nodeName, "-o", `jsonpath={.status.nodeInfo.bootID} `+
			`{.status.allocatable.example\.com/dpdk} {.status.allocatable.hugepages-2Mi}`)
		if got != want {
			return fmt.Errorf("its boot, VFs and huge pages are %q, not %q", got, want)
		}
		return nil
	})
}

// wantOwnVFs checks that no two interfaces of the pods are told of the same VF, and that those on du have theirs,
// on its VLAN and no other.
func (n *node) wantOwnVFs(t *testing.T, pods ...string) {
	t.Helper()
	holders := map[string]string{}
	var places []place
	for _, network := range []string{"default/du", "default/plant42"} {
		for _, pod := range n.PodsOn(network) {
			if !slices.Contains(pods, pod) {
				continue
			}
			link, address := n.LinkTo(t, pod, network), n.PCIAddress(t, pod, network)
			if link.Device != address || holders[address] != "" {
				t.Fatalf("%s has %q and is told of %s; the others have %v", pod, link.Device, address, holders)
			}
			if holders[address] = pod; network == "default/du" {
				places = append(places, place{link, duVLAN, peers("till")})
			}
		}
	}
	if len(holders) != kernelVFs {
		t.Fatalf("the pods have only %v", holders)
	}
	n.wantOnlyOn(t, places...)
}

// testPoolBurst runs with no process of the layer, as a pool of kernel VFs needs none.
func testPoolBurst(t *testing.T, n *node) {
	n.ensureTelco(t)
	n.Sh(t, "systemctl stop "+devicePluginUnit)
	var pods []string
	for i := range kernelVFs + 2 {
		pods = append(pods, fmt.Sprint("burst-", i))
		n.createPod(t, pods[i], "du")
	}
	var running, waiting []string
	waitFor(t, "pods have every VF", func() error {
		objects := n.Cluster.List(t, suite.PodsPath)
		running, waiting = nil, nil
		for _, pod := range pods {
			if objects[suite.Namespace+"/"+pod].Status.Phase == "Running" {
				running = append(running, pod)
			} else {
				waiting = append(waiting, pod)
			}
		}
		if len(running) < kernelVFs {
			return fmt.Errorf("only %v run", running)
		}
		return nil
	})
	for _, pod := range waiting {
		n.waitForEvent(t, pod, "the pool du is empty")
		n.wantNotStarted(t, pod)
	}
	n.WaitForPods(t, running...)
	n.wantOwnVFs(t, running...)

	n.DeletePods(t, running[1:]...)
	running = append(waiting, running[0])
	n.WaitForPods(t, running...)
	n.wantOwnVFs(t, running...)
	n.waitForNoProcess(t)
	n.Sh(t, "systemctl start "+devicePluginUnit)
	testenv.WantText(t, n.WaitForScript(t, "status passes", "netlayer-node status"), "[pool-empty]")
	n.DeletePods(t, running...)
}

// freeVFs tells how the kernel VFs are, on the PF and on the node, once NetworkManager has seen them all.
func (n *node) freeVFs(t *testing.T) string {
	t.Helper()
	links := n.WaitForScript(t, "every VF is back, and unmanaged", fmt.Sprintf(
		`test "$(nmcli -g DEVICE,STATE device | grep -cx 'enp1s0v.:unmanaged')" = %d
		ip -br address | grep ^enp1s0v | sort; ip -br link | grep ^enp1s0v | sort`, kernelVFs))
	if strings.Contains(links, "UP") {
		t.Errorf("a free VF is up:\n%s", links)
	}
	return fmt.Sprintf("%s%+v", links, n.VFs(t))
}

func testVFSettings(t *testing.T, n *node) {
	n.ensureTelco(t)
	before, tuned := n.freeVFs(t), telcoPods["radio"][1]
	n.CreatePod(t, "tuned", tuned)
	n.WaitForPods(t, "tuned")
	link := n.wantLease(t, "plant42", "10.42.0.")
	want := suite.VF{
		MAC: tuned.MAC, VLAN: 42, QoS: 3, MaxRate: 100, SpoofChk: "off", Trust: "on", LinkState: "auto",
	}
	if got := n.VFs(t)[link.Device]; got != want || link.MAC != want.MAC {
		t.Errorf("the pod has the MAC %s, and its PF shows %+v, not %+v", link.MAC, got, want)
	}

	n.DeletePods(t, "tuned")
	if after := n.freeVFs(t); after != before {
		t.Errorf("the VFs went from\n%s\nto\n%s", before, after)
	}
	testenv.WantText(t, n.site.dhcp.Log(), fmt.Sprintf("DHCPRELEASE(plant42) %s ", in(t, link, "10.42.0.0/24")))
}

// wantVFIO looks from inside the container of dpdk, as its user and under its device filter.
func (n *node) wantVFIO(t *testing.T) {
	t.Helper()
	address := n.PCIAddress(t, "dpdk", "default/dpdk")
	status := n.Cluster.List(t, suite.PodsPath)[suite.Namespace+"/dpdk"].Status.ContainerStatuses[0]
	group := strings.TrimSpace(n.Sh(t, "basename \"$(readlink /sys/bus/pci/devices/"+address+"/iommu_group)\""))
	seen := n.Sh(t, "ctr -n k8s.io tasks exec --exec-id look "+strings.TrimPrefix(status.ContainerID, "containerd://")+
		` sh -ec 'echo $(id -u) $PCIDEVICE_EXAMPLE_COM_DPDK; for node in /dev/vfio/*; do : <>$node; echo $node; done'`)
	if want := fmt.Sprintf("1001 %s\n/dev/vfio/%s\n/dev/vfio/vfio\n", address, group); seen != want {
		t.Errorf("the pod has and opens\n%snot\n%s", seen, want)
	}
	if vf := n.VFs(t)[address]; vf.VLAN != 52 || vf.MAC != telcoPods["dpdk"][0].MAC {
		t.Errorf("the PF shows %+v", vf)
	}
}

func testVFIO(t *testing.T, n *node) {
	n.ensureTelco(t)
	n.waitForAllocatable(t)
	n.createPod(t, "forgetful", "dpdk")
	n.ensureTelcoPods(t, "dpdk")
	n.waitForEvent(t, "forgetful", "add "+vfioResource+": 1")
	n.wantNotStarted(t, "forgetful")
	n.DeletePods(t, "forgetful")
	n.wantVFIO(t)

	const limit = 20e6
	var peak float64
	_, err := fmt.Sscanf(n.Sh(t, "grep VmHWM /proc/$(systemctl show -P MainPID "+devicePluginUnit+")/status"),
		"VmHWM: %f kB", &peak)
	testenv.Must(t, err)
	if peak *= 1024; peak >= limit {
		t.Errorf("the device plugin should stay under %.0f MB", limit/1e6)
	}
	t.Logf("the device plugin's resident memory was %.1f MB at most", peak/1e6)
}
