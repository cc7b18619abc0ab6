package diff

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/baked"
	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/image"
)

func network(name, config string) device.Object {
	return device.Object{
		Kind:     device.KindNAD,
		Metadata: device.Metadata{Namespace: "default", Name: name},
		Spec:     device.NADSpec{Config: config},
	}
}

func snapshot(t *testing.T, description string, objects ...device.Object) *Snapshot {
	t.Helper()
	list, err := json.Marshal(device.ObjectList{Items: objects})
	testenv.Must(t, err)
	s := &Snapshot{}
	files, err := baked.Parse(map[string][]byte{device.DescriptionPath: []byte(description), device.ObjectsPath: list})
	testenv.Must(t, err)
	testenv.Must(t, s.read(files))
	return s
}

func compare(t *testing.T, before, after *Snapshot) *Report {
	t.Helper()
	r, err := Compare(before, after)
	testenv.Must(t, err)
	return r
}

func TestConfigsAreComparedKeyByKey(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`{"a": 1, "b": {"c": "\u0041"}}`, "{\"b\":{\"c\":\"A\"},\n\"a\":1}", ""},
		{`{"a": 1}`, `{"a": "1"}`, `a 1>"1";`},
		{`{"a": null}`, `{}`, "a null>;"},
		{`{}`, `{"ipam": {}, "dns": ["a"]}`, `dns >["a"];ipam >{};`},
		{`{"a": {}}`, `{"a": []}`, "a {}>[];"},
		{`{"s": {"net.x": "0"}}`, `{"s": {"net.x": "1"}}`, `s["net.x"] "0">"1";`},
		{`{"p": [{"t": 1}, {"t": 3}]}`, `{"p": [{"t": 1}, {"t": 2}, {"t": 3}]}`, "p[1].t >2;"},
		{`{"p": [1, 2, 3]}`, `{"p": [2, 3]}`, "p[0] 1>;"},
		{`{"p": [1, 2]}`, `{"p": [2, 1]}`, "p[0] 1>2;p[1] 2>1;"},
		{``, `{"a": 1}`, `a >1;config "">;`},
	} {
		got := ""
		for _, entry := range compare(t, snapshot(t, "{}", network("n", c.before)),
			snapshot(t, "{}", network("n", c.after))).Networks {
			for _, change := range entry.Changes {
				got += fmt.Sprintf("%s %s>%s;", change.Key, change.Old, change.New)
			}
		}
		if got != c.want {
			t.Errorf("%s to %s: got %s, want %s", c.before, c.after, got, c.want)
		}
	}
}

func TestText(t *testing.T) {
	labelled := network("lan", `{"vlan": 10}`)
	labelled.Metadata.Labels = map[string]string{"site": "north"}
	before := snapshot(t,
		`{"format": 1, "components": [{"name": "multus", "version": "v4.2.0"}, {"name": "node", "version": "1"}]}`,
		network("lan", `{"vlan": 10}`), network("old", `{"type": "vlan"}`), network("same", "{}"))
	after := snapshot(t,
		`{"format": 2, "ignoreK8sAPI": true, "later": {"key": 1},
		"components": [{"name": "multus", "version": "v4.3.0"}, {"name": "node", "version": "1"}],
		"networks": [{"namespace": "default", "name": "lan", "required": true, "plugins": ["bridge"]}]}`,
		labelled, network("new", `{"ipam": {"type": "dhcp"}}`), network("same", "{ }"),
		device.Object{Kind: device.KindNamespace, Metadata: device.Metadata{Name: "lab"}})
	before.base, after.base = "os:1", "os:2"
	before.isSpec, after.isSpec = true, true
	after.blobs = []image.Blob{
		{Digest: "a", DiffID: "A", Size: 15_200_000, Group: "multus"},
		{Digest: "b", DiffID: "B", Size: 999, Group: "networks"},
	}
	const want = `Networks
! default/lan (changed)
+   labels.site: "north"
+   required: true
+ default/new (added)
+   ipam.type: "dhcp"
- default/old (removed)
-   type: "vlan"

Namespaces
+ lab (added)

Settings
- base: "os:1"
+ base: "os:2"
+ later.key: 1
+ multus.ignore_k8s_api: true

Components
! multus (changed)
-   version: "v4.2.0"
+   version: "v4.3.0"

A device downloads 15.2 MB (multus 15.2 MB, networks 999 B), plus whatever differs in the base image.
`
	if diff := cmp.Diff(want, compare(t, before, after).Text()); diff != "" {
		t.Error(diff)
	}
}

