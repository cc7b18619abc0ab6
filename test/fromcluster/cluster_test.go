package fromcluster

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

type scenes struct {
	*cluster.Cluster
	admin []string
}

// The scenes share one boot, and each builds on those before it.
func TestInitFromARealCluster(t *testing.T) {
	testenv.Tools(t, "kubectl")
	c := cluster.Start(t)
	s := scenes{c, []string{"--kubeconfig", c.AdminKubeconfig}}
	stranger := []string{"--kubeconfig", c.Kubeconfig(t, "stranger")}

	newUser(t).fails(s.admin, "has no CRD for NADs", "netlayer init")
	newUser(t).fails(stranger, "has no CRD for NADs")
	c.Kubectl(t, "", "create", "-f", testenv.Repo(t, "layers/common", device.ClusterDir, "crd.json"))
	testenv.Wait(t, func() error { return c.Admin.Get(t.Context(), kube.NADs, nil) })
	newUser(t).fails(s.admin, "has no NADs;")
	c.Kubectl(t, "", "apply", "-f", "testdata/cluster.yaml")
	testenv.Must(t, c.Admin.Delete(t.Context(), kube.NADPath("plant", "old"), ""))

	t.Run("what a user gets", s.golden)
	t.Run("the build has the cluster's NADs", s.build)
	t.Run("ways in", s.waysIn)
	t.Run("no file is overwritten", s.overwriting)
	t.Run("platform", s.platform)
	t.Run("pages", s.pages)
	t.Run("corpus", s.corpus)

	c.Stop()
	newUser(t).fails(s.admin, "cannot reach", "connection refused", "check that it runs")
}

func (s scenes) golden(t *testing.T) {
	u := newUser(t)
	text := u.succeeds(s.admin...)
	for _, name := range []string{"netlayer.toml", "netlayer.nads.yaml", "netlayer.left-out.yaml"} {
		text += "-- " + name + " --\n" + u.read(name)
	}
	// make generate starts no cluster: run this test with NETLAYER_UPDATE=1.
	testenv.Golden(t, "testdata/init.txtar", text)
}

func sameJSON(a, b string) bool {
	var valueA, valueB any
	return a == b || json.Unmarshal([]byte(a), &valueA) == nil && json.Unmarshal([]byte(b), &valueB) == nil &&
		reflect.DeepEqual(valueA, valueB)
}

func (s scenes) build(t *testing.T) {
	u := newUser(t)
	testenv.WantText(t, u.succeeds(append(s.admin, "-n", "default", "-f", "my sites/a.toml")...),
		"netlayer try -f 'my sites/a.toml'\n")
	path := u.path("my sites/a.toml")
	testenv.WriteFile(t, path, strings.Replace(testenv.ReadFile(t, path), "# base", "base", 1))
	testenv.Run(t, testenv.Netlayer(t), "build", "--strict", "-f", path, "-o", u.path("out"))
	objects := testenv.Value(device.ReadObjects(filepath.Join(u.path("out"), "rootfs/networks", device.ObjectsPath)))
	var baked []string
	for _, object := range objects.Items {
		var live kube.NAD
		testenv.Must(t, s.Admin.Get(t.Context(), kube.NADPath("default", object.Metadata.Name), &live))
		if baked = append(baked, object.ID()); !sameJSON(object.Spec.Config, live.Spec.Config) {
			t.Errorf("baked %s for %s", object.Spec.Config, live.Spec.Config)
		}
	}
	if !slices.Equal(baked, []string{"default/cameras", "default/office"}) {
		t.Errorf("baked %q", baked)
	}
}

func (s scenes) waysIn(t *testing.T) {
	admin := testenv.ReadFile(t, s.AdminKubeconfig)
	u := newUser(t)
	testenv.WriteFile(t, filepath.Join(u.home, ".kube/config"), admin)
	u.succeeds()

	first := kubeconfig(t, "server: "+bystander(t).String(), "")[1]
	newUser(t, "KUBECONFIG=absent:"+first+":"+s.AdminKubeconfig).succeeds("--context", "test")

	server := regexp.MustCompile(`cluster: \{(server: "https://(.*)".*)\}\}`).FindStringSubmatch(admin)
	token := strings.TrimSpace(s.Kubectl(t, "", "create", "token", "reader", "-n", "plant"))
	reader := kubeconfig(t, server[1], "token: "+token)
	newUser(t).fails(reader, "of all namespaces", "plant:reader", "name yours with --namespace")
	newUser(t).fails(append(reader, "-n", "plant,default"), `the NADs of "default"`, "ask for that right")
	testenv.WantText(t, newUser(t).succeeds(append(reader, "-n", "plant", "-n", "plant")...), "Read 5 NADs")
	newUser(t).fails(append(s.admin, "-n", "plant,plnat"), `no NADs in a namespace "plnat"`)
	newUser(t).fails(kubeconfig(t, server[1], "token: expired"), "refused your credentials", "log in again")
	newUser(t).fails(kubeconfig(t, server[1], ""), "system:anonymous", "log in")

	proxy, used := tunnelTo(t, server[2])
	newUser(t).succeeds(append(kubeconfig(t, server[1]+", proxy-url: "+proxy, plugin(
		`echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", `+
			`"status": {"token": "`+token+`"}}'`)), "-n", "plant")...)
	if !used.Load() {
		t.Error("the proxy was passed by")
	}
}

