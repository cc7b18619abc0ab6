//go:build linux

package nodes

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

func powerCut(t *testing.T, s *site) {
	s.boot(t, pooled, s.nodes()...)
	for _, pod := range []string{"stays", "deleted", "forced"} {
		s.worker.create(t, pod, line)
	}
	stays, deleted := s.worker.link(t, "stays", line), s.worker.link(t, "deleted", line)
	forced := s.worker.link(t, "forced", line)

	s.worker.PowerOff(t)
	s.api.Delete(t, suite.PodsPath+"/deleted")
	s.server.sweep(t)
	s.wantHeld(t, stays, deleted, forced)

	t.Log("The addresses stay held when the node is found unreachable, and new pods get others.")
	s.server.create(t, "meanwhile", line)
	s.wantKept(t, stays, deleted, forced)
	s.wantHeld(t, s.server.link(t, "meanwhile", line), stays, deleted, forced)
	s.server.wantHealthy(t)

	t.Log("The timer frees the addresses of a pod that is deleted by force, and the next pod gets them.")
	s.api.Delete(t, suite.PodsPath+"/forced?gracePeriodSeconds=0")
	s.server.Sh(t, `systemctl is-active netlayer-sweep.timer
		mkdir /run/systemd/system/netlayer-sweep.timer.d
		printf '[Timer]\nOnActiveSec=1s\nAccuracySec=1s\n' >/run/systemd/system/netlayer-sweep.timer.d/soon.conf
		systemctl daemon-reload; systemctl restart netlayer-sweep.timer`)
	wait(t, "the sweep has run", func() error {
		if slices.Contains(slices.Collect(maps.Values(s.allocations(t))), "forced") {
			return fmt.Errorf("%v are held", forced.Addresses)
		}
		return nil
	})
	s.wantKept(t, stays, deleted)
	heir := s.server.start(t, "heir", line)
	if !slices.Equal(heir.Addresses, forced.Addresses) {
		t.Errorf("the next pod has %v, and the lowest free addresses were %v", heir.Addresses, forced.Addresses)
	}

	t.Log("The worker returns, ends the pod that was deleted, and runs the one that was not.")
	s.boot(t, pooled, s.worker)
	s.worker.DeletePods(t, "deleted", "forced")
	s.worker.WaitForPods(t, "stays")
	s.awaitHolders(t, "stays", "meanwhile", "heir")
	s.wantPair(t, "heir", "stays")
	s.wantNoFaults(t)
}

// cutCable is why a sweep leaves an unreachable node's addresses alone: its pods may be using them.
func cutCable(t *testing.T, s *site) {
	s.boot(t, pooled, s.nodes()...)
	_, cutOff := s.startPair(t, "near", "cut-off")
	s.worker.SetCable(t, management, false)
	s.api.Delete(t, suite.PodsPath+"/cut-off")
	s.wantKept(t, cutOff)
	s.wantMesh(t, []suite.Link{s.server.start(t, "meanwhile", line)}, []suite.Link{cutOff})

	t.Log("With the cable back, the kubelet ends the pod.")
	s.worker.SetCable(t, management, true)
	s.worker.DeletePods(t, "cut-off")
	s.awaitHolders(t, "near", "meanwhile")
	s.worker.awaitCondition(t, "True")
	s.startPair(t, "after-a", "after-b")
}

// wantKept waits until the worker is unreachable. A sweep must then leave its pods' addresses, and status list them.
func (s *site) wantKept(t *testing.T, links ...suite.Link) {
	t.Helper()
	s.worker.awaitCondition(t, "Unknown")
	s.server.sweep(t)
	s.wantHeld(t, links...)
	want, listed := map[netip.Addr]heldAddress{}, map[netip.Addr]heldAddress{}
	for _, link := range links {
		for _, address := range link.Addresses {
			want[address.Addr()] = heldAddress{address.Addr(), suite.Namespace + "/" + link.Pod, s.worker.Name}
		}
	}
	for _, held := range s.server.awaitFaults(t, "addresses-held").Whereabouts.Held {
		listed[held.Address] = held
	}
	if !maps.Equal(listed, want) {
		t.Errorf("status lists %v as held, want %v", listed, want)
	}
	testenv.WantText(t, s.server.Sh(t, "netlayer-node status"), links[0].Addresses[0].Addr().String())
}

// blackout ends with the worker back before the control plane, and a pod that has moved to the server by then.
func blackout(t *testing.T, s *site) {
	s.boot(t, pooled, s.nodes()...)
	s.worker.create(t, "moves", line)
	s.startPair(t, "a", "b")
	s.worker.WaitForPods(t, "moves")
	s.worker.PowerOff(t)
	s.api.Delete(t, suite.PodsPath+"/moves?gracePeriodSeconds=0")
	s.worker.DeletePods(t, "moves")
	s.server.start(t, "moves", line)
	s.server.PowerOff(t)
	s.cluster.Stop()

	s.worker.Boot(t, slices.Index(s.images, pooled))
	s.worker.WaitForScript(t, "the kubelet runs", "systemctl is-active kubelet")
	s.worker.wantHealthy(t)
	s.cluster.Restart(t)
	s.boot(t, pooled, s.nodes()...)
	s.wantPair(t, "a", "b")
	s.wantPair(t, "moves", "b")
	s.wantNoFaults(t)
}
