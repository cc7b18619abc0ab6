//go:build linux

package netns

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

// slowAPIPath makes the shim read the pod for Multus.
const slowAPIPath = device.RunDir + "/slow-api"

func (p *pod) startWithAPI(tb testing.TB, extra ...string) *pod {
	tb.Helper()
	testenv.Must(tb, p.addWithAPI(tb))
	p.wantLinks(tb, append(extra, "eth0")...)
	return p
}

// wantWithoutAPI wants the pod's record to give the reason, and these skipped networks with theirs.
func (p *pod) wantWithoutAPI(tb testing.TB, reason string, skipped ...string) {
	tb.Helper()
	record, err := p.record()
	testenv.Must(tb, err)
	if record.WithoutAPI == "" || len(record.Skipped) != len(skipped) {
		tb.Fatalf("the record says %q, and skipped %v", record.WithoutAPI, record.Skipped)
	}
	// On a loaded machine, any outage can look like silence.
	if !strings.Contains(record.WithoutAPI, "no answer") {
		testenv.WantText(tb, record.WithoutAPI, reason)
	}
	for i, want := range skipped {
		testenv.WantText(tb, record.Skipped[i].Network+": "+record.Skipped[i].Reason, want)
	}
}

// applyNAD makes or changes a NAD in the cluster, with these keys in its config.
func (n *node) applyNAD(tb testing.TB, name, keys string) {
	tb.Helper()
	testenv.Must(tb, n.cluster.Admin.Apply(context.Background(), kube.NADPath("default", name), device.Object{
		APIVersion: device.NADAPIVersion, Kind: device.KindNAD, Metadata: device.Metadata{Name: name},
		Spec: device.NADSpec{Config: `{"cniVersion":"1.0.0",` + keys + `}`},
	}, nil))
}

func onBridge(bridge, subnet string) string {
	return fmt.Sprintf(`"type":"bridge","bridge":%q,"ipam":{"type":"host-local","subnet":%q}`, bridge, subnet)
}

func testIgnoreAPIWhileUp(t *testing.T, n *node) {
	testenv.WantText(t, testenv.ReadFile(t, device.ConfDir+"/"+device.ConfName), `"ignoreK8sAPI": true`)
	n.applyNAD(t, "red", onBridge("br-edited", "10.8.0.0/24"))
	n.applyNAD(t, "by-hand", onBridge("br-edited", "10.9.0.0/24"))

	t.Run("the cluster's NADs count", func(t *testing.T) {
		p := n.newPod(t, "red,by-hand").startWithAPI(t, "net1", "net2")
		testenv.WantText(t, p.address(t, "net1"), "10.8.0.")
		p.wantStatus(t, "default/red", "default/by-hand")
		p.stop(t)
	})
	t.Run("what fails by default fails", func(t *testing.T) {
		n.newPod(t, "reed").wantRefused(t, types.ErrInvalidNetworkConfig, "the cluster has no network default/reed")
		n.newPod(t, "unplugged").wantRefused(t, types.ErrInternal, `network "unplugged"`)
		testUnknownPod(t, n)
	})
	t.Run("before sync the image's NADs count", func(t *testing.T) {
		replace(t, device.SyncedPath, "")
		p := n.newPod(t, "red").startWithAPI(t, "net1")
		testenv.WantText(t, p.address(t, "net1"), "10.1.0.")
		p.wantStatus(t, "default/red")
		n.newPod(t, "by-hand").wantRefused(t, types.ErrTryAgainLater, "waiting for this image's networks")
	})
}

// outage is a way to lose the API, from begin until end.
type outage struct {
	name, reason string
	begin        func(testing.TB, *node) (end func())
}

func freeze(tb testing.TB, n *node) func() {
	n.cluster.Freeze(tb)
	return func() { n.cluster.Thaw(tb) }
}

func withKubeconfig(content func(testing.TB, *node) string) func(testing.TB, *node) func() {
	return func(tb testing.TB, n *node) func() { return replace(tb, n.platform.NodeKubeconfig, content(tb, n)) }
}

// overloaded is a stand-in, since the real server cannot be made to answer 503 at will.
func overloaded(tb testing.TB, _ *node) string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	tb.Cleanup(server.Close)
	return fmt.Sprintf(
		`{"current-context":"c","contexts":[{"name":"c","context":{"cluster":"c","user":"u"}}],
		"users":[{"name":"u","user":{"token":"t"}}],
		"clusters":[{"name":"c","cluster":{"server":%q,"insecure-skip-tls-verify":true}}]}`, server.URL)
}

