package fromcluster_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/fromcluster"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/workspace"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

func newNAD(name, config string) fromcluster.NAD {
	return fromcluster.NAD{
		Metadata: fromcluster.Metadata{Metadata: device.Metadata{Name: name, Namespace: "default"}, UID: "1"},
		Spec:     device.NADSpec{Config: config},
	}
}

// named is a NAD that a [[network]] can say, unless it cannot say the keys.
func named(name, keys string) fromcluster.NAD {
	return newNAD(name, fmt.Sprintf(`{"cniVersion":"0.3.1","name":%q,%s}`, name, keys))
}

// roundTrip writes the cluster's draft, and wants the spec to give its NADs again.
func roundTrip(t *testing.T, cluster fromcluster.Cluster) (*spec.Spec, *fromcluster.Draft) {
	t.Helper()
	path := filepath.Join(t.TempDir(), spec.DefaultFile)
	draft := testenv.Value(cluster.Draft(t.Context(), path))
	testenv.Must(t, workspace.InitWith(path, draft.Spec, draft.Beside))
	var files source.Files
	s, findings := spec.Load(&files, path)
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	if _, err := toml.DecodeFile(path, new(map[string]any)); err != nil {
		t.Errorf("another TOML reader refuses the spec: %v", err)
	}
	set, findings := nad.FromSpec(t.Context(), &files, s)
	if len(set.Networks) != len(cluster.NADs) {
		t.Fatalf("got %d NADs of %d: %v", len(set.Networks), len(cluster.NADs), findings)
	}
	baked := map[string]nad.Network{}
	for _, network := range set.Networks {
		baked[network.ID()] = network
	}
	for _, want := range cluster.NADs {
		got := baked[want.Metadata.Namespace+"/"+want.Metadata.Name]
		if !reflect.DeepEqual(valueOf(got.Config), valueOf(want.Spec.Config)) ||
			!maps.Equal(got.Labels, want.Metadata.Labels) || !maps.Equal(got.Annotations, want.Metadata.Annotations) {
			t.Errorf("got %q %q %q\nwant %q", got.Config, got.Labels, got.Annotations, want)
		}
	}
	wantInert(t, draft)
	return s, draft
}

// valueOf keeps the digits of numbers, and text that is not JSON as it is.
func valueOf(config string) any {
	decoder := json.NewDecoder(strings.NewReader(config))
	decoder.UseNumber()
	var value any
	if !json.Valid([]byte(config)) || decoder.Decode(&value) != nil {
		return []byte(config)
	}
	return value
}

