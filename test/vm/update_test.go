//go:build linux

package vm

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

func updateWithSyncHeldBack(t *testing.T, n *node, play func()) {
	n.ensureImage(t, first)
	n.createPod(t, "user", "changed", "dropped-in-use", "till")
	n.WaitForPods(t, "user")
	n.wantOnVLANs(t, "user", north, "till")
	in(t, n.link(t, "changed"), "10.31.0.0/24")
	// So the kubelet meets the old NAD for certain.
	n.nextBoot = func() {
		n.controlPlane.revokeAdmin(t)
		n.boot(t)
		n.waitForEvent(t, "user", "waiting for this image's networks")
		n.wantNotStarted(t, "user")
		n.controlPlane.grantAdmin(t)
	}
	play()
	n.WaitForPods(t, "user")
	in(t, n.link(t, "changed"), "10.32.0.0/24")
	in(t, n.link(t, "dropped-in-use"), "10.34.0.0/24")
	if _, kept := n.Cluster.List(t, suite.NADsPath)["default/dropped"]; kept {
		t.Error("a NAD that no pod uses was kept")
	}
	testenv.WantText(t, n.wantSite(t, "user", "till"), "default/dropped-in-use", suite.Namespace+"/user")
	n.DeletePods(t, "user")
}

func rebootWithAPIAndPrimaryLate(t *testing.T, n *node, play func()) {
	const primary = "/etc/cni/net.d/10-primary.conflist"
	proxy := &n.controlPlane.proxy
	n.ensureImage(t, second)
	n.beforeShutdown = "mv " + primary + " /var/late.conflist"
	n.nextBoot = func() {
		proxy.stop()
		// Any machine will do, and this saves the next scenario a boot.
		n.plantSlot = secondMachine
		n.boot(t)
		n.WaitForScript(t, "the kubelet runs with no API",
			"journalctl -b -u kubelet.service --grep 'connection refused' -n 1")

		proxy.start(t)
		n.waitForEvent(t, witness, "primary network")
		n.WaitForScript(t, "sync is done", "test -e "+device.SyncedPath)
		n.wantNotStarted(t, witness)

		// The kubelet knows the pod and the primary network is ready, but Multus cannot read the pod.
		proxy.stop()
		n.Sh(t, "mv /var/late.conflist "+primary)
		n.WaitForScript(t, "the pod is refused because the API is down",
			"journalctl -b -t netlayer --grep '/"+witness+".*cannot read the pod'")
		n.wantNotStarted(t, witness)
		proxy.start(t)
	}
	play()
}
