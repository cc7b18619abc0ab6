//go:build linux

package vm

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

const handMadeNAD = `apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata: {name: by-hand}
spec:
  config: '{"cniVersion": "1.0.0", "type": "bridge", "bridge": "br-hand"}'
`

func (n *node) waitForSync(t *testing.T) {
	t.Helper()
	n.waitForScript(t, "sync is done", "test -e "+device.SyncedPath)
}

// differences says what became of each NAD that was written to, or came, or went.
func differences(before, after map[string]object) map[string]string {
	found := map[string]string{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		was, is := before[name].Metadata, after[name].Metadata
		switch {
		case was.UID == "":
			found[name] = "added"
		case is.UID == "":
			found[name] = "deleted"
		case was.ResourceVersion != is.ResourceVersion:
			found[name] = "changed"
		}
	}
	return found
}

func configs(nads map[string]object) map[string]string {
	found := map[string]string{}
	for name, nad := range nads {
		found[name] = nad.Spec.Config
	}
	return found
}

func testUpdateAndRollback(t *testing.T, n *node) {
	n.ensureImage(t, first)
	n.createPod(t, "user", "changed,dropped-in-use")
	n.waitForPods(t, "user")
	n.startedWith(t, "user").in(t, "net1", "10.31.0.0/24")
	n.cluster.do(t, http.MethodPost, nadsPath, handMadeNAD)
	before := n.cluster.list(t, nadsPath)

	// With sync held back, the kubelet meets the old NAD for certain.
	n.deploy(t, second)
	n.cluster.revokeAdmin(t)
	n.boot(t)
	n.waitForEvent(t, "user", "waiting for this image's networks")
	n.wantNotStarted(t, "user")
	n.cluster.grantAdmin(t)
	n.waitForPods(t, "user")
	n.startedWith(t, "user").in(t, "net1", "10.32.0.0/24")
	n.startedWith(t, "user").in(t, "net2", "10.34.0.0/24")
	want := map[string]string{"changed": "changed", "added": "added", "dropped": "deleted"}
	if diff := cmp.Diff(want, differences(before, n.cluster.list(t, nadsPath))); diff != "" {
		t.Errorf("the update did not do just what the image says (-want +got):\n%s", diff)
	}
	testenv.WantText(t, n.sh(t, "netlayer-node status"), "default/dropped-in-use", "default/user")
	n.deletePods(t, "user")

	n.sh(t, "ostree admin set-default 1")
	n.shutDown(t)
	n.loadBootEntry(t)
	n.image = first
	n.boot(t)
	n.waitForSync(t)
	after := n.cluster.list(t, nadsPath)
	if diff := cmp.Diff(configs(before), configs(after)); diff != "" {
		t.Errorf("the rollback did not restore the NADs (-want +got):\n%s", diff)
	}
	if was, is := before["by-hand"].Metadata, after["by-hand"].Metadata; was.ResourceVersion != is.ResourceVersion {
		t.Errorf("the NAD made by hand went from %+v to %+v", was, is)
	}
	n.cluster.do(t, http.MethodDelete, nadsPath+"/by-hand", "")
}

func testBootRace(t *testing.T, n *node) {
	const primary = "/etc/cni/net.d/10-primary.conflist"
	n.ensureImage(t, first)
	n.sh(t, "mv "+primary+" /var/late.conflist")
	n.shutDown(t)
	n.cluster.proxy.stop()
	// Any machine will do, and this saves the next scenario a boot.
	n.plantSlot = secondMachine
	n.boot(t)
	n.waitForScript(t, "the kubelet runs with no API",
		"journalctl -b -u kubelet.service --grep 'connection refused' -n 1")

	n.cluster.proxy.start(t)
	n.waitForEvent(t, "sensor", "primary network")
	n.waitForSync(t)
	n.wantNotStarted(t, "sensor")

	// The kubelet knows the pod and the primary network is ready, but Multus cannot read the pod.
	n.cluster.proxy.stop()
	n.sh(t, "mv /var/late.conflist "+primary)
	n.waitForScript(t, "sensor is refused because the API is down",
		"journalctl -b -t netlayer --grep 'default/sensor.*cannot read the pod'")
	n.wantNotStarted(t, "sensor")

	n.cluster.proxy.start(t)
	n.waitForSensor(t)
}
