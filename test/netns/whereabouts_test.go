//go:build linux

package netns

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

const whereaboutsSpec = `plugins = ["whereabouts", "macvlan", "tuning"]
[[network]]
name = "pooled"
type = "bridge"
bridge = "br-pooled"
ipam = { type = "whereabouts", range = "10.5.0.0/24" }

[[network]]
name = "local"
type = "bridge"
bridge = "br-local"
ipam = { type = "host-local", subnet = "10.6.0.0/24" }
`

// poolsNamespace is where the earlier install is, and so where the pools stay.
const poolsNamespace = "ipam"

func TestWhereabouts(t *testing.T) {
	requireIsolation(t)
	files := built(t, whereaboutsSpec)
	n := newNode(t, platform.MicroShift)
	n.cluster = cluster.Start(t)
	n.boot(t, files)
	startJournal(t)
	// The later scenes run on what the takeover leaves.
	if !t.Run("takeover", func(t *testing.T) { testTakeover(t, n) }) {
		return
	}
	t.Run("pods", func(t *testing.T) { testPooledPods(t, n) })
	t.Run("failed ADDs", func(t *testing.T) { testFailedPooledAdds(t, n) })
	t.Run("outages", func(t *testing.T) { testPooledOutages(t, n) })
}

func pooled(bridge, keys string) string {
	return fmt.Sprintf(`"type":"bridge","bridge":%q,"ipam":{"type":"whereabouts",%s}`, bridge, keys)
}

// held lists the pod's entries as pool+offset, and the names of its reservations.
func (p *pod) held(tb testing.TB) (held []string) {
	tb.Helper()
	type owner struct{ PodRef string }
	type object struct {
		Metadata kube.Metadata
		Spec     struct {
			owner
			Allocations map[string]owner
		}
	}
	for _, path := range []string{whereabouts.PoolsPath(poolsNamespace), whereabouts.ReservationsPath(poolsNamespace)} {
		for _, o := range testenv.Value(kube.ListAtOnce[object](tb.Context(), p.node.cluster.Admin, path, nil)) {
			if o.Spec.PodRef == p.namespace+"/"+p.name {
				held = append(held, o.Metadata.Name)
			}
			for _, offset := range slices.Sorted(maps.Keys(o.Spec.Allocations)) {
				if o.Spec.Allocations[offset].PodRef == p.namespace+"/"+p.name {
					held = append(held, o.Metadata.Name+"+"+offset)
				}
			}
		}
	}
	return held
}

func (p *pod) wantHeld(tb testing.TB, want ...string) {
	tb.Helper()
	if got := p.held(tb); !slices.Equal(got, want) {
		tb.Errorf("the pod holds %v, want %v", got, want)
	}
}

// wantDistinct wants each pod to have an address on net1 that is neither another's nor among taken.
func wantDistinct(tb testing.TB, pods []*pod, taken ...string) {
	tb.Helper()
	for _, p := range pods {
		address := p.address(tb, "net1")
		if slices.Contains(taken, address) {
			tb.Errorf("%s was given out twice", address)
		}
		taken = append(taken, address)
	}
}

