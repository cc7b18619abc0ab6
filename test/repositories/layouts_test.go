// These tests check whole repositories, laid out as people keep them.
package repositories_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/source"
)

type tree = map[string]string

// lanWith has the settings on line 8.
func lanWith(settings string) string {
	return `apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata: {name: lan}
spec:
  config: |
    {
      "cniVersion": "1.0.0", "type": "bridge",
      ` + settings + `
    }
`
}

var soundLAN, faultyLAN = lanWith(`"mtu": 1500`), lanWith(`"mtu": "1500"`)

// podAsking has the annotation on line 6.
func podAsking(networks string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n  annotations:\n    k8s.v1.cni.cncf.io/networks: '" +
		networks + "'\n"
}

func checkTree(t *testing.T, files tree, options project.CheckOptions) *project.Report {
	t.Helper()
	t.Chdir(testenv.WriteFiles(t, files))
	if len(options.Paths) == 0 {
		options.Paths = []string{"."}
	}
	report, err := project.Check(t.Context(), options)
	testenv.Must(t, err)
	return report
}

func outline(findings source.Findings) (lines []string) {
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("%s:%d %s %s", f.File, f.Line, f.Severity, f.Rule))
	}
	return lines
}

// layout is a repository, and what checking the paths in it gives. With no paths, that is all of it.
type layout struct {
	files tree
	paths []string
	want  []string
}

func checkLayouts(t *testing.T, layouts map[string]layout) {
	t.Helper()
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			report := checkTree(t, l.files, project.CheckOptions{Paths: l.paths})
			if diff := cmp.Diff(l.want, outline(report.Findings)); diff != "" {
				t.Errorf("-want +got:\n%s%v", diff, report.Findings)
			}
		})
	}
}

func TestPublicLayoutsGetTheirVerdicts(t *testing.T) {
	const dir = "testdata/repositories"
	rows := strings.Split(strings.TrimSpace(testenv.ReadFile(t, dir+"/INDEX.tsv")), "\n")[1:]
	if entries, _ := os.ReadDir(dir); len(rows) != len(entries)-1 {
		t.Fatalf("%d rows for %d directories", len(rows), len(entries)-1)
	}
	for _, row := range rows {
		cells := strings.Split(row, "\t")
		report, err := project.Check(t.Context(), project.CheckOptions{Paths: []string{filepath.Join(dir, cells[0])}})
		if testenv.Must(t, err); (report.Err() != nil) != (cells[1] == "error") {
			t.Errorf("%s: want %s, got %v", cells[0], cells[1], report.Findings)
		}
	}
}

