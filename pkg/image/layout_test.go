package image

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/layer"
)

func TestForeignIndexIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	for _, text := range []string{
		`{"pages": ["a.html"]}`, `{}`, `null`, `[]`, `text`, ``, `{"schemaVersion": 2}`,
		`{"schemaVersion": 1, "manifests": []}`,
		`{"schemaVersion": 2, "manifests": [], "mediaType": "application/x-other"}`,
	} {
		dir := testenv.WriteFiles(t, map[string]string{"index.json": text})
		_, err := f.try(Request{Destination: "oci:" + dir + ":1"})
		testenv.WantError(t, err, dir, "not the index of an OCI layout")
		if left := testenv.Value(os.ReadDir(dir)); len(left) != 1 ||
			testenv.ReadFile(t, filepath.Join(dir, "index.json")) != text {
			t.Errorf("%s: the directory was changed, and holds %v", text, left)
		}
	}
}

func TestLayoutKeepsWhatIsNotReplaced(t *testing.T) {
	f := newFixture(t)
	var progress strings.Builder
	f.options.Progress = &progress
	dir, theirs := t.TempDir(), newBase("arm64")
	testenv.Must(t, testenv.Value(layout.Write(dir, empty.Index)).AppendImage(theirs))
	file := filepath.Join(dir, "index.json")
	testenv.WriteFile(t, file,
		strings.NewReplacer(`"manifests"`, `"x-index":1,"manifests"`, `"digest"`, `"x-entry":2,"digest"`).
			Replace(testenv.ReadFile(t, file)))

	publish := func(site, network, tag string) string {
		l := newLayer(t, "amd64", network)
		l.Name = site
		return f.publish(Request{Layers: []*layer.Layer{l}, Destination: "oci:" + dir + tag})
	}
	publish("north", "old", "")
	want := []string{
		testenv.Value(theirs.Digest()).String(), publish("north", "tagged", ":1"), publish("south", "a", ""),
		publish("north", "new", ""),
	}
	var got []string
	for _, entry := range testenv.Value(testenv.Value(layout.ImageIndexFromPath(dir)).IndexManifest()).Manifests {
		got = append(got, entry.Digest.String())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the index lists %v, want %v", got, want)
	}
	testenv.WantText(t, testenv.ReadFile(t, file), `"x-index":1`, `"x-entry":2`)
	testenv.WantText(t, progress.String(), "give it a tag")
}

func TestColonInAPath(t *testing.T) {
	f := newSerialFixture(t)
	root := t.TempDir()
	dir := filepath.Join(root, "job:1")
	testenv.Must(t, os.MkdirAll(filepath.Join(dir, "made:before"), 0o755))
	// The directory before the colon exists too, and must not be taken for the layout.
	testenv.Must(t, os.Mkdir(filepath.Join(root, "job"), 0o755))
	t.Setenv("TMPDIR", dir)
	f.options.CacheDir = filepath.Join(dir, "cache")
	want := f.publish(Request{Base: f.push("base:1", newBase("amd64")), Destination: f.name("site:1")})

	for name, file := range map[string]string{
		"oci:%s/new":                       "new/index.json",
		"oci:%s/tagged:example.com/os:1":   "tagged/index.json",
		"oci:%s/made:before:1":             "made:before/index.json",
		"oci-archive:%s/site.tar":          "site.tar",
		"oci-archive:%s/made:before/a.tar": "made:before/a.tar",
	} {
		name = fmt.Sprintf(name, dir)
		f.publish(Request{Base: f.name("base:1"), Destination: name})
		if _, err := os.Stat(filepath.Join(dir, file)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if got := f.publish(Request{Base: name, Destination: name}); got != want {
			t.Errorf("on %s the digest is %s, want %s", name, got, want)
		}
	}
	testenv.Must(t, tarball.WriteToFile(filepath.Join(dir, "docker.tar"),
		testenv.Value(name.NewTag("example.com/os:1")), newBase("amd64")))
	f.open("docker-archive:"+dir+"/docker.tar:example.com/os:1", "amd64")

	// The policy must apply to the real path.
	testenv.WriteFile(t, f.options.PolicyFile, fmt.Sprintf(
		`{"default": [{"type": "insecureAcceptAnything"}], "transports": {"oci": {%q: [{"type": "reject"}]}}}`,
		testenv.Value(filepath.EvalSymlinks(dir))))
	_, err := f.client().Open(t.Context(), Source{Name: "oci:" + dir + "/new"})
	testenv.WantError(t, err, f.options.PolicyFile)
}