func wantInert(t *testing.T, draft *fromcluster.Draft) {
	t.Helper()
	text := draft.Spec + strings.Join(draft.Notes, "")
	for _, content := range draft.Beside {
		text += content
	}
	if i := strings.IndexFunc(text, func(char rune) bool { return char != '\n' && !unicode.IsGraphic(char) }); i >= 0 {
		t.Errorf("the draft has %.20q", text[i:])
	}
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) text() (text string) {
	for range g.IntN(4) {
		text += g.pick(
			"eth0",
			"10.0.0.0/8",
			"true",
			"1",
			"é",
			"😀",
			" ",
			"\n",
			"\r",
			"\t",
			`"`,
			"'",
			`\`,
			"#",
			": ",
			".",
			"\n---\n",
			"\n[[network]]\n",
			"\x00",
			"\x1b[2J",
			"\x7f",
			"\u0085",
			"\u00a0",
			"\u2028",
			"\u202e",
			"\ufeff",
			"\ufffd",
			"\U000e0001",
			"${vlan}",
			"{{ x }}",
			"<<",
			"&a",
			strings.Repeat("long ", 25),
		)
	}
	return text
}

func (g generator) value(depth int) string {
	switch kind := g.IntN(12); {
	case kind == 0:
		return g.pick("null", "1e3", "1E400", "-0", "0.10", "9223372036854775808", `"\ud800"`, `"\u0024{a}"`)
	case kind < 4:
		return g.pick("true", "false", "0", "-7", "1500", "1.5", "10.0", "9223372036854775807", "[]", "{}")
	case kind < 8 || depth == 0:
		return string(testenv.Value(json.Marshal(g.text())))
	case kind < 10:
		return "[" + g.value(depth-1) + ", " + g.value(depth-1) + "]"
	}
	return "{" + g.fields(depth-1) + "}"
}

func (g generator) fields(depth int) string {
	fields := make([]string, 1+g.IntN(3))
	for i := range fields {
		key := g.pick("type", "Type", "ipam", "mtu", "master", "routes", "dns", "vlan", "a.b", g.text())
		if g.IntN(12) == 0 {
			key = g.pick("Name", "namespace", "labels", "label", "required", "base", "extends", "plugins")
		}
		fields[i] = string(testenv.Value(json.Marshal(key))) + g.pick(":", " :\t", ":\r\n") + g.value(depth)
	}
	return strings.Join(fields, ",")
}

func (g generator) nad(name string) fromcluster.NAD {
	var n fromcluster.NAD
	switch g.IntN(8) {
	case 0:
		n = newNAD(name, g.text())
	case 1:
		n = newNAD(name, g.value(2))
	case 2:
		n = named(name, `"plugins":[{`+g.fields(2)+`},{`+g.fields(1)+`}],`+g.fields(0))
	default:
		n = named(name, g.fields(3))
	}
	n.Metadata.Namespace = g.pick("default", "plant", "true", "123")
	if g.IntN(3) == 0 {
		n.Metadata.Labels = map[string]string{g.pick("tier", "example.com/a.b", "1"): g.pick("", "no", "1.0")}
		n.Metadata.Annotations = map[string]string{g.pick("note", "k8s.v1.cni.cncf.io/resourceName"): g.text()}
	}
	return n
}

func TestAnyNADsComeBackFromTheirDraft(t *testing.T) {
	for seed := range uint64(10) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		cluster := fromcluster.Cluster{Context: g.text()}
		for i := range 100 {
			cluster.NADs = append(cluster.NADs, g.nad(fmt.Sprintf("%s%d", g.pick("net-", "", "1.", "0x"), i)))
		}
		if s, _ := roundTrip(t, cluster); len(s.Networks) < 20 || len(s.Networks) > 80 {
			t.Errorf("seed %d tries one form only: %d of 100 are tables", seed, len(s.Networks))
		}
	}
}

func TestAManifestSaysWhyItIsNoTable(t *testing.T) {
	const changed = "would refuse, change or add"
	for _, c := range []struct {
		nad fromcluster.NAD
		why string
	}{
		{newNAD("a", ""), "it has no config"},
		{newNAD("a", `{"type": "bridge",}`), "not a JSON object"},
		{newNAD("a", `{"cniVersion": "1.0.0", "type": "bridge"}`), "has no name"},
		{newNAD("a", `{"cniVersion": "1.0.0", "name": "b"}`), "another name"},
		{newNAD("a", `{"name": "a"}`), "no cniVersion"},
		{named("a", `"master": "${nic}"`), "a site's value"},
		{named("a", `"master": "\ud800"`), "broken character"},
		{named("a", `"dns": null`), changed},
		{named("a", `"rate": 18446744073709551615`), changed},
		{named("a", `"mtu": 1, "mtu": 2`), changed},
		{named("a", `"namespace": "b"`), changed},
		{named("a", `"required": true`), changed},
		{named("a", `"type": "ovn-k8s-cni-overlay"`), changed},
		{named("a", `"plugins": [{"type": "a"}], "Plugins": []`), changed},
		{named("a", `"x": `+strings.Repeat("[", 40)+strings.Repeat("]", 40)), changed},
	} {
		_, draft := roundTrip(t, fromcluster.Cluster{NADs: []fromcluster.NAD{c.nad}})
		testenv.WantText(t, fmt.Sprint(draft.Beside), c.why)
	}
}

func TestWhatASpecHasNoRoomForGoesBesideIt(t *testing.T) {
	var cluster fromcluster.Cluster
	for _, name := range []string{"a", "b", "c"} {
		cluster.NADs = append(cluster.NADs, named(name, `"x": "`+strings.Repeat("x", 400<<10)+`"`))
	}
	if s, _ := roundTrip(t, cluster); len(s.Networks) != 1 {
		t.Errorf("the spec has %d networks", len(s.Networks))
	}
}

func TestEachPlatformAndRuntimeReachesTheSpec(t *testing.T) {
	for _, p := range platform.All {
		for _, runtime := range p.Runtimes {
			if s, _ := roundTrip(t, fromcluster.Cluster{Platform: p, Runtime: runtime}); s.Platform != p.Name ||
				s.Runtime != string(runtime) {
				t.Errorf("%s with %s became %s with %s", p, runtime, s.Platform, s.Runtime)
			}
		}
	}
}

func TestTheNamesOfOwnersAndPluginsStayText(t *testing.T) {
	const text = "x\nlock = 'a'\n\x1b[2J\u202e"
	owned := named("a", `"type": `+string(testenv.Value(json.Marshal(text))))
	owned.Metadata.OwnerReferences = []fromcluster.Owner{{Kind: text, Name: text}}
	cluster := fromcluster.Cluster{Context: text, NADs: []fromcluster.NAD{owned}}
	draft := testenv.Value(cluster.Draft(t.Context(), spec.DefaultFile))
	wantInert(t, draft)
	if all := fmt.Sprint(draft); strings.Contains(all, "\nlock") {
		t.Error(all)
	}
}
