package device

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	baked "github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

func nad(name, config string) baked.Object {
	return baked.Object{
		Metadata: baked.Metadata{Namespace: "default", Name: name}, Spec: baked.NADSpec{Config: config},
	}
}

const (
	hostLocal = `"ipam": {"type": "host-local", "subnet": "10.1.0.0/24"}`
	dhcp      = `"ipam": {"type": "dhcp"}`
)

// kinds says what the suite must make of each config.
var kinds = map[string]string{
	`{"type": "bridge", ` + hostLocal + `}`:                        "peer",
	`{"type": "ipvlan", ` + hostLocal + `}`:                        "peer",
	`{"type": "macvlan", ` + hostLocal + `}`:                       "peer",
	`{"type": "macvlan", "mode": "private", ` + hostLocal + `}`:    "",
	`{"type": "macvlan", "mode": "passthru", ` + hostLocal + `}`:   "single",
	`{"type": "bridge", "portIsolation": true, ` + hostLocal + `}`: "",
	`{"type": "bridge", "isGateway": true, ` + hostLocal + `}`:     "",
	`{"type": "bridge", "isDefaultGateway": true, ` + dhcp + `}`:   "reroutes",
	`{"type": "bridge"}`:                                                                        "",
	`{"type": "macvlan", ` + dhcp + `}`:                                                         "",
	`{"type": "host-device", ` + dhcp + `}`:                                                     "single",
	`{"type": "vlan", ` + hostLocal + `}`:                                                       "single",
	`{"type": "macvlan", "mac": "02:00:00:00:00:01", ` + dhcp + `}`:                             "single",
	`{"type": "macvlan", "ipam": {"type": "dhcp", "provide": [{"option": "61"}]}}`:              "single",
	`{"type": "bridge", "ipam": {"type": "static", "addresses": [{"address": "10.2.0.2/24"}]}}`: "single",
	`{"type": "bridge", "capabilities": {"ips": true}, "ipam": {"type": "static"}}`:             "peer",
	`{"type": "bridge", "ipam": {"type": "static"}}`:                                            "untestable",
	`{"type": "bridge", "capabilities": {"ips": true},
		"ipam": {"type": "static", "routes": [{"dst": "10.0.0.0/8", "gw": "10.2.0.1"}]}}`: "untestable",
	`{"plugins": [{"type": "macvlan", ` + dhcp + `}, {"type": "sbr"}]}`: "reroutes",
	`{"plugins": [{"type": "macvlan", ` + dhcp + `},
		{"type": "tuning", "sysctl": {"net.ipv4.conf.net1.arp_notify": "1"}}]}`: "reroutes",
	``: "untestable",
}

func TestEachKindOfNetworkGetsItsTrial(t *testing.T) {
	for config, want := range kinds {
		n := readNetwork(nad("one", config))
		var got []string
		for word, applies := range map[string]bool{"peer": n.needsPeer(), "single": n.single, "reroutes": n.reroutes} {
			if applies {
				got = append(got, word)
			}
		}
		if n.untestable != "" {
			got = []string{"untestable"}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %q", config, got, want)
		}
	}
}

func TestPlaceKeepsClashingNetworksApart(t *testing.T) {
	var configs []string
	for config, kind := range kinds {
		if kind != "untestable" {
			configs = append(configs, config)
		}
	}
	slices.Sort(configs)
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		var networks []network
		for i := range random.IntN(12) {
			subnet := fmt.Sprintf("10.1.%d.", random.IntN(4))
			config := strings.ReplaceAll(configs[random.IntN(len(configs))], "10.1.0.", subnet)
			networks = append(networks, readNetwork(nad(fmt.Sprint("n", i), config)))
		}
		placed, addresses := map[string]int{}, map[string]bool{}
		for _, members := range place(networks) {
			var subnets []netip.Prefix
			for _, m := range members {
				placed[m.id]++
				own := slices.Concat(m.subnets...)
				if slices.ContainsFunc(own, func(p netip.Prefix) bool { return slices.Contains(subnets, p) }) ||
					m.reroutes && len(members) > 1 {
					t.Fatalf("%s shares a pod: %+v", m.id, members)
				}
				subnets = append(subnets, own...)
				for _, address := range m.request.IPs {
					if addresses[address] {
						t.Fatalf("%s is asked for twice", address)
					}
					addresses[address] = true
				}
			}
		}
		for _, n := range networks {
			if (placed[n.id] == 2) != n.needsPeer() || placed[n.id] == 0 {
				t.Fatalf("%+v is on %d pods", n, placed[n.id])
			}
		}
	}
}

