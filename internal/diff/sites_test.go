package diff

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/baked"
	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/image"
)

var slotText = regexp.MustCompile(`"\$\{(\w+)\}"`)

// document makes a slot of each "${name}". That of vlan takes a number.
func document(written string) (d site.Document) {
	slots := slotText.FindAllStringSubmatch(written, -1)
	for i, between := range slotText.Split(written, -1) {
		d = append(d, site.Piece{JSON: between})
		if i < len(slots) {
			slot := &site.Slot{Text: strings.Trim(slots[i][0], `"`), Names: slots[i][1:]}
			if slots[i][1] == "vlan" {
				slot.Type = site.Number
			}
			d = append(d, site.Piece{Slot: slot})
		}
	}
	return d
}

// stores is a fleet, in the parts that tests edit.
type stores struct {
	networks map[string]string
	bridge   string
	defaults site.Values
	sites    []site.Site
}

// newStores gives every second site a VLAN of its own.
func newStores(count int) *stores {
	f := &stores{
		networks: map[string]string{"pos": `{"type": "bridge", "bridge": "br-pos", "mtu": 1400, "address": "${till}"}`},
		bridge:   `{"uplink": "lan", "vlan": "${vlan}", "mtu": 0}`,
		defaults: site.Values{"vlan": "20"},
	}
	for i := range count {
		s := site.Site{
			Name: fmt.Sprint("s", i), Values: site.Values{"till": fmt.Sprint("t", i)},
			Devices: []site.Device{{Hostname: fmt.Sprint("edge-", i)}},
		}
		if i%2 == 1 {
			s.Values["vlan"] = "120"
		}
		f.sites = append(f.sites, s)
	}
	return f
}

func (f *stores) template() *site.Template {
	template := &site.Template{
		Defaults: f.defaults,
		Uplinks:  map[string]site.Document{"lan": document(`{"match": {"names": ["eno1"]}, "if_in_use": ""}`)},
		Bridges:  map[string]site.Document{"br-pos": document(f.bridge)},
	}
	for _, name := range allKeys(f.networks, nil) {
		template.Networks = append(template.Networks, site.Network{
			ID: "default/" + name, Required: document("false"), Config: document(f.networks[name]),
			Metadata: document(fmt.Sprintf(`{"namespace": "default", "name": %q}`, name)),
		})
	}
	return template
}

// image has the whole fleet, or with perSite false what its first site gets.
func (f *stores) image(tb testing.TB, perSite bool) *Snapshot {
	tb.Helper()
	files, row := &baked.Contents{}, f.sites[0]
	if perSite {
		files.Template, files.Table, row = f.template(), &site.Table{Sites: f.sites}, site.Site{}
	}
	setup := testenv.Value(f.template().Render(f.template().ValuesOf(row)))
	files.Objects = setup.Objects
	files.DescriptionJSON = testenv.Value(json.Marshal(setup.Describe(&device.Description{PerSite: perSite})))
	digest := fmt.Sprint(*f, perSite)
	s := &Snapshot{blobs: []image.Blob{{Digest: digest, DiffID: digest, Size: 900, Group: "networks"}}}
	testenv.Must(tb, s.read(files))
	return s
}

func withoutTable(s *Snapshot) *Snapshot {
	s.table, s.bakesTable, s.mayHideTable = nil, false, true
	return s
}

const newImage = " Every device still gets a new image, and downloads 900 B (networks 900 B).\n"

