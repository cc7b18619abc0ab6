//go:build linux

package nodes

import (
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

func isolation(t *testing.T, s *site) {
	s.boot(t, strict, s.nodes()...)
	s.worker.create(t, "outsider", line, tills)
	s.startPair(t, "a", "b")
	s.worker.wantWaiting(t, "outsider", "namespace isolation", tills)
}

func neverDefault(t *testing.T, s *site) {
	s.boot(t, strict, s.nodes()...)
	s.server.create(t, "a", side)
	s.worker.CreatePod(t, "insists", withDefaultRoute(side, "192.168.70.254"))
	b := s.worker.start(t, "b", side)
	s.worker.wantTraffic(t, b, s.server.link(t, "a", side))
	if routes := s.worker.Sh(t, b.Enter()+"ip route show default"); routes != "default via 10.244.2.1 dev eth0 \n" {
		t.Errorf("the pod's default routes are %q", routes)
	}
	s.worker.wantWaiting(t, "insists", side+" never takes the default route")
}

func clusterRoutes(t *testing.T, s *site) {
	s.boot(t, strict, s.nodes()...)
	s.worker.CreatePod(t, "routed", withDefaultRoute(line, "192.168.50.254"))
	s.server.create(t, "peer", line)
	_, routed := s.wantPair(t, "peer", "routed")
	routeTo := func(address string) string { return s.worker.Sh(t, routed.Enter()+"ip route get "+address) }
	testenv.WantText(t, routeTo("198.51.100.1"), "via 192.168.50.254 dev net1")
	testenv.WantText(t, routeTo("10.96.0.10"), "via 10.244.2.1 dev eth0")
	s.wantPrimaryTraffic(t, "peer", "routed")
}

func withDefaultRoute(network, gateway string) suite.Request {
	request := suite.RequestFor(network)
	request.DefaultRoute = []string{gateway}
	return request
}