func TestPlaceSharesPods(t *testing.T) {
	pods := place([]network{
		readNetwork(nad("a", `{"type": "macvlan", `+dhcp+`}`)), readNetwork(nad("b", `{"type": "bridge", `+dhcp+`}`)),
		readNetwork(nad("c", `{"type": "bridge", `+hostLocal+`}`)),
	})
	if len(pods) != 2 {
		t.Errorf("three networks, one of which needs a peer, take %d pods", len(pods))
	}
}

func TestTheSuiteSparesAPoolsVFs(t *testing.T) {
	pool := baked.Pool{Name: "du", VFs: 4}
	networks := []network{
		readNetwork(nad("a", `{"type": "sriov", "pool": "du", `+hostLocal+`}`), pool),
		readNetwork(nad("b", `{"type": "sriov", "pool": "du", `+dhcp+`}`), pool),
	}
	for _, c := range []struct {
		inUse   int
		disrupt bool
		skipped string
	}{
		{0, false, "[]"}, {1, false, "[default/b]"}, {1, true, "[]"}, {2, false, "[default/a]"},
		{2, true, "[default/b]"}, {3, false, "[default/a default/b]"}, {4, true, "[default/a default/b]"},
	} {
		reasons := reasonsToSkip(networks, map[string][]string{"default/b": make([]string, c.inUse)}, c.disrupt)
		if got := fmt.Sprint(slices.Sorted(maps.Keys(reasons))); got != c.skipped {
			t.Errorf("%+v: got %v", c, reasons)
		}
	}
}

func TestOnlyAPoolsResourceIsRequested(t *testing.T) {
	object := nad("one", `{"type": "sriov", "pool": "du"}`)
	object.Metadata.Annotations = map[string]string{baked.ResourceNameAnnotation: "example.com/du"}
	own := readNetwork(object, baked.Pool{Name: "du", Resource: "example.com/du"})
	if own.untestable != "" || place([]network{own})[0][0].request.Resource != "example.com/du" {
		t.Errorf("a pool's network is read as %+v", own)
	}
	object.Spec.Config = `{"type": "sriov"}`
	if other := readNetwork(object); other.untestable == "" {
		t.Errorf("another device plugin's network is read as %+v", other)
	}
}

func TestGateways(t *testing.T) {
	links, err := parseLinks(`[{"ifname": "lo"}, {"ifname": "net1", "addr_info": [
			{"local": "10.1.0.7", "prefixlen": 24, "scope": "global"},
			{"local": "fe80::7", "prefixlen": 64, "scope": "link"}]}]
		[{"dev": "eth0", "gateway": "10.244.0.1"}, {"dev": "net1"}]
		[{"dev": "net1", "gateway": "fe80::1"}]`)
	testenv.Must(t, err)
	const named = `"ipam": {"type": "host-local", "subnet": "10.1.0.0/24", "gateway": "10.1.0.254"}`
	for config, want := range map[string]string{
		`{"type": "bridge", ` + hostLocal + `}`:                    "[fe80::1]",
		`{"type": "bridge", "isGateway": true, ` + hostLocal + `}`: "[10.1.0.1 fe80::1]",
		`{"type": "bridge", "isGateway": true, ` + named + `}`:     "[10.1.0.254 fe80::1]",
		`{"type": "macvlan", ` + named + `}`:                       "[10.1.0.254 fe80::1]",
	} {
		if got := fmt.Sprint(readNetwork(nad("one", config)).gateways(links["net1"])); got != want {
			t.Errorf("%s: got %s, want %s", config, got, want)
		}
	}
}