// tunnelTo is an HTTP proxy that leads to one address only.
func tunnelTo(t *testing.T, address string) (url string, used *atomic.Bool) {
	used = new(atomic.Bool)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		used.Store(true)
		far := testenv.Value(net.Dial("tcp", address))
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, used
}

func (s scenes) overwriting(t *testing.T) {
	for _, name := range []string{"netlayer.toml", "netlayer.nads.yaml", "netlayer.left-out.yaml"} {
		u := newUser(t)
		testenv.WriteFile(t, u.path(name), "mine")
		result := u.init(s.admin...)
		if left := testenv.Value(os.ReadDir(u.dir)); result.Status != 1 || len(left) != 1 || u.read(name) != "mine" {
			t.Errorf("got %v, and the files %v", result, left)
		}
		testenv.WantText(t, result.Stderr, name+" exists")
	}
}

// platform gives the cluster the signs that kubeadm, a kubelet and MicroShift leave.
func (s scenes) platform(t *testing.T) {
	want := func(note, keys string) {
		t.Helper()
		u := newUser(t)
		testenv.WantText(t, u.succeeds(s.admin...), note)
		testenv.WantText(t, u.read("netlayer.toml"), keys)
	}
	runs := func(node, runtime string) {
		s.ReportStatus(t, kube.Nodes+"/"+node, `{"nodeInfo": {"containerRuntimeVersion": "`+runtime+`"}}`)
	}
	s.Kubectl(t, "", "create", "configmap", "-n", "kube-system", "kubeadm-config")
	runs(cluster.NodeName, "cri-o://1.34.0")
	want("The platform is kubeadm, with crio.", "\nplatform = \"kubeadm\"\nruntime = \"crio\"\n")
	s.AddNode(t, "node-2")
	runs("node-2", "containerd://2.1.0")
	want("Could not tell the runtime", "\n# runtime = ")
	s.Kubectl(t, "", "create", "configmap", "-n", "kube-public", "microshift-version")
	want("The platform is MicroShift.", "\nplatform = \"microshift\"\n")
}

func (s scenes) create(t *testing.T, metadata device.Metadata, config string) error {
	return s.Admin.Create(t.Context(), strings.TrimSuffix(kube.NADPath(metadata.Namespace, ""), "/"), device.Object{
		APIVersion: device.NADAPIVersion,
		Kind:       device.KindNAD,
		Metadata:   metadata,
		Spec:       device.NADSpec{Config: config},
	}, nil)
}

func (s scenes) pages(t *testing.T) {
	s.CreateNamespace(t, "many")
	for i := range 260 {
		testenv.Must(t, s.create(t, device.Metadata{Name: fmt.Sprint("n", i), Namespace: "many"}, "{"))
	}
	out := newUser(t).succeeds(append(s.admin, "-n", "many")...)
	testenv.WantText(t, out, "Read 260 NADs", "260 errors, 0 warnings, which netlayer check lists")
	if !strings.HasSuffix(out, "mend the errors until this passes:\n  netlayer check\n") {
		t.Error(out)
	}
}

func (s scenes) corpus(t *testing.T) {
	var live []nad.Network
	args := s.admin
	for i, file := range testenv.Value(filepath.Glob(testenv.Corpus(t, "real", "*.y*ml"))) {
		set, _ := nad.FromPaths(t.Context(), &source.Files{}, []string{file}, nad.Options{})
		for j, n := range set.Networks {
			n.Namespace = fmt.Sprintf("corpus-%d-%d", i, j)
			s.CreateNamespace(t, n.Namespace)
			metadata := device.Metadata{
				Name:        n.Name,
				Namespace:   n.Namespace,
				Labels:      n.Labels,
				Annotations: n.Annotations,
			}
			if err := s.create(t, metadata, n.Config); kube.Code(err) == http.StatusUnprocessableEntity {
				t.Logf("no cluster can hold a NAD of %s: %v", filepath.Base(file), err)
			} else {
				testenv.Must(t, err)
				live, args = append(live, n), append(args, "-n", n.Namespace)
			}
		}
	}
	u := newUser(t)
	t.Log(u.succeeds(args...))
	var files source.Files
	written, findings := spec.Load(&files, u.path("netlayer.toml"))
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	set, _ := nad.FromSpec(t.Context(), &files, written)
	if len(live) == 0 || len(set.Networks) != len(live) {
		t.Errorf("got %d NADs of %d", len(set.Networks), len(live))
	}
	for _, want := range live {
		if !slices.ContainsFunc(set.Networks, func(got nad.Network) bool {
			return got.ID() == want.ID() && sameJSON(got.Config, want.Config) && maps.Equal(got.Labels, want.Labels) &&
				maps.Equal(got.Annotations, want.Annotations)
		}) {
			t.Errorf("%s did not come back", want.Tree.Pos)
		}
	}
}
