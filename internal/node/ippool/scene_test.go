package ippool

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

const (
	up, down = cluster.NodeName, "node-2"

	running = `{"phase":"Running",
		"containerStatuses":[{"name":"app","state":{"running":{"startedAt":"2026-01-01T00:00:00Z"}}}]}`
	succeeded = `{"phase":"Succeeded","containerStatuses":[{"name":"app","state":{"terminated":{"exitCode":0}}}]}`
	// failedUnasked is what the control plane writes.
	failedUnasked = `{"phase":"Failed"}`
)

// scene is a real API server, whose pools the baked whereabouts writes. The test plays kubelet and Multus.
type scene struct {
	*testing.T
	*cluster.Cluster
	rootfs, binary, flatFile, namespace string
	sandboxes                           *int
}

func newScene(t *testing.T) scene {
	out := testenv.Build(t, `name = "site"
base = "registry.example.com/os:1"
platform = "kubeadm"
plugins = ["whereabouts"]
`, "--arch", runtime.GOARCH)
	s := scene{T: t, Cluster: cluster.Start(t), rootfs: filepath.Join(out, "rootfs", "node"), sandboxes: new(0)}
	testenv.Must(t, os.CopyFS(s.rootfs, os.DirFS(filepath.Join(out, "rootfs", "networks"))))
	s.binary = filepath.Join(out, "rootfs", "plugins", device.BinDir, "whereabouts")
	s.flatFile = filepath.Join(testenv.WriteFiles(t, map[string]string{"flat": "{}"}), "flat")
	s.AddNode(t, down)
	s.setReady(up, "True")
	s.setReady(down, "Unknown")
	testenv.Must(t, s.Admin.Create(t.Context(), "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
		json.RawMessage(testenv.ReadFile(t, filepath.Join(s.rootfs, device.ClusterDir, "crd.json"))), nil))
	testenv.Wait(t, func() (err error) {
		s.namespace, err = whereabouts.SetUp(t.Context(), s.Admin, s.boot(s.AdminKubeconfig))
		for _, path := range []string{kube.NADs, s.poolsPath(), s.reservationsPath()} {
			if err == nil {
				err = s.Admin.Get(t.Context(), path, nil)
			}
		}
		return err
	})
	return s
}

// run starts a subtest with no pod, pool or NAD.
func (s scene) run(name string, test func(scene)) {
	s.Run(name, func(t *testing.T) {
		s.T = t
		for _, path := range []string{
			s.poolsPath(), s.reservationsPath(), kube.NADPath("default", ""), kube.PodPath("default", ""),
		} {
			s.forceDelete(strings.TrimSuffix(path, "/"))
		}
		s.dropLease()
		test(s)
	})
}

func (s scene) leasePath() string        { return whereabouts.LeasePath(s.namespace) }
func (s scene) poolsPath() string        { return whereabouts.PoolsPath(s.namespace) }
func (s scene) reservationsPath() string { return whereabouts.ReservationsPath(s.namespace) }

// boot gives a server, or with no kubeconfig a worker.
func (s scene) boot(adminKubeconfig string) *host.Layer {
	machine := devicedir.New(s, platform.Kubeadm, s.NodeKubeconfig, adminKubeconfig)
	testenv.Must(s, os.Symlink(filepath.Join(s.rootfs, "usr"), filepath.Join(machine.Root, "usr")))
	return machine.Reboot(s)
}

func (s scene) setReady(node, status string) {
	s.ReportStatus(s, kube.Nodes+"/"+node, `{"conditions":[{"type":"Ready","status":"`+status+`"}]}`)
}

func (s scene) patch(path, patch string) {
	testenv.Must(s, s.Admin.Patch(s.Context(), path, json.RawMessage(patch), nil))
}

func (s scene) forceDelete(path string) {
	_, err := s.Admin.Send(s.Context(), http.MethodDelete, path+"?gracePeriodSeconds=0", "", nil)
	testenv.Must(s, err)
}

// dropLease takes it from its holder, as when that has stalled.
func (s scene) dropLease() {
	s.patch(s.leasePath(), `{"spec":{"holderIdentity":""}}`)
}

func podPath(name string) string { return kube.PodPath("default", name) }

func (s scene) createPod(name, node string) {
	const pod = `{"metadata":{"name":%q},
		"spec":{"nodeName":%q,"containers":[{"name":"app","image":"example.com/app"}]}}`
	testenv.Must(s, s.Admin.Create(s.Context(), kube.Namespaces+"/default/pods",
		json.RawMessage(fmt.Sprintf(pod, name, node)), nil))
}

func ipamConfig(keys string) string {
	return `{"cniVersion":"1.0.0","name":"net","type":"macvlan","ipam":{"type":"whereabouts",` + keys + `}}`
}

func (s scene) createNAD(name, keys string) {
	testenv.Must(s, s.Admin.Create(s.Context(), strings.TrimSuffix(kube.NADPath("default", ""), "/"),
		devicedir.NAD("default/"+name, ipamConfig(keys)), nil))
}

// sandbox is one attachment of a pod to the network that has those IPAM keys.
type sandbox struct {
	pod, ifName, keys, id string
	addresses             []string
}

func (s scene) newSandbox(pod, ifName, keys string) *sandbox {
	*s.sandboxes++
	return &sandbox{pod: pod, ifName: ifName, keys: keys, id: fmt.Sprint("sandbox-", *s.sandboxes)}
}

