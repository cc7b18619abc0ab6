//go:build linux

package vm

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

// telcoMachine has an IOMMU, two SR-IOV cards and two cards for a bond, all cabled to the plant's switch.
type telcoMachine struct {
	// lacksRight leaves out the card of the bond's second port, which also renumbers the IOMMU groups.
	lacksRight bool
}

func (m *telcoMachine) hardware(s *site) []string {
	args := []string{"-machine", "q35", "-device", "intel-iommu,intremap=on"}
	for i, netdev := range []string{"radio", "fast"} {
		args = append(append(args, s.cable(netdev)...),
			"-device", fmt.Sprintf("pcie-root-port,id=%s-slot,slot=%d,addr=%x", netdev, i+1, 0x10+i),
			"-device", fmt.Sprintf("igb,bus=%s-slot,netdev=%[1]s,mac=52:54:00:00:01:%02x,romfile=", netdev, i+1))
	}
	args = slices.Concat(args, nic("left", 10), s.cable("left"))
	if m.lacksRight {
		return args
	}
	return slices.Concat(args, nic("right", 11), s.cable("right"))
}

// ensureTelco brings up the telco image on its machine, with all its cards.
func (n *node) ensureTelco(t *testing.T) {
	t.Helper()
	if n.telco == nil || n.telco.lacksRight {
		n.shutDown(t)
		n.telco = &telcoMachine{}
	}
	n.ensureImage(t, telco)
	n.WaitForPods(t, witness)
}

// telcoPods stay from the scenario that first needs one until the removal. Together they have every kernel VF.
var telcoPods = map[string][]suite.Request{
	"radio": {suite.RequestFor("default/du"), {Namespace: "default", Name: "plant42", MAC: "02:00:00:00:42:01"}},
	"dpdk":  {{Namespace: "default", Name: "dpdk", MAC: "02:00:00:00:52:01", Resource: vfioResource}},
	"bonded": {
		suite.RequestFor("default/pair-bridge"), suite.RequestFor("default/pair-macvlan"),
		suite.RequestFor("default/du"),
	},
}

func (n *node) ensureTelcoPods(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if !n.HasPod(name) {
			n.CreatePod(t, name, telcoPods[name]...)
		}
	}
	n.WaitForPods(t, names...)
}

// playOnTelco runs a scenario of the acceptance suite with telco as the image under test.
func (n *node) playOnTelco(t *testing.T, name string) {
	t.Helper()
	onTelco := *n.Suite
	onTelco.Images = suite.Images{Base: string(plain), Current: string(telco)}
	onTelco.Play(t, suite.Scenarios[slices.IndexFunc(suite.Scenarios, func(s suite.Scenario) bool {
		return s.Name == name
	})])
}

func testTelcoAcceptance(t *testing.T, n *node) {
	n.ensureTelco(t)
	n.playOnTelco(t, "Health")
	const failures = "cat /sys/class/net/pair/lower_*/bonding_slave/link_failure_count"
	before := strings.Fields(n.Sh(t, failures))
	n.playOnTelco(t, "Networks")
	// The suite skips what it finds no room or no gateway for.
	if after := strings.Fields(n.Sh(t, failures)); after[0] == before[0] || after[1] == before[1] {
		t.Errorf("the suite did not take each port down: their failures went from %v to %v", before, after)
	}
	for network := range strings.FieldsSeq("du plant42 dpdk pair-bridge pair-macvlan") {
		if n.PodsOn("default/"+network) == nil {
			t.Errorf("the suite put no pod on %s", network)
		}
	}
}

// testTelcoPowerCut has the machine come back without one card of its bond.
func testTelcoPowerCut(t *testing.T, n *node) {
	n.ensureTelco(t)
	pods := slices.Sorted(maps.Keys(telcoPods))
	n.ensureTelcoPods(t, pods...)
	// The kubelet then knows which device it gave out, as it would after any longer run.
	n.Sh(t, "sync")
	before := n.Cluster.List(t, suite.PodsPath)
	n.cutPower()
	n.telco.lacksRight = true
	n.boot(t)

	// The wait makes a failed pod again, as a controller would. Only dpdk needs that, as its IOMMU group has moved.
	n.WaitForPods(t, append(pods, witness)...)
	for id, pod := range n.Cluster.List(t, suite.PodsPath) {
		if remade := pod.Metadata.UID != before[id].Metadata.UID; remade != (pod.Metadata.Name == "dpdk") {
			t.Errorf("%s was made again: %t", id, remade)
		}
	}
	n.waitForEvent(t, "dpdk", "Allocate failed due to")
	n.wantOwnVFs(t, pods...)
	n.wantLease(t, "plant42", "10.42.0.")
	n.wantVFIO(t)
	n.Sh(t, n.pingThroughBond(t))
	n.Sh(t, suite.HealthCheck)
	n.waitForAllocatable(t)

	n.DeletePods(t, "radio")
	n.WaitForScript(t, "free VFs fit the missing port's match", "ls -d /sys/class/net/enp1s0v*")
	n.Sh(t, "systemctl start netlayer-uplinks-refresh.service")
	if ports := n.Sh(t, "cat /sys/class/net/pair/bonding/slaves"); ports != bondPorts["left"]+"\n" {
		t.Errorf("the bond has the ports %s", ports)
	}
	n.wantPortFault(t, "right")
}

func testTelcoRemove(t *testing.T, n *node) {
	if n.image != telco {
		n.ensureTelco(t)
	}
	n.ensureTelcoPods(t, "bonded", "dpdk")
	n.nextBoot = func() {
		n.Cluster.Delete(t, suite.PodsPath+"/bonded")
		n.Cluster.Delete(t, suite.PodsPath+"/dpdk")
		n.boot(t)
	}
	n.playOnTelco(t, "Remove")
	n.DeletePods(t, slices.Collect(maps.Keys(telcoPods))...)

	n.wantNoFileLeft(t)
	n.waitForNoProcess(t)
	testenv.WantText(t, n.Sh(t, "cat /sys/bus/pci/devices/*/sriov_numvfs /proc/sys/vm/nr_hugepages | xargs"), "0 0 0\n")
	if left := n.Sh(t, `ls -A /sys/class/iommu; find /dev/vfio -name '[0-9]*' 2>/dev/null || true
		find /var/lib/kubelet -type s ! -name kubelet.sock`); left != "" {
		t.Errorf("left on the device:\n%s", left)
	}
	if links := n.Sh(t, "ip -o link"); regexp.MustCompile(`pair|radio|fast|left|right|SLAVE`).MatchString(links) {
		t.Errorf("links or names of the layer are left:\n%s", links)
	}
	n.controlPlane.kubectl(t, documentedCleanUp(t)...)
	n.telco = nil
}
