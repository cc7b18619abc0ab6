//go:build linux

package netns

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

// TestPods shares one cluster between all the tests that need one.
func TestPods(t *testing.T) {
	requireIsolation(t)
	networks := testenv.ReadFile(t, "testdata/networks.toml")
	standard, ignoreAPI := builtByPodman(t, networks), built(t, networks, "--ignore-k8s-api")
	api := cluster.Start(t)
	n := newNode(t, platform.MicroShift)
	n.cluster = api

	for _, group := range []struct {
		name  string
		files layer
		run   func(*testing.T, *node)
	}{
		{"smoke", standard, testSmoke},
		{"add", standard, testAdd},
		{"relayed", standard, testRelayed},
		{"del", standard, testDel},
		{"other CNI commands", standard, testOtherCommands},
		{"leftovers", standard, testLeftovers},
		{"beside Cilium", standard, testBesideCilium},
		{"runtime libraries", standard, testRuntimeLibraries},
		{"dhcp", standard, testDHCP},
		{"dhcp client IDs", standard, func(t *testing.T, n *node) { testClientIDs(t, n, standard) }},
		{"protected", standard, testProtected},
		{"full /run", standard, testFullRun},
		{"queue", standard, testQueue},
		{"queue under ignore_k8s_api", ignoreAPI, testQueueIgnoringAPI},
		{"ignore_k8s_api with the API up", ignoreAPI, testIgnoreAPIWhileUp},
	} {
		t.Run(group.name, func(t *testing.T) {
			n.boot(t, group.files)
			startJournal(t)
			group.run(t, n)
		})
	}
	t.Run("routes and isolation", func(t *testing.T) { testRoutesAndIsolation(t, n, standard) })
	t.Run("sites", func(t *testing.T) { testSites(t, n) })
	t.Run("power cut", func(t *testing.T) { testPowerCut(t, n, standard) })
	t.Run("outages", func(t *testing.T) { testOutages(t, n, standard, ignoreAPI) })
}

func testSmoke(t *testing.T, n *node) {
	// wantConnected wants two pods of a network to reach each other on it, and on the primary.
	wantConnected := func(t *testing.T, network string, a, b *pod) {
		t.Helper()
		a.wantReachable(t, "net1", b.address(t, "net1"))
		a.wantReachable(t, "eth0", b.address(t, "eth0"))
		for _, p := range []*pod{a, b} {
			p.wantStatus(t, network)
			p.stop(t)
		}
	}
	t.Run("bridge with static addresses", func(t *testing.T) {
		a := n.newPod(t, `[{"name":"fixed","ips":["10.0.0.1/24"],"mac":"02:00:00:00:00:01"}]`).start(t, "net1")
		b := n.newPod(t, `[{"name":"fixed","ips":["10.0.0.2/24"]}]`).start(t, "net1")
		testenv.WantText(t, a.ip(t, "address", "show", "net1"), "10.0.0.1/24", "02:00:00:00:00:01")
		wantConnected(t, "default/fixed", a, b)
	})
	t.Run("IPv6 on a bridge", func(t *testing.T) {
		a, b := n.newPod(t, "six").start(t, "net1"), n.newPod(t, "six").start(t, "net1")
		testenv.WantText(t, b.address(t, "net1"), "fd00:6::")
		wantConnected(t, "default/six", a, b)
	})
	t.Run("DHCP", func(t *testing.T) {
		server := startDHCPServer(t, "100")
		activateDHCP(t)
		a, b := n.newPod(t, "leased").start(t, "net1"), n.newPod(t, "leased").start(t, "net1")
		testenv.WaitUntil(t, "the server lists both leases", func() bool { return server.leases(t) == 2 })
		a.wantReachable(t, "net1", dhcpServerAddress)
		b.wantReachable(t, "net1", dhcpServerAddress)
		wantConnected(t, "default/leased", a, b)
		testenv.WaitUntil(t, "the server has both addresses back", func() bool { return server.leases(t) == 0 })
	})
	t.Run("two bridges", func(t *testing.T) {
		red1, red2 := n.newPod(t, "red").start(t, "net1"), n.newPod(t, "red").start(t, "net1")
		blue1, blue2 := n.newPod(t, "plant/blue").start(t, "net1"), n.newPod(t, "plant/blue").start(t, "net1")
		if red1.ping("net1", blue1.address(t, "net1")) == nil || blue2.ping("net1", red2.address(t, "net1")) == nil {
			t.Error("a pod reaches the other bridge")
		}
		wantConnected(t, "default/red", red1, red2)
		wantConnected(t, "plant/blue", blue1, blue2)
	})
	t.Run("macvlan", func(t *testing.T) {
		addHostLink(t, "lan0", "10.2.0.1/24")
		a, b := n.newPod(t, "shared").start(t, "net1"), n.newPod(t, "shared").start(t, "net1")
		testenv.WantText(t, a.ip(t, "-details", "link", "show", "net1"), "macvlan")
		a.wantReachable(t, "net1", "10.2.0.1")
		wantConnected(t, "default/shared", a, b)
	})
	t.Run("host-device", func(t *testing.T) {
		addHostLink(t, "nic0", "10.3.0.1/24")
		p := n.newPod(t, "whole").start(t, "net1")
		p.wantReachable(t, "net1", "10.3.0.1")
		p.wantStatus(t, "default/whole")
		p.stop(t)
		ip(t, "link show nic0")
	})
	t.Run("no annotation", func(t *testing.T) {
		p := n.newPod(t, "").start(t)
		p.wantReachable(t, "eth0", "10.42.0.1")
		p.wantStatus(t)
		p.stop(t)
	})
	if ports := testenv.Run(t, "ip", "-oneline", "link", "show", "type", "bridge_slave"); ports != "" {
		t.Errorf("links are left on the node:\n%s", ports)
	}
}

// addHostLink gives the node an interface whose cable leads to another host, and returns that host's namespace.
func addHostLink(tb testing.TB, name, peerAddress string) string {
	tb.Helper()
	peer := "behind-" + name
	ip(tb, "netns add "+peer+"\nlink add "+name+" up type veth peer name port netns "+peer)
	testenv.Run(tb, "ip", "-netns", peer, "address", "add", peerAddress, "dev", "port")
	testenv.Run(tb, "ip", "-netns", peer, "link", "set", "port", "up")
	tb.Cleanup(func() {
		testenv.Run(tb, "ip", "-netns", peer, "link", "delete", "port")
		ip(tb, "netns delete "+peer)
	})
	return peer
}