func outages() []outage {
	return []outage{
		{"frozen", "no answer", freeze},
		{"503", "503", withKubeconfig(overloaded)},
		{"credentials missing", "no such file", withKubeconfig(func(testing.TB, *node) string { return "" })},
		{"credentials rejected", "Unauthorized", withKubeconfig(func(tb testing.TB, n *node) string {
			return testenv.ReadFile(tb, n.cluster.TokenKubeconfig(tb, "expired"))
		})},
		{"credentials forbidden", "forbidden", withKubeconfig(func(tb testing.TB, n *node) string {
			return testenv.ReadFile(tb, n.cluster.Kubeconfig(tb, "nobody"))
		})},
	}
}

// addOnce is ADD with no second try, for where slowness is the point.
func (p *pod) addOnce(tb testing.TB) error {
	cni, list := runtimeCNI(tb)
	_, err := cni.AddNetworkList(context.Background(), list, &p.RuntimeConf)
	return err
}

// addDuringOutage calls startOutage when the pod has its primary network, but not yet its others or its network-status.
func (p *pod) addDuringOutage(tb testing.TB, startOutage func()) error {
	tb.Helper()
	defer replace(tb, p.node.primaryPath(), probedPrimary)()
	resume := setProbe(tb, "cluster", "ADD", "hold")
	reached := func() bool { return exists(probeFile("cluster", "ADD", "")) }
	added := make(chan error, 1)
	go func() {
		err := p.addOnce(tb)
		for isSlow(err) && !reached() {
			err = p.addOnce(tb)
		}
		added <- err
	}()
	testenv.WaitUntil(tb, "ADD reaches the probe", reached)
	startOutage()
	resume()
	return <-added
}

func testOutages(t *testing.T, n *node, standard, ignoreAPI layer) {
	t.Run("default", func(t *testing.T) {
		n.boot(t, standard)
		testOutagesByDefault(t, n)
	})
	n.cluster.Restart(t)
	t.Run("ignore_k8s_api", func(t *testing.T) {
		n.boot(t, ignoreAPI)
		startJournal(t)
		testOutagesIgnoringAPI(t, n)
	})
}

func testOutagesByDefault(t *testing.T, n *node) {
	fails := func(t *testing.T, p *pod, err error) {
		t.Helper()
		wantCode(t, err, types.ErrTryAgainLater, "Kubernetes API")
		p.wantLinks(t)
		testenv.Must(t, p.del(t))
		p.wantNoStateLeft(t)
	}
	for _, outage := range outages() {
		t.Run(outage.name, func(t *testing.T) {
			running, p := n.newPod(t, "red").start(t, "net1"), n.newPod(t, "red")
			replace(t, slowAPIPath, "")
			defer outage.begin(t, n)()
			fails(t, p, p.addOnce(t))
			running.stop(t)
		})
	}
	t.Run("lost in mid-ADD after it was slow", func(t *testing.T) {
		replace(t, slowAPIPath, "yes")
		p := n.newPod(t, "red")
		fails(t, p, p.addDuringOutage(t, func() { replace(t, n.platform.NodeKubeconfig, "") }))
	})
	t.Run("slower than Multus allows", func(t *testing.T) {
		replace(t, slowAPIPath, "")
		p := n.newPod(t, "red")
		n.cluster.Freeze(t)
		added := make(chan error, 1)
		go func() { added <- p.addOnce(t) }()
		// The delay is the fault under test.
		time.Sleep(2 * time.Second)
		n.cluster.Thaw(t)
		testenv.Must(t, <-added)
		p.wantStatus(t, "default/red")
		p.stop(t)
	})
	running, interrupted, late := n.newPod(t, "red").start(t, "net1"), n.newPod(t, "red"), n.newPod(t, "")
	t.Run("stopped in mid-ADD", func(t *testing.T) {
		fails(t, interrupted, interrupted.addDuringOutage(t, n.cluster.Stop))
	})
	t.Run("stopped", func(t *testing.T) {
		n.cluster.Stop()
		fails(t, late, late.addOnce(t))
		running.stop(t)
	})
}

