package fleet_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/fleet"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

const tableFile = "sites.csv"

type loaded struct {
	dir      string
	files    source.Files
	spec     *spec.Spec
	set      *nad.Set
	findings source.Findings
}

// load checks a spec, to which it adds a first line with the required keys and the table.
func load(t *testing.T, text string, others map[string]string) *loaded {
	t.Helper()
	files := map[string]string{"base.toml": "name = 'stores'\nbase = 'registry.example.com/os:1'\n"}
	for name, content := range others {
		files[name] = content
	}
	if _, hasTable := others[tableFile]; hasTable {
		files["base.toml"] += "sites.table = '" + tableFile + "'\n"
	}
	files[spec.DefaultFile] = "extends = 'base.toml'\n" + text
	l := &loaded{dir: testenv.WriteFiles(t, files)}
	var read, more source.Findings
	if l.spec, read = spec.Load(&l.files, filepath.Join(l.dir, spec.DefaultFile)); l.spec == nil {
		t.Fatal(read)
	}
	l.set, more = nad.FromSpec(t.Context(), &l.files, l.spec)
	l.findings = check.Run(&l.files, l.set, l.spec, append(read, more...))
	return l
}

func (l *loaded) lines(findings source.Findings) string {
	var out strings.Builder
	for _, f := range findings {
		out.WriteString(strings.ReplaceAll(f.String(), l.dir+"/", "") + "\n")
	}
	return out.String()
}

func (l *loaded) render(t *testing.T, name string) *site.Setup {
	t.Helper()
	if l.findings.Count(source.Error) > 0 {
		t.Fatal(l.lines(l.findings))
	}
	f := fleet.New(l.spec, l.set)
	var s site.Site
	if name != "" {
		s, _ = f.Table.Named(name)
	}
	// A device has the template only as JSON.
	var baked site.Template
	testenv.Must(t, json.Unmarshal(testenv.Value(json.Marshal(f.Template)), &baked))
	setup, err := baked.Render(baked.ValuesOf(s))
	testenv.Must(t, err)
	return setup
}

func csvText(rows ...[]string) string {
	var out strings.Builder
	_ = csv.NewWriter(&out).WriteAll(rows)
	return out.String()
}

func TestGoldenFindings(t *testing.T) {
	const path = "testdata/findings.txtar"
	archive, reported := testenv.Value(txtar.ParseFile(path)), map[string]bool{}
	for i, file := range archive.Files {
		input, _, _ := strings.Cut(string(file.Data), "= findings\n")
		parts, others := strings.Split("\n"+input, "\n= "), map[string]string{}
		for _, part := range parts[1:] {
			name, text, _ := strings.Cut(part, "\n")
			for line := range strings.Lines(text + "\n") {
				cells, many := strings.CutPrefix(line, "MANY ")
				for n := 1; many && n <= 400; n++ {
					others[name] += fmt.Sprintf("s%d,%s", n, strings.ReplaceAll(cells, "N", strconv.Itoa(n)))
				}
				if !many {
					others[name] += line
				}
			}
		}
		l := load(t, parts[0][1:]+"\n", others)
		archive.Files[i].Data = []byte(input + "= findings\n" + l.lines(l.findings))
		for _, f := range l.findings {
			reported[f.Rule] = true
		}
	}
	testenv.Golden(t, path, string(txtar.Format(archive)))
	for _, rule := range fleet.Rules() {
		if !reported[rule.Name] {
			t.Errorf("%s needs a case", rule.Name)
		}
	}
}

