package nad_test

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

func TestNothingInAManifestsDirectoryVanishes(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{
		"lan.yaml":                  manifest("lan"),
		"docs/README.md":            "",
		"netlayer.schema.json":      `{"$schema": "x"}`,
		"empty.yaml":                "",
		"comment.yml":               "---\n# Source: chart\n",
		"none.json":                 `{"kind": "List", "items": []}`,
		"submodule/.git":            "",
		"idle/kustomization.yaml":   "namespace: lab\n",
		"k/kustomization.yaml":      "resources: [wan.yaml, empty.yaml, sub]\ncomponents: [edit]\n",
		"k/wan.yaml":                manifest("wan"),
		"k/empty.yaml":              "",
		"k/sub/kustomization.yaml":  "resources: []\n",
		"k/edit/kustomization.yaml": "kind: Component\ncommonAnnotations: {a: b}\n",
		"templates/b.yaml.j2":       "",
		"lan.yaml.j2":               "",
		"old.yaml.bak":              "",
		"docs/index.html.j2":        "",
	})
	t.Chdir(dir)
	for _, link := range []string{"shared", "gone.yaml", "NOTES.md", ".#lan.yaml"} {
		testenv.Must(t, os.Symlink("nowhere", link))
	}
	testenv.Must(t, syscall.Mkfifo("pipe.yaml", 0o600))
	_, findings := nad.FromPaths(t.Context(), &source.Files{}, []string{"."}, nad.Options{})
	wantFindings(t, findings, "gone.yaml warning file-unreadable")

	set, findings := readSpec(t, "manifests = ['"+dir+"']", nil)
	for i := range findings {
		findings[i].File = strings.TrimPrefix(findings[i].File, dir+"/")
	}
	wantNetworks(t, set, "default/wan", "default/lan")
	wantFindings(t, findings,
		"NOTES.md warning manifest-missing",
		"comment.yml warning manifest-empty",
		"empty.yaml warning manifest-empty",
		"gone.yaml error file-unreadable",
		"idle/kustomization.yaml warning manifest-empty",
		"k/empty.yaml warning manifest-empty",
		"k/sub/kustomization.yaml warning manifest-empty",
		"none.json warning manifest-empty",
		"pipe.yaml warning manifest-left-out",
		"shared error manifest-missing",
		"submodule warning manifest-empty",
		"templates/b.yaml.j2 warning template-unrendered",
	)
}

func TestMergeIsReportedExactlyWhereKubectlDiffers(t *testing.T) {
	testenv.Tools(t, "kubectl")
	cases := []string{
		"{<<: *north, namespace: south}", "{namespace: south, <<: *north}", "{namespace: north, <<: *north}",
		"{<<: [*north, *west]}", "{<<: *north, <<: *west}", "{namespace: north, <<: [*north, *west]}",
		"{namespace: west, <<: [*north, *west]}", "{<<: *north, namespace: south, <<: {name: a}}",
		"{<<: {namespace: south, <<: *west}}",
	}
	text := ""
	for _, metadata := range cases {
		text += "---\n" + header + "status: [&north {namespace: north}, &west {namespace: west}]\nmetadata: " +
			metadata + "\n"
	}
	set, findings := read(t, map[string]string{"f.yaml": text}, "f.yaml")
	kubectl := exec.Command("kubectl", "label", "--local", "--kubeconfig", os.DevNull, "-f", "f.yaml", "a=b", "-o",
		"jsonpath={.metadata.namespace} ")
	theirs := strings.Fields(testenv.Output(t, kubectl))
	reported := map[int]bool{}
	for _, f := range findings {
		reported[(f.Line-1)/5] = f.Rule == "manifest-merge-order"
	}
	for i, metadata := range cases {
		if ours := set.Networks[i].Namespace; reported[i] != (ours != theirs[i]) {
			t.Errorf("%s: we read %s and kubectl %s; findings: %v", metadata, ours, theirs[i], findings)
		}
	}
	if len(findings) != 4 {
		t.Errorf("got %v", findings)
	}
}

