package spec_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

const minimalSpec = "name = \"site\"\nbase = \"registry.example.com/os:1\"\n"

func loadText(tb testing.TB, text string) (*spec.Spec, source.Findings) {
	tb.Helper()
	var files source.Files
	if _, findings := files.ReadStream(spec.DefaultFile, strings.NewReader(text)); len(findings) > 0 {
		return nil, findings
	}
	return spec.Load(&files, spec.DefaultFile)
}

func TestDefaultsFollowThePlatform(t *testing.T) {
	for keys, want := range map[string]string{
		"":                     "microshift crio",
		`platform = "k3s"`:     "k3s containerd",
		`platform = "kubeadm"`: "kubeadm containerd",
		"platform = \"kubeadm\"\nruntime = \"crio\"": "kubeadm crio",
	} {
		s, findings := loadText(t, minimalSpec+keys)
		if got := s.Platform + " " + s.Runtime; got != want || len(findings) > 0 {
			t.Errorf("%q: got %s and %v, want %s", keys, got, findings, want)
		}
	}
}

func TestFaultsAreFoundAtTheirPlace(t *testing.T) {
	for _, c := range []struct{ text, at, rule, cure string }{
		{`base = "os"`, "1:1", "spec-missing-key", "add name"},
		{"name = \"My Site\"\nbase = \"os\"", "1:8", "spec-value", "lower-case"},
		{"name = site", "1:8", "toml-syntax", "double quotes"},
		{"master = lan.${vlan}", "1:10", "toml-syntax", "put text in double quotes"},
		{"vlan = ${vlan}", "1:8", "toml-syntax", "put the ${name} in double quotes"},
		{`a = { b = "c", vlan = ${vlan} }`, "1:23", "toml-syntax", "put the ${name} in double quotes"},
		{"name = “site”", "1:8", "toml-syntax", "typographic"},
		{"name: site", "1:5", "toml-syntax", "not key: value"},
		{"name = \"a\"\nbase = \"https://registry.example.com/os\"", "2:8", "spec-value", "leave out https://"},
		{"name = \"a\"\nbase = \"registry.example.com/OS:1\"", "2:8", "spec-value", "lower case"},
		{"name = \"a\"\nbase = \"os:$TAG\"", "2:8", "spec-value", "expands no variables"},
		{minimalSpec + `name = "b"`, "3:1", "toml-syntax", "already"},
		{minimalSpec + `manifest = ["x"]`, "3:1", "spec-unknown-key", `did you mean "manifests"`},
		{minimalSpec + `Platform = "k3s"`, "3:1", "spec-unknown-key", `did you mean "platform"`},
		{minimalSpec + `ignore_k8s_api = true`, "3:1", "spec-unknown-key", "under [multus]"},
		{minimalSpec + "[multus]\n  ignoreK8sAPI = true", "4:3", "spec-unknown-key", `"ignore_k8s_api"`},
		{minimalSpec + "[multus]\nplatform = \"k3s\"", "4:1", "spec-unknown-key", "above the first"},
		{minimalSpec + `multus.ignore_k8s_api = "true"`, "3:25", "spec-value-type", "without quotes"},
		{minimalSpec + `multus.global_namespaces = []`, "3:8", "spec-value", "set namespace_isolation = true"},
		{
			minimalSpec + "[multus]\nnamespace_isolation = true\nglobal_namespaces = ['a', 'b,c']", "5:27",
			"spec-value", "its own string",
		},
		{
			minimalSpec + "platform = 'kubeadm'\nmultus.keep_cluster_routes = true", "4:30", "spec-missing-key",
			"cluster_ranges = [",
		},
		{minimalSpec + `multus.cluster_ranges = []`, "3:8", "spec-value", "remove the key"},
		{minimalSpec + `multus.cluster_ranges = "10.0.0.0/8"`, "3:25", "spec-value-type", `write ["10.0.0.0/8"]`},
		{minimalSpec + `multus.cluster_ranges = ["10.43.0.10"]`, "3:26", "spec-value", "is not a range"},
		{minimalSpec + `multus.cluster_ranges = ["10.43.0.1/16"]`, "3:26", "spec-value", `mean "10.43.0.0/16"`},
		{minimalSpec + `multus.cluster_ranges = ["::/0"]`, "3:26", "spec-value", "is a default route"},
		{minimalSpec + `multus.cluster_ranges = ["10.0.0.0/8,fd00::/8"]`, "3:26", "spec-value", "its own string"},
		{minimalSpec + `plugins = "bond, whereabouts"`, "3:11", "spec-value-type", `write ["bond", "whereabouts"]`},
		{minimalSpec + `namespaceIsolation = true`, "3:1", "spec-unknown-key", "namespace_isolation under [multus]"},
		{minimalSpec + `service-cidr = "10.43.0.0/16"`, "3:1", "spec-unknown-key", "cluster_ranges under [multus]"},
		{minimalSpec + `multus.cluster-cidr = ""`, "3:8", "spec-unknown-key", `mean "cluster_ranges"`},
		{minimalSpec + `whereabouts = true`, "3:1", "spec-unknown-key", `plugins = ["whereabouts"]`},
		{minimalSpec + `cni = "cilium"`, "3:1", "spec-unknown-key", "finds the primary network"},
		{
			minimalSpec + `multus = { namespace_isolation = "true", global_namespaces = [] }`, "3:34",
			"spec-value-type", "without quotes",
		},
		{minimalSpec + `a = { netlayer.github.io/default-route = "never" }`, "3:25", "toml-syntax", "whole key"},
		{minimalSpec + `manifests = "nads"`, "3:13", "spec-value-type", `write ["nads"]`},
		{minimalSpec + `plugins = ["é", 7]`, "3:17", "spec-value-type", "double quotes"},
		{minimalSpec + `version = 1.0`, "3:11", "spec-value-type", "double quotes"},
		{minimalSpec + `version = 2026-01-05`, "3:11", "spec-value-type", "date"},
		{minimalSpec + `version = "v1"`, "3:11", "spec-value", `"1.2.0"`},
		{minimalSpec + `platform = "k3"`, "3:12", "spec-value", `did you mean "k3s"`},
		{minimalSpec + `runtime = "containerd"`, "3:11", "spec-value", "microshift runs on crio"},
		{minimalSpec + `extends = "absent.toml"`, "3:11", "spec-extends", "no spec"},
		{minimalSpec + "[network]\nname = \"a\"", "3:2", "spec-value-type", "[[network]]"},
		{minimalSpec + "[[networks]]\nname = \"a\"", "3:3", "spec-unknown-key", `"network"`},
		{
			minimalSpec + "[[network]]\nname = \"a\"\n[[network]]\ntype = \"bridge\"", "5:3", "spec-missing-key",
			"add name",
		},
		{minimalSpec + "[[network]]\nname = \"a\"\nnamspace = \"b\"", "5:1", "spec-unknown-key", `"namespace"`},
		{minimalSpec + "[[network]]\nname = \"a\"\nmanifests = [\"x\"]", "5:1", "spec-unknown-key", "above the first"},
		{minimalSpec + "[[network]]\nname = \"a\"\nmtu = inf", "5:7", "spec-value-type", "finite"},
		{"a = " + strings.Repeat("[", 99) + strings.Repeat("]", 99), "1:1", "toml-limit", "nest"},
		{strings.Repeat("a.", 99) + "a = 1", "1:63", "toml-limit", "nest"},
		{strings.Repeat("#\n", 1<<20), "0:0", "toml-limit", "1 MiB"},
	} {
		_, findings := loadText(t, c.text)
		if len(findings) != 1 || fmt.Sprintf("%d:%d", findings[0].Line, findings[0].Column) != c.at ||
			findings[0].Rule != c.rule || !strings.Contains(findings[0].Message, c.cure) {
			t.Errorf("%.120q: got %v, want one %s at %s that says %q", c.text, findings, c.rule, c.at, c.cure)
		}
	}
}

