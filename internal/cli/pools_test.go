package cli_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/diff"
	"github.com/netlayer/netlayer/internal/testenv"
)

const poolSpec = `name = "site"
base = "registry.example.com/os:1"
host = { iommu = true, hugepages = { 32M = 4 } }
sriov.du = { uplink = "radio", vfs = 4 }
[uplinks]
radio.match.drivers = ["ice"]
a.match.names = ["eth1"]
b.match.names = ["eth2"]
lan.bond = { ports = ["a", "b"] }
[[network]]
name = "du"
type = "sriov"
pool = "du"
vlan = 100
[[network]]
name = "lan"
type = "macvlan"
master = "lan"
`

// poolSpecs writes poolSpec and edits of it, for amd64, and gives their paths.
func poolSpecs(t *testing.T) func(name string) string {
	plain := strings.Replace(poolSpec, "32M", "2M", 1)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	fleet := func(table string) string {
		return edit("vfs = 4", `vfs = "${vfs}"`, "ports =", `mode = "${mode}", ports =`, `"eth2"`, `"${nic}"`,
			"[uplinks]", "sites.table = '"+table+"'\nvalues.mode = 'active-backup'\n[uplinks]")
	}
	offered := edit("vfs = 4", `vfs = 4, resource = "example.com/du"`)
	dir := testenv.WriteFiles(t, map[string]string{
		"arm.toml":   poolSpec,
		"plain.toml": plain,
		"spelt.toml": edit("vfs = 4", `vfs = 4, driver = "kernel"`,
			"ports =", `mode = "active-backup", miimon = 100, ports =`),
		"changed.toml": edit("2M = 4", "2M = 8", "vfs = 4", `vfs = 2, driver = "vfio-pci", resource = "example.com/du"`,
			"ports =", `mode = "802.3ad", lacp_rate = "fast", ports =`),
		"offered.toml":       offered,
		"offered-fleet.toml": "values.vlan = 100\n" + strings.Replace(offered, "vlan = 100", `vlan = "${vlan}"`, 1),
		"fleet.toml":         fleet("old.csv"),
		"edited.toml":        fleet("new.csv"),
		"moved.toml":         strings.Replace(fleet("old.csv"), "ports =", "miimon = 50, ports =", 1),
		"old.csv":            "site,vfs,mode,nic\nnorth,4,,eth2\nsouth,4,802.3ad,eth2\nwest,4,,eth2\n",
		"new.csv":            "site,vfs,mode,nic\nnorth,8,,eth2\nsouth,8,,eth2\nwest,4,,eth2\n",
	})
	return func(name string) string { return filepath.Join(dir, name+".toml") }
}

func TestGoldenShowOfPoolsAndBonds(t *testing.T) {
	run, spec := trustingRunner(t), poolSpecs(t)
	got := ""
	for _, args := range [][]string{{spec("changed")}, {spec("fleet")}, {spec("fleet"), "--value", "vfs=1"}} {
		for _, format := range []string{"text", "mermaid"} {
			got += run(append([]string{"show", "--format", format, "-f"}, args...)...) + "\n"
		}
	}
	testenv.Golden(t, "testdata/show_pools.txt", got)

	testenv.WantText(t, run("show", "--format", "yaml", "-f", spec("changed")),
		"k8s.v1.cni.cncf.io/resourceName: example.com/du")
	if got := run("show", "-f", spec("arm")); strings.Contains(got, "amd64") || !strings.Contains(got, "arm64") {
		t.Errorf("for pages that only arm64 has, got\n%s", got)
	}

	for _, name := range []string{"changed", "fleet"} {
		image := "oci:" + filepath.Join(t.TempDir(), "layout")
		run("publish", "--layer-only", "--arch", "amd64", "-f", spec(name), image)
		want := run("show", "--arch", "amd64", "-f", spec(name))
		if changes := cmp.Diff(want, run("show", "-f", image)); changes != "" {
			t.Errorf("the image of %s: %s", name, changes)
		}
	}
}

func TestGoldenDiffOfPoolsAndBonds(t *testing.T) {
	run, spec := trustingRunner(t), poolSpecs(t)
	compare := func(before, after string, flags ...string) string {
		return run(append([]string{"diff", "--arch", "amd64", spec(before), spec(after)}, flags...)...)
	}
	got := ""
	for _, pair := range [][2]string{
		{"plain", "changed"}, {"changed", "plain"}, {"fleet", "edited"}, {"fleet", "moved"}, {"plain", "fleet"},
	} {
		got += "== " + pair[0] + " to " + pair[1] + "\n"
		// The components and the download follow the version of Go.
		for part := range strings.SplitSeq(compare(pair[0], pair[1]), "\n\n") {
			if !strings.HasPrefix(part, "Components") && !strings.Contains(part, "downloads") {
				got += part + "\n\n"
			}
		}
	}
	testenv.Golden(t, "testdata/diff_pools.txt", got)

	testenv.WantText(t, compare("plain", "spelt"), "No network, setting or component changes")
	testenv.WantText(t, compare("plain", "changed", "--format", "markdown"), "**On a device**\n\n```diff\n! host: ")
	if got := compare("offered", "offered-fleet"); strings.Contains(got, "example.com/du") {
		t.Errorf("a resource changes as the spec gains a value:\n%s", got)
	}
	var report diff.Report
	testenv.Must(t, json.Unmarshal([]byte(compare("fleet", "edited", "--format", "json")), &report))
	want := []diff.Impact{
		{Key: "sriov.du", Text: "the card of radio must allow 8 VFs", Sites: []string{"north", "south"}},
		{Key: "uplinks.lan", Text: "the switch must no longer expect LACP on a and b", Sites: []string{"south"}},
	}
	if changes := cmp.Diff(want, report.Impacts); changes != "" {
		t.Error(changes)
	}
}
