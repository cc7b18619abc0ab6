package repositories_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/project"
)

func fluxAt(path, more string) string {
	return "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: k}\n" +
		"spec: {path: " + path + ", " + more + "}\n"
}

func configMap(name, data string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {" + data + "}}\n"
}

func TestFluxFillsInVariables(t *testing.T) {
	const (
		fromSettings = "postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}"
		andSecret    = "postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}, {kind: Secret, name: s}]}"
		handingDown  = `patches: [{target: {kind: Kustomization}, patch: "spec: {` + fromSettings + `}"}]`
	)
	with := func(more tree) tree {
		files := tree{"net/f.yaml": lanWith(`"vlan": ${VLAN}`)}
		maps.Copy(files, more)
		return files
	}
	wrong, doubtful := []string{"net/f.yaml:8 error value-range"}, []string{"net/f.yaml:8 warning value-range"}
	unrendered := []string{"net/f.yaml:8 warning template-unrendered"}
	inline := func(value string) string { return fluxAt("./net", "postBuild: {substitute: {VLAN: '"+value+"'}}") }
	checkLayouts(t, map[string]layout{
		"inline":        {with(tree{"ks.yaml": inline("5000")}), nil, wrong},
		"inline, sound": {with(tree{"ks.yaml": inline("50")}), nil, nil},
		"one of two": {
			with(tree{"ks.yaml": inline("50") + inline("5000") + fluxAt("net", "postBuild: {}")}),
			nil,
			wrong,
		},
		"from the parent": {with(tree{"ks.yaml": inline("${SITE_VLAN}")}), nil, nil},
		"not here":        {with(tree{"ks.yaml": fluxAt("net", andSecret)}), nil, nil},
		"no postBuild":    {with(tree{"ks.yaml": fluxAt("net", "")}), nil, unrendered},
		"another path":    {with(tree{"ks.yaml": fluxAt("other", fromSettings), "other/f.yaml": ""}), nil, unrendered},
		"from a ConfigMap": {
			with(
				tree{"ks.yaml": fluxAt("net", fromSettings), "v/v.yaml": configMap("settings", "VLAN: '5000'")},
			),
			nil,
			wrong,
		},
		"from a generator": {
			with(tree{
				"ks.yaml": fluxAt("net", fromSettings), "v/site.env": "VLAN=5000\n",
				"v/kustomization.yaml": "configMapGenerator: [{name: settings, envs: [site.env], " +
					"options: {disableNameSuffixHash: true}}]",
			}), nil, wrong,
		},
		"inline wins": {
			with(tree{"ks.yaml": configMap("settings", "VLAN: '5000'") +
				fluxAt(
					"net",
					"postBuild: {substitute: {VLAN: '5'}, substituteFrom: [{kind: ConfigMap, name: settings}]}",
				)}),
			nil, nil,
		},
		"each cluster its own": {
			with(tree{
				"a/ks.yaml": fluxAt("net", fromSettings), "a/v.yaml": configMap("settings", "VLAN: '5'"),
				"b/v.yaml": configMap("settings", "VLAN: '5000'"),
			}), nil, nil,
		},
		"each cluster that shares the Kustomization": {
			with(tree{
				"base/ks.yaml": fluxAt("net", fromSettings), "a/v.yaml": configMap("settings", "VLAN: '5'"),
				"b/v.yaml": configMap("settings", "VLAN: '5000'"),
			}), nil, wrong,
		},
		"a ConfigMap that is patched": {
			with(tree{
				"base/ks.yaml": fluxAt("net", fromSettings) + configMap("settings", "VLAN: '5000'"),
				"a/kustomization.yaml": "resources: [../base/ks.yaml]\n" +
					"patches: [{target: {kind: ConfigMap, name: settings}, patch: 'data: {VLAN: five}'}]",
			}), nil, doubtful,
		},
		"a Kustomization that is patched": {
			with(tree{
				"a/ks.yaml": inline("5000"), "a/kustomization.yaml": "resources: [ks.yaml]\n" + handingDown,
			}), nil, doubtful,
		},
		"filled in by the parent": {
			with(tree{
				"ks.yaml": fluxAt("apps", "postBuild: {substitute: {SITE: '5000'}}"), "apps/ks.yaml": inline("${SITE}"),
			}), nil, wrong,
		},
		"from outside the named directory": {
			with(tree{
				".git/HEAD": "", "ks.yaml": inline("5000") + fluxAt("other", ""), "other/f.yaml": faultyLAN,
				"net/kustomization.yaml": "resources: [f.yaml]",
			}), []string{"net"}, wrong,
		},
		"through a kustomization outside it": {
			with(tree{
				".git/HEAD": "", "ks.yaml": fluxAt("site", "postBuild: {substitute: {VLAN: '5000'}}"),
				"site/kustomization.yaml": "resources: [../net, f.yaml]", "site/f.yaml": faultyLAN,
				"net/kustomization.yaml": "resources: [f.yaml]",
			}), []string{"net"}, wrong,
		},
		"a Secret elsewhere may override": {
			with(tree{"ks.yaml": fluxAt("net", andSecret) + configMap("settings", "VLAN: '5000'")}), nil, doubtful,
		},
		"a Secret here is not shown": {
			with(tree{"ks.yaml": fluxAt("net", andSecret) + configMap("settings", "VLAN: '5000'") +
				"---\n{kind: Secret, metadata: {name: s}, stringData: {VLAN: hunter2}}"}), nil, nil,
		},
		"through the parent's patch": {
			with(tree{
				"ks.yaml":      fluxAt("apps", handingDown) + configMap("settings", "VLAN: '5000'"),
				"apps/ks.yaml": fluxAt("net", ""),
			}), nil, doubtful,
		},
		"through a kustomization's patch": {
			with(tree{
				"apps/kustomization.yaml": "resources: [ks.yaml]\n" + handingDown, "apps/ks.yaml": fluxAt("net", ""),
			}), nil, nil,
		},
		"a default": {
			tree{"ks.yaml": fluxAt("net", "postBuild: {}"), "net/f.yaml": lanWith(`"vlan": ${VLAN:=5000}`)}, nil, wrong,
		},
		"a default that may not hold": {
			tree{"ks.yaml": fluxAt("net", andSecret), "net/f.yaml": lanWith(`"vlan": ${VLAN:=5000}`)}, nil, doubtful,
		},
		"switched off": {
			tree{"ks.yaml": inline("5000"), "net/f.yaml": strings.Replace(lanWith(`"vlan": ${VLAN}`), "lan}",
				"lan, labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}}", 1)}, nil, unrendered,
		},
		"through kustomize, from outside its directory": {
			with(tree{
				"ks.yaml":              fluxAt("k", "postBuild: {substitute: {VLAN: '5000'}}"),
				"k/kustomization.yaml": "resources: [../net/f.yaml]\nnamePrefix: a-",
			}), nil, wrong,
		},
		"a fault beside a variable with no value": {
			tree{
				"ks.yaml":    fluxAt("net", andSecret),
				"net/f.yaml": lanWith(`"bridge": "${B}", "vlan": 5000`),
			},
			nil,
			wrong,
		},
		"a pod's fault beside one": {
			tree{
				"ks.yaml":    fluxAt("net", andSecret),
				"net/f.yaml": podAsking(`[{"name": "${NET}", "ips": ["${IP}"], "interface": "a/b"}]`),
			}, nil, []string{"net/f.yaml:6 error interface-name-invalid"},
		},
		"below a value that is JSON": {
			tree{
				"ks.yaml": fluxAt(
					"net",
					`postBuild: {substitute: {R: '{"dst": "192.0.2.0/24"}, {"dst": "10.1.0.0/16"}'}}`,
				),
				"net/f.yaml": lanWith(`"ipam": {"type": "static", "routes": [${R}]},` + "\n      " + `"vlan": 5000`),
			},
			nil,
			[]string{"net/f.yaml:9 error value-range"},
		},
		"a bond's link from a variable": {
			tree{
				"ks.yaml": fluxAt(
					"net",
					andSecret,
				),
				"net/g.yaml": podAsking(`[{"name": "vf", "interface": "${A}"}, {"name": "lan"}]`),
				"net/f.yaml": strings.Replace(
					lanWith(`"master": "a", "linkInContainer": true`),
					"bridge",
					"macvlan",
					1,
				),
			},
			nil,
			nil,
		},
		"replicas": {
			tree{
				"ks.yaml":    fluxAt("net", "postBuild: {substitute: {PODS: '9'}}"),
				"net/f.yaml": lanWith(`"ipam": {"type": "whereabouts", "range": "192.0.2.0/29"}`),
				"net/g.yaml": "apiVersion: apps/v1\nkind: StatefulSet\nspec:\n  replicas: ${PODS}\n" +
					"  template: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: lan}}}",
			}, nil, []string{"net/g.yaml:4 warning pool-too-small"},
		},
	})
}

