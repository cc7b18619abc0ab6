//go:build linux

package vm

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

// addition wraps a scenario of the acceptance suite, which play runs, in what only this harness can do or knows.
type addition func(t *testing.T, n *node, play func())

var additions = map[string]addition{
	"Add":            addWithNothingPulled,
	"Update":         updateWithSyncHeldBack,
	"Networks":       networksAsTheSiteSeesThem,
	"RuntimeRestart": restartWithNoConfig,
	"Reboot":         rebootWithAPIAndPrimaryLate,
	"Rollback":       rollbackToTheEarlierTable,
	"BrokenLayer":    brokenLayerThatLostTheRow,
	"Remove":         removeWithPodLeaving,
}

type scenario struct {
	name string
	run  func(*testing.T, *node)
}

// following has the harness's own scenarios, under the suite's scenario whose boot they share.
var following = map[string][]scenario{
	"RuntimeRestart": {{"DHCPDaemon", testDHCPDaemon}, {"CertificateRotation", testCertificateRotation}},
	"Reboot":         {{"UplinkOnSecondMachine", testUplinkOnSecondMachine}, {"PowerCuts", testPowerCuts}},
	"Remove": {
		{"PoolBurst", testPoolBurst}, {"TelcoAcceptance", testTelcoAcceptance}, {"VFSettings", testVFSettings},
		{"VFIO", testVFIO}, {"BondFailover", testBondFailover}, {"TelcoPowerCut", testTelcoPowerCut},
		{"TelcoRemove", testTelcoRemove},
		{"BridgeMappings", testBridgeMappings}, {"RPMOverThinMultus", testRPMOverThinMultus},
		{"CanaryCommand", testCanaryCommand},
	},
}

// isLeftOut spares an ordinary run the second round of power cuts, which takes a boot with every pod.
func (s scenario) isLeftOut() bool {
	return s.name == "TelcoPowerCut" && os.Getenv("NETLAYER_SOAK") == ""
}

func allScenarios() (all []scenario) {
	for _, accepted := range suite.Scenarios {
		all = append(all, scenario{accepted.Name, func(t *testing.T, n *node) {
			play := func() { n.Play(t, accepted) }
			if add := additions[accepted.Name]; add != nil {
				add(t, n, play)
			} else {
				play()
			}
		}})
		all = append(all, following[accepted.Name]...)
	}
	return all
}

func TestNoScenarioIsLeftOut(t *testing.T) {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(additions)), slices.Collect(maps.Keys(following))) {
		if !slices.ContainsFunc(suite.Scenarios, func(s suite.Scenario) bool { return s.Name == name }) {
			t.Errorf("the suite has no scenario %s", name)
		}
	}
}

// TestDevice takes one device through its life. A scenario goes on in the boot that
// the one before it left, where it can, and also runs alone. Between scenarios the
// cluster has one pod, the suite's witness, on the network pool: each pod slows every boot.
func TestDevice(t *testing.T) {
	n := newNode(t)
	n.runScenario(t, install)
	for _, s := range slices.DeleteFunc(allScenarios(), scenario.isLeftOut) {
		// After a failure the device's state is unknown.
		if !t.Run(s.name, func(t *testing.T) { n.runScenario(t, s.run) }) {
			return
		}
	}
}

func (n *node) runScenario(t *testing.T, run func(*testing.T, *node)) {
	t.Cleanup(func() {
		if t.Skipped() {
			t.Error("the harness lacks something that the suite needs")
		}
	})
	defer n.logFailure(t)
	run(t, n)
}

// install starts the first pod, with no Multus.
func install(t *testing.T, n *node) {
	n.boot(t)
	n.ShWithInput(t, "systemctl start containerd.service; ctr -n k8s.io images import -",
		testenv.ReadFile(t, n.base.path("busybox.tar")))
	n.createPod(t, witness, "pool")
	n.WaitForPods(t, witness)
	if got := n.Links(t, witness); len(got) != 1 {
		t.Fatalf("with no Multus, the pod has %v", got)
	}
}
