//go:build linux

package vm

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	suite "github.com/netlayer/netlayer/test/device"
)

func restartWithNoConfig(t *testing.T, n *node, play func()) {
	n.ensureImage(t, second)
	n.WaitForPods(t, witness)
	// containerd needs no config file, and the kubelet is kept from making pods on the defaults.
	n.Sh(t,
		`cd /etc/containerd; mv config.toml aside
		systemctl kill --signal=STOP kubelet.service; systemctl restart containerd.service
		grep -q `+device.ConfDir+` /run/netlayer/containerd.toml; ctr plugins list | grep -E ' cri .* ok'
		mv aside config.toml; systemctl restart containerd.service; systemctl kill --signal=CONT kubelet.service`)
	play()
	journal := n.Sh(t, "journalctl -b -u containerd.service -o cat")
	if strings.Contains(journal, "its own ExecStart") {
		t.Errorf("prepare could not read containerd's unit:\n%s", journal)
	}
	n.wantExactLeases(t, witness, suite.Newcomer)
}

func testCertificateRotation(t *testing.T, n *node) {
	n.ensureImage(t, second)
	n.WaitForPods(t, witness)
	waitFor(t, "the kubelet has a new certificate", func() error {
		for request := range n.Cluster.List(t, "/apis/certificates.k8s.io/v1/certificatesigningrequests") {
			n.controlPlane.kubectl(t, "certificate", "approve", request)
		}
		_, err := n.Try("readlink /var/lib/kubelet/pki/kubelet-client-current.pem | grep -v first")
		return err
	})
	n.controlPlane.distrustFirstKubelet(t)

	n.createPod(t, "rotated", "pool")
	n.WaitForPods(t, "rotated")
	in(t, n.LinkTo(t, "rotated", "default/pool"), "10.20.0.0/24")
	n.DeletePods(t, "rotated")
}