func TestAllFaultsComeInOneRun(t *testing.T) {
	s, findings := loadText(t, "nam = 1\nplatform = 2\n[[network]]\nname = \"a\"\nrequired = 3")
	if len(findings) != 4 || len(s.Networks) != 1 {
		t.Errorf("got %d networks and %v, want the network and four findings", len(s.Networks), findings)
	}
}

const chainSpec = minimalSpec + `
[[network]]
name = "one"
type = "bridge"

[[network]]
name = "chain"
namespace = "plant"
required = true

[[network.plugins]]
type = "bridge"
vlan = 0x10
future = { ratio = 2.0, text = "caméra" }

[network.plugins.ipam]
type = "dhcp"

[[network.plugins]]
mtu = 9_000
type = "tuning"
`

func TestNetworkKeepsThePluginsKeysWithTheirPlaces(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(chainSpec)
	if err != nil {
		t.Fatal(err)
	}
	for saved, text := range map[string]string{
		"clean":  chainSpec,
		"BOM":    "\ufeff" + chainSpec,
		"CRLF":   strings.ReplaceAll(chainSpec, "\n", "\r\n"),
		"UTF-16": utf16,
	} {
		s, findings := loadText(t, text)
		if len(findings) > 0 {
			t.Fatalf("%s: %v", saved, findings)
		}
		chain := s.Networks[1]
		plugins := chain.Config.Get("plugins").Items
		got := []string{
			s.Networks[0].Namespace, chain.Namespace, fmt.Sprint(chain.Required), string(chain.Config.JSON()),
			plugins[0].At("ipam", "type").String(), plugins[0].At("future", "text").String(),
			plugins[1].At("mtu").String(),
		}
		want := []string{
			"default", "plant", "true",
			`{"plugins":[{"type":"bridge","vlan":16,"future":{"ratio":2.0,"text":"caméra"},"ipam":{"type":"dhcp"}},` +
				`{"mtu":9000,"type":"tuning"}]}`,
			"netlayer.toml:19:8", "netlayer.toml:16:32", "netlayer.toml:22:7",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", saved, diff)
		}
	}
}

