package cli_test

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/crane"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/netlayer/netlayer/internal/cli"
	"github.com/netlayer/netlayer/internal/diff"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
)

const diffSpec = `name = "site"
base = "registry.example.com/os:1"

[[network]]
name = "lan"
type = "bridge"
bridge = "br-lan"
vlan = 10
`

func TestDiffResolvesDotDotBehindALink(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{"sites/netlayer.toml": diffSpec, "sites/north/notes": ""})
	testenv.Must(t, os.Symlink("sites/north", dir+"/current"))
	var stdout, stderr strings.Builder
	cli.Run(t.Context(), []string{"diff", dir + "/current/..", dir + "/current/../netlayer.toml"}, nil, &stdout,
		&stderr)
	testenv.WantText(t, stdout.String()+stderr.String(), "No network, setting or component changes")
}

// trustingRunner runs commands that must succeed, with the flags that a test's registry needs.
func trustingRunner(t *testing.T) func(args ...string) string {
	policy := filepath.Join(t.TempDir(), "policy.json")
	testenv.WriteFile(t, policy, `{"default": [{"type": "insecureAcceptAnything"}]}`)
	return func(args ...string) string {
		t.Helper()
		var stdout, stderr strings.Builder
		args = append(args, "--tls-verify=false", "--signature-policy", policy)
		if cli.Run(t.Context(), args, nil, &stdout, &stderr) != 0 {
			t.Fatalf("%v: %s", args, &stderr)
		}
		return stdout.String()
	}
}

func TestDiffReadsAnAssetsImageWithTheRegistryFlags(t *testing.T) {
	binary := testenv.Value(crane.Layer(map[string][]byte{"bin/extra": []byte(tiny.Executable(runtime.GOARCH, 0))}))
	asset := registry.Push(t, registry.Start(t).Host+"/extra:1", registry.BaseImage(runtime.GOARCH, binary))
	dir := testenv.WriteFiles(t, map[string]string{
		"old.toml": diffSpec,
		"new.toml": "plugins = ['extra']\n" + diffSpec + "[assets.extra]\nimage = '" + asset + "'\n",
	})
	testenv.WantText(t, trustingRunner(t)("diff", dir+"/old.toml", dir+"/new.toml"), "+ extra (added)")
}

func TestDiffOfAFleet(t *testing.T) {
	fleet := strings.Replace(diffSpec, "vlan = 10", `vlan = "${vlan}"`, 1) + "[values]\nvlan = 10\n[sites]\n"
	dir := testenv.WriteFiles(t, map[string]string{
		"old.toml":      fleet + "table = 'old.csv'",
		"resaved.toml":  fleet + "table = 'resaved.csv'",
		"new.toml":      fleet + "table = 'new.csv'",
		"old-bare.toml": fleet + "table = 'old.csv'\nbake = false",
		"new-bare.toml": fleet + "table = 'new.csv'\nbake = false",
		"old.csv":       "site,hostname,vlan\nnorth,edge-1,120\nsouth,edge-2,\n",
		"resaved.csv":   "\ufeffVLAN;Site;Hostname\r\n;south;edge-2\r\n120;north;edge-1\r\n",
		"new.csv":       "site,hostname,vlan\nnorth,edge-1,130\nsouth,edge-2,\n",
	})
	server, run := registry.Start(t), trustingRunner(t)
	baked, bare := server.Host+"/os:baked", server.Host+"/os:bare"
	run("publish", "--layer-only", "-f", dir+"/old.toml", baked)
	run("publish", "--layer-only", "-f", dir+"/old-bare.toml", bare)
	server.TakeRequests()

	const north = "! north (changed)\n-   values.vlan: 120\n+   values.vlan: 130\n"
	testenv.WantText(t, run("diff", baked, dir+"/new.toml"), north,
		"1 of 2 sites changes. Every device still gets a new image, and downloads")
	testenv.WantText(t, run("diff", baked, dir+"/resaved.toml"), "0 of 2 sites change. A device downloads nothing")
	testenv.WantText(t, run("diff", dir+"/old-bare.toml", dir+"/new-bare.toml"), north,
		"only by its site file. A device downloads nothing")
	testenv.WantText(t, run("diff", baked, bare), "+ sites.bake: false", "cannot be counted",
		"2 devices lose their rows")

	blobs := map[string]bool{}
	for _, request := range server.TakeRequests() {
		if strings.HasPrefix(request, "GET ") && strings.Contains(request, "/blobs/") {
			blobs[request] = true
		}
	}
	if len(blobs) != 4 {
		t.Errorf("want each image's config and small layer to be fetched, got %v", blobs)
	}
}

