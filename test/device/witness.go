package device

import (
	"reflect"
	"slices"
	"testing"
)

// Witness is the pod that lives through the restarts.
const Witness = "witness"

// WaitForWitness starts it if need be, and wants it on its network as the booted image defines that.
func (s *Suite) WaitForWitness(t *testing.T) {
	t.Helper()
	s.waitForPodOnNetwork(t, Witness)
}

// waitForPodOnNetwork does that for any pod, and returns its link to the witness's network, or else its primary one.
func (s *Suite) waitForPodOnNetwork(t *testing.T, name string) Link {
	t.Helper()
	l := s.readLayer(t)
	n, found := s.witnessNetwork(t, l.networks())
	var requests []Request
	if found {
		requests = append(requests, n.request())
	}
	if s.HasPod(name) && !reflect.DeepEqual(s.pods[name].requests, requests) {
		s.DeletePods(t, name)
	}
	if !s.HasPod(name) {
		s.CreatePod(t, name, requests...)
	}
	s.WaitForPods(t, name)
	primary := s.Primary(t, name)
	if !found {
		t.Logf("%s has only %s, as no network of the image can serve two pods of the suite", name, primary.Name)
		return primary
	}
	link := s.wantAttached(t, name, n)
	// A pod that started without the API keeps its last annotation.
	if !l.IgnoreK8sAPI {
		s.wantReported(t, link, n.id)
	}
	return link
}

// witnessNetwork stays the same for as long as the images have it.
func (s *Suite) witnessNetwork(t *testing.T, networks []network) (network, bool) {
	t.Helper()
	usable := slices.DeleteFunc(networks, func(n network) bool {
		// VFs may be too few, and a pod on the base could not request one.
		return n.untestable != "" || n.single || n.needsAddress() || n.pool.Resource != "" ||
			n.id != s.Network && (s.Network != "" || n.hasPool())
	})
	if len(usable) == 0 {
		if s.Network != "" {
			t.Fatalf("-network: the image has no network %s that can serve two pods of the suite", s.Network)
		}
		return network{}, false
	}
	inUse := slices.IndexFunc(usable, func(n network) bool { return slices.Contains(s.PodsOn(n.id), Witness) })
	return usable[max(0, inUse)], true
}