func TestExtendsOverridesNetworksByName(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{
		"common.toml": `name = "common"
base = "oci:images/os:1"
manifests = ["nads"]
network = [
  { name = "a", type = "bridge", vlan = 1, ipam = { type = "host-local", subnet = "10.0.0.0/24", dataDir = "/run/a" } },
  { name = "b", type = "bridge", bridge = "br0", ipam = { type = "host-local", subnet = "10.0.1.0/24" } },
  { name = "c", type = "bridge", bridge = "br1" },
  { name = "d", type = "bridge" },
]`,
		"sites/north.toml": `extends = "../common.toml"
name = "north"
network = [
  { name = "a", vlan = 2, ipam.subnet = "10.9.0.0/24" },
  { name = "b", namespace = "default", ipam.type = "dhcp" },
  { name = "c", type = "macvlan" },
  { name = "d", namespace = "other", type = "ipvlan" },
]`,
	})
	t.Chdir(dir)
	s, findings := spec.Load(&source.Files{}, "sites/north.toml")
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	got := []string{
		s.Name, s.BaseImage(), string(s.Manifests[0]), s.Networks[0].Config.At("type").File,
		s.Networks[0].Config.At("vlan").File,
	}
	for _, n := range s.Networks {
		got = append(got, fmt.Sprintf("%s/%s %t %s", n.Namespace, n.Name, n.Overrides, n.Config.JSON()))
	}
	want := []string{
		"north", "oci:images/os:1", "nads", "common.toml", "sites/north.toml",
		`default/a true {"type":"bridge","vlan":2,"ipam":{"type":"host-local","subnet":"10.9.0.0/24",` +
			`"dataDir":"/run/a"}}`,
		`default/b true {"type":"bridge","bridge":"br0","ipam":{"type":"dhcp"}}`,
		`default/c true {"type":"macvlan"}`,
		`default/d false {"type":"bridge"}`,
		`other/d true {"type":"ipvlan"}`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestExtendsInACircleIsRefused(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{"a.toml": `extends = "b.toml"`, "b.toml": `extends = "./a.toml"`})
	s, findings := spec.Load(&source.Files{}, filepath.Join(dir, "a.toml"))
	if s != nil || len(findings) != 1 || findings[0].Rule != "spec-extends" ||
		filepath.Base(findings[0].File) != "b.toml" {
		t.Errorf("got %v", findings)
	}
}

func TestBaseTakesEveryKindOfName(t *testing.T) {
	for _, base := range []string{
		"os", "localhost:5000/edge/os:4.20", "[::1]:5000/os",
		"docker://registry.example.com/os@sha256:" + strings.Repeat("a", 64),
		"oci:/srv/images/os:1", "oci-archive:os.tar", "containers-storage:localhost/os:1",
		"containers-storage:[overlay@/a+/b]localhost/os",
	} {
		if s, findings := loadText(t, fmt.Sprintf("name = \"a\"\nbase = %q", base)); len(findings) > 0 ||
			s.BaseImage() != base {
			t.Errorf("%s: got %s and %v", base, s.BaseImage(), findings)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(chainSpec)
	f.Add("a = [[1, {b.c = 2}]]\n[[d]]\n[d.e]\n[[d]]\nf = 1979-05-27\n")
	f.Add("[a]\nb = \"unterminated")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "extends") {
			return // it would open files of the machine
		}
		s, findings := loadText(t, text)
		if s == nil && findings.Count(source.Error) == 0 {
			t.Error("no spec and no error")
		}
		for _, finding := range findings {
			if finding.File != spec.DefaultFile || finding.Line > len(text)+1 {
				t.Errorf("%v is outside the file", finding)
			}
		}
	})
}
