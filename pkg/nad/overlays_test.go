package nad_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

// withBase adds a base of the networks lan and wan.
func withBase(files map[string]string) map[string]string {
	all := map[string]string{
		"k/base/kustomization.yaml": "resources: [nads.yaml]\n",
		"k/base/nads.yaml":          manifest("lan") + "---\n" + manifest("wan"),
	}
	maps.Copy(all, files)
	return all
}

func TestKustomizedValuesLeadBackToTheirFiles(t *testing.T) {
	const patch = header +
		"metadata: {name: wan}\nspec:\n  config: |\n    {\"cniVersion\": \"1.0.0\",\n     \"type\": \"macvlan\"}\n"
	for name, c := range map[string]struct{ keys, want string }{
		"unpatched":  {"", "k/base/nads.yaml:13:44"},
		"patch file": {"patches: [{path: patch.yaml}]", "k/site/patch.yaml:7:14"},
		"component":  {"components: [../part]", "k/part/patch.yaml:7:14"},
		"inline": {
			"patches:\n- patch: |\n    " + strings.ReplaceAll(patch, "\n", "\n    "), "k/site/kustomization.yaml:12:18",
		},
		"JSON patch": {
			"patches:\n- target: {name: wan}\n  patch: |-\n    - op: replace\n      path: /spec/config\n" +
				"      value: '{\"type\": \"vlan\"}'", "k/site/kustomization.yaml:9:24",
		},
		"built-in": {"transformers: [builtin.yaml]", "k/site/patch.yaml:7:14"},
	} {
		t.Run(name, func(t *testing.T) {
			set, findings := read(t, withBase(map[string]string{
				"k/site/kustomization.yaml": "resources: [../base]\nnamespace: lab\nnamePrefix: north-\n" + c.keys,
				"k/site/patch.yaml":         patch,
				"k/site/builtin.yaml": "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, " +
					"path: patch.yaml}",
				"k/part/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" +
					"patches: [{path: patch.yaml}]",
				"k/part/patch.yaml": patch,
			}), "k/site/kustomization.yaml")
			wantFindings(t, findings)
			wantNetworks(t, set, "lab/north-lan", "lab/north-wan")
			lan, wan := set.Networks[0], set.Networks[1]
			for want, got := range map[string]source.Position{
				c.want:                           wan.ConfigTree.At("type"),
				"k/base/nads.yaml:6:44":          lan.ConfigTree.At("type"),
				"k/base/nads.yaml:11:9":          wan.Tree.At("metadata", "name"),
				"k/site/kustomization.yaml:2:12": wan.Tree.At("metadata", "namespace"),
			} {
				if got.String() != want {
					t.Errorf("got %s, want %s", got, want)
				}
			}
		})
	}
}

func TestKustomizationBakesNoBookkeeping(t *testing.T) {
	set, findings := read(t, map[string]string{
		"kustomization.yml": utf16(t, unicode.LittleEndian,
			"resources: [lan.yaml]\r\ncommonAnnotations: {mine: kept}\r\nbuildMetadata: [originAnnotations, "+
				"transformerAnnotations, managedByLabel]\r\nconfigMapGenerator: [{name: c, files: [k=blob]}]\r\n"),
		"lan.yaml":      utf16(t, unicode.LittleEndian, manifest("lan")),
		"unlisted.yaml": manifest("unlisted"),
		"blob":          "\x00\xff",
	}, "kustomization.yml")
	wantFindings(t, findings)
	wantNetworks(t, set, "default/lan")
	if lan := set.Networks[0]; lan.Config != config || lan.Labels != nil ||
		!maps.Equal(lan.Annotations, map[string]string{"mine": "kept"}) {
		t.Errorf("got %+v", lan)
	}
}

func TestOverlaysOfOneBaseInASpec(t *testing.T) {
	files := withBase(map[string]string{
		"k/a/kustomization.yaml": "resources: [../base]\n",
		"k/b/kustomization.yaml": "resources: [../base]\n",
	})
	set, findings := readSpec(t, `manifests = ["k"]`, files)
	wantFindings(t, findings)
	wantNetworks(t, set, "default/lan", "default/wan")

	files["k/b/kustomization.yaml"] += "labels: [{pairs: {site: b}}]\nsecretGenerator: [{name: s, literals: [a=b]}]\n"
	_, findings = readSpec(t, `manifests = ["k"]`, files)
	wantFindings(t, findings,
		"k/b/kustomization.yaml:3:18 error manifest-secret",
		"k/base/nads.yaml:4:9 error kustomize-overlays",
		"k/base/nads.yaml:11:9 error kustomize-overlays",
	)
}

