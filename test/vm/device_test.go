//go:build linux

package vm

import (
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// TestDevice takes one device through its life. A scenario goes on in the boot that
// the one before it left, where it can, and also runs alone. Between scenarios the
// cluster has one pod, sensor, which asks for the network pool: each pod slows every boot.
func TestDevice(t *testing.T) {
	n := newNode(t)
	n.runScenario(t, install)
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, *node)
	}{
		{"Add", testAdd},
		{"Networks", testNetworks},
		{"UplinkOnFirstMachine", testUplink(firstMachine)},
		{"DHCPDaemon", testDHCPDaemon},
		{"RuntimeRestart", testRuntimeRestart},
		{"CertificateRotation", testCertificateRotation},
		{"UpdateAndRollback", testUpdateAndRollback},
		{"BootRace", testBootRace},
		{"UplinkOnSecondMachine", testUplink(secondMachine)},
		{"PowerCuts", testPowerCuts},
		{"Remove", testRemove},
		{"BridgeMappings", testBridgeMappings},
		{"RPMOverThinMultus", testRPMOverThinMultus},
		{"BrokenLayer", testBrokenLayer},
	} {
		// After a failure the device's state is unknown.
		if !t.Run(scenario.name, func(t *testing.T) { n.runScenario(t, scenario.run) }) {
			return
		}
	}
}

func (n *node) runScenario(t *testing.T, scenario func(*testing.T, *node)) {
	defer n.logFailure(t)
	scenario(t, n)
}

// install starts the first pod, with no Multus.
func install(t *testing.T, n *node) {
	n.boot(t)
	n.shWithInput(t, "systemctl start containerd.service; ctr -n k8s.io images import -",
		testenv.ReadFile(t, n.base.path("busybox.tar")))
	n.createPod(t, "sensor", "pool")
	n.waitForPods(t, "sensor")
	if got := n.startedWith(t, "sensor"); len(got) != 1 {
		t.Fatalf("with no Multus, sensor has %v", got)
	}
}

// waitForSensor waits for the long-running pod, which must have started with all its networks.
func (n *node) waitForSensor(t *testing.T) {
	t.Helper()
	n.waitForPods(t, "sensor")
	n.startedWith(t, "sensor").in(t, "net1", "10.20.0.0/24")
	n.sh(t, ping("sensor", "eth0", "10.244.0.1")+ping("sensor", "net1", "10.20.0.1"))
}
