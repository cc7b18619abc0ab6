package nad_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

const (
	header = "apiVersion: k8s.cni.cncf.io/v1\nkind: NetworkAttachmentDefinition\n"
	config = `{"cniVersion": "1.0.0", "type": "bridge", "ipam": {"type": "dhcp"}, "vendor": 12345678901234567890}`
)

func manifest(name string) string {
	return header + "metadata:\n  name: " + name + "\nspec:\n  config: '" + config + "'\n"
}

// read writes the files into a new working directory, and reads the paths there.
func read(t *testing.T, files map[string]string, paths ...string) (*nad.Set, source.Findings) {
	t.Helper()
	t.Chdir(testenv.WriteFiles(t, files))
	return nad.FromPaths(t.Context(), &source.Files{}, paths, nad.Options{})
}

func wantFindings(t *testing.T, findings source.Findings, want ...string) {
	t.Helper()
	var got []string
	for _, f := range findings.Sorted() {
		got = append(got, fmt.Sprintf("%s %s %s", f.Position, f.Severity, f.Rule))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("findings (-want +got):\n%s%v", diff, findings)
	}
}

func wantNetworks(t *testing.T, set *nad.Set, want ...string) {
	t.Helper()
	var got []string
	for _, network := range set.Networks {
		got = append(got, network.ID())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("networks (-want +got):\n%s", diff)
	}
}

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := manifest("lan")
	quoted, _ := json.Marshal(config)
	asJSON := "{\n\t\"apiVersion\": \"k8s.cni.cncf.io\\/v1\",\n\t\"kind\": \"NetworkAttachmentDefinition\",\n" +
		"\t\"metadata\": {\"name\": \"lan\"},\n\t\"spec\": {\"config\": " + string(quoted) + "}\n}"
	item := "- " + strings.ReplaceAll(strings.TrimSpace(clean), "\n", "\n  ") + "\n"
	want := []nad.Network{{
		Object: nad.Object{
			APIVersion: "k8s.cni.cncf.io/v1", Kind: "NetworkAttachmentDefinition", Namespace: "default", Name: "lan",
			Doubt: nad.Doubt{Placeholders: true},
		},
		Config: config, Plugins: []string{"bridge", "dhcp"},
	}}
	for name, text := range map[string]string{
		"clean.yaml":    clean,
		"short.yml":     clean,
		"UPPER.YAML":    clean,
		"bom.yaml":      "\ufeff" + clean,
		"crlf.yaml":     strings.ReplaceAll(clean, "\n", "\r\n"),
		"utf16le.yaml":  utf16(t, unicode.LittleEndian, strings.ReplaceAll(clean, "\n", "\r\n")),
		"utf16be.json":  utf16(t, unicode.BigEndian, asJSON),
		"tabs.yaml":     strings.ReplaceAll(clean, "name: ", "name:\t"),
		"comments.yaml": "# {{ no template }}\n" + strings.ReplaceAll(clean, "\n", " # why\n"),
		"empty.yaml":    "---\n---\n# Source: chart\n---\n" + clean + "---\n",
		"tabs.json":     asJSON,
		"array.json":    "[" + asJSON + "]",
		"list.yaml":     "apiVersion: v1\nkind: List\nitems:\n" + item,
		"typed.yaml": "apiVersion: k8s.cni.cncf.io/v1\nkind: NetworkAttachmentDefinitionList\nitems:\n" +
			"- metadata: {name: lan}\n  spec: {config: '" + config + "'}\n",
		"anchors.yaml": "apiVersion: v1\nkind: List\nx: &common\n  " + item[2:] + "items:\n- <<: *common\n",
		"kubectl.yaml": strings.Replace(clean, "metadata:\n", `status: {}
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"kind": "old"}
  creationTimestamp: 2024-05-01T10:00:00Z
  generation: 2
  managedFields: [{manager: kubectl, fieldsV1: {f:spec: {.: {}}}}]
  namespace: default
  ownerReferences: [{uid: u}]
  resourceVersion: "812"
  uid: 0c5e
`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			set, findings := read(t, map[string]string{"d/" + name: text}, "d")
			wantFindings(t, findings)
			if diff := cmp.Diff(want, set.Networks, cmpopts.IgnoreTypes(&source.Node{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFaultsOfOneFile(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(manifest("lan"), old, replacement, 1) }
	for name, c := range map[string]struct{ text, want string }{
		"tab":               {edit("  name", "\tname"), "f:4:1 error yaml-syntax"},
		"latin-1":           {edit("lan", "l\xe4n"), "f:4:10 error file-encoding"},
		"helm value":        {edit("lan", "{{ .Values.name }}"), "f:4:9 error template-unrendered"},
		"helm block":        {"{{- if .Values.on }}\n" + manifest("lan"), "f:1:1 error template-unrendered"},
		"jinja in config":   {edit(`"bridge"`, "{{ type }}"), "f:6:44 error template-unrendered"},
		"shell in config":   {edit(`"bridge"`, "${TYPE}"), "f:6:44 error template-unrendered"},
		"quoted in config":  {edit("bridge", "${TYPE}"), "f:6:45 warning template-unrendered"},
		"trailing comma":    {edit(`"dhcp"`, `"dhcp",`), "f:6:77 error config-syntax"},
		"config is a list":  {edit(config, "[{}]"), "f:6:12 error config-syntax"},
		"config is blank":   {edit(config, " "), "f:6:13 error config-syntax"},
		"config unquoted":   {edit("'"+config+"'", config), "f:6:3 error manifest-shape"},
		"spec is text":      {edit("spec:\n  config:", "spec:"), "f:5:7 error manifest-shape"},
		"numeric label":     {edit("spec:", "  labels: {vlan: 10}\nspec:"), "f:5:18 error manifest-shape"},
		"config misspelt":   {edit("config:", "Config:"), "f:6:3 error manifest-unknown-key"},
		"config outdented":  {edit("  config:", "config:"), "f:6:1 error manifest-unknown-key"},
		"spec indented":     {edit("spec:\n", "  spec:\n  "), "f:5:3 error manifest-unknown-key"},
		"spec misspelt":     {edit("spec:", "sepc:"), "f:5:1 error manifest-unknown-key"},
		"metadata misspelt": {edit("spec:", "  namespce: lab\nspec:"), "f:5:3 warning manifest-unknown-key"},
		"repeated key":      {edit("spec:", "  name: wan\nspec:"), "f:5:3 warning manifest-repeated-key"},
		"no separator":      {manifest("a") + manifest("b"), "f:8:1 error manifest-repeated-key"},
		"kind misspelt":     {edit("Attachment", "Attachement"), "f:2:7 error manifest-kind"},
		"kind missing":      {edit("kind: NetworkAttachmentDefinition\n", ""), "f:1:1 error manifest-kind"},
		"wrong version":     {edit("/v1", "/v1beta1"), "f:1:13 error manifest-kind"},
		"items not a list":  {"kind: List\nitems: {a: 1}\n", "f:2:8 error manifest-shape"},
		"bare CNI config":   {config, "f:1:1 warning manifest-left-out"},
		"nothing":           {"# later\n", "f warning manifest-empty"},
	} {
		t.Run(name, func(t *testing.T) {
			_, findings := read(t, map[string]string{"f": c.text}, "f")
			wantFindings(t, findings, c.want)
		})
	}
}

func TestPluginsAreThoseThatMultusRuns(t *testing.T) {
	for text, want := range map[string][]string{
		`{"plugins": [{"type": "macvlan", "ipam": {"type": "static"}}, {"type": "tuning"}, {"type": ` +
			`"tuning"}, null]}`: {"macvlan", "static", "tuning"},
		`{"type": "bridge", "plugins": [{"type": "tuning"}]}`: {"bridge"},
		`{"Type": "bridge", "IPAM": {"TYPE": "dhcp"}}`:        {"bridge", "dhcp"},
		`{}`: nil,
	} {
		set, _ := read(t, map[string]string{"f": strings.Replace(manifest("lan"), config, text, 1)}, "f")
		if diff := cmp.Diff(want, set.Networks[0].Plugins); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func TestDirectoryIsReadInOrderAndOnce(t *testing.T) {
	t.Chdir(testenv.WriteFiles(t, map[string]string{
		"d/b.yaml":                   manifest("b") + "---\n" + manifest("c"),
		"d/a/deep/a.yml":             manifest("a"),
		"d/.git/x.yaml":              manifest("hidden"),
		"d/b.yaml.orig":              manifest("backup"),
		"d/out/.netlayer-output":     "",
		"d/out/rootfs/networks.json": "not read",
		"d/tsconfig.json":            "{ // not strict JSON\n}",
		"d/values.yaml":              "replicas: 1\n",
		"d/secret.yaml":              "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n",
		"d/chart/service.yaml":       "kind: Service\nmetadata:\n  name: {{ .Release.Name }}\n",
	}))
	for link, target := range map[string]string{"d/a/up": "..", "d/same.yaml": "b.yaml"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	set, findings := nad.FromPaths(t.Context(), &source.Files{}, []string{"d", "./d/b.yaml", "-", "gone"},
		nad.Options{Stdin: strings.NewReader(manifest("piped"))})
	wantFindings(t, findings, "gone error file-unreadable")
	wantNetworks(t, set, "default/a", "default/b", "default/c", "default/piped")
}

func TestPublicManifestsRead(t *testing.T) {
	rows := strings.Split(strings.TrimSpace(testenv.ReadFile(t, testenv.Corpus(t, "real", "SOURCES.tsv"))), "\n")[1:]
	for _, row := range rows {
		columns := strings.Split(row, "\t")
		file, count, verdict := columns[0], columns[5], columns[6]
		set, findings := nad.FromPaths(t.Context(), &source.Files{}, []string{testenv.Corpus(t, "real", file)},
			nad.Options{})
		if fmt.Sprint(len(set.Networks)) != count || verdict == "ok" && len(findings) > 0 {
			t.Errorf("%s: %d networks, want %s; findings: %v", file, len(set.Networks), count, findings)
		}
	}
}

func FuzzManifest(f *testing.F) {
	for _, seed := range []string{
		manifest("lan"), header, "kind: List\nitems: [1, {kind: Namespace, metadata: []}]",
		header + "spec: {x: 1}\nmetadata: {labels: [1]}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, findings := nad.FromPaths(t.Context(), &source.Files{}, []string{"-"},
			nad.Options{Stdin: strings.NewReader(text)})
		for _, network := range set.Networks {
			if network.Config != "" && !json.Valid([]byte(network.Config)) && findings.Count(source.Error) == 0 {
				t.Errorf("%q passed as a config", network.Config)
			}
		}
	})
}

// A config that libcni refuses has no Plugins, so it must never reach a build.
func TestWhatMultusCannotDecodeIsAnError(t *testing.T) {
	refused := 0
	for _, form := range []string{
		`{"cniVersion": "1.0.0", "type": "vendor", %s}`,
		`{"cniVersion": "1.0.0", "plugins": [{"type": "vendor"}], %s}`,
		`{"cniVersion": "1.0.0", "plugins": [{"type": "vendor", %s}]}`,
	} {
		for _, key := range []string{
			"name", "type", "cniVersion", "plugins", "ipam", "IPAM", "dns", "capabilities", "prevResult",
			"disableCheck", "disableGC",
		} {
			for _, value := range []string{`1`, `"true"`, `true`, `[]`, `[1]`, `{"type": 1}`, `{"nameservers": "x"}`} {
				text := fmt.Sprintf(form, fmt.Sprintf("%q: %s", key, value))
				files := &source.Files{}
				set, findings := nad.FromPaths(t.Context(), files, []string{"-"}, nad.Options{
					Stdin: strings.NewReader(strings.Replace(manifest("lan"), config, text, 1)),
				})
				if len(set.Networks[0].Plugins) > 0 {
					continue
				}
				if refused++; check.Run(files, set, nil, findings).Count(source.Error) == 0 {
					t.Errorf("%s passes", text)
				}
			}
		}
	}
	if refused == 0 {
		t.Error("no config was refused")
	}
}