func testPooledPods(t *testing.T, n *node) {
	t.Run("a range is all that it needs", func(t *testing.T) {
		addHostLink(t, "lan0", "10.20.0.200/24")
		n.applyNAD(t, "dual", `"type":"macvlan","master":"lan0","ipam":{"type":"whereabouts",
			"ipRanges":[{"range":"10.20.0.0/24"},{"range":"fd00:20::/64"}]}`)
		a := n.newPod(t, "dual").start(t, "net1")
		n.cluster.RotateCertificate(t, cluster.NodeName)
		// Someone has deleted the Lease.
		testenv.Must(t, n.cluster.Admin.Delete(t.Context(), whereabouts.LeasePath(poolsNamespace), ""))
		b := n.newPod(t, "dual").start(t, "net1")
		a.wantReachable(t, "net1", "10.20.0.2")
		b.wantHeld(t, "10.20.0.0-24+2", "fd00-20---64+2", "10.20.0.2", "fd00-20--2")
		b.wantStatus(t, "default/dual")
		b.stop(t)
		b.wantHeld(t)
		if exists(device.RunDir + "/whereabouts/kubeconfig") {
			t.Error("the copy of the kubelet's key is left")
		}
	})
	t.Run("the late DEL of a pod's earlier sandbox", func(t *testing.T) {
		n.applyNAD(t, "kept", pooled("br-kept", `"range":"10.21.0.0/24"`))
		earlier := n.newPod(t, "kept").start(t, "net1")
		later := earlier.recreate(t).start(t, "net1")
		earlier.stop(t)
		later.wantHeld(t, "10.21.0.0-24+1", "10.21.0.1")
		later.stop(t)
		later.wantHeld(t)
	})
	t.Run("a subnet that was widened while pods hold its addresses", func(t *testing.T) {
		// whereabouts alone gives up after asking for about 30 reservations, one by one.
		const count, head = 60, `"apiVersion":"whereabouts.cni.cncf.io/v1alpha1",`
		create := func(path, format string, args ...any) {
			object := json.RawMessage(fmt.Sprintf(format, args...))
			testenv.Must(t, n.cluster.Admin.Create(t.Context(), path, object, nil))
		}
		var entries []string
		for i := 1; i <= count; i++ {
			entries = append(entries, fmt.Sprintf(`"%d":{"id":"c","ifname":"net1","podref":"default/old-%[1]d"}`, i))
			create(whereabouts.ReservationsPath(poolsNamespace), `{%s"kind":"OverlappingRangeIPReservation",
				"metadata":{"name":"10.27.0.%d"},"spec":{"podref":"default/old-%[2]d"}}`, head, i)
		}
		create(whereabouts.PoolsPath(poolsNamespace), `{%s"kind":"IPPool","metadata":{"name":"10.27.0.0-26"},
			"spec":{"range":"10.27.0.0/26","allocations":{%s}}}`, head, strings.Join(entries, ","))
		for _, c := range []struct{ keys, want string }{
			{`"range":"10.27.0.0/24","exclude":["10.27.0.61"]`, "10.27.0.62"},
			{`"ipRanges":[{"range":"10.27.0.0/23","exclude":["10.27.0.60/30"]}]`, "10.27.0.64"},
			{`"range":"10.27.0.0/24","network_name":"apart"`, "10.27.0.1"},
			{`"range":"10.27.0.0/24","enable_overlapping_ranges":false`, "10.27.0.1"},
		} {
			n.applyNAD(t, "widened", pooled("br-widened", c.keys))
			p := n.newPod(t, "widened").start(t, "net1")
			if got := p.address(t, "net1"); got != c.want {
				t.Errorf("with %s the pod has %s, want %s", c.keys, got, c.want)
			}
			p.stop(t)
		}
	})
	t.Run("as the primary network, with CHECK, STATUS and GC", func(t *testing.T) {
		replace(t, n.primaryPath(), `{"cniVersion":"1.1.0","name":"cluster","plugins":[{`+
			pooled("br-primary", `"range":"10.22.0.0/24"`)+`}]}`)
		p := n.newPod(t, "").start(t)
		cni, list := runtimeCNI(t)
		list.DisableCheck = false
		testenv.Must(t, cni.GetStatusNetworkList(t.Context(), list))
		testenv.Must(t, cni.GCNetworkList(t.Context(), list, &libcni.GCArgs{
			ValidAttachments: []types.GCAttachment{{ContainerID: p.ContainerID, IfName: p.IfName}},
		}))
		p.wantHeld(t, "10.22.0.0-24+1", "10.22.0.1")
		testenv.Must(t, cni.CheckNetworkList(t.Context(), list, &p.RuntimeConf))
		testenv.Must(t, n.cluster.Admin.Delete(t.Context(), whereabouts.PoolsPath(poolsNamespace)+"/10.22.0.0-24", ""))
		testenv.WantError(t, cni.CheckNetworkList(t.Context(), list, &p.RuntimeConf), "no pool", "eth0")
		p.stop(t)
	})
}

func testFailedPooledAdds(t *testing.T, n *node) {
	t.Run("a second range that runs empty, and recovers", func(t *testing.T) {
		n.applyNAD(t, "tight", pooled("br-tight",
			`"ipRanges":[{"range":"10.23.0.0/24"},{"range":"10.24.0.9-10.24.0.9/24"}]`))
		first, second := n.newPod(t, "tight").start(t, "net1"), n.newPod(t, "tight")
		second.wantRefused(t, types.ErrInternal, `network "tight"`,
			"no address left from 10.24.0.9 to 10.24.0.9 in 10.24.0.0/24; end a pod")
		second.wantHeld(t)
		first.stop(t)
		second.start(t, "net1").wantHeld(t, "10.23.0.0-24+1", "10.24.0.0-24+9", "10.23.0.1", "10.24.0.9")
	})
	t.Run("a later plugin of the chain fails", func(t *testing.T) {
		n.applyNAD(t, "chain", `"name":"chain","plugins":[{`+pooled("br-chain", `"range":"10.25.0.0/24"`)+
			`},{"type":"tuning","sysctl":{"net.absent":"1"}}]`)
		p := n.newPod(t, "pooled,chain")
		p.wantRefused(t, types.ErrInternal, "absent")
		p.wantHeld(t)
	})
	for key, reason := range map[string]string{
		`"node_slice_size":"/28"`: "needs a controller", `"etcd_host":"etcd.example.com"`: "through etcd_host",
	} {
		n.applyNAD(t, "refused", pooled("br-refused", `"range":"10.26.0.0/24",`+key))
		n.newPod(t, "refused").wantRefused(t, types.ErrInternal, reason)
	}
}

func testPooledOutages(t *testing.T, n *node) {
	pods := n.newPods(t, 3, "pooled")
	for _, p := range pods {
		p.start(t, "net1")
	}
	n.cluster.Freeze(t)
	var stopping sync.WaitGroup
	for _, p := range pods[1:] {
		stopping.Go(func() {
			if err := p.del(t); err != nil {
				t.Error(err)
			}
		})
	}
	stopping.Wait()
	n.cluster.Thaw(t)
	for _, p := range pods[1:] {
		p.wantLinks(t)
		waitForLog(t, "left to the sweep: whereabouts needs the Kubernetes API: no answer", p.journalField())
	}
	n.cluster.Stop()
	pods[0].stop(t)
	waitForLog(t, "connection refused", pods[0].journalField())
}