func TestDiffTellsWhatPublishingChanges(t *testing.T) {
	server := registry.Start(t)
	dir := testenv.WriteFiles(t, map[string]string{
		"old/netlayer.toml": diffSpec,
		"new.toml":          strings.Replace(diffSpec, "vlan = 10", "vlan = 20", 1),
	})
	run := trustingRunner(t)
	repository := server.Host + "/os"
	olds, news := []string{filepath.Join(dir, "old"), repository + ":1"},
		[]string{filepath.Join(dir, "new.toml"), repository + ":2"}
	run("publish", "--layer-only", "-f", filepath.Join(olds[0], "netlayer.toml"), olds[1])
	run("publish", "--layer-only", "-f", news[0], news[1])
	raw, err := crane.Manifest(news[1], crane.Insecure)
	testenv.Must(t, err)
	var published v1.Manifest
	testenv.Must(t, json.Unmarshal(raw, &published))
	small := published.Layers[3]

	for i, before := range olds {
		for j, after := range news {
			want := diff.Report{
				Networks: []diff.Entry{{
					Name:    "default/lan",
					Status:  diff.Changed,
					Changes: []diff.Change{{Key: "vlan", Old: []byte("10"), New: []byte("20")}},
				}},
				Download: &diff.Download{
					Bytes:    small.Size,
					Complete: i == j,
					Layers:   []diff.Layer{{Group: "networks", Digest: small.Digest.String(), Bytes: small.Size}},
				},

				Namespaces: []diff.Entry{}, Settings: []diff.Change{}, Components: []diff.Entry{},
			}
			var got diff.Report
			testenv.Must(t, json.Unmarshal([]byte(run("diff", "--format", "json", before, after)), &got))
			if changes := cmp.Diff(want, got); changes != "" {
				t.Errorf("%s to %s:\n%s", before, after, changes)
			}
		}
	}
	if got := run("diff", olds[1], olds[1]); got != "No network, setting or component changes. "+
		"A device downloads nothing.\n" {
		t.Errorf("an image against itself: %s", got)
	}
	if got := run("diff", "--format", "markdown", olds[1], news[1]); !strings.Contains(got,
		"```diff\n! default/lan (changed)\n-   vlan: 10\n+   vlan: 20\n```") {
		t.Errorf("Markdown: %s", got)
	}

	plain, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH})
	testenv.Must(t, err)
	testenv.Must(t, crane.Push(plain, repository+":plain", crane.Insecure))
	if got := run("diff", repository+":plain", news[1]); !strings.Contains(got, "+ default/lan (added)") ||
		!strings.Contains(got, "MB (multus ") {
		t.Errorf("from an image without netlayer: %s", got)
	}

	var fetched []string
	for _, request := range server.TakeRequests() {
		if strings.HasPrefix(request, "GET ") {
			fetched = append(fetched, path.Base(request))
		}
	}
	for _, layer := range published.Layers {
		if got := slices.Contains(fetched, layer.Digest.String()); got != (layer.Digest == small.Digest) {
			t.Errorf("the layer of %d bytes: fetched = %t", layer.Size, got)
		}
	}
}
