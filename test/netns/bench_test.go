//go:build linux

package netns

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
	"github.com/netlayer/netlayer/layers"
)

func benchmarkNode(b *testing.B, flags ...string) *node {
	requireIsolation(b)
	files := built(b, testenv.ReadFile(b, "testdata/networks.toml"), flags...)
	api := cluster.Start(b)
	n := newNode(b, platform.MicroShift)
	n.cluster = api
	n.boot(b, files)
	startJournal(b)
	return n
}

// fullNode is the last of 400 sites, with every feature baked.
func fullNode(b *testing.B) *node {
	requireIsolation(b)
	const siteCount = 400
	rows := "site,nic,vlan,till\n"
	for i := 1; i <= siteCount; i++ {
		rows += fmt.Sprintf("store-%d,lan0,%d,10.100.%d.%d/16\n", i, 100+i, i/200, 1+i%200)
	}
	table := filepath.Join(testenv.WriteFiles(b, map[string]string{"sites.csv": rows}), "sites.csv")
	files := built(b, fmt.Sprintf("sites.table = %q\n", table)+testenv.ReadFile(b, "testdata/everything.toml"))
	api := cluster.Start(b)
	n := newNode(b, platform.Kubeadm)
	n.cluster = api
	n.boot(b, files)
	startJournal(b)
	testenv.WriteFile(b, device.SiteFilePath, fmt.Sprintf("site = 'store-%d'", siteCount))
	testenv.Run(b, device.NodeBinary, "site")
	testenv.Run(b, device.NodeBinary, "sync", "--timeout", "3m")

	layer := testenv.Value(host.LoadLayer("/"))
	if !layer.Site.InTable || len(layer.Site.Waiting) > 0 {
		b.Fatalf("the site lacks its row or a value: %+v", layer.Site)
	}
	if !layer.NamespaceIsolation || !layer.KeepClusterRoutes ||
		!slices.ContainsFunc(layer.Uplinks, func(u device.Uplink) bool { return u.Bond != nil }) {
		b.Fatalf("the layer lacks isolation, the cluster's routes or a bond: %+v", layer.Description)
	}
	// These stand in place of one that is used.
	alternatives := []string{"crio", "containerd", "embedded-containerd", "no-ovn"}
	for _, feature := range layers.Features {
		if !feature.Used(layer.Description) && !slices.Contains(alternatives, feature.Dir) {
			b.Fatalf("testdata/everything.toml does not use the feature %s", feature.Dir)
		}
	}
	return n
}

// timings are of one way to attach a pod.
type timings struct{ wall, cpu []time.Duration }

func (ts *timings) measure(b *testing.B, runtime *libcni.CNIConfig, list *libcni.NetworkConfigList, p *pod) {
	testenv.Wait(b, func() error {
		began, used := time.Now(), childrenCPU(b)
		_, err := runtime.AddNetworkList(b.Context(), list, &p.RuntimeConf)
		if err == nil {
			ts.wall, ts.cpu = append(ts.wall, time.Since(began)), append(ts.cpu, childrenCPU(b)-used)
		}
		testenv.Must(b, runtime.DelNetworkList(b.Context(), list, &p.RuntimeConf))
		return err
	})
}

