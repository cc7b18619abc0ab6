package nad_test

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// readSpec reads a spec that has the given keys from its third line on.
func readSpec(t *testing.T, keys string, others map[string]string) (*nad.Set, source.Findings) {
	t.Helper()
	t.Chdir(testenv.WriteFiles(t, others))
	testenv.WriteFile(t, spec.DefaultFile, "name = 'site'\nbase = 'registry.example.com/os:1'\n"+keys)
	files := &source.Files{}
	s, findings := spec.Load(files, spec.DefaultFile)
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	return nad.FromSpec(t.Context(), files, s)
}

func TestNetworkTablesBecomeNADs(t *testing.T) {
	set, findings := readSpec(t, `[[network]]
name = "lan"
required = true
labels = { site = "north" }
type = "bridge"
vendor = { knob = [1, 2.5] }

[[network]]
name = "blue"
namespace = "lab"
cniVersion = "0.4.0"
type = "ovn-k8s-cni-overlay"

[[network]]
name = "chain"
[[network.plugins]]
type = "ovn-k8s-cni-overlay"
`, nil)
	wantFindings(t, findings)
	wantNetworks(t, set, "default/lan", "lab/blue", "default/chain")
	for i, want := range []string{
		`{"cniVersion":"1.0.0","name":"lan","type":"bridge","vendor":{"knob":[1,2.5]}}`,
		`{"netAttachDefName":"lab/blue","name":"blue","cniVersion":"0.4.0","type":"ovn-k8s-cni-overlay"}`,
		`{"cniVersion":"1.0.0","name":"chain","plugins":[{"netAttachDefName":"default/chain",` +
			`"type":"ovn-k8s-cni-overlay"}]}`,
	} {
		if got := set.Networks[i].Config; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	lan := set.Networks[0]
	if !lan.Required || lan.Labels["site"] != "north" || lan.ConfigTree.At("type").Line != 7 ||
		lan.Tree.At("metadata", "name").Line != 4 {
		t.Errorf("the table's own keys or places are lost: %+v", lan)
	}
}

func TestSpecTakesOnlyWhatBelongsInAnImage(t *testing.T) {
	set, findings := readSpec(t, `manifests = [".", "absent"]
[health]
required = ["lan", "lna", "lab/lan"]
`, map[string]string{
		"lan.yaml": manifest("lan") + "---\n" + manifest("wan"),
		"ns.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: lab, labels: " +
			"{kubernetes.io/metadata.name: lab, team: a}}\n",
		"pod.yaml":             "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\n",
		"secret.yaml":          "kind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: s}}\n",
		"service.yaml":         "apiVersion: v1\nkind: Service\nmetadata: {name: s}\n",
		"values.yaml":          "replicas: 1\n",
		"blueprint.toml":       "name = 'mine'\n",
		"netlayer.schema.json": `{"$schema": "https://json-schema.org/draft/2020-12/schema"}`,
	})
	wantFindings(t, findings,
		"netlayer.toml:3:19 error manifest-missing",
		"netlayer.toml:5:20 error required-network-unknown",
		"netlayer.toml:5:27 error required-network-unknown",
		"pod.yaml:2:7 warning manifest-left-out",
		"secret.yaml:3:26 error manifest-secret",
		"service.yaml:2:7 warning manifest-left-out",
		"values.yaml:1:1 warning manifest-left-out",
	)
	wantNetworks(t, set, "default/lan", "default/wan")
	if !set.Networks[0].Required || set.Networks[1].Required {
		t.Error("health.required marks the wrong networks")
	}
	if labels := set.Namespaces[0].Labels; len(labels) != 1 || labels["team"] != "a" {
		t.Errorf("the Namespace's labels are %v", labels)
	}
}

func TestSiteOverridesAnInheritedManifest(t *testing.T) {
	set, findings := readSpec(t, "extends = 'fleet.toml'\n[[network]]\nname = 'lan'\ntype = 'macvlan'\n",
		map[string]string{
			"fleet.toml": "manifests = ['nads.yaml']\n",
			"nads.yaml":  manifest("lan") + "---\n" + manifest("wan"),
		})
	wantFindings(t, findings)
	wantNetworks(t, set, "default/lan", "default/wan")
	if got := set.Networks[0].Plugins[0]; got != "macvlan" {
		t.Errorf("lan is of type %s", got)
	}
}

func TestPatternInManifestsIsExplained(t *testing.T) {
	_, findings := readSpec(t, `manifests = ["*.yaml"]`, map[string]string{"lan.yaml": manifest("lan")})
	if len(findings) != 1 || !strings.Contains(findings[0].Message, "name the directory") {
		t.Errorf("got %v", findings)
	}
}
