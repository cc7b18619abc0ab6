//go:build linux

package nodes

import (
	"testing"

	suite "github.com/netlayer/netlayer/test/device"
)

func workerFirstFromTheBase(t *testing.T, s *site) {
	s.boot(t, base, s.nodes()...)
	s.worker.create(t, "ordinary")
	s.worker.WaitForPods(t, "ordinary")

	t.Log("Until a server has the layer, only a pod that asks for a network waits.")
	s.boot(t, pooled, s.worker)
	s.worker.create(t, "early", line)
	s.worker.WaitForPods(t, "ordinary")
	s.worker.wantWaiting(t, "early", "no server with netlayer has synced yet")
	s.worker.wantHealthy(t)

	s.boot(t, pooled, s.server)
	s.server.create(t, "late", line)
	s.wantPair(t, "late", "early")
	s.wantNoFaults(t)
}

func serverFirstFromTheBase(t *testing.T, s *site) {
	s.boot(t, base, s.nodes()...)
	s.server.create(t, "first", line)
	s.worker.create(t, "second", line)
	s.server.WaitForPods(t, "first")
	s.worker.WaitForPods(t, "second")
	if links := s.worker.Links(t, "second"); len(links) != 1 {
		t.Fatalf("with no layer, the pod has %v", links)
	}

	t.Log("Each node's pods get their networks as it updates.")
	s.boot(t, pooled, s.server)
	s.wantHeld(t, s.server.link(t, "first", line))
	s.server.awaitFaults(t)
	s.server.wantHealthy(t)
	s.boot(t, pooled, s.worker)
	s.wantPair(t, "first", "second")
	s.wantNoFaults(t)
}

func workerFirstFromALayer(t *testing.T, s *site) {
	s.boot(t, plain, s.nodes()...)
	s.worker.start(t, "local", lab)

	t.Log("Until a server has whereabouts, only a pod that needs it waits.")
	s.boot(t, pooled, s.worker)
	s.worker.create(t, "early", line)
	s.worker.link(t, "local", lab)
	s.worker.wantWaiting(t, "early", "whereabouts is not set up in this cluster yet", "update a server")
	s.worker.awaitFaults(t, "whereabouts-not-granted")
	s.worker.wantHealthy(t)

	s.boot(t, pooled, s.server)
	s.server.create(t, "late", line)
	_, early := s.wantPair(t, "late", "early")
	s.wantNoFaults(t)

	t.Log("The worker goes on getting addresses when the server rolls back.")
	s.server.DeletePods(t, "late")
	s.boot(t, plain, s.server)
	s.server.awaitFaults(t, "plugin-missing")
	s.worker.wantTraffic(t, early, s.worker.start(t, "after", line))
	s.wantSoundAddresses(t)
	s.boot(t, pooled, s.server)
}

func changedNAD(t *testing.T, s *site) {
	wantMTU := func(mtu int, links ...suite.Link) {
		t.Helper()
		for _, link := range links {
			if link.MTU != mtu {
				t.Errorf("%s has the MTU %d, want %d", link.Pod, link.MTU, mtu)
			}
		}
	}
	s.boot(t, pooled, s.nodes()...)
	a, b := s.startPair(t, "a", "b")
	wantMTU(1500, a, b)

	t.Log("A worker that is ahead of its server gives no pod the old NAD.")
	s.boot(t, changed, s.worker)
	s.worker.wantWaiting(t, "b", "the cluster does not have this image's version of "+line)
	s.worker.wantHealthy(t)
	s.boot(t, changed, s.server)
	a, b = s.wantPair(t, "a", "b")
	wantMTU(1400, a, b)
	s.wantNoFaults(t)

	t.Log("The server goes back. A pod that runs keeps what it has, and new ones get the server's NAD.")
	s.boot(t, pooled, s.server)
	a, b = s.wantPair(t, "a", "b")
	wantMTU(1400, b)
	wantMTU(1500, a, s.worker.start(t, "c", line))
	s.worker.awaitFaults(t, "drift")
	s.worker.wantHealthy(t)

	s.boot(t, pooled, s.worker)
	a, b = s.wantPair(t, "a", "b")
	wantMTU(1500, a, b, s.worker.link(t, "c", line))
	s.wantNoFaults(t)
}

func (s *site) wantNoFaults(t *testing.T) {
	t.Helper()
	for _, n := range s.nodes() {
		n.awaitFaults(t)
		n.wantHealthy(t)
	}
}
