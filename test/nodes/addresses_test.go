//go:build linux

package nodes

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"net/netip"
	"path"
	"slices"
	"testing"

	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

const poolsPath = "/apis/whereabouts.cni.cncf.io/v1alpha1/ippools"

// ipPool is read here with none of the product's code.
type ipPool struct {
	Metadata struct{ Namespace string }
	Spec     struct {
		Range       netip.Prefix
		Allocations map[string]struct{ PodRef string }
	}
}

// pools are those of every namespace.
func (s *site) pools(t *testing.T) []ipPool {
	t.Helper()
	var list struct{ Items []ipPool }
	if err := s.cluster.Admin.Get(context.Background(), poolsPath, &list); !kube.IsNotFound(err) {
		testenv.Must(t, err)
	}
	return list.Items
}

// allocations has the name of the pod that holds each address.
func (s *site) allocations(t *testing.T) map[netip.Addr]string {
	t.Helper()
	held := map[netip.Addr]string{}
	for _, pool := range s.pools(t) {
		first := pool.Spec.Range.Masked().Addr().AsSlice()
		for offset, allocation := range pool.Spec.Allocations {
			number, _ := new(big.Int).SetString(offset, 10)
			number.Add(number, new(big.Int).SetBytes(first))
			address, _ := netip.AddrFromSlice(number.FillBytes(make([]byte, len(first))))
			if other, twice := held[address]; twice {
				t.Errorf("two pools have %s, for %s and %s", address, other, allocation.PodRef)
			}
			held[address] = path.Base(allocation.PodRef)
		}
	}
	return held
}

// wantHeld wants the pools to have a link's addresses in its pod's name.
func (s *site) wantHeld(t *testing.T, links ...suite.Link) {
	t.Helper()
	held := s.allocations(t)
	for _, link := range links {
		if len(link.Addresses) == 0 {
			t.Errorf("%s has no address on %s", link.Pod, link.Name)
		}
		for _, address := range link.Addresses {
			if holder := held[address.Addr()]; holder != link.Pod {
				t.Errorf("%s has %s, which the pools hold for %q", link.Pod, address, holder)
			}
		}
	}
}

// wantSoundAddresses looks into every live pod. The pools have one holder for an address, so no two pods share one.
func (s *site) wantSoundAddresses(t *testing.T) {
	t.Helper()
	for _, n := range s.nodes() {
		if !n.IsOn() {
			continue
		}
		for _, pod := range n.Running(t) {
			for _, network := range pooledNetworks {
				if slices.Contains(n.PodsOn(network), pod) {
					s.wantHeld(t, n.LinkTo(t, pod, network))
				}
			}
		}
	}
}

// awaitHolders sweeps until the pools have addresses for these pods only. A DEL may leave one to the sweep.
func (s *site) awaitHolders(t *testing.T, pods ...string) {
	t.Helper()
	wait(t, fmt.Sprint("only ", pods, " hold addresses"), func() error {
		held := s.allocations(t)
		if slices.Equal(slices.Compact(slices.Sorted(maps.Values(held))), slices.Sorted(slices.Values(pods))) {
			return nil
		}
		t.Logf("sweeping, as the pools hold %v", held)
		s.server.sweep(t)
		return fmt.Errorf("the pools hold %v", held)
	})
}

// wantMesh wants each of the pods of one node to reach each of the other's, and to be reached.
func (s *site) wantMesh(t *testing.T, onServer, onWorker []suite.Link) {
	t.Helper()
	s.wantHeld(t, slices.Concat(onServer, onWorker)...)
	for _, a := range onServer {
		for _, b := range onWorker {
			s.server.wantTraffic(t, a, b)
			s.worker.wantTraffic(t, b, a)
		}
	}
}

// wantPair waits for a pod of each node, and wants them to reach each other on the network line.
func (s *site) wantPair(t *testing.T, onServer, onWorker string) (a, b suite.Link) {
	t.Helper()
	a, b = s.server.link(t, onServer, line), s.worker.link(t, onWorker, line)
	s.wantMesh(t, []suite.Link{a}, []suite.Link{b})
	s.wantSoundAddresses(t)
	return a, b
}

// startPair is wantPair for two new pods.
func (s *site) startPair(t *testing.T, onServer, onWorker string) (a, b suite.Link) {
	t.Helper()
	s.server.create(t, onServer, line)
	s.worker.create(t, onWorker, line)
	return s.wantPair(t, onServer, onWorker)
}