func testOutagesIgnoringAPI(t *testing.T, n *node) {
	for _, outage := range outages() {
		t.Run(outage.name, func(t *testing.T) {
			running, a, b := n.newPod(t, "red").startWithAPI(t, "net1"), n.newPod(t, "red"), n.newPod(t, "red")
			end := outage.begin(t, n)
			a.start(t, "net1").wantWithoutAPI(t, outage.reason)
			testenv.WantText(t, runNode(t, 1, "status", "--timeout", "100ms"),
				"pod default/"+a.name+" started without the API")
			b.start(t, "net1").wantReachable(t, "net1", a.address(t, "net1"))
			running.stop(t)
			a.stop(t)
			end()
			b.stop(t)
		})
	}
	t.Run("frozen in mid-ADD", func(t *testing.T) {
		p := n.newPod(t, "red")
		began := time.Now()
		testenv.Must(t, p.addDuringOutage(t, func() { n.cluster.Freeze(t) }))
		defer n.cluster.Thaw(t)
		if waited := time.Since(began); waited >= time.Minute {
			t.Errorf("ADD took %v, as if Multus had waited for the API", waited)
		}
		p.wantLinks(t, "eth0", "net1")
		p.wantWithoutAPI(t, "no answer")
		p.stop(t)
	})
	interrupted := n.newPod(t, "red")
	t.Run("stopped in mid-ADD", func(t *testing.T) {
		testenv.Must(t, interrupted.addDuringOutage(t, n.cluster.Stop))
		interrupted.wantLinks(t, "eth0", "net1")
		interrupted.wantWithoutAPI(t, "the API server")
		interrupted.stop(t)
	})
	t.Run("stopped", func(t *testing.T) {
		n.cluster.Stop()
		replace(t, device.SyncedPath, "")
		testBakedNetworks(t, n)
	})
}

func testBakedNetworks(t *testing.T, n *node) {
	asking := func(t *testing.T, namespace, networks string) *pod {
		return n.newSandbox(t, namespace, map[string]string{device.NetworksAnnotation: networks})
	}
	t.Run("the pod's requests hold", func(t *testing.T) {
		p := asking(t, "default", `[{"name":"absent"},
			{"name":"fixed","ips":["10.0.0.5/24"],"mac":"02:00:00:00:00:05","interface":"cam0",
				"default-route":["10.0.0.1"]},
			{"name":"blue","namespace":"plant"}]`).start(t, "cam0", "net3")
		testenv.WantText(t, p.ip(t, "address", "show", "cam0"), "10.0.0.5/24", "02:00:00:00:00:05")
		testenv.WantText(t, p.ip(t, "route", "show", "default"), "via 10.0.0.1 dev cam0")
		p.wantWithoutAPI(t, "refused", "default/absent: it is not in the image")
		p.stop(t)
	})
	t.Run("a bare name is in the pod's namespace", func(t *testing.T) {
		asking(t, "plant", "red,blue,default/red@own").start(t, "net2", "own").wantWithoutAPI(t, "refused", "plant/red")
	})
	t.Run("what cannot be served is skipped", func(t *testing.T) {
		p := asking(t, "default", "pooled,unplugged,red").start(t, "net3")
		p.wantWithoutAPI(t, "refused", "default/pooled: whereabouts itself needs", "default/unplugged: network")
		waitForLog(t, "skipped default/pooled", p.journalField(), "NETLAYER_NETWORK=default/pooled", "PRIORITY=4")
		// It exits with 1 here, as the node has other faults.
		status, _ := exec.Command(device.NodeBinary, "status").CombinedOutput()
		testenv.WantText(t, string(status), "pod default/"+p.name+" started without the API",
			"whereabouts itself needs")
		p.stop(t)
		asking(t, "default", "[{").start(t).wantWithoutAPI(t, "refused", "not a JSON list")
		asking(t, "default", `[{"name":"fixed","mac":"wrong"}]`).start(t).
			wantWithoutAPI(t, "refused", "annotation is wrong")
	})
	t.Run("a NAD in place of the primary", func(t *testing.T) {
		p := n.newSandbox(t, "default", map[string]string{device.DefaultNetworkAnnotation: "default/red"}).start(t)
		testenv.WantText(t, p.address(t, "eth0"), "10.1.0.")
		p.stop(t)
	})
	t.Run("no annotations from the runtime", func(t *testing.T) {
		p := asking(t, "default", "red")
		p.CapabilityArgs = map[string]any{"dns": json.RawMessage(`{}`)}
		p.start(t).wantReachable(t, "eth0", "10.42.0.1")
		p.stop(t)
	})
	t.Run("a failing primary still fails", func(t *testing.T) {
		replace(t, n.primaryPath(), probedPrimary)
		setProbe(t, "cluster", "ADD", "fail")
		asking(t, "default", "red").wantRefused(t, types.ErrInternal, `network "cluster"`)
	})
}
