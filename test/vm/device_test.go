//go:build linux

package vm

import (
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// TestDevice takes one device through its life. A scene goes on in the boot that
// the one before it left, where it can, and also runs alone. Between scenes the
// cluster has one pod, sensor, which asks for the network pool: each pod slows every boot.
func TestDevice(t *testing.T) {
	n := newNode(t)
	n.play(t, install)
	for _, scene := range []struct {
		name string
		play func(*testing.T, *node)
	}{
		{"Add", sceneAdd},
		{"Networks", sceneNetworks},
		{"UplinkOnFirstMachine", sceneUplink(firstMachine)},
		{"DHCPDaemon", sceneDHCPDaemon},
		{"RuntimeRestart", sceneRuntimeRestart},
		{"CertificateRotation", sceneCertificateRotation},
		{"UpdateAndRollback", sceneUpdateAndRollback},
		{"BootRace", sceneBootRace},
		{"UplinkOnSecondMachine", sceneUplink(secondMachine)},
		{"PowerCuts", scenePowerCuts},
		{"Remove", sceneRemove},
		{"BridgeMappings", sceneBridgeMappings},
		{"RPMOverThinMultus", sceneRPMOverThinMultus},
		{"BrokenLayer", sceneBrokenLayer},
	} {
		// After a failure the device's state is unknown.
		if !t.Run(scene.name, func(t *testing.T) { n.play(t, scene.play) }) {
			return
		}
	}
}

func (n *node) play(t *testing.T, scene func(*testing.T, *node)) {
	defer n.explainFailure(t)
	scene(t, n)
}

// install starts the cluster's life, with no Multus.
func install(t *testing.T, n *node) {
	n.boot(t)
	n.feed(t, "systemctl start containerd.service; ctr -n k8s.io images import -", testenv.ReadFile(t, n.base.path("busybox.tar")))
	n.createPod(t, "sensor", "pool")
	n.waitForPods(t, "sensor")
	if got := n.startedWith(t, "sensor"); len(got) != 1 {
		t.Fatalf("with no Multus, sensor has %v", got)
	}
}

// waitForSensor waits for the lasting pod, which must have started with all their networks.
func (n *node) waitForSensor(t *testing.T) {
	t.Helper()
	n.waitForPods(t, "sensor")
	n.startedWith(t, "sensor").in(t, "net1", "10.20.0.0/24")
	n.sh(t, ping("sensor", "eth0", "10.244.0.1")+ping("sensor", "net1", "10.20.0.1"))
}