func TestTextUsesTheSpecsKeysAndJSONTheDescriptions(t *testing.T) {
	before := snapshot(t, `{"uplinks": [{"name": "lan", "match": {"names": ["eno1"]}, "mtu": 1500, "vlans": [10],
		"bridges": [{"name": "br-pos", "vlan": 10, "mtu": 1500, "zone": "netlayer-1"},
			{"name": "br-small", "mtu": 1500, "zone": "netlayer-2"}]}]}`)
	gpu := network("gpu", `{"cniVersion": "1.0.0", "name": "gpu", "type": "host-device", "device": "lan"}`)
	gpu.Metadata.Annotations = map[string]string{"example.com/owner": "lab"}
	after := snapshot(t, `{"removeLeftovers": true, "ignoreK8sAPI": true, "bridgeMappings": {"blue.1": "br-ex"},
		"uplinks": [{"name": "lan", "match": {"names": ["eno1"]}, "mtu": 9000, "ifInUse": "share", "vlans": [20],
		"lent": ["lan"], "networks": ["default/gpu"],
		"bridges": [{"name": "br-pos", "vlan": 20, "mtu": 9000, "zone": "netlayer-1", "trunk": [{"first": 1}]},
			{"name": "br-small", "mtu": 1500, "zone": "netlayer-3"}]}]}`, gpu)
	const want = `Networks
+ default/gpu (added)
+   device: "lan"
+   type: "host-device"
+   annotations."example.com/owner": "lab"

Settings
- bridges.br-pos.vlan: 10
+ bridges.br-pos.vlan: 20
+ multus.ignore_k8s_api: true
+ multus.remove_leftovers: true
+ ovn.bridge_mappings."blue.1": "br-ex"
+ uplinks.lan.if_in_use: "share"
- uplinks.lan.mtu: 1500
+ uplinks.lan.mtu: 9000

A device downloads nothing.
`
	r := compare(t, before, after)
	if diff := cmp.Diff(want, r.Text()); diff != "" {
		t.Error(diff)
	}
	encoded := string(testenv.Value(json.Marshal(r)))
	testenv.WantText(t, encoded, `"ignore_k8s_api"`, `"bridge_mappings[\"blue.1\"]"`, `"uplinks[0].ifInUse"`,
		`"uplinks[0].bridges[1].zone"`, `"cniVersion"`, `"metadata.annotations[\"example.com/owner\"]"`)
	if strings.Contains(encoded, "sites") || strings.Contains(encoded, "reach") {
		t.Errorf("the report for one site speaks of a fleet: %s", encoded)
	}
}

func TestDownload(t *testing.T) {
	base := image.Blob{Digest: "b", DiffID: "B", Size: 1000}
	recompressed := image.Blob{Digest: "z", DiffID: "B", Size: 900}
	unpacked := image.Blob{Digest: "B", DiffID: "B", Size: 5000}
	networks := image.Blob{Digest: "n", DiffID: "N", Size: 7, Group: "networks"}
	side := func(base string, blobs ...image.Blob) *Snapshot {
		s := snapshot(t, "{}")
		s.isSpec, s.base, s.blobs = base != "", base, blobs
		return s
	}
	plain := &Snapshot{blobs: []image.Blob{base}}
	for _, c := range []struct {
		before, after *Snapshot
		want          string
	}{
		{plain, side("", base, networks), "downloads 7 B (networks 7 B)."},
		{side("", base, networks), plain, "downloads nothing."},
		{side("", base), side("", recompressed, recompressed), "downloads 900 B (1 other layer 900 B)."},
		{side("", unpacked), side("", base), "downloads nothing."},
		{side("os"), side("", base, networks), "downloads 7 B (networks 7 B), plus whatever"},
		{side("os"), side("", base), "download is unknown"},
	} {
		if got := compare(t, c.before, c.after).Text(); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want …%s…", got, c.want)
		}
	}
	if _, err := Compare(plain, plain); err == nil {
		t.Error("two images without netlayer compare as equal")
	}
}

func TestMarkdownKeepsUsersTextInItsBlock(t *testing.T) {
	const untrusted = "x\n```\n@team <img> \x1b[2J\u202e"
	quoted, _ := json.Marshal(untrusted)
	objects := []device.Object{network(untrusted, fmt.Sprintf("{%s: %[1]s}", quoted))}
	for i := range 5000 {
		objects = append(objects, network(fmt.Sprint("z", i), `{"vlan": 1}`))
	}
	after := snapshot(t, "{}", objects...)
	after.blobs = []image.Blob{{Digest: "a", DiffID: "A", Group: untrusted}}
	got := compare(t, snapshot(t, "{}"), after).Markdown()
	outside, _, _ := strings.Cut(got, "```diff")
	if strings.Count(got, "\n```") != 2 || strings.Contains(outside, "@team") ||
		strings.ContainsAny(got, "\x1b\u202e") {
		t.Errorf("%.600s", got)
	}
	if len(got) > 65536 || !strings.HasSuffix(got, "more lines\n```\n") {
		t.Errorf("a long report is %d bytes, and ends %q", len(got), got[len(got)-40:])
	}
}
