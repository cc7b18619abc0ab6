//go:build linux

package nodes

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	suite "github.com/netlayer/netlayer/test/device"
)

func podsAtOnce(t *testing.T, s *site) {
	s.boot(t, pooled, s.nodes()...)
	s.startAtOnce(t, 4)
}

// startAtOnce starts so many pods on each node, and wants them to reach the other's in both families.
func (s *site) startAtOnce(t *testing.T, each int) {
	t.Helper()
	for i := range each {
		for _, n := range s.nodes() {
			n.create(t, fmt.Sprint(n.Name, i), line)
		}
	}
	links := map[*node][]suite.Link{}
	for i := range each {
		for _, n := range s.nodes() {
			link := n.link(t, fmt.Sprint(n.Name, i), line)
			link.In(t, netip.MustParsePrefix("192.168.50.0/24"))
			link.In(t, netip.MustParsePrefix("fd00:50::/112"))
			links[n] = append(links[n], link)
		}
	}
	s.wantMesh(t, links[s.server], links[s.worker])
}

func emptyPool(t *testing.T, s *site) {
	wantUsed := func(r report, used int) {
		t.Helper()
		if !slices.ContainsFunc(r.Whereabouts.Ranges, func(u usage) bool {
			return slices.Contains(u.Networks, small) && u.Used == used && u.Usable == 2
		}) {
			t.Errorf("want %d of 2 in use for %s, and status has %+v", used, small, r.Whereabouts.Ranges)
		}
	}
	s.boot(t, pooled, s.nodes()...)
	s.server.create(t, "one", small)
	two, one := s.worker.start(t, "two", small), s.server.link(t, "one", small)

	t.Log("The pod that finds the pool empty keeps nothing of its other network.")
	s.worker.create(t, "three", line, small)
	s.worker.wantWaiting(t, "three", "no address left from 192.168.60.10 to 192.168.60.11")
	for _, n := range s.nodes() {
		wantUsed(n.awaitFaults(t, "range-full"), 2)
		n.wantHealthy(t)
	}
	s.awaitHolders(t, "one", "two")

	t.Log("It starts by itself once a pod of the other node has ended.")
	s.server.DeletePods(t, "one")
	three := s.worker.link(t, "three", small)
	if !slices.Equal(three.Addresses, one.Addresses) {
		t.Errorf("it has %v, and the one free address was %v", three.Addresses, one.Addresses)
	}
	s.worker.wantTraffic(t, three, two)
	s.worker.DeletePods(t, "two")
	s.awaitHolders(t, "three")
	wantUsed(s.server.awaitFaults(t), 1)
}
