//go:build linux

package nodes

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device/platform"
)

// A cluster gets whereabouts only once, so each way to that has a site of its own. The other scenes go on from there,
// and boot what they need when they run alone.

func TestWorkerFirstFromTheBase(t *testing.T) {
	runSite(t, []image{pooled}, func(s *site) {
		s.scene(t, "Update", workerFirstFromTheBase)
		s.scene(t, "PowerCut", powerCut)
		s.scene(t, "EmptyPool", emptyPool)
	})
}

func TestWorkerFirstFromALayer(t *testing.T) {
	runSite(t, []image{plain, pooled, changed}, func(s *site) {
		s.scene(t, "Update", workerFirstFromALayer)
		s.scene(t, "ChangedNAD", changedNAD)
	})
}

func TestServerFirstFromTheBase(t *testing.T) {
	runSite(t, []image{pooled}, func(s *site) {
		s.scene(t, "Update", serverFirstFromTheBase)
		s.scene(t, "PodsAtOnce", podsAtOnce)
		s.scene(t, "CutCable", cutCable)
		s.scene(t, "Blackout", blackout)
	})
}

func TestServerFirstFromALayer(t *testing.T) {
	runSite(t, []image{plain, pooled, strict}, func(s *site) {
		s.scene(t, "Takeover", takeover)
		s.scene(t, "Cilium", besideCilium)
		s.scene(t, "Isolation", isolation)
		s.scene(t, "NeverDefault", neverDefault)
		s.scene(t, "ClusterRoutes", clusterRoutes)
	})
}

func TestRKE2Layout(t *testing.T) {
	runSite(t, []image{onRKE2}, func(s *site) {
		s.server.installRKE2(t, platform.RKE2.ServerUnit)
		s.worker.installRKE2(t, platform.RKE2.AgentUnit)
		s.scene(t, "Cilium", ciliumOnRKE2)
		s.scene(t, "Removal", removalFromRKE2)
	})
}
