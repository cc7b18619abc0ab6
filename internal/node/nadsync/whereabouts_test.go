package nadsync_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

const (
	crds            = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"
	poolsCRD        = crds + "ippools.whereabouts.cni.cncf.io"
	reservationsCRD = crds + "overlappingrangeipreservations.whereabouts.cni.cncf.io"
	grantBinding    = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/netlayer-whereabouts"
)

var withWhereabouts = device.Description{Name: "plant", Whereabouts: true, RemoveLeftovers: true}

func (s testCluster) whereabouts(t *testing.T) {
	sync(t, boot(t, s.server(t), "1", nil))
	if err := s.Admin.Get(t.Context(), poolsCRD, nil); !kube.IsNotFound(err) {
		t.Fatalf("the CRD, after a layer that does not run whereabouts: %v", err)
	}
	layer := s.server(t).Boot(t, withWhereabouts)
	testenv.WantText(t, sync(t, layer), "pools in namespace kube-system")
	for _, namespace := range []string{"helm", "abandoned"} {
		s.CreateNamespace(t, namespace)
	}
	for _, scene := range []struct {
		name string
		run  func(*testing.T, *host.Layer)
	}{
		{"rights", s.whereaboutsRights},
		{"which namespace", s.whereaboutsNamespace},
		{"servers at once", s.whereaboutsRace},
		{"CRDs of an older one", s.whereaboutsOlderCRDs},
		{"the earlier DaemonSet", s.whereaboutsDaemonSet},
		{"clean-up", s.whereaboutsCleanUp},
	} {
		t.Run(scene.name, func(t *testing.T) { scene.run(t, layer) })
	}
}

func (s testCluster) remove(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		_, err := s.Admin.Send(t.Context(), http.MethodDelete, path, "", nil)
		if !kube.IsNotFound(err) {
			testenv.Must(t, err)
		}
	}
}

// forgetWhereabouts leaves no sign of any install but the CRDs.
func (s testCluster) forgetWhereabouts(t *testing.T) {
	t.Helper()
	s.remove(t, grantBinding, whereabouts.GrantPath)
	for _, namespace := range []string{"kube-system", "helm", "abandoned"} {
		s.remove(t, whereabouts.LeasePath(namespace), whereabouts.PoolsPath(namespace),
			"/apis/apps/v1/namespaces/"+namespace+"/daemonsets")
	}
}

func (s testCluster) createPool(t *testing.T, namespace, offset, pod string) {
	t.Helper()
	testenv.Must(t, s.Admin.Create(t.Context(), whereabouts.PoolsPath(namespace), poolObject(offset, pod), nil))
}

func poolObject(offset, pod string) json.RawMessage {
	return fmt.Appendf(nil, `{"apiVersion":"whereabouts.cni.cncf.io/v1alpha1","kind":"IPPool",
		"metadata":{"name":"10.5.0.0-23"},
		"spec":{"range":"10.5.0.0/23","allocations":{%q:{"id":"c","podref":"default/%s"}}}}`, offset, pod)
}

func (s testCluster) createLease(t *testing.T, namespace, year string) {
	t.Helper()
	testenv.Must(t, s.Admin.Put(t.Context(), whereabouts.LeasePath(namespace), json.RawMessage(
		`{"metadata":{"name":"whereabouts"},"spec":{"renewTime":"`+year+`-01-01T00:00:00.000000Z"}}`), nil))
}