func TestAFindingSaysWhereItsValueIsSet(t *testing.T) {
	findings := checkTree(t, tree{
		"net/f.yaml": lanWith(`"vlan": ${VLAN}`), "v.yaml": configMap("settings", "VLAN: '5000'"),
		"ks.yaml": fluxAt("net", "postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}"),
	}, project.CheckOptions{}).Findings
	if len(findings) != 1 || !strings.HasSuffix(findings[0].Message, "(with the value at v.yaml:2:70)") {
		t.Error(findings)
	}
}

func TestFluxLeadsToItsPath(t *testing.T) {
	elsewhere := tree{
		"clusters/a/ks.yaml": fluxAt("./apps", ""),
		"apps/ks.yaml":       fluxAt("net", ""),
		"net/f.yaml":         faultyLAN,
	}
	inNamespaces := func(ofPod string) tree {
		return tree{
			"ks.yaml":    fluxAt("net", "targetNamespace: plant") + fluxAt("pods", "targetNamespace: "+ofPod),
			"net/f.yaml": soundLAN, "pods/kustomization.yaml": "resources: [f.yaml]\nnamespace: overridden",
			"pods/f.yaml": podAsking("lan"),
		}
	}
	checkLayouts(t, map[string]layout{
		"out of the directory": {elsewhere, []string{"clusters/a"}, []string{"net/f.yaml:8 error value-type"}},
		"from a file":          {elsewhere, []string{"clusters/a/ks.yaml"}, []string{"net/f.yaml:8 error value-type"}},
		"from the root, not from beside it": {
			tree{
				"a/ks.yaml":    fluxAt("net", "postBuild: {}"),
				"a/net/x.yaml": "",
				"net/f.yaml":   lanWith(`"vlan": ${V}`),
			},
			nil,
			nil,
		},
		"not to the root for another source": {
			tree{
				"ks.yaml":  fluxAt("./", "sourceRef: {name: other}"),
				"a/f.yaml": soundLAN,
				"b/f.yaml": soundLAN,
			},
			nil,
			nil,
		},
		"all of a directory is one cluster's": {
			tree{"ks.yaml": fluxAt("./", "sourceRef: {name: flux-system}"), "a/f.yaml": soundLAN, "b/f.yaml": soundLAN},
			nil,
			[]string{"b/f.yaml:3 error network-duplicate"},
		},
		"the same namespace": {inNamespaces("plant"), nil, nil},
		"another namespace":  {inNamespaces("office"), nil, []string{"pods/f.yaml:6 warning network-unknown"}},
		"its patches are not carried out": {
			tree{
				"ks.yaml":    fluxAt("net", "patches: [{target: {kind: NetworkAttachmentDefinition}}]"),
				"net/f.yaml": faultyLAN,
			},
			nil,
			[]string{"net/f.yaml:8 warning value-type"},
		},
	})
}

