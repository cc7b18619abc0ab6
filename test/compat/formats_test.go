package compat

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// These are spelled out, as a change to the code's own constants must fail.
const (
	layerJSON    = "usr/lib/netlayer/layer.json"
	networksJSON = "usr/lib/netlayer/networks.json"
)

// build is not --strict, since a later release may warn of more.
const build = "build --locked --arch amd64"

// upgradedSite is the release's site and cache under today's netlayer. The
// widget's module and the gadget's image are gone, so neither can be fetched.
func (r release) upgradedSite(t *testing.T) *site {
	t.Helper()
	s := r.newSite(t, testenv.Netlayer(t))
	testenv.Must(t, os.CopyFS(s.cache, os.DirFS(r.path(cacheDir))))
	return s
}

// wantReleasedFiles compares the output of netlayer build with the release's.
func (r release) wantReleasedFiles(s *site) {
	s.t.Helper()
	files := 0
	testenv.Must(s.t, fs.WalkDir(os.DirFS(r.path(rootDir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files++
		released, today := testenv.ReadFile(s.t, r.path(rootDir, name)), testenv.ReadFile(s.t, s.built(name))
		if filepath.Ext(name) == ".json" {
			wantJSON(s.t, name, released, today)
		} else if today != released {
			s.t.Errorf("%s holds %q, and the release's %q", name, today, released)
		}
		return nil
	}))
	if files == 0 {
		s.t.Errorf("%s is empty", r.path(rootDir))
	}
}

func (r release) testSpecAndLock(t *testing.T) {
	s := r.upgradedSite(t)
	s.run("check")
	s.run(build)
	r.wantReleasedFiles(s)
	testenv.WantText(t, testenv.ReadFile(t, s.path("out", "blueprint.toml")), `"tcpdump"`, `"netlayer-plant"`)

	lock, findings := spec.LoadLock(&source.Files{}, s.path("netlayer.lock"))
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	asJSON := func(text string) string {
		var tree map[string]any
		testenv.Must(t, toml.Unmarshal([]byte(text), &tree))
		return string(testenv.Value(json.Marshal(tree)))
	}
	released, written := testenv.ReadFile(t, r.path(siteDir, "netlayer.lock")), string(testenv.Value(lock.Encode()))
	wantJSON(t, "the lock, read and written", asJSON(released), asJSON(written))
}

func (r release) testCache(t *testing.T) {
	s := r.upgradedSite(t)
	_, progress := s.run(build)
	work := regexp.MustCompile(`(?m)^(Building|Unpacking) \S+|damaged`)
	isNode := func(step string) bool { return step == "Building netlayer-node" }
	if steps := work.FindAllString(progress, -1); len(slices.DeleteFunc(steps, isNode)) > 0 {
		t.Errorf("work that the cache holds was done again:\n%s", progress)
	}

	// The same words do show for an entry that is missing.
	s.cache = t.TempDir()
	testenv.Must(t, os.CopyFS(s.cache, os.DirFS(r.path(cacheDir))))
	for _, record := range testenv.Value(filepath.Glob(filepath.Join(s.cache, "assets", "records", "*"))) {
		if strings.Contains(testenv.ReadFile(t, record), `"name":"bridge"`) {
			testenv.Must(t, os.Remove(record))
		}
	}
	if _, progress = s.run(build); !slices.Contains(work.FindAllString(progress, -1), "Unpacking bridge") {
		t.Errorf("a missing entry does not show:\n%s", progress)
	}
}

func (r release) testBundle(t *testing.T) {
	s := r.newSite(t, testenv.Netlayer(t))
	testenv.WriteFile(t, s.path("offline.lock"), testenv.ReadFile(t, s.path("netlayer.lock")))
	s.run(build + " -f offline.toml")
	r.wantReleasedFiles(s)

	s.run("build --locked --arch arm64 -f offline.toml")
	for _, name := range []string{"widget", "gadget"} {
		baked := testenv.ReadFile(t, s.built("usr/libexec/netlayer/cni/"+name))
		if baked != testenv.ReadFile(t, s.path("bin", "arm64", "program"))+name {
			t.Errorf("%s for arm64 is not the bundle's: %q", name, baked)
		}
	}
}

// testDiff previews the update of a fleet that runs the release's image.
func (r release) testDiff(t *testing.T) {
	s := r.upgradedSite(t)
	testenv.Must(t, os.CopyFS(s.path(imageDir), os.DirFS(r.path(imageDir))))
	type entry struct{ Name, Key string }
	changes := func() (names []string) {
		var report struct{ Networks, Namespaces, Settings, Components []entry }
		stdout, _ := s.run("diff --format json oci:" + imageDir + " netlayer.toml")
		testenv.Must(t, json.Unmarshal([]byte(stdout), &report))
		for _, changed := range slices.Concat(report.Networks, report.Namespaces, report.Settings, report.Components) {
			if changed.Name != "netlayer-node" {
				names = append(names, changed.Name+changed.Key)
			}
		}
		return names
	}
	if got := changes(); len(got) > 0 {
		t.Errorf("the same spec changes %q", got)
	}

	edits := strings.NewReplacer("192.168.50.", "192.168.51.", "remove_leftovers = true", "remove_leftovers = false")
	testenv.WriteFile(t, s.path("netlayer.toml"), edits.Replace(testenv.ReadFile(t, s.path("netlayer.toml"))))
	if got, want := changes(), []string{"video/cameras", "remove_leftovers"}; !slices.Equal(got, want) {
		t.Errorf("an edited spec changes %q, want %q", got, want)
	}
}

// testShow reads the release's image as it does the release's spec.
func (r release) testShow(t *testing.T) {
	s := r.newSite(t, testenv.Netlayer(t))
	testenv.Must(t, os.CopyFS(s.path(imageDir), os.DirFS(r.path(imageDir))))
	for _, from := range []string{"netlayer.toml", "oci:" + imageDir} {
		list, _ := s.run("show --format json -f " + from)
		wantJSON(t, from, testenv.ReadFile(t, r.path(rootDir, networksJSON)), list)
		text, _ := s.run("show -f " + from)
		testenv.WantText(t, text, "video/cameras", "192.168.50.")
	}
}

// testNode writes back what netlayer-node read, to show that it dropped no key.
func (r release) testNode(t *testing.T) {
	layer, err := host.LoadLayer(r.path(rootDir))
	testenv.Must(t, err)
	description := testenv.Value(json.Marshal(layer.Description))
	wantJSON(t, layerJSON, testenv.ReadFile(t, r.path(rootDir, layerJSON)), string(description))

	var released struct{ Items json.RawMessage }
	testenv.Must(t, json.Unmarshal([]byte(testenv.ReadFile(t, r.path(rootDir, networksJSON))), &released))
	objects := testenv.Value(json.Marshal(slices.Concat(layer.Namespaces, layer.NADs)))
	wantJSON(t, networksJSON, string(released.Items), string(objects))
}