func TestFaultsOfAKustomization(t *testing.T) {
	for text, want := range map[string]string{
		"resources:\n- gone.yaml":                     "k/site/kustomization.yaml:2:3 error kustomize-build",
		"resources:\n- ../site":                       "k/site/kustomization.yaml:2:3 error kustomize-build",
		"resources:\n- ..":                            "k/site/kustomization.yaml:2:3 error kustomize-build",
		"resources:\n- ../base/nads.yaml":             "k/site/kustomization.yaml:2:3 error kustomize-build",
		"resources:\n- ../base\n- twin.yaml":          "k/site/kustomization.yaml:3:3 error kustomize-build",
		"namespace: x\nresorces: []":                  "k/site/kustomization.yaml:2:1 error kustomize-build",
		"namespace: x\nresources: 3":                  "k/site/kustomization.yaml:2:1 error kustomize-build",
		"":                                            "k/site/kustomization.yaml error kustomize-build",
		"resources: [bad.yaml]":                       "k/site/bad.yaml:2:1 error yaml-syntax",
		"patches:\n- patch: |\n    a: 1\n    b: c: d": "k/site/kustomization.yaml:4:9 error yaml-syntax",
	} {
		t.Run(text, func(t *testing.T) {
			_, findings := read(t, withBase(map[string]string{
				"k/site/kustomization.yaml": text, "k/site/twin.yaml": manifest("lan"), "k/site/bad.yaml": "a:\n\tb: 1",
			}), "k/site")
			wantFindings(t, findings, want)
		})
	}
}

// trap puts programs on PATH that only record that they ran.
func trap(t *testing.T) (program string, ran func() bool) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"git", "helm", "docker", "fn"} {
		if err := os.WriteFile(dir+"/"+name, []byte("#!/bin/sh\n: >'"+dir+"/ran'\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	return dir + "/fn", func() bool {
		_, err := os.Stat(dir + "/ran")
		return err == nil
	}
}

func TestKustomizationFetchesAndRunsNothing(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, manifest("remote"))
	}))
	defer server.Close()
	program, ran := trap(t)
	fill := strings.NewReplacer("URL", server.URL+"/x.yaml", "HOST", server.Listener.Addr().String(), "PROGRAM",
		program, "BUILTIN", "apiVersion: builtin, metadata: {name: p}")
	files := func(text string) map[string]string {
		return map[string]string{
			"k/kustomization.yaml":       fill.Replace(text),
			"k/inner/kustomization.yaml": fill.Replace("resources: ['URL']"),
			"k/builtin.yaml": fill.Replace(
				"{kind: List, items: [{BUILTIN, kind: PatchTransformer, PATH: 'URL'}]}"),
			"k/fn.yaml": fill.Replace("{apiVersion: x/v1, kind: Fn, metadata: {name: f, " +
				"annotations: {config.kubernetes.io/function: 'exec: {path: PROGRAM}'}}}"),
			"k/changed/kustomization.yaml": fill.Replace(`{resources: [p.yaml], patches: [{target: {name: p}, patch: ` +
				`'[{op: add, path: /path, value: "URL"}]'}]}`),
			"k/changed/p.yaml": fill.Replace("{BUILTIN, kind: PatchTransformer}"),
		}
	}
	for rule, texts := range map[string][]string{
		"kustomize-remote": {
			"resources: ['URL']", "Resources: ['HTTP://HOST/x']", "resources: [inner]", "bases: ['ssh://HOST/a/b']",
			"components: ['git@localhost:a/b']", "resources: ['git::URL']", "resources: ['file://PROGRAM']",
			"patches: [{path: 'URL'}]", "patchesStrategicMerge: ['URL']", "patchesJson6902: [{path: 'URL'}]",
			"crds: ['URL']", "configurations: ['URL']", "openapi: {path: 'URL'}", "replacements: [{path: 'URL'}]",
			"configMapGenerator: [{name: c, files: ['k=URL']}]", "secretGenerator: [{name: c, envs: ['URL?a=b']}]",
			"generators: ['URL']", "validators: [builtin.yaml]", "transformers: [changed]",
			`transformers: ['{BUILTIN, kind: ReplacementTransformer, replacements: [{path: "URL"}]}']`,
		},
		"kustomize-plugin": {
			"generators: [fn.yaml]", "transformers: [fn.yaml]", "helmCharts: [{name: c, repo: 'URL'}]",
			"generators: ['{BUILTIN, kind: HelmChartInflationGenerator, name: c}']",
		},
	} {
		for _, text := range texts {
			_, findings := read(t, files(text), "k")
			if len(findings) != 1 || findings[0].Rule != rule || findings[0].Severity != source.Error ||
				requests.Load() > 0 || ran() {
				t.Fatalf("%s: %d requests, ran a program: %t, findings: %v", text, requests.Load(), ran(), findings)
			}
		}
	}

	t.Chdir(testenv.WriteFiles(t, files("generators: [fn.yaml]")))
	_, findings := nad.FromPaths(t.Context(), &source.Files{}, []string{"k"}, nad.Options{AllowRemote: true})
	if wantFindings(t, findings, "k/fn.yaml:1:26 error kustomize-plugin"); ran() {
		t.Error("allowing remote files let a program run")
	}
	set, findings := readSpec(t, "manifests = ['k']\nkustomize.allow_remote = true", files("resources: [inner]"))
	wantFindings(t, findings)
	wantNetworks(t, set, "default/remote")
}