func TestWhatIsOnlyAWarningInADirectoryIsAnErrorWhenNamed(t *testing.T) {
	const kustomization = "k/kustomization.yaml"
	for name, c := range map[string]struct {
		files tree
		named string
		found []string
	}{
		"Helm":  {tree{"f.yaml": "{{- if .Values.on }}\n" + soundLAN + "{{- end }}\n"}, "", nil},
		"Jinja": {tree{"f.yaml": "{% for n in all %}\n" + soundLAN + "---\n" + soundLAN + "{% endfor %}\n"}, "", nil},
		"an action far above the fault": {
			tree{"f.yaml": "{{ include \"x\" (dict\n  \"a\" 1\n  \"b\" 2\n) }}\n" + soundLAN}, "", nil,
		},
		"Terraform":       {tree{"f.yaml": "%{ for n in all }\n" + soundLAN + "%{ endfor }\n"}, "", nil},
		"a Jinja comment": {tree{"f.yaml": "{# One for each site. #}\n" + soundLAN}, "", nil},
		"ytt": {
			tree{"f.yaml": "#@ load('@ytt:data', 'data')\n" + lanWith(`"vlan": (@= data.values.vlan @)`)}, "", nil,
		},
		"a name in braces": {
			tree{"f.yaml": strings.Replace(soundLAN, "{name: lan}", "{name: {name}}", 1)},
			"",
			[]string{"f.yaml:3 warning name-invalid"},
		},
		"a namespace that is given later": {
			tree{"f.yaml": strings.Replace(
				lanWith(`"name": "lan", "topology": "layer2", "netAttachDefName": "plant/lan"`),
				"bridge", "ovn-k8s-cni-overlay", 1)}, "", []string{},
		},
		"the CRD": {
			tree{"f.yaml": "kind: CustomResourceDefinition\nspec:\n\tnames: {kind: NetworkAttachmentDefinition}"},
			"",
			[]string{},
		},
		"a bare variable": {
			tree{"f.yaml": lanWith(`"vlan": ${VLAN}`)}, "", []string{"f.yaml:8 warning template-unrendered"},
		},
		"a quoted variable": {
			tree{"f.yaml": lanWith(`"ipam": {"type": "host-local", "subnet": "$NET"}`)}, "", []string{},
		},
		"a block of JSON": {
			tree{"f.yaml": lanWith(`{{ toJson .more }}`)}, "", []string{"f.yaml:8 warning template-unrendered"},
		},
		"CHANGEME": {
			tree{"f.yaml": lanWith(`"ipam": {"type": "host-local", "subnet": "CHANGEME_CIDR"},` +
				"\n      " + `"mtu": "<mtu>"`)},
			"",
			[]string{"f.yaml:8 warning address-invalid"},
		},
		"a bare blank": {tree{"f.yaml": lanWith(`"vlan": <VLAN ID>`)}, "", []string{"f.yaml:8 warning config-syntax"}},
		"a pod's blank": {
			tree{"f.yaml": podAsking("<your network>")}, "", []string{"f.yaml:6 warning networks-annotation-invalid"},
		},
		"another file": {tree{"f.yaml": "kind: Service\n\tspec: # k8s.v1.cni.cncf.io/networks\n"}, "", []string{}},
		"another encoding": {
			tree{"f.yaml": "kind: Service # caf\xe9\n"}, "", []string{"f.yaml:1 warning file-encoding"},
		},
		"a Namespace": {
			tree{"f.yaml": soundLAN + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: A.b, labels: [1]}}"},
			"",
			[]string{},
		},
		"a Namespace in a list": {
			tree{"f.yaml": "kind: List\nitems:\n- {apiVersion: v1, kind: Namespace, metadata: {name: A.b}}\n- " +
				strings.ReplaceAll(soundLAN, "\n", "\n  ")}, "", []string{},
		},
		"a kustomization of other things": {tree{kustomization: "resources: [gone.yaml]"}, "k", []string{}},
		"a kustomization of networks": {
			tree{kustomization: "resources: [f.yaml,\n gone.yaml]", "k/f.yaml": soundLAN},
			"k",
			[]string{kustomization + ":2 warning kustomize-build"},
		},
		"a kustomization that does not parse": {
			tree{kustomization: "resources: [f.yaml", "k/f.yaml": soundLAN}, kustomization, []string{},
		},
		"a broken part of a kustomization of networks": {
			tree{kustomization: "resources: [f.yaml, g.yaml]\nnamePrefix: a-", "k/f.yaml": soundLAN, "k/g.yaml": "\ta"},
			"k/g.yaml",
			[]string{"k/g.yaml:1 warning yaml-syntax"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.named == "" {
				c.named = "f.yaml"
			}
			if c.found == nil {
				c.found = []string{"f.yaml:1 warning template-unrendered"}
			}
			if got := outline(checkTree(t, c.files, project.CheckOptions{}).Findings); !slices.Equal(got, c.found) {
				t.Errorf("got %q, want %q", got, c.found)
			}
			for _, paths := range [][]string{{c.named}, {".", c.named}} {
				if report := checkTree(t, c.files, project.CheckOptions{Paths: paths}); report.Err() == nil {
					t.Errorf("%q gives no error: %v", paths, report.Findings)
				}
			}
			baking := maps.Clone(c.files)
			baking["netlayer.toml"] = "name = 'a'\nbase = 'registry.example.com/os:1'\nmanifests = ['.']\n"
			if report := checkTree(t, baking, project.CheckOptions{}); report.Err() == nil {
				t.Errorf("a spec would bake it: %v", report.Findings)
			}
		})
	}
}