func TestValueTakesTheTypeOfItsPlace(t *testing.T) {
	l := load(t, `
		manifests = ["nad.yaml"]
		values = { n = 100, flag = true, text = "7", ratio = 0.5 }
		[[network]]
		name = "a"
		[[network.plugins]]
		type = "cnv-bridge"
		bridge = "${n}"
		VLAN = "${text}"
		promiscMode = "${yes}"
		capabilities = { ips = "${yes}" }
		ipam = { type = "static", routes = [{ dst = "10.${n}.0.0/16", priority = "${zeros}" }] }
		args = { n = "${n}", flag = "${flag}", text = "${text}", ratio = "${ratio}", part = "${n}0", mtu = "${zeros}" }
		[[network.plugins]]
		type = "tuning"
		mac = "${Port MAC}"
		sysctl = { "net.ipv4.conf.IFNAME.arp_filter" = "${n}" }`,
		map[string]string{
			tableFile: "site,yes,zeros,port_mac,word\nnorth,YES,010,0000.5E00.5301,1x\n",
			"nad.yaml": `{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: b},
				spec: {config: '{"cniVersion": "1.0.0", "type": "vrf", "vrfname": ${n},
					"args": [${text}, ${flag}, ${word}, ${zeros}]}'}}`,
		})
	l.findings = nil // Only the types matter here.
	var got []string
	for _, object := range l.render(t, "north").Objects.Items {
		got = append(got, object.Spec.Config)
	}
	want := []string{
		`{"cniVersion":"1.0.0","name":"a","plugins":[{"type":"cnv-bridge","bridge":"100","VLAN":7,"promiscMode":true,` +
			`"capabilities":{"ips":true},"ipam":{"type":"static","routes":[{"dst":"10.100.0.0/16","priority":10}]},` +
			`"args":{"n":100,"flag":true,"text":"7","ratio":0.5,"part":"1000","mtu":10}},` +
			`{"type":"tuning","mac":"00:00:5e:00:53:01","sysctl":{"net.ipv4.conf.IFNAME.arp_filter":"100"}}]}`,
		`{"cniVersion":"1.0.0","type":"vrf","vrfname":"100","args":[7,true,"1x","010"]}`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !slices.Equal(l.set.Networks[1].Plugins, []string{"vrf"}) {
		t.Errorf("a config with a bare value needs %v, want vrf", l.set.Networks[1].Plugins)
	}
}

func TestNoCellAddsAKeyOrALine(t *testing.T) {
	pieces := []string{
		`"`, `\`, `","mtu":9,"x":"`, "}", "]", "${cell}", "${site}", "${", ": ", "#", "'", `\n`, "é", "1",
	}
	random := rand.New(rand.NewPCG(13, 0))
	rows := [][]string{{"site", "cell"}}
	for i := range 200 {
		cell := "x"
		for range 1 + random.IntN(5) {
			cell += pieces[random.IntN(len(pieces))]
		}
		rows = append(rows, []string{strconv.Itoa(i), strings.TrimSpace(cell)})
	}
	l := load(t, `manifests = ["nad.yaml"]`, map[string]string{tableFile: csvText(rows...), "nad.yaml": `
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: a
  annotations:
    note: ${cell}
spec:
  config: '{"cniVersion": "1.0.0", "type": "macvlan", "_bare": ${cell}, "_part": "<${cell}>"}'
`})
	// The check refuses a ${name} in a cell, but a site file can hold one.
	l.findings = slices.DeleteFunc(l.findings, func(f source.Finding) bool { return f.Rule == "site-value-misplaced" })
	for _, row := range rows[1:] {
		object := l.render(t, row[0]).Objects.Items[0]
		var got map[string]string
		testenv.Must(t, json.Unmarshal([]byte(object.Spec.Config), &got))
		want := map[string]string{
			"cniVersion": "1.0.0", "type": "macvlan", "_bare": row[1], "_part": "<" + row[1] + ">",
		}
		if !cmp.Equal(want, got) || !cmp.Equal(object.Metadata.Annotations, map[string]string{"note": row[1]}) {
			t.Fatalf("the cell %q gives %+v", row[1], object)
		}
	}
}

// storeSpec has each typed value as "#name", and each other as ${name}.
const storeSpec = `
	[uplinks.lan]
	match.names = ["${nic}"]
	mtu = "#mtu"
	[bridges.br-pos]
	uplink = "lan"
	vlan = "#outer"
	[[network]]
	name = "pos"
	namespace = "${space}"
	labels = { store = "${space}" }
	required = "#required"
	type = "bridge"
	bridge = "br-pos"
	vlan = "#vlan"
	mtu = 1500
	ipam = { type = "host-local", subnet = "${subnet}", gateway = "${gateway}" }
	[[network]]
	name = "cameras"
	type = "macvlan"
	master = "lan.${camera}"
	mode = "${mode}"
	ipam = { type = "static", addresses = [{ address = "${address}" }] }`

// storeChoices start with a sound value.
var storeChoices = [][]string{
	{"nic", "eth1", "eth 1", "enp*"},
	{"mtu", "9000", "1400", "5"},
	{"outer", "0", "7", "50", "4095"},
	{"space", "north", "North", "kube-system"},
	{"required", "true", "false"},
	{"vlan", "20", "0", "50", "5000"},
	{"subnet", "192.0.2.0/24", "192.0.2.1/24", "10.42.0.0/24", "192.0.2.0"},
	{"gateway", "192.0.2.1", "198.51.100.1", "192.0.2.1/24"},
	{"camera", "50", "20", "4095", "x"},
	{"mode", "bridge", "passthru", "brigde"},
	{"address", "203.0.113.5/24", "192.0.2.1/24", "203.0.113.5"},
}

func rulesOf(findings source.Findings) (rules []string) {
	for _, f := range findings {
		rules = append(rules, string(f.Severity)+" "+f.Rule)
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}

func TestASiteGetsWhatASpecOfItsOwnWould(t *testing.T) {
	random, sound := rand.New(rand.NewPCG(13, 1)), 0
	for range 200 {
		template, plain := storeSpec, storeSpec
		rows := [][]string{{"site"}, {"sound"}, {"tried"}}
		for _, choices := range storeChoices {
			name, value := choices[0], choices[1]
			if random.IntN(6) == 0 {
				value = choices[1+random.IntN(len(choices)-1)]
			}
			rows[0], rows[1], rows[2] = append(rows[0], name), append(rows[1], choices[1]), append(rows[2], value)
			template = strings.ReplaceAll(template, `"#`+name+`"`, `"${`+name+`}"`)
			plain = strings.NewReplacer(`"#`+name+`"`, value, "${"+name+"}", value).Replace(plain)
		}
		all, own := load(t, template, map[string]string{tableFile: csvText(rows...)}), load(t, plain, nil)
		if diff := cmp.Diff(rulesOf(own.findings), rulesOf(all.findings)); diff != "" {
			t.Fatalf("%v: %s", rows[2], diff)
		}
		for _, f := range all.findings {
			if filepath.Base(f.File) != tableFile || f.Line != 3 {
				t.Fatalf("%v: a finding is not in the site's row: %s", rows[2], f)
			}
		}
		if own.findings.Count(source.Error) > 0 {
			continue
		}
		sound++
		if diff := cmp.Diff(own.render(t, ""), all.render(t, "tried")); diff != "" {
			t.Fatalf("%v: %s", rows[2], diff)
		}
		// What the build accepts, a device must accept in a site file.
		f := fleet.New(all.spec, all.set)
		tried, _ := f.Table.Named("tried")
		for _, slot := range f.Template.Slots() {
			if err := slot.Check(f.Template.ValuesOf(tried)); err != nil {
				t.Fatalf("%v: %v", rows[2], err)
			}
		}
	}
	if sound < 30 || sound > 170 {
		t.Errorf("%d of 200 sites are sound, which leaves one half of the test with too few", sound)
	}
}

func TestOnlyWhatLacksAValueWaits(t *testing.T) {
	l := load(t, `
		values.vlan = 20
		uplinks.lan.match.names = ["${nic}"]
		uplinks.lab.match.names = ["eth9"]
		bridges.br-lan.uplink = "lan"
		bridges.br-lab = { uplink = "lab", vlan = "${lab}" }
		network = [
			{ name = "fixed", type = "macvlan", master = "lab" },
			{ name = "default", type = "macvlan", master = "lab.${vlan}" },
			{ name = "own", type = "macvlan", master = "lab", mtu = "${mtu}", required = true },
			{ name = "on-uplink", type = "macvlan", master = "lan.5", mtu = "${mtu}" },
			{ name = "on-bridge", type = "bridge", bridge = "br-lab" },
			{ name = "on-its-uplink", type = "bridge", bridge = "br-lan" },
			{ name = "in-${site}", type = "macvlan", master = "lab" },
		]`, map[string]string{tableFile: "site,nic,lab,mtu\nnorth,eth1,7,1400\n"})
	if len(l.findings) > 0 {
		t.Error(l.lines(l.findings))
	}
	setup := l.render(t, "")
	want := []site.Waiting{
		{Network: "default/in-${site}", Missing: []string{"site"}},
		{Network: "default/on-bridge", Missing: []string{"lab"}},
		{Network: "default/on-its-uplink", Missing: []string{"nic"}},
		{Network: "default/on-uplink", Missing: []string{"mtu", "nic"}},
		{Network: "default/own", Missing: []string{"mtu"}, Required: true},
	}
	if diff := cmp.Diff(want, setup.Waiting); diff != "" {
		t.Error(diff)
	}
	if len(setup.Networks) != 2 || len(setup.Uplinks) != 1 || setup.Uplinks[0].Bridges != nil ||
		!slices.Equal(setup.Uplinks[0].VLANs, []int{20}) {
		t.Errorf("a device with no row gets %+v", setup)
	}
	if north := l.render(t, "north"); len(north.Networks) != 7 || north.Waiting != nil {
		t.Errorf("north gets %+v", north)
	}
}

func TestTryingJudgesOnlyTheTriedSite(t *testing.T) {
	l := load(t, `
		values.mtu = 1500
		network = [{ name = "a", type = "bridge", bridge = "br", vlan = "${vlan}", mtu = "${mtu}" }]`,
		map[string]string{tableFile: "site,vlan\nnorth,7\nsouth,5000\n"})
	for _, c := range []struct {
		site   string
		values map[string]string
		want   string
	}{
		{"north", map[string]string{"VLAN": "8"}, ""},
		{"south", map[string]string{"vlan": "8"}, ""},
		{"north", map[string]string{"mtu": "5"}, `--value: error: site "north": no interface can have the MTU 5`},
		{"", map[string]string{"mtu": "1400"}, ""},
		{"", map[string]string{"vlan": "4095"}, "--value: error: vlan 4095 is out of range"},
	} {
		findings := check.Run(&l.files, l.set, fleet.Trying(l.spec, c.site, c.values), nil)
		if got := l.lines(findings); !strings.HasPrefix(got, c.want) || len(findings) != min(1, len(c.want)) {
			t.Errorf("%q with %v gives %q, want %q", c.site, c.values, got, c.want)
		}
	}
}

func TestADeviceJudgesTheValuesOfPoolsAndBonds(t *testing.T) {
	l := load(t, `[uplinks]
a.match.names = ["eth1"]
b.match.names = ["eth2"]
radio.match.names = ["eth3"]
lan.bond = { mode = "${mode}", ports = ["a", "${port}"], miimon = "${miimon}", xmit_hash_policy = "${hash}" }
[sriov]
du = { uplink = "${pf}", vfs = "${vfs}", driver = "${driver}", resource = "${resource}" }
[[network]]
name = "du"
type = "sriov"
pool = "${pool}"
`, map[string]string{tableFile: "site,mode,port,miimon,hash,pf,vfs,driver,resource,pool\n" +
		"north,802.3ad,b,50,layer3+4,radio,4,kernel,example.com/du,du\n"})
	setup := l.render(t, "north")
	if pool, bond := setup.Pools[0], setup.Uplinks[2].Bond; pool.VFs != 4 || bond.MIIMon != 50 {
		t.Errorf("got %+v and %+v", pool, bond)
	}
	f := fleet.New(l.spec, l.set)
	refused := func(values site.Values) bool {
		return slices.ContainsFunc(f.Template.Slots(), func(s *site.Slot) bool { return s.Check(values) != nil })
	}
	if refused(f.Table.Sites[0].Values) {
		t.Error("the table's own values are refused")
	}
	for name, text := range map[string]string{
		"mode": "4", "port": "c", "miimon": "0", "hash": "layer4", "pf": "eth3", "vfs": "0", "driver": "iavf",
		"resource": "du", "pool": "ru",
	} {
		if !refused(site.Values{name: text}) {
			t.Errorf("%s = %s is taken", name, text)
		}
	}
}