func (s testCluster) whereaboutsRights(t *testing.T, layer *host.Layer) {
	const user = "netlayer:whereabouts"
	lease, leases := whereabouts.LeasePath("kube-system"), path.Dir(whereabouts.LeasePath("kube-system"))
	named := func(name string) []byte { return []byte(`{"metadata":{"name":"` + name + `"}}`) }
	send := func(as, method, path string, body []byte) error {
		node, contentType := s.Client(t, s.NodeKubeconfig), "application/json"
		if node.As = as; method == http.MethodPatch {
			contentType = "application/merge-patch+json"
		}
		_, err := node.Send(t.Context(), method, path, contentType, body)
		return err
	}
	testenv.Must(t, s.Admin.Create(t.Context(), leases, json.RawMessage(named("scheduler")), nil))
	s.remove(t, lease)
	testenv.Wait(t, func() error { return send(user, "PUT", lease, named("whereabouts")) })
	testenv.Must(t, send(user, "POST", whereabouts.PoolsPath("kube-system"), poolObject("1", "web")))
	testenv.Must(t, send("", "GET", whereabouts.PoolsPath("kube-system"), nil))

	for _, refused := range []struct {
		as, method, path string
		body             []byte
	}{
		{user, "PUT", leases + "/scheduler", named("scheduler")},
		{user, "PATCH", leases + "/scheduler", named("scheduler")},
		{user, "PUT", leases + "/new", named("new")},
		{user, "POST", leases, named("new")},
		{user, "DELETE", lease, nil},
		{user, "PUT", whereabouts.LeasePath("helm"), named("whereabouts")},
		{user, "PUT", "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/node-1", named("node-1")},
		{user, "POST", whereabouts.PoolsPath("helm"), poolObject("1", "web")},
		{user, "DELETE", whereabouts.PoolsPath("kube-system") + "/10.5.0.0-23", nil},
		{user, "GET", kube.Pods, nil},
		{user, "PATCH", whereabouts.GrantPath, []byte("{}")},
		{"", "PATCH", whereabouts.GrantPath, []byte("{}")},
		{"", "PUT", lease, named("whereabouts")},
		{"", "PATCH", whereabouts.PoolsPath("kube-system") + "/10.5.0.0-23", []byte("{}")},
		{"admin", "GET", "/version", nil},
		{"system:serviceaccount:kube-system:whereabouts", "GET", "/version", nil},
	} {
		if err := send(refused.as, refused.method, refused.path, refused.body); kube.Code(err) != http.StatusForbidden {
			t.Errorf("%s %s as %q: %v", refused.method, refused.path, refused.as, err)
		}
	}

	role := "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/roles/netlayer-whereabouts"
	s.remove(t, lease, role, grantBinding)
	testenv.Value(whereabouts.SetUp(t.Context(), s.Admin, layer))
	testenv.Wait(t, func() error { return send(user, "GET", lease, nil) })
}