func childrenCPU(b *testing.B) time.Duration {
	var usage unix.Rusage
	testenv.Must(b, unix.Getrusage(unix.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func medianSeconds(durations []time.Duration) float64 {
	return slices.Sorted(slices.Values(durations))[len(durations)/2].Seconds()
}

// rounds gives a median even with -benchtime 1x.
const rounds = 25

// BenchmarkAdd attaches a pod through the shim and through bare Multus in turn, and reports the ratio of the medians.
// The pod uses none of the features that are baked, and so must not pay for them.
func BenchmarkAdd(b *testing.B) {
	n := fullNode(b)
	_, shim := runtimeCNI(b)
	// This one drops what Multus logs.
	runtime := libcni.NewCNIConfig([]string{device.BinDir}, &invoke.DefaultExec{RawExec: &invoke.RawExec{}})
	bare, err := libcni.NetworkConfFromBytes(fmt.Appendf(nil,
		`{"cniVersion":"1.1.0","name":"bare","plugins":[{"type":"multus","kubeconfig":%q,"binDir":%q,`+
			`"cniDir":"/run/bare","delegates":[%s]}]}`,
		n.platform.NodeKubeconfig, device.BinDir, primaryConfig))
	testenv.Must(b, err)
	info, err := os.Stat(device.NodeBinary)
	testenv.Must(b, err)

	for _, c := range []struct{ name, networks string }{{"one-extra-network", "plain"}, {"primary-only", ""}} {
		b.Run(c.name, func(b *testing.B) {
			p := n.newPod(b, c.networks)
			var ours, theirs timings
			for b.Loop() {
				for range rounds {
					// One slow moment of the machine must not send the rest another way.
					testenv.Must(b, os.RemoveAll(slowAPIPath))
					ours.measure(b, runtime, shim, p)
					theirs.measure(b, runtime, bare, p)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianSeconds(theirs.wall)*1000, "multus-ms")
			b.ReportMetric(medianSeconds(ours.wall)/medianSeconds(theirs.wall), "x-multus")
			b.ReportMetric(medianSeconds(ours.cpu)/medianSeconds(theirs.cpu), "x-multus-cpu")
			b.ReportMetric(float64(info.Size())/1e6, "node-MB")
		})
	}
}

// BenchmarkAddWithoutAPI reports the slowest ADD under ignore_k8s_api, which must be within 3 s.
func BenchmarkAddWithoutAPI(b *testing.B) {
	n := benchmarkNode(b, "--ignore-k8s-api")
	runtime, shim := runtimeCNI(b)
	run := func(b *testing.B) {
		p := n.newSandbox(b, "default", map[string]string{device.NetworksAnnotation: "red"})
		var ours timings
		for b.Loop() {
			ours.measure(b, runtime, shim, p)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(slices.Max(ours.wall).Seconds(), "worst-s")
	}
	n.cluster.Freeze(b)
	b.Run("frozen", run)
	n.cluster.Stop()
	b.Run("stopped", run)
}

// privateMemory is what the layer's processes hold that they share with no other, in bytes.
func privateMemory() (total int) {
	for _, dir := range processes() {
		if program, _ := os.Readlink(dir + "/exe"); program != device.NodeBinary &&
			filepath.Dir(program) != device.BinDir {
			continue
		}
		rollup, _ := os.ReadFile(dir + "/smaps_rollup") // Empty if it has just ended.
		for line := range strings.Lines(string(rollup)) {
			if strings.HasPrefix(line, "Private_") {
				total += 1024 * testenv.Value(strconv.Atoi(strings.Fields(line)[1]))
			}
		}
	}
	return total
}

// burst starts all the ADDs at once, and returns their failures, their time and the peak of privateMemory.
func burst(b *testing.B, pods []*pod) (failed int, took time.Duration, peak int) {
	began := time.Now()
	wait, done := addAtOnce(b.Context(), b, pods), make(chan []error)
	go func() { done <- wait() }()
	for {
		select {
		case failures := <-done:
			return len(slices.DeleteFunc(failures, func(err error) bool { return err == nil })), time.Since(began), peak
		case <-time.After(200 * time.Millisecond):
			peak = max(peak, privateMemory())
		}
	}
}

// BenchmarkBurst starts a full node's pods at once, each with a baked network and one that only the
// cluster has, and compares the time with that of the same pods one after another.
func BenchmarkBurst(b *testing.B) {
	const podCount = 250
	for _, mode := range []struct {
		name  string
		flags []string
	}{{"default", nil}, {"ignore_k8s_api", []string{"--ignore-k8s-api"}}} {
		b.Run(mode.name, func(b *testing.B) {
			n := benchmarkNode(b, mode.flags...)
			n.applyNAD(b, "cluster-only", onBridge("br-cluster", "10.14.0.0/24"))
			pods := n.newPods(b, podCount, "lasting,cluster-only")
			for b.Loop() {
				failed, took, peak := burst(b, pods)
				lacking := 0
				for _, p := range pods {
					if len(p.links(b)) != 3 || p.networkStatus(b) == "" {
						lacking++
					}
					testenv.Must(b, p.del(b))
				}
				began := time.Now()
				for _, p := range pods {
					testenv.Must(b, p.addWithAPI(b))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(took.Seconds(), "s")
				b.ReportMetric(took.Seconds()/time.Since(began).Seconds(), "x-one-by-one")
				b.ReportMetric(float64(peak)/1e6, "peak-MB")
				if lacking > 0 {
					b.Errorf("%d pods lack a network or their status, and %d ADDs failed; the peak was %d MB",
						lacking, failed, peak/1e6)
				}
			}
		})
	}
}
