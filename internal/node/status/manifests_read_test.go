package status

import (
	"os"
	"path"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func nad(metadata string) string {
	return "{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {" + metadata + "}}\n"
}

func bootWith(t *testing.T, platform *platform.Platform, files map[string]string) *host.Layer {
	m := devicedir.New(t, platform, "", "")
	layer := m.Boot(t, device.Description{})
	for file, content := range files {
		m.Write(t, file, content)
	}
	return layer
}

func wantFound(t *testing.T, layer *host.Layer, want ...string) {
	t.Helper()
	var got []string
	for _, object := range findManifestObjects(layer) {
		text := object.ID() + " in " + object.File
		if object.Deleted {
			text = "deleted " + text
		}
		got = append(got, text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestWhereMicroShiftLooks(t *testing.T) {
	files := map[string]string{
		"/etc/microshift/manifests/unlisted.yaml": nad("name: unlisted"),
		"/etc/microshift/manifests.d/bare/n.yaml": nad("name: bare"),
	}
	for _, file := range []string{
		"/usr/lib/microshift/manifests/kustomization.yaml", "/usr/lib/microshift/manifests.d/a/kustomization.yml",
		"/etc/microshift/manifests/Kustomization", "/etc/microshift/manifests/delete/kustomization.yaml",
		"/etc/microshift/manifests.d/b/kustomization.yaml", "/etc/microshift/manifests.d/delete/c/kustomization.yaml",
		"/opt/apps/d/kustomization.yaml",
	} {
		files[file], files[path.Dir(file)+"/n.yaml"] = "resources: [n.yaml, absent, .]", nad("name: lan")
	}
	usual := []string{
		"default/lan in /usr/lib/microshift/manifests/n.yaml",
		"default/lan in /usr/lib/microshift/manifests.d/a/n.yaml",
		"default/lan in /etc/microshift/manifests/n.yaml",
		"deleted default/lan in /etc/microshift/manifests/delete/n.yaml",
		"default/lan in /etc/microshift/manifests.d/b/n.yaml",
		"deleted default/lan in /etc/microshift/manifests.d/delete/c/n.yaml",
	}
	wantFound(t, bootWith(t, platform.MicroShift, files), usual...)
	wantFound(t, bootWith(t, platform.Kubeadm, files))

	files["/etc/microshift/config.yaml"] = "manifests: {kustomizePaths: [/opt/apps/*]}"
	files["/etc/microshift/config.d/10-other.yaml"] = "dns: {baseDomain: example.com}"
	wantFound(t, bootWith(t, platform.MicroShift, files), "default/lan in /opt/apps/d/n.yaml")
	files["/etc/microshift/config.d/20/off.yaml"] = "manifests: {kustomizePaths: []}"
	wantFound(t, bootWith(t, platform.MicroShift, files))
	files["/etc/microshift/config.d/30-reset.yaml"] = "manifests: {kustomizePaths: null}"
	wantFound(t, bootWith(t, platform.MicroShift, files), usual...)
}

func TestNamesAreThoseThatKustomizeGives(t *testing.T) {
	const dir = "/etc/microshift/manifests"
	for _, top := range []string{"", "namespace: outer\nnamePrefix: site-\n"} {
		layer := bootWith(t, platform.MicroShift, map[string]string{
			dir + "/kustomization.yaml": top +
				"resources: [list.json, many.yaml]\nbases: [../base]\ncomponents: [part]",
			dir + "/list.json": `{"apiVersion":"v1","kind":"List",` +
				`"items":[{"apiVersion":"k8s.cni.cncf.io/v1","kind":"NetworkAttachmentDefinition",` +
				`"metadata":{"name":"listed"}}]}`,
			dir + "/many.yaml": "---\n---\n" + nad("name: a, namespace: own") +
				"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}\n---\n" + nad("name: b"),
			dir + "/part/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" +
				"resources: [n.yaml]",
			dir + "/part/n.yaml": nad("name: part"),

			"/etc/microshift/base/kustomization.yaml": "namespace: inner\nnamePrefix: p-\nnameSuffix: -s\n" +
				"resources: [n.yaml]",
			"/etc/microshift/base/n.yaml": nad("name: base, namespace: own"),
		})
		built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), layer.Path(dir))
		testenv.Must(t, err)
		var want, got []string
		for _, resource := range built.Resources() {
			if resource.GetKind() == device.KindNAD {
				want = append(want, resource.CurId().EffectiveNamespace()+"/"+resource.GetName())
			}
		}
		for _, object := range findManifestObjects(layer) {
			got = append(got, object.ID())
		}
		slices.Sort(got)
		if slices.Sort(want); len(want) != 5 || !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestWhereK3sLooks(t *testing.T) {
	const dir = "/var/lib/rancher/k3s/server/manifests"
	files := map[string]string{
		dir + "/skipped.yaml.skip": "",
		dir + "/broken.yaml":       "kind: [NetworkAttachmentDefinition",
		"/opt/site/n.yaml":         nad("name: linked"),
	}
	for _, name := range []string{"a.yaml", "deep/b.yml", "skipped.yaml", ".hidden.yaml", "a.yaml.bak"} {
		files[dir+"/"+name] = nad("name: lan, namespace: plant")
	}
	layer := bootWith(t, platform.K3s, files)
	testenv.Must(t, os.Symlink(layer.Path("/opt/site"), layer.Path(dir, "site")))
	testenv.Must(t, os.Symlink(".", layer.Path("/opt/site/loop")))
	wantFound(t, layer, "plant/lan in "+dir+"/a.yaml", "plant/lan in "+dir+"/deep/b.yml",
		"default/linked in "+dir+"/site/n.yaml")
}
