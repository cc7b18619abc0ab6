//go:build linux

package nodes

import (
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cilium"
)

func besideCilium(t *testing.T, s *site) {
	dir := filepath.Dir(primaryPath)
	s.boot(t, pooled, s.nodes()...)
	stop := map[*node]func(){}
	for _, n := range s.nodes() {
		t.Cleanup(func() { testenv.WriteFile(t, n.Disk+primaryPath, n.primary) })
		stop[n] = cilium.Start(t, n.Root()+dir, n.primary)
		// As a control, here is where a Multus from a DaemonSet has its config.
		n.Sh(t, "echo '{}' >"+dir+"/00-multus.conf")
		n.WaitForScript(t, "Cilium's is the only config in its directory", `cd `+dir+`
			test -e 00-multus.conf`+cilium.Suffix+`; test "$(echo *.conf *.conflist)" = '*.conf `+cilium.ConfName+`'`)
	}
	s.startPair(t, "a", "b")
	s.wantPrimaryTraffic(t, "a", "b")

	t.Log("The same holds after a reboot, and when the runtime restarts while the agent runs.")
	stop[s.worker]()
	s.worker.Shutdown(t)
	s.boot(t, pooled, s.worker)
	cilium.Start(t, s.worker.Root()+dir, s.worker.primary)
	s.wantPair(t, "a", "b")
	s.worker.Sh(t, "systemctl restart containerd")
	s.startPair(t, "c", "d")
	s.wantNoFaults(t)
}

// wantPrimaryTraffic has the worker's pod ping the server's over the cluster's own network, by the pod's own routes.
func (s *site) wantPrimaryTraffic(t *testing.T, onServer, onWorker string) {
	t.Helper()
	s.worker.Sh(t, s.worker.Primary(t, onWorker).Enter()+"ping -q -c 1 -w 120 "+
		s.server.Primary(t, onServer).Addresses[0].Addr().String())
}
