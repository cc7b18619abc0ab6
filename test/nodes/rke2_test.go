//go:build linux

package nodes

import (
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cilium"
)

const rke2Unit = `[Unit]
After=network.service
[Service]
Delegate=yes
KillMode=process
TasksMax=infinity
ExecStart=/bin/sh /opt/rke2.sh
`

// installRKE2 moves a node that has never booted to RKE2's layout, on which netlayer's config lies in Cilium's reach.
func (n *node) installRKE2(t *testing.T, unit string) {
	t.Helper()
	from, to := platform.Kubeadm, platform.RKE2
	testenv.WriteFile(t, n.Disk+"/opt/rke2.sh", testenv.ReadFile(t, "testdata/rke2.sh"))
	testenv.WriteFile(t, n.Disk+"/etc/systemd/system/"+unit, rke2Unit)
	testenv.WriteFile(t, n.Disk+to.NodeKubeconfig, testenv.ReadFile(t, n.Disk+from.NodeKubeconfig))
	if unit == to.ServerUnit {
		testenv.WriteFile(t, n.Disk+to.AdminKubeconfig, testenv.ReadFile(t, n.Disk+from.AdminKubeconfig))
	}
	n.site.Sh(`cd %s/etc; rm -r kubernetes; cd systemd/system
		ln -s /dev/null containerd.service; ln -s /dev/null kubelet.service
		mkdir multi-user.target.wants; ln -s ../%s multi-user.target.wants`, n.Disk, unit)
}

func (n *node) startCilium(t *testing.T) (stop func()) {
	t.Helper()
	dir := filepath.Dir(primaryPath)
	stop = cilium.Start(t, n.Root()+dir, n.primary)
	n.WaitForScript(t, "Cilium has renamed the earlier primary's config", "test -e "+primaryPath+cilium.Suffix)
	return stop
}

func ciliumOnRKE2(t *testing.T, s *site) {
	s.boot(t, onRKE2, s.nodes()...)
	s.server.startCilium(t)
	stop := s.worker.startCilium(t)
	s.startPair(t, "a", "b")
	s.wantNoFaults(t)

	t.Log("The pods keep their networks over a restart of the unit, and over a power cut.")
	s.worker.Sh(t, "systemctl restart "+platform.RKE2.AgentUnit)
	s.startPair(t, "c", "d")
	stop()
	s.worker.PowerOff(t)
	s.boot(t, onRKE2, s.worker)
	s.worker.startCilium(t)
	s.wantPair(t, "a", "b")
	s.wantNoFaults(t)
}

func removalFromRKE2(t *testing.T, s *site) {
	s.boot(t, onRKE2, s.nodes()...)
	s.worker.PowerOff(t)
	s.boot(t, base, s.worker)
	s.worker.create(t, "plain", lab)
	s.worker.WaitForPods(t, "plain")
	if links := s.worker.Links(t, "plain"); len(links) != 1 {
		t.Errorf("with the layer gone, the pod has %v", links)
	}
	if left := s.worker.Sh(t, "find /etc -name '*"+device.ShimName+"*'"); left != "" {
		t.Errorf("left in /etc:\n%s", left)
	}

	t.Log("The pod gets its network once the layer is back.")
	s.worker.PowerOff(t)
	s.boot(t, onRKE2, s.worker)
	s.worker.link(t, "plain", lab)
	s.wantNoFaults(t)
}
