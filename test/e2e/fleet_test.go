package e2e_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

// buildFleet builds examples/fleet after an edit to one of its files.
func buildFleet(t *testing.T, file string, edit func(string) string) (out string) {
	t.Helper()
	dir := copyOfExample(t, "fleet")
	path := filepath.Join(dir, file)
	testenv.WriteFile(t, path, edit(testenv.ReadFile(t, path)))
	if r := netlayer(t, dir, "build", "--strict", "--arch", "amd64"); r.Status != 0 {
		t.Fatal(r)
	}
	return filepath.Join(dir, "out")
}

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func TestWhatOfTheTableReachesTheImage(t *testing.T) {
	t.Parallel()
	clean := rootfs(t, buildFleet(t, "stores.csv", replacing()))
	changed := func(out string) (paths []string) {
		files := rootfs(t, out)
		all := maps.Clone(files)
		maps.Copy(all, clean)
		for _, path := range slices.Sorted(maps.Keys(all)) {
			if files[path] != clean[path] {
				paths = append(paths, "/"+strings.TrimPrefix(path, "/"))
			}
		}
		return paths
	}

	resaved := buildFleet(t, "stores.csv", func(text string) string {
		rows := strings.Split(strings.TrimSpace(text), "\n")
		slices.Reverse(rows[1:])
		rows[0] = "Site,Host Name,Serial,MAC,VLAN,Till,Camera VLAN,# Manager"
		text = replacing(",", ";", "00:00:5e:00:53:01", "0000.5E00.5301")(strings.Join(rows, "\r\n"))
		return "\ufeffOur stores\r\n\r\n" + text
	})
	if paths := changed(resaved); paths != nil {
		t.Errorf("saving the table another way changes %v", paths)
	}

	edited := buildFleet(t, "stores.csv", replacing(",120,", ",121,"))
	if diff := cmp.Diff([]string{device.TablePath}, changed(edited)); diff != "" {
		t.Errorf("an edit to one cell: %s", diff)
	}

	private := buildFleet(t, "netlayer.toml", replacing("[sites]", "[sites]\nbake = false"))
	if diff := cmp.Diff([]string{device.FilesPath, device.TablePath}, changed(private)); diff != "" {
		t.Errorf("bake = false: %s", diff)
	}
	for _, path := range glob(t, private, "rootfs/networks", device.LibDir, "*.json") {
		if text := testenv.ReadFile(t, path); strings.Contains(text, "192.0.2.5") || strings.Contains(text, "north") {
			t.Errorf("with bake = false, %s has a site's row", path)
		}
	}
}

func TestATableThatIsLeftOutIsStillChecked(t *testing.T) {
	t.Parallel()
	dir := copyOfExample(t, "fleet")
	for file, edit := range map[string]func(string) string{
		"netlayer.toml": replacing("[sites]", "[sites]\nbake = false"), "stores.csv": replacing(",120,", ",5000,"),
	} {
		testenv.WriteFile(t, filepath.Join(dir, file), edit(testenv.ReadFile(t, filepath.Join(dir, file))))
	}
	r := netlayer(t, dir, "build")
	if r.Status != 1 || !strings.Contains(r.Stdout+r.Stderr, `stores.csv:2:16: error: site "north", column "vlan"`) {
		t.Error(r)
	}
	if _, err := os.Stat(filepath.Join(dir, "out")); err == nil {
		t.Error("the build left an output")
	}
}

func TestCheckOfADirectoryLeavesValuesToItsSpec(t *testing.T) {
	t.Parallel()
	nad := func(name, config string) string {
		return "apiVersion: k8s.cni.cncf.io/v1\nkind: NetworkAttachmentDefinition\nmetadata: {name: " + name + "}\n" +
			`spec: {config: '{"cniVersion": "1.0.0", "type": "bridge", "bridge": "br-pos", ` + config + "}'}\n"
	}
	dir := testenv.WriteFiles(t, map[string]string{
		"netlayer.toml":           specHead + `manifests = ["bare.yaml", "site"]` + "\nsites.table = 'sites.csv'\n",
		"sites.csv":               "site,vlan\nnorth,7\n",
		"bare.yaml":               nad("bare", `"vlan": ${vlan}`),
		"base/kustomization.yaml": "resources: [nad.yaml]\n",
		"base/nad.yaml":           nad("patched", `"vlan": 1`),
		"site/kustomization.yaml": "resources: [../base]\npatches: [{path: patch.yaml}]\n",
		"site/patch.yaml":         nad("patched", `"vlan": "${vlan}"`),
	})
	if r := netlayer(t, dir, "check", "--strict", "."); r.Status != 0 {
		t.Error(r)
	}
	testenv.WriteFile(t, filepath.Join(dir, "stray.yaml"), nad("stray", `"vlan": "${vlan}"`))
	if r := netlayer(t, dir, "check", "--strict", "."); r.Status != 1 || !strings.Contains(r.Stdout, "stray.yaml:4:") {
		t.Errorf("a file that the spec does not bake: %v", r)
	}
}