func (s testCluster) whereaboutsNamespace(t *testing.T, layer *host.Layer) {
	s.CreatePod(t, "default", "holder", map[string]string{device.NetworkStatusAnnotation: `[{"ips":["10.5.1.2"]}]`})
	s.CreatePod(t, "default", "starting", nil)
	defer s.DeletePod(t, "default", "holder")
	defer s.DeletePod(t, "default", "starting")
	const image = "registry.example.com/whereabouts:v0.9.2"
	for _, c := range []struct {
		name          string
		earlier       func(*testing.T)
		want, refusal string
	}{
		{name: "none", earlier: func(*testing.T) {}, want: "kube-system"},
		{name: "a DaemonSet, and an unused Lease", want: "helm", earlier: func(t *testing.T) {
			s.createDaemonSet(t, "helm", "ipam", image)
			s.createLease(t, "abandoned", "2030")
		}},
		{name: "an init container that names another namespace", want: "helm", earlier: func(t *testing.T) {
			s.createDaemonSet(t, "kube-system", "ipam", "registry.example.com/plugins")
			testenv.Must(t, s.Admin.Patch(t.Context(), "/apis/apps/v1/namespaces/kube-system/daemonsets/ipam",
				json.RawMessage(`{"spec":{"template":{"spec":{"initContainers":[{"name":"i","image":"i",
				"env":[{"name":"WHEREABOUTS_NAMESPACE","value":"helm"}]}]}}}}`), nil))
		}},
		{name: "the later Lease", want: "helm", earlier: func(t *testing.T) {
			s.createLease(t, "abandoned", "2020")
			s.createLease(t, "helm", "2022")
			s.createLease(t, "kube-system", "2021")
		}},
		{name: "a pool alone", want: "helm", earlier: func(t *testing.T) { s.createPool(t, "helm", "1", "gone") }},
		{name: "the pool whose address a pod has", want: "helm", earlier: func(t *testing.T) {
			s.createPool(t, "abandoned", "2", "holder")
			s.createPool(t, "helm", "258", "holder")
			s.createPool(t, "kube-system", "258", "gone")
		}},
		{name: "pods in two", refusal: "abandoned (by pod default/starting), helm (by pod default/holder)",
			earlier: func(t *testing.T) {
				s.createPool(t, "abandoned", "2", "starting")
				s.createPool(t, "helm", "258", "holder")
			}},
		{name: "a pod in one, and a DaemonSet in another", refusal: "kube-system (by DaemonSet kube-system/ipam)",
			earlier: func(t *testing.T) {
				s.createPool(t, "helm", "258", "holder")
				s.createDaemonSet(t, "kube-system", "ipam", image)
			}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s.forgetWhereabouts(t)
			c.earlier(t)
			got, err := whereabouts.SetUp(t.Context(), s.Admin, layer)
			if c.refusal != "" {
				testenv.WantError(t, err, c.refusal, "delete the DaemonSet and end the pods")
			} else if testenv.Must(t, err); got != c.want {
				t.Errorf("chose %s, want %s", got, c.want)
			}
			if granted, _ := whereabouts.Namespace(t.Context(), s.Admin); granted != c.want {
				t.Errorf("the grant names %q, want %q", granted, c.want)
			}
		})
	}

	t.Run("a refusal holds up no other pod, and the choice then stays", func(t *testing.T) {
		layer := s.server(t).Boot(t, withWhereabouts)
		wait := start(t, layer, 0)
		awaitReason(t, layer, "several namespaces", true)
		s.remove(t, "/apis/apps/v1/namespaces/kube-system/daemonsets/ipam")
		wait()
		s.remove(t, whereabouts.PoolsPath("helm"))
		s.createPool(t, "abandoned", "258", "holder")
		testenv.WantText(t, sync(t, s.server(t).Boot(t, withWhereabouts)), "pools in namespace helm")
	})
	t.Run("a deleted namespace", func(t *testing.T) {
		testenv.Must(t, s.Admin.Patch(t.Context(), whereabouts.GrantPath,
			json.RawMessage(`{"metadata":{"annotations":{"`+whereabouts.NamespaceKey+`":"lost"}}}`), nil))
		_, err := whereabouts.SetUp(t.Context(), s.Admin, layer)
		testenv.WantError(t, err, "namespace lost was deleted", "kubectl create namespace lost")
	})
}

// whereaboutsRace holds back a server that has chosen, until another has seen other signs and finished.
func (s testCluster) whereaboutsRace(t *testing.T, layer *host.Layer) {
	s.forgetWhereabouts(t)
	chosen, overtaken := make(chan struct{}), make(chan struct{})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.URL.Path == path.Dir(whereabouts.GrantPath) {
			close(chosen)
			<-overtaken
		}
		body, err := s.Admin.Send(r.Context(), r.Method, r.URL.RequestURI(), r.Header.Get("Content-Type"),
			testenv.Value(io.ReadAll(r.Body)))
		if err != nil {
			w.WriteHeader(cmp.Or(kube.Code(err), http.StatusBadGateway))
		}
		_, _ = w.Write(body)
	}))
	defer proxy.Close()
	kubeconfig := path.Join(t.TempDir(), "kubeconfig")
	testenv.WriteFile(t, kubeconfig, `{clusters: [{cluster: {server: "`+proxy.URL+`"}}], users: [{user: {token: t}}]}`)

	slow := make(chan string, 1)
	go func() { slow <- fmt.Sprint(whereabouts.SetUp(t.Context(), s.Client(t, kubeconfig), layer)) }()
	select {
	case <-chosen:
	case early := <-slow:
		t.Fatalf("it ended without creating the grant: %s", early)
	}
	func() {
		defer close(overtaken)
		s.createPool(t, "helm", "1", "gone")
		testenv.Value(whereabouts.SetUp(t.Context(), s.Admin, layer))
	}()
	got := <-slow
	if granted, _ := whereabouts.Namespace(t.Context(), s.Admin); got != "helm<nil>" || granted != "helm" {
		t.Errorf("the slower server returned %s, and the grant names %s", got, granted)
	}
}