func TestADumpLosesItsOwners(t *testing.T) {
	type entries = map[string]string
	for name, c := range map[string]struct {
		uid                                  string
		labels, annotations                  entries
		labelsWritten, annotationsForTheTool entries
	}{
		"Flux": {
			labels: entries{
				"kustomize.toolkit.fluxcd.io/name": "a", "kustomize.toolkit.fluxcd.io/namespace": "b",
			},
			annotationsForTheTool: entries{"kustomize.toolkit.fluxcd.io/prune": "disabled"},
		},
		"Helm": {
			labels: entries{
				"app.kubernetes.io/managed-by": "Helm",
				"app.kubernetes.io/instance":   "a",
				"helm.toolkit.fluxcd.io/name":  "a",
			},
			annotations: entries{"meta.helm.sh/release-name": "a", "meta.helm.sh/release-namespace": "b"},
		},
		"Argo CD 2": {
			uid: "0c5e", labels: entries{"app.kubernetes.io/instance": "a"}, labelsWritten: entries{"site": "north"},
		},
		"Argo CD 3": {
			annotations:           entries{"argocd.argoproj.io/tracking-id": "a:b/c:d/e"},
			annotationsForTheTool: entries{"argocd.argoproj.io/sync-options": "Prune=false"},
		},
		"netlayer": {
			labels: entries{"netlayer.github.io/origin": "adopted"},
			annotations: entries{
				"netlayer.github.io/network": "default/lan", "netlayer.github.io/replaced-config": "{}",
			},
			annotationsForTheTool: entries{
				"k8s.v1.cni.cncf.io/resourceName": "example.com/nic", "netlayer.github.io/default-route": "never",
			},
		},
		"no dump": {
			labelsWritten: entries{"app.kubernetes.io/instance": "a", "app.kubernetes.io/managed-by": "plant-team"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			join := func(parts ...entries) string {
				all := entries{}
				for _, part := range parts {
					maps.Copy(all, part)
				}
				return string(testenv.Value(json.Marshal(all)))
			}
			metadata := "metadata: {name: lan, uid: '" + c.uid + "', labels: " + join(c.labels, c.labelsWritten) +
				", annotations: " + join(c.annotations, c.annotationsForTheTool) + "}\n"
			set, findings := read(t,
				map[string]string{"f": header + metadata + "---\napiVersion: v1\nkind: Namespace\n" + metadata}, "f")
			wantFindings(t, findings)
			for _, object := range []nad.Object{set.Networks[0].Object, set.Namespaces[0]} {
				if diff := cmp.Diff([]entries{c.labelsWritten, c.annotationsForTheTool},
					[]entries{object.Labels, object.Annotations}, cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("%s: %s", object.Kind, diff)
				}
			}
		})
	}
}

func TestJoinedWindowsFiles(t *testing.T) {
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	asJSON := func(name string) string {
		return `{"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition", "metadata": {"name": "` +
			name + `"}}`
	}
	for name, text := range map[string]string{
		"between.yaml": windows(manifest("a")) + "---\n" + windows(manifest("b")),
		"leading.yaml": windows("---\n"+manifest("a")) + windows("---\n"+manifest("b")),
		"comment.yaml": windows(manifest("a")+"---\n") + windows("# b\n"+manifest("b")),
		"utf16.yaml": utf16(t, unicode.LittleEndian, manifest("a")) +
			utf16(t, unicode.LittleEndian, "---\n"+manifest("b")),
		"lines.json":  windows(asJSON("a")+"\n") + windows(asJSON("b")),
		"no-end.json": windows(asJSON("a")) + windows(asJSON("b")),
	} {
		for _, path := range []string{name, "kustomization.yaml"} {
			if path != name && strings.HasSuffix(name, ".json") {
				continue // kustomize reads one JSON value from a file
			}
			t.Run(name+" as "+path, func(t *testing.T) {
				set, findings := read(t,
					map[string]string{name: text, "kustomization.yaml": "resources: [" + name + "]"}, path)
				wantFindings(t, findings)
				wantNetworks(t, set, "default/a", "default/b")
			})
		}
	}
	_, findings := read(t, map[string]string{"f": windows(manifest("a")) + windows(manifest("b"))}, "f")
	wantFindings(t, findings, "f:8:1 error manifest-repeated-key")
}

func TestColonsInPaths(t *testing.T) {
	set, findings := readSpec(t, `manifests = ["n:1", "k:1"]`, map[string]string{
		"n:1/10:30.yaml": manifest("lan"),
		"k:1/kustomization.yaml": `{resources: ["b:2"], patchesStrategicMerge: ["p:1.yaml"], transformers: ` +
			`["t:1.yaml", "[t]: 2.yaml"]}`,
		"k:1/b:2/kustomization.yaml": `resources: ["10:30.yaml"]`,
		"k:1/b:2/10:30.yaml":         manifest("wan"),
		"k:1/p:1.yaml":               strings.Replace(manifest("wan"), "bridge", "macvlan", 1),
		"k:1/t:1.yaml": "{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: p}, prefix: " +
			"a-, fieldSpecs: [{path: metadata/name}]}",
		"k:1/[t]: 2.yaml": "{apiVersion: builtin, kind: SuffixTransformer, metadata: {name: s}, suffix: " +
			"-z, fieldSpecs: [{path: metadata/name}]}",
	})
	wantFindings(t, findings)
	wantNetworks(t, set, "default/lan", "default/a-wan-z")
	if file := set.Networks[1].ConfigTree.At("type").File; file != "k:1/p:1.yaml" {
		t.Errorf("the patched type is placed in %s", file)
	}
}

func TestAPathClimbsOutOfALinkAsTheKernelDoes(t *testing.T) {
	t.Chdir(testenv.WriteFiles(t, map[string]string{
		"fleet/north/keep": "", "fleet/nads/a.yaml": manifest("a"), "nads/a.yaml": manifest("decoy"),
		"fleet/k/kustomization.yaml": "resources: [b.yaml]", "fleet/k/b.yaml": manifest("b"),
	}))
	testenv.Must(t, os.Symlink("fleet/north", "current"))
	for _, kustomization := range []string{"current/../k", "current/../k/kustomization.yaml"} {
		set, findings := nad.FromPaths(t.Context(), &source.Files{}, []string{"current/../nads", kustomization},
			nad.Options{})
		wantFindings(t, findings)
		wantNetworks(t, set, "default/a", "default/b")
	}
}
