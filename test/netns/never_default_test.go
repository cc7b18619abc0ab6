//go:build linux

package netns

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/types"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

const never = device.DefaultRouteNever

// gateways has the interfaces for which network-status names one.
func (p *pod) gateways(tb testing.TB) (names []string) {
	tb.Helper()
	var entries []struct {
		Interface string
		Gateway   []string
	}
	testenv.Must(tb, json.Unmarshal([]byte(p.networkStatus(tb)), &entries))
	for _, entry := range entries {
		if entry.Gateway != nil {
			names = append(names, entry.Interface)
		}
	}
	return names
}

// testNeverDefault uses NADs that only the cluster has.
func testNeverDefault(t *testing.T, n *node) {
	r := startRouter(t)
	replace(t, n.primaryPath(), dualStackPrimary)
	ownRoutes := func(more ...string) []string {
		return append(more, "default via 10.42.0.1 eth0", "default via fd00:42::1 eth0")
	}
	n.applyAnnotated(t, "default/routed", never, onPlant(routedPlant))

	t.Run("without the annotation, IPAM takes it", func(t *testing.T) {
		n.applyAnnotated(t, "default/greedy", "", onPlant(routedPlant))
		p := n.newPod(t, "greedy").start(t, "net1")
		p.wantRoutes(t, ownRoutes("default via 10.20.0.1 net1", "default via fd00:20::1 net1")...)
		testenv.WantText(t, p.ip(t, "route", "get", "10.43.0.10"), "dev net1")
	})
	t.Run("IPAM", func(t *testing.T) {
		n.applyAnnotated(t, "default/halves", never, onPlant(strings.Replace(routedPlant, `{"dst":"::/0"}`,
			`{"dst":"::/0"},{"dst":"0.0.0.0/1"},{"dst":"128.0.0.0/1"},{"dst":"::/0","priority":5},`+
				`{"dst":"10.99.0.0/16"},{"dst":"fd00:98::/48"}`, 1)))
		n.applyAnnotated(t, "default/gateway", never, onBridge("br-gateway", "10.24.0.0/24")+`,"isDefaultGateway":true`)
		p := n.newPod(t, "halves@cam0,gateway").start(t, "cam0", "net2")
		p.wantRoutes(t, ownRoutes("10.99.0.0/16 via 10.20.0.1 cam0", "fd00:98::/48 via fd00:20::1 cam0")...)
		p.wantToReach(t, "10.43.0.10", "fd00:43::a", "10.20.0.1")
		if got := p.gateways(t); !slices.Equal(got, []string{"eth0"}) {
			t.Errorf("network-status has gateways on %v", got)
		}
		cni, list := runtimeCNI(t)
		list.DisableCheck = false
		testenv.Must(t, cni.CheckNetworkList(t.Context(), list, &p.RuntimeConf))
		p.stop(t)
	})
	t.Run("whatever the runtime tells of the pod", func(t *testing.T) {
		for _, told := range []map[string]any{nil, {annotationsCapability: map[string]string{"older": "copy"}}} {
			p := n.newPod(t, "routed")
			p.CapabilityArgs = told
			p.start(t, "net1").wantRoutes(t, ownRoutes()...)
			p.stop(t)
		}
	})
	t.Run("another network may still be asked for it", func(t *testing.T) {
		n.applyNAD(t, "other", onPlant(`{"type":"host-local","subnet":"10.21.0.0/24"}`))
		n.newPod(t, `[{"name":"other","default-route":["10.21.0.1"]},{"name":"routed"}]`).start(t, "net1", "net2").
			wantRoutes(t, "default via 10.21.0.1 net1", "default via fd00:42::1 eth0")
	})
	t.Run("router advertisements", func(t *testing.T) {
		n.applyAnnotated(t, "default/advertised", never, `"plugins":[{`+onPlant(`{}`)+`},{"type":"tuning",`+
			`"sysctl":{"net.ipv6.conf.IFNAME.accept_ra_rt_info_max_plen":"64"}},{"type":"probe"}]`)
		p, resume := n.newPod(t, "advertised"), setProbe(t, "advertised", "ADD", "hold")
		added := make(chan error, 1)
		go func() { added <- p.addOnce(t) }()
		testenv.WaitUntil(t, "ADD reaches the probe", func() bool { return exists(probeFile("advertised", "ADD", "")) })
		r.advertiseTo(t, p, "fd00:a::")
		want := ownRoutes("fd00:99::/48 via fe80::1 net1")
		p.wantRoutes(t, append(slices.Clone(want), "default via fe80::1 net1", "8000::/1 via fe80::1 net1")...)
		resume()
		testenv.Must(t, <-added)
		p.wantRoutes(t, want...)

		p.ip(t, "route", "delete", "fd00:99::/48")
		r.advertiseTo(t, p, "fd00:b::")
		p.wantRoutes(t, want...)
	})
	t.Run("DHCP", func(t *testing.T) {
		n.applyAnnotated(t, "default/by-dhcp", never, onPlant(`{"type":"dhcp","request":[{"option":"121"}]}`))
		service, server := activateDHCP(t), r.serveDHCP(t, "option:router,10.20.0.1")
		p := n.newPod(t, "by-dhcp").start(t, "net1")
		p.wantRoutes(t, ownRoutes()...)
		p.stop(t)

		server.dnsmasq.Stop()
		server = r.serveDHCP(t, "option:classless-static-route,0.0.0.0/0,10.20.0.1,10.99.0.0/16,10.20.0.1")
		p = n.newPod(t, "by-dhcp").start(t, "net1")
		service.signal(t, int(service.pid.Load()), unix.SIGTERM)
		server.waitForRenewal(t, p.address(t, "net1"))
		p.wantRoutes(t, ownRoutes("10.99.0.0/16 via 10.20.0.1 net1")...)
		p.stop(t)
	})
	t.Run("refusals", func(t *testing.T) {
		const code = types.ErrInvalidNetworkConfig
		for _, gateways := range []string{`["10.20.0.1"]`, `[]`} {
			n.newPod(t, `[{"name":"red"},{"name":"routed","default-route":`+gateways+`}]`).
				wantRefused(t, code, "network default/routed never takes the default route", "remove default-route")
		}
		n.newPodIn(t, "default", map[string]string{device.DefaultNetworkAnnotation: "default/routed"}).
			wantRefused(t, code, "cannot be the pod's default network")
		n.applyAnnotated(t, "default/unclear", "no", onPlant(routedPlant))
		n.newPod(t, "unclear").wantRefused(t, code, `default-route = "no", which this node does not know`)
	})
}