func (s scene) call(verb string, b *sandbox) error {
	cmd := exec.CommandContext(s.Context(), s.binary)
	cmd.Env = []string{
		"CNI_COMMAND=" + verb, "CNI_CONTAINERID=" + b.id, "CNI_IFNAME=" + b.ifName, "CNI_PATH=/none",
		"CNI_NETNS=/none", "CNI_NETNS_OVERRIDE=1", "CNI_ARGS=K8S_POD_NAMESPACE=default;K8S_POD_NAME=" + b.pod,
	}
	cmd.Stdin = strings.NewReader(ipamConfig(fmt.Sprintf(`%s,"configuration_path":%q,"kubernetes":{"kubeconfig":%q}`,
		b.keys, s.flatFile, s.AdminKubeconfig)))
	out, err := cmd.Output()
	if err != nil || verb != "ADD" {
		if err != nil {
			err = fmt.Errorf("%s of %s: %w: %s", verb, b.pod, err, out)
		}
		return err
	}
	var result struct {
		IPs []struct{ Address netip.Prefix }
	}
	err = json.Unmarshal(out, &result)
	for _, ip := range result.IPs {
		b.addresses = append(b.addresses, ip.Address.Addr().String())
	}
	return err
}

func (s scene) add(pod, ifName, keys string) *sandbox {
	b := s.newSandbox(pod, ifName, keys)
	testenv.Must(s, s.call("ADD", b))
	return b
}

// report lists the sandbox's addresses on its pod, which then runs.
func (s scene) report(b *sandbox) {
	status := fmt.Sprintf(`[{"interface":"eth0","ips":["10.42.0.9"]},{"interface":%q,"ips":%s}]`,
		b.ifName, testenv.Value(json.Marshal(b.addresses)))
	s.patch(podPath(b.pod), fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, device.NetworkStatusAnnotation, status))
	s.ReportStatus(s, podPath(b.pod), running)
}

func (s scene) start(pod, node, keys string) *sandbox {
	s.createPod(pod, node)
	b := s.add(pod, "net1", keys)
	s.report(b)
	return b
}

// leak gives an address to a pod that the API server does not have.
func (s scene) leak(pod, keys string) { s.add(pod, "net1", keys) }

func (s scene) ledger() *Ledger { return testenv.Value(Read(s.Context(), s.Admin, s.namespace)) }

// books gives the entries as ADDRESS=POD, and the reservations as NAME=POD.
func (s scene) books() (entries, reservations []string) {
	l := s.ledger()
	for _, e := range l.entries {
		entries = append(entries, e.address.String()+"="+strings.TrimPrefix(e.Pod, "default/"))
	}
	for _, r := range l.reservations {
		reservations = append(reservations, r.Metadata.Name+"="+strings.TrimPrefix(r.Spec.Pod, "default/"))
	}
	return entries, reservations
}

func (s scene) want(wantEntries, wantReservations string) {
	s.Helper()
	entries, reservations := s.books()
	if got := strings.Join(entries, " "); got != wantEntries {
		s.Errorf("the pools have %q, want %q", got, wantEntries)
	}
	if got := strings.Join(reservations, " "); got != wantReservations {
		s.Errorf("the reservations are %q, want %q", got, wantReservations)
	}
}

func (s scene) wantBoth(want string) {
	s.Helper()
	s.want(want, want)
}

func (s scene) sweep() string {
	s.Helper()
	var log strings.Builder
	testenv.Must(s, (&sweeper{admin: s.Admin, namespace: s.namespace, log: &log}).sweep(s.Context(), 0))
	return log.String()
}

// sweepWith calls before ahead of each of the sweep's requests, given as "METHOD PATH?QUERY".
// If that returns false, the request fails.
func (s scene) sweepWith(before func(request string) bool) error {
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := testenv.Value(io.ReadAll(r.Body))
		if !before(r.Method + " " + r.RequestURI) {
			http.Error(w, "cut off", http.StatusServiceUnavailable)
			return
		}
		answer, err := s.Admin.Send(context.Background(), r.Method, r.RequestURI, r.Header.Get("Content-Type"), body)
		if err != nil {
			http.Error(w, err.Error(), max(kube.Code(err), http.StatusBadRequest))
		}
		_, _ = w.Write(answer)
	}))
	defer relay.Close()
	client := s.Client(s, filepath.Join(testenv.WriteFiles(s, map[string]string{"k": `{current-context: c,
		contexts: [{name: c, context: {cluster: c, user: u}}],
		clusters: [{name: c, cluster: {server: "` + relay.URL + `"}}], users: [{name: u, user: {token: t}}]}`}), "k"))
	return (&sweeper{admin: client, namespace: s.namespace, log: io.Discard}).sweep(s.Context(), 0)
}

// sweepAround runs meanwhile ahead of the nth request that starts so.
func (s scene) sweepAround(nth int, start string, meanwhile func()) {
	s.Helper()
	testenv.Must(s, s.sweepWith(func(request string) bool {
		if strings.HasPrefix(request, start) {
			if nth--; nth == 0 {
				meanwhile()
			}
		}
		return true
	}))
	if nth > 0 {
		s.Fatalf("the sweep made too few requests %q", start)
	}
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
