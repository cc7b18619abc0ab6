package image

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestWalkAppliesWhiteouts(t *testing.T) {
	f := newFixture(t)
	name := f.push("image:1", newBase("amd64",
		tarLayer(map[string]string{
			"kept":         "1",
			"changed":      "1",
			"gone":         "1",
			"tree/a":       "1",
			"opaque/old":   "1",
			"now-a-file/a": "1",
			"back":         "1",
		}),
		tarLayer(map[string]string{
			"./changed":           "2",
			".wh.gone":            "",
			".wh.tree":            "",
			"opaque/.wh..wh..opq": "",
			"opaque/new":          "2",
			"now-a-file":          "2",
			".wh.back":            "",
		}),
		tarLayer(map[string]string{"back": "3", "../../outside": "3"}),
	))
	got := map[string]string{}
	testenv.Must(t, testenv.Value(f.client().Open(t.Context(), Source{Name: name})).
		Walk(t.Context(), func(path string, _ *tar.Header, content io.Reader) error {
			got[path] += string(testenv.Value(io.ReadAll(content)))
			return nil
		}))
	want := map[string]string{
		"/kept": "1", "/changed": "2", "/opaque/new": "2", "/now-a-file": "2", "/back": "3", "/outside": "3",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReadFilesFetchesOnlyTheSmallLayer(t *testing.T) {
	f := newFixture(t)
	base := f.push("base:1", newBase("amd64"))
	f.publish(Request{Base: base, Destination: f.name("site:1")})
	img := testenv.Value(f.client().Open(t.Context(), Source{Name: f.name("site:1")}))
	f.takeFetched()
	files := testenv.Value(img.ReadFiles(t.Context(), device.DescriptionPath, device.ObjectsPath))
	if !strings.Contains(string(files[device.ObjectsPath]), "cameras") || len(files) != 2 {
		t.Errorf("read %q", files)
	}
	if fetched, networks := f.takeFetched(),
		img.Layers()[4]; !slices.Equal(fetched, []string{networks.Digest}) || networks.Group != "networks" {
		t.Errorf("fetched %v, want only %+v", fetched, networks)
	}

	img = testenv.Value(f.client().Open(t.Context(), Source{Name: base}))
	f.takeFetched()
	if _, err := img.ReadFiles(t.Context(), device.ObjectsPath); !errors.Is(err, fs.ErrNotExist) ||
		len(f.takeFetched()) > 0 {
		t.Errorf("an image without netlayer gave %v, or its large layer was fetched", err)
	}

	squashed := f.push("squashed:1", built(newBase("amd64"), newLayer(t, "amd64", "cameras")))
	again := testenv.Value(testenv.Value(f.client().Open(t.Context(), Source{Name: squashed})).
		ReadFiles(t.Context(), device.DescriptionPath, device.ObjectsPath))
	if diff := cmp.Diff(files, again); diff != "" {
		t.Errorf("files (-published +squashed):\n%s", diff)
	}
}