func TestFaultsOfNetworksInADirectoryStayErrors(t *testing.T) {
	unparsed := strings.Replace(soundLAN, "  config", "\tconfig", 1)
	const patch = "patches: [{target: {name: lan}, patch: '- {op: replace, path: /spec/config, value: \"\"}'}]"
	checkLayouts(t, map[string]layout{
		"a file that does not parse": {tree{"f.yaml": unparsed}, nil, []string{"f.yaml:5 error yaml-syntax"}},
		"beside JSON in a comment":   {tree{"f.yaml": unparsed + "#{\n"}, nil, []string{"f.yaml:5 error yaml-syntax"}},
		"beside a script's variable": {
			tree{"f.yaml": "kind: ConfigMap\ndata: {a: 'echo ${A} {{ b }}'}\n---\n" + unparsed},
			nil,
			[]string{"f.yaml:8 error yaml-syntax"},
		},
		"in another encoding": {
			tree{"f.yaml": "# caf\xe9\n" + soundLAN},
			nil,
			[]string{"f.yaml:1 error file-encoding"},
		},
		"listed": {
			tree{"k/kustomization.yaml": "resources: [f.yaml]\nnamePrefix: a-", "k/f.yaml": unparsed},
			nil,
			[]string{"k/f.yaml:5 error yaml-syntax"},
		},
		"beside a blank": {
			tree{"f.yaml": lanWith(`"bridge": "CHANGEME", "mtu": "1500"`)}, nil, []string{"f.yaml:8 error value-type"},
		},
		"a comma beside a variable": {
			tree{"f.yaml": lanWith(`"bridge": "$BRIDGE",`)}, nil, []string{"f.yaml:8 error config-syntax"},
		},
		"beside a kustomization that does not list it": {
			tree{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": soundLAN, "b.yaml": faultyLAN},
			nil,
			[]string{"b.yaml:8 error value-type"},
		},
		"not if the kustomization's file is named": {
			tree{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": soundLAN, "b.yaml": faultyLAN},
			[]string{"kustomization.yaml"},
			nil,
		},
		"in a kustomization with a remote base": {
			tree{"k/kustomization.yaml": "resources: [f.yaml, 'https://example.com/x.yaml']", "k/f.yaml": faultyLAN},
			nil,
			[]string{"k/f.yaml:8 error value-type", "k/kustomization.yaml:1 warning kustomize-remote"},
		},
		"not if that may patch it": {
			tree{
				"k/kustomization.yaml": "resources: [f.yaml, 'https://example.com/x.yaml']\n" + patch,
				"k/f.yaml":             faultyLAN,
			}, nil, []string{"k/f.yaml:8 warning value-type", "k/kustomization.yaml:1 warning kustomize-remote"},
		},
		"not if it is patched": {
			tree{"k/kustomization.yaml": "resources: [f.yaml]\n" + patch, "k/f.yaml": faultyLAN},
			nil,
			[]string{"k/f.yaml:5 warning config-empty"},
		},
		"in a circle of kustomizations": {
			tree{
				"a/kustomization.yaml": "resources: [../b, f.yaml]", "b/kustomization.yaml": "resources: [../a]",
				"a/f.yaml": faultyLAN,
			}, nil, []string{"a/f.yaml:8 error value-type"},
		},
		"in a Component that is included": {
			tree{
				"c/kustomization.yaml": "kind: Component\nresources: [f.yaml]", "c/f.yaml": faultyLAN,
				"k/kustomization.yaml": "components: [../c]",
			}, nil, []string{"c/f.yaml:8 error value-type"},
		},
		"not in one alone": {
			tree{"c/kustomization.yaml": "kind: Component\nresources: [f.yaml]", "c/f.yaml": faultyLAN},
			[]string{"c"},
			[]string{"c/f.yaml:8 warning value-type"},
		},
		"not in a patch that nothing lists": {tree{"f.yaml": faultyLAN + "$patch: delete"}, nil, nil},
		"not in what SOPS encrypted": {
			tree{"f.yaml": lanWith("ENC[AES256_GCM,data:AA==]") + "sops: {version: 3.9.0}"}, nil, nil,
		},
		"in a chart's plain file": {
			tree{"c/Chart.yaml": "name: c", "c/templates/f.yaml": faultyLAN},
			nil,
			[]string{"c/templates/f.yaml:8 error value-type"},
		},
	})
}

func TestAValuesFileIsCheckedAroundItsVariables(t *testing.T) {
	values := func(mac string) tree {
		return tree{"values.yaml": "podAnnotations:\n  k8s.v1.cni.cncf.io/networks: |\n" +
			`    [{"name": "lan", "ips": ["${ADDRESS}"],` + "\n" + `      "mac": "` + mac + `"}]` + "\n"}
	}
	checkLayouts(t, map[string]layout{
		"sound":          {values("02:00:00:00:00:01"), nil, nil},
		"two variables":  {values("${MAC}"), nil, nil},
		"a fault beside": {values("02:00"), nil, []string{"values.yaml:4 warning mac-invalid"}},
	})
}

func TestEachSiteMayHaveItsOwnNetworkOfOneName(t *testing.T) {
	checkLayouts(t, map[string]layout{
		"two directories": {tree{"a/f.yaml": soundLAN, "b/f.yaml": lanWith(`"mtu": 9000`)}, nil, nil},
		"one directory": {
			tree{"a/f.yaml": soundLAN, "a/g.yaml": soundLAN}, nil, []string{"a/g.yaml:3 warning network-duplicate"},
		},
		"one kustomization": {
			tree{
				"k/kustomization.yaml": "resources: [a/f.yaml, b/f.yaml]",
				"k/a/f.yaml":           soundLAN,
				"k/b/f.yaml":           soundLAN,
			},
			nil,
			[]string{"k/b/f.yaml:3 error network-duplicate"},
		},
	})
}

func TestANetworkWithNoNamespaceMayBeAppliedToAny(t *testing.T) {
	checkLayouts(t, map[string]layout{
		"apart from the pod": {tree{"a/f.yaml": soundLAN, "b/p.yaml": podAsking("plant/lan")}, nil, nil},
		"beside it": {
			tree{
				"a/f.yaml": soundLAN,
				"a/p.yaml": podAsking("plant/lan"),
			},
			nil,
			[]string{"a/p.yaml:6 warning network-unknown"},
		},
	})
}

// A kustomization that only lists is read without kustomize, unless it is named.
func TestAListingGivesTheNamespacesThatKustomizeGives(t *testing.T) {
	for _, outer := range []string{"", "namespace: outer"} {
		files := tree{
			"k/kustomization.yaml":      "resources: [net, pod.yaml]\n" + outer,
			"k/net/kustomization.yaml":  "resources: [lan.yaml]\nnamespace: inner",
			"k/net/lan.yaml":            strings.Replace(soundLAN, "lan}", "lan, namespace: own}", 1),
			"k/pod.yaml":                podAsking("own/lan"),
			"k/other/kustomization.yml": "resources: []",
		}
		listed := checkTree(t, files, project.CheckOptions{}).Findings
		built := checkTree(t, files, project.CheckOptions{Paths: []string{"k"}}).Findings
		if len(built) != 1 || !slices.Equal(listed, built) {
			t.Errorf("listed: %v\nbuilt: %v", listed, built)
		}
	}
}

func TestAChartGetsTheCommandThatChecksIt(t *testing.T) {
	const template = "{{- if .Values.on }}\nkind: Service\n{{- end }}\n"
	files := tree{
		"my charts/a/Chart.yaml":                  "name: a",
		"my charts/a/charts/sub/Chart.yaml":       "name: sub",
		"my charts/a/templates/f.yaml":            template + soundLAN,
		"my charts/a/charts/sub/templates/f.yaml": template + soundLAN,
		"b/Chart.yaml":                            "name: b",
		"b/templates/f.yaml":                      template,
		"c/Chart.yaml":                            "# netlayer:ignore template-unrendered\nname: c",
		"c/templates/f.yaml":                      template + soundLAN,
	}
	for path, chart := range map[string]string{
		".": "'my charts/a'", "b": "b", "b/Chart.yaml": "b", "b/templates/f.yaml": "b",
	} {
		findings := checkTree(t, files, project.CheckOptions{Paths: []string{path}}).Findings
		if len(findings) != 1 || !strings.HasSuffix(findings[0].Message, "helm template "+chart+" | netlayer check -") {
			t.Errorf("%s: %v", path, findings)
		}
	}
}

func TestExcludedFilesArePassedOver(t *testing.T) {
	const spec = "name = 'a'\nbase = 'registry.example.com/os:1'\n"
	files := tree{
		"r/old/f.yaml": faultyLAN, "r/old/netlayer.toml": "name = 1", "r/deep/old/f.yaml": faultyLAN,
		"r/k/kustomization.yaml": "resources: [old.yaml, pod.yaml]\nnamePrefix: a-", "r/k/old.yaml": faultyLAN,
		"r/k/pod.yaml": podAsking("storage"), "r/service.yaml": "kind: Service",
	}
	filesOf := func(report *project.Report) (names []string) {
		for _, f := range report.Findings {
			names = append(names, f.File)
		}
		return slices.Compact(names)
	}
	for pattern, want := range map[string][]string{
		"old":       {"r/k/old.yaml"},
		"old*":      nil,
		"/old":      {"r/deep/old/f.yaml", "r/k/old.yaml"},
		"k/":        {"r/deep/old/f.yaml", "r/old/f.yaml", "r/old/netlayer.toml"},
		"**/*.yaml": {"r/old/netlayer.toml"},
	} {
		byFlag := checkTree(t, files, project.CheckOptions{Paths: []string{"r"}, Exclude: []string{pattern}})
		withSpec := maps.Clone(files)
		withSpec["r/netlayer.toml"] = spec + "check.exclude = ['" + pattern + "']"
		for _, report := range []*project.Report{byFlag, checkTree(t, withSpec, project.CheckOptions{})} {
			if got := filesOf(report); !slices.Equal(got, want) {
				t.Errorf("%s: findings in %q, want %q", pattern, got, want)
			}
		}
	}

	report := checkTree(t, files, project.CheckOptions{Paths: []string{"r", "r/old/f.yaml"}, Exclude: []string{"old*"}})
	if got := filesOf(report); !slices.Equal(got, []string{"r/old/f.yaml"}) {
		t.Errorf("a named file is always checked, but the findings are in %q", got)
	}
	if got := [...]int{
		report.Networks,
		report.Workloads,
		report.Files,
		report.PassedOver,
	}; got != [...]int{
		1,
		1,
		2,
		4,
	} {
		t.Errorf("networks, workloads, files and those passed over: %v", got)
	}

	baked := tree{"netlayer.toml": spec + "manifests = ['m']\ncheck.exclude = ['m']", "m/f.yaml": faultyLAN}
	if checkTree(t, baked, project.CheckOptions{Exclude: []string{"m"}}).Err() == nil {
		t.Error("a pattern hides what is baked")
	}
}