func TestSitesInText(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(f *stores)
		want string
	}{
		"cells": {func(f *stores) { f.sites[0].Values["till"], f.sites[1].Values["vlan"] = "x", "130" }, `Sites
! s0 (changed)
-   values.till: "t0"
+   values.till: "x"
!   network default/pos (changed)
-     address: "t0"
+     address: "x"
! s1 (changed)
-   values.vlan: 120
+   values.vlan: 130
-   bridges.br-pos.vlan: 120
+   bridges.br-pos.vlan: 130

2 of 4 sites change.`},

		"the same in other words": {func(f *stores) {
			f.sites[0].Values["vlan"], f.sites[1].Values["vlan"] = "20", "0120"
			f.sites[2].Name, f.sites[3].Devices[0].Hostname = "S2", "EDGE-3"
			slices.Reverse(f.sites)
		}, `0 of 4 sites change.`},

		"a shared network and one cell": {func(f *stores) {
			f.networks["pos"] = strings.Replace(f.networks["pos"], "1400", "1500", 1)
			f.networks["cam"] = `{"address": "${till}"}`
			f.sites[3].Values["vlan"] = "130"
		}, `Networks
+ default/cam (added; affects 4 sites)
+   address: "${till}"
! default/pos (changed; affects 4 sites)
-   mtu: 1400
+   mtu: 1500

Sites
! s0, s1, s2 (3 sites changed, only as above)
! s3 (changed)
-   values.vlan: 120
+   values.vlan: 130
-   bridges.br-pos.vlan: 120
+   bridges.br-pos.vlan: 130

4 of 4 sites change.`},

		"a shared network": {func(f *stores) { f.networks["cam"] = `{"address": "${till}"}` }, `Networks
+ default/cam (added; affects 4 sites)
+   address: "${till}"

4 of 4 sites change.`},

		"a default": {func(f *stores) { f.defaults["vlan"] = "30" }, `Settings
- values.vlan: 20
+ values.vlan: 30 (the default of 2 sites and any device with no row)

Sites
! s0, s2 (2 sites changed, only as above)

A device with no row
- bridges.br-pos.vlan: 20
+ bridges.br-pos.vlan: 30

2 of 4 sites change.`},

		"a value that becomes fixed": {func(f *stores) { f.bridge = `{"uplink": "lan", "vlan": 20}` }, `Settings
- bridges.br-pos.vlan: "${vlan}"
+ bridges.br-pos.vlan: 20 (affects 2 sites)

Sites
! s1, s3 (2 sites changed, only as above)

2 of 4 sites change.`},

		"devices": {func(f *stores) {
			f.sites[0].Devices[0].Serial = "A1"
			f.sites[1].Devices, f.sites[2].Devices = nil, append(f.sites[2].Devices, f.sites[1].Devices...)
			f.sites[3] = site.Site{
				Name: "new", Values: site.Values{"till": "n"}, Devices: []site.Device{{Serial: "B2"}},
			}
		}, fates[losesRow].title + `
- hostname edge-3: was at s3

Devices that move to another site
! hostname edge-1: s1 -> s2

Sites
- s3 (removed)
-   values.till: "t3"
-   values.vlan: 120
-   device: hostname edge-3
+ new (added)
+   values.till: "n"
+   device: serial B2
! s0 (changed)
-   device: hostname edge-0
+   device: hostname edge-0, serial A1
! s1 (changed)
-   device: hostname edge-1
! s2 (changed)
+   device: hostname edge-1

5 of 5 sites change (1 added, 1 removed). 1 device loses its row and will roll back. 1 device moves to another site.`},
	} {
		t.Run(name, func(t *testing.T) {
			edited := newStores(4)
			c.edit(edited)
			got := compare(t, newStores(4).image(t, true), edited.image(t, true)).Text()
			if diff := cmp.Diff(c.want+newImage, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOneSiteAgainstAFleet(t *testing.T) {
	f := newStores(2)
	const want = `Networks
! default/pos (changed; affects 1 site and any device with no row)
-   address: "t0"
+   address: "${till}"

Settings
- bridges.br-pos.vlan: 20
+ bridges.br-pos.vlan: "${vlan}" (affects 1 site)
+ values.vlan: 20 (the default of 1 site and any device with no row)

Sites
! s1 (changed)
-   bridges.br-pos.vlan: 20
+   bridges.br-pos.vlan: 120
!   network default/pos (changed)
-     address: "t0"
+     address: "t1"

A device with no row
- network default/pos (waits for a value of till)

1 of 2 sites changes.` + newImage
	if diff := cmp.Diff(want, compare(t, f.image(t, false), f.image(t, true)).Text()); diff != "" {
		t.Error(diff)
	}
	testenv.WantText(t, compare(t, f.image(t, true), f.image(t, false)).Text(),
		"! s1 (changed)\n-   bridges.br-pos.vlan: 120\n+   bridges.br-pos.vlan: 20\n", "1 of 2 sites changes. Every")
	testenv.WantText(t, compare(t, &Snapshot{}, f.image(t, true)).Text(), "2 of 2 sites change, not counting")
}

func TestANamespaceThatACellNames(t *testing.T) {
	named := func(till string) *Snapshot {
		f := newStores(1)
		f.networks, f.sites[0].Values["till"] = nil, till
		s := f.image(t, true)
		s.template.Namespaces = []site.Document{document(`{"name": "${till}"}`)}
		return s
	}
	testenv.WantText(t, compare(t, named("a"), named("b")).Text(),
		"-   Namespace a (removed)\n+   Namespace b (added)\n")
}

func TestImageWithoutItsTable(t *testing.T) {
	edited := newStores(2)
	edited.networks["pos"] = strings.Replace(edited.networks["pos"], "1400", "1500", 1)
	const network = "Networks\n! default/pos (changed)\n-   mtu: 1400\n+   mtu: 1500\n\n"
	after := withoutTable(edited.image(t, true))
	testenv.WantText(t, compare(t, withoutTable(newStores(2).image(t, true)), after).Text(),
		network+"Sites cannot be counted", newImage)
	testenv.WantText(t, compare(t, newStores(2).image(t, true), after).Text(),
		network+"Settings\n- sites.bake: true\n+ sites.bake: false\n", "2 devices lose their rows")
}

// The index must agree with the code by which a device finds its row.
func TestDevicesAreFollowedAsTheyFindTheirRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	anyDevice := func() site.Device {
		return site.Device{
			Hostname: pick("a", "A", "b", "a.example.com", "c"), Serial: pick("", "x", "X", "y", "a"),
			MAC: pick("", "", "02:00:00:00:00:01"),
		}
	}
	seen := map[int]bool{}
	for range 200 {
		before, after, d := newStores(1), newStores(3), anyDevice()
		before.sites[0].Devices[0] = d
		for i := range after.sites {
			after.sites[i].Devices[0] = anyDevice()
		}
		id, want := site.Identity{Hostname: d.Hostname, Serials: []string{d.Serial}, MACs: []string{d.MAC}}, []string{}
		for _, match := range (&site.Table{Sites: after.sites}).Matches(id) {
			want = append(want, match.Site.Name)
		}
		got := []string{"s0"}
		if _, displaced := compareDevices(before.image(t, true), after.image(t, true)); len(displaced) > 0 {
			got = displaced[0].To
		}
		if seen[len(want)] = true; !slices.Equal(got, want) {
			t.Fatalf("%v in %v: got %q, want %q", d, after.sites, got, want)
		}
	}
	if len(seen) != 4 {
		t.Errorf("only these counts of rows were tried: %v", seen)
	}
}

func renumbered(count int, prefix string) *stores {
	f := newStores(count)
	for i, s := range f.sites {
		s.Values["till"], s.Devices[0].Hostname = fmt.Sprint(prefix, i), fmt.Sprint(prefix, i)
	}
	return f
}

func TestThousandsOfSitesStayReadableAndInert(t *testing.T) {
	const untrusted = "x\n```\n@team <img> \x1b[2J\u202e"
	before, after := newStores(2000), renumbered(2000, untrusted)
	before.sites[0].Name, after.sites[1].Name = untrusted, "\n"+untrusted
	r := compare(t, before.image(t, true), after.image(t, true))
	if len(r.Sites.Changes) != 2002 || len(r.Sites.Displaced) != 2000 {
		t.Errorf("the report has %d sites and %d devices", len(r.Sites.Changes), len(r.Sites.Displaced))
	}
	plain, markdown := r.Text(), r.Markdown()
	testenv.WantText(t, plain, "… and 1978 more sites changed; --format json", "… and 1980 more devices", "(added)")
	if lines := strings.Count(plain, "\n"); lines > 250 {
		t.Errorf("the text has %d lines", lines)
	}
	outside, _, _ := strings.Cut(markdown, "```diff")
	if strings.Count(markdown, "\n```") != 4 || strings.Contains(outside, "@team") ||
		strings.ContainsAny(plain+markdown, "\x1b\u202e") {
		t.Errorf("%.2000s", markdown)
	}
}

func BenchmarkEverySiteChanges(b *testing.B) {
	for _, count := range []int{400, 4000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			before, after := newStores(count).image(b, true), renumbered(count, "new-").image(b, true)
			for b.Loop() {
				testenv.Value(Compare(before, after)).Text()
			}
		})
	}
}