func TestFluxDoesNotLeadOutOfTheRepository(t *testing.T) {
	files := tree{"net/f.yaml": faultyLAN, "repo/ks.yaml": fluxAt("net", "") + fluxAt("../net", "")}
	t.Chdir(filepath.Join(testenv.WriteFiles(t, files), "repo"))
	for range 2 {
		report, err := project.Check(t.Context(), project.CheckOptions{Paths: []string{"."}})
		if testenv.Must(t, err); report.Networks > 0 {
			t.Errorf("read %v", report.Findings)
		}
		testenv.Must(t, os.MkdirAll(".git", 0o755))
	}
}

// Any value of a network or a pod may come from a variable. With the value in the repository the findings are
// the same, on the same lines, and without it there is no new one.
func TestAnyValueMayBeAVariable(t *testing.T) {
	paths, _ := filepath.Glob("../../pkg/check/testdata/faults*/*.yaml")
	texts := map[string]string{}
	for _, path := range paths {
		texts[path] = testenv.ReadFile(t, path)
	}
	value := regexp.MustCompile(`": \[?"?([\w.:/-]+)["\s,}]`)
	findingsOf := func(t *testing.T, text, values string) []string {
		t.Helper()
		files := tree{"ks.yaml": fluxAt("net", "postBuild: {substitute: {"+values+"}}"), "net/f.yaml": text}
		return outline(checkTree(t, files, project.CheckOptions{}).Findings)
	}
	tried := 0
	for _, path := range paths {
		text := texts[path]
		places, plain := value.FindAllStringSubmatchIndex(text, -1), findingsOf(t, text, "")
		for _, at := range places {
			tried++
			written, changed := text[at[2]:at[3]], text[:at[2]]+"${V}"+text[at[3]:]
			if got := findingsOf(t, changed, "V: "+strconv.Quote(written)); !slices.Equal(got, plain) {
				t.Errorf("%s with %s from a variable: got %q, want %q", path, written, got, plain)
			}
			if got := findingsOf(t, changed, ""); len(plain) == 0 && len(got) > 0 {
				t.Errorf("%s with %s left open: got %q", path, written, got)
			}
		}
	}
	if tried < 100 {
		t.Errorf("only %d values were tried", tried)
	}
}
