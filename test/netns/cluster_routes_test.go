//go:build linux

package netns

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// routedPrimary stands in for a primary network that routes each pod. It takes the pod's routes, one a line.
const routedPrimary = `#!/bin/sh -e
cat >/dev/null
[ "$CNI_COMMAND" = ADD ] || { ip link delete routed0 2>/dev/null || true; exit; }
ip -batch - <<END
link add routed0 up address ee:ee:ee:ee:ee:ee type veth peer name eth0 netns ${CNI_NETNS##*/}
route add 10.42.1.5 dev routed0 src 192.0.2.10
END
ip -netns "${CNI_NETNS##*/}" -batch - <<END
link set eth0 up
address add 10.42.1.5/32 dev eth0
neighbour add 169.254.1.1 dev eth0 lladdr ee:ee:ee:ee:ee:ee
neighbour add 10.42.1.1 dev eth0 lladdr ee:ee:ee:ee:ee:ee
%s
END
echo '{"cniVersion":"1.0.0","ips":[{"address":"10.42.1.5/32"}]}'
`

func (n *node) useRoutedPrimary(tb testing.TB, routes ...string) {
	tb.Helper()
	path := n.platform.Primary.PluginDirs[0] + "/routed"
	script := fmt.Appendf(nil, routedPrimary, "route add "+strings.Join(routes, "\nroute add "))
	testenv.Must(tb, os.WriteFile(path, script, 0o755))
	replace(tb, n.primaryPath(), `{"cniVersion":"1.0.0","name":"cluster","plugins":[{"type":"routed"}]}`)
}

func testClusterRoutes(t *testing.T, n *node) {
	r := startRouter(t)
	replace(t, n.primaryPath(), dualStackPrimary)
	const takes = `[{"name":"open","default-route":["10.21.0.1"]}]`
	wantLeavesByNet1 := func(t *testing.T, p *pod, address string) {
		t.Helper()
		testenv.WantText(t, p.ip(t, "route", "get", address), "dev net1")
	}

	t.Run("a pod with only eth0 is left alone", func(t *testing.T) {
		n.newPod(t, "").start(t).wantRoutes(t, "default via 10.42.0.1 eth0", "default via fd00:42::1 eth0")
	})
	t.Run("taken by the pod's default-route", func(t *testing.T) {
		p := n.newPod(t, takes).start(t, "net1")
		wantLeavesByNet1(t, p, "198.51.100.1")
		p.wantToReach(t, "10.43.0.10")
		p.wantRoutes(t, "default via 10.21.0.1 net1", "default via fd00:42::1 eth0",
			"10.42.0.0/16 via 10.42.0.1 eth0", "10.43.0.0/16 via 10.42.0.1 eth0", "169.254.20.10 via 10.42.0.1 eth0",
			"fd00:42::/56 via fd00:42::1 eth0", "fd00:43::/112 via fd00:42::1 eth0")
		if p.ip(t, "route", "delete", "10.43.0.0/16"); p.reach("10.43.0.10") == nil {
			t.Error("the service answers without its route, so this test shows nothing")
		}
		p.stop(t)
	})
	t.Run("taken by IPAM", func(t *testing.T) {
		n.applyNAD(t, "greedy", onPlant(routedPlant))
		p := n.newPod(t, "greedy").start(t, "net1")
		wantLeavesByNet1(t, p, "198.51.100.1")
		p.wantToReach(t, "10.43.0.10", "fd00:43::a")
		testenv.WantText(t, p.ip(t, "-6", "route", "show", "fd00:43::/112"), "via fd00:42::1 dev eth0")
	})
	t.Run("taken by DHCP, and later by a router", func(t *testing.T) {
		n.applyNAD(t, "greedy-dhcp", onPlant(`{"type":"dhcp"}`))
		activateDHCP(t)
		r.serveDHCP(t, "option:router,10.20.0.1")
		p := n.newPod(t, "greedy-dhcp").start(t, "net1")
		r.advertiseTo(t, p, "fd00:c::")
		testenv.WantText(t, p.ip(t, "-6", "route", "show", "default", "dev", "net1"), "via fe80::1")
		wantLeavesByNet1(t, p, "198.51.100.1")
		p.wantToReach(t, "10.43.0.10", "fd00:43::a")
		p.stop(t)
	})
	for name, c := range map[string]struct {
		routes []string
		want   string
	}{
		"Calico": {
			[]string{"169.254.1.1 dev eth0", "default via 169.254.1.1"}, "10.43.0.0/16 via 169.254.1.1 dev eth0",
		},
		"Cilium": {
			[]string{"10.42.1.1 dev eth0", "default via 10.42.1.1 mtu 1450"},
			"10.43.0.0/16 via 10.42.1.1 dev eth0 mtu 1450",
		},
		"OVN": {
			[]string{"10.42.1.1 dev eth0", "default via 10.42.1.1", "10.43.0.0/16 via 10.42.1.1 mtu 1300"},
			"10.43.0.0/16 via 10.42.1.1 dev eth0 mtu 1300",
		},
	} {
		t.Run("routes like those of "+name, func(t *testing.T) {
			n.useRoutedPrimary(t, c.routes...)
			p := n.newPod(t, takes).start(t, "net1")
			if got := strings.TrimSpace(p.ip(t, "route", "show", "10.43.0.0/16")); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			p.wantToReach(t, "10.43.0.10")
			testenv.WaitUntil(t, "a probe from the node's own address is answered", func() bool {
				return exec.Command("ping", "-c1", "-W1", "10.42.1.5").Run() == nil
			})
			p.stop(t)
		})
	}
	t.Run("a primary with no default route", func(t *testing.T) {
		n.useRoutedPrimary(t, "10.42.1.1 dev eth0")
		n.newPod(t, takes).start(t, "net1").wantRoutes(t, "default via 10.21.0.1 net1")
	})
	t.Run("ranges that are not this cluster's", func(t *testing.T) {
		replace(t, n.primaryPath(), strings.NewReplacer("10.42.", "10.244.", "cni0", "cni2").Replace(primaryConfig))
		p := n.newPod(t, takes).start(t, "net1")
		waitForLog(t, "eth0 has "+p.address(t, "eth0")+", which is in none of the cluster's ranges", p.journalField(),
			"PRIORITY=4")
	})
	t.Run("a network that claims a range", func(t *testing.T) {
		n.applyNAD(t, "claims",
			onPlant(`{"type":"host-local","subnet":"10.20.0.0/24","routes":[{"dst":"10.43.0.0/16"}]}`))
		p := n.newPod(t, "claims").start(t, "net1")
		waitForLog(t, "another network has a route to 10.43.0.0/16", p.journalField(), "PRIORITY=4")
	})
	t.Run("sbr keeps its own default route, also on a network that never takes the pod's", func(t *testing.T) {
		n.applyAnnotated(t, "default/by-source", never, `"plugins":[{`+onPlant(routedPlant)+`},{"type":"sbr"}]`)
		p := n.newPod(t, "by-source").start(t, "net1")
		testenv.WantText(t, p.ip(t, "route", "get", "198.51.100.1", "from", p.address(t, "net1")), "dev net1")
		if routes := strings.Join(p.routes(t), "\n"); strings.Contains(routes, "net1") {
			t.Errorf("the main table has:\n%s", routes)
		}
	})
}