// whereaboutsOlderCRDs makes the two differences that the CRDs of 0.7.0 have.
func (s testCluster) whereaboutsOlderCRDs(t *testing.T, layer *host.Layer) {
	s.forgetWhereabouts(t)
	const spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec"
	for crd, patch := range map[string]string{
		poolsCRD: `[{"op":"remove","path":"` + spec +
			`/properties/allocations/additionalProperties/properties/ifname"}]`,
		reservationsCRD: `[{"op":"replace","path":"` + spec + `/required","value":["containerid"]}]`,
	} {
		testenv.Value(s.Admin.Send(t.Context(), "PATCH", crd, "application/json-patch+json", []byte(patch)))
	}
	s.createPool(t, "helm", "1", "gone")
	_, err := whereabouts.SetUp(t.Context(), s.Admin, layer)
	const pools = device.ClusterDir + "/whereabouts-pools.json"
	const reservations = device.ClusterDir + "/whereabouts-reservations.json"
	testenv.WantError(t, err, "drops ifname", "demands containerid", "apply -f "+pools, "apply -f "+reservations)
	if err := s.Admin.Get(t.Context(), whereabouts.GrantPath, nil); !kube.IsNotFound(err) {
		t.Errorf("the grant, which would end the nodes' use of the earlier install: %v", err)
	}
	s.Kubectl(t, "", "apply", "--validate=false", "-f", layer.Path(pools), "-f", layer.Path(reservations))
	testenv.WantText(t, sync(t, s.server(t).Boot(t, withWhereabouts)), "pools in namespace helm")
}

func (s testCluster) whereaboutsDaemonSet(t *testing.T, _ *host.Layer) {
	s.createDaemonSet(t, "helm", "ipam", "registry.example.com/whereabouts")
	worker := devicedir.New(t, platform.Kubeadm, s.join(t, "pooling"), "")
	for _, baked := range []bool{false, true, false} {
		sync(t, worker.Boot(t, device.Description{Name: "plant", Whereabouts: baked}))
		sync(t, s.server(t).Boot(t, withWhereabouts))
		if all := testenv.Value(nadsync.AllRunWhereabouts(t.Context(), s.Admin)); all != baked {
			t.Errorf("all nodes run it: %v, though the worker: %v", all, baked)
		}
		testenv.Must(t, s.Admin.Get(t.Context(), "/apis/apps/v1/namespaces/helm/daemonsets/ipam", nil))
	}
}

func (s testCluster) whereaboutsCleanUp(t *testing.T, layer *host.Layer) {
	s.forgetWhereabouts(t)
	s.createLease(t, "helm", "2020")
	s.createPool(t, "helm", "1", "gone")
	testenv.Value(whereabouts.SetUp(t.Context(), s.Admin, layer))
	s.Kubectl(t, "", "delete", "clusterrolebinding,clusterrole,rolebinding,role,lease", "--all-namespaces",
		"-l", "netlayer.github.io/origin=image")
	left := s.Kubectl(t, "", "get", "clusterrolebinding,clusterrole,rolebinding,role,lease,ippools", "-A", "-o", "name")
	if testenv.WantText(t, left, "/whereabouts\n", "/10.5.0.0-23\n"); strings.Contains(left, "netlayer") {
		t.Errorf("these are left:\n%s", left)
	}
}
