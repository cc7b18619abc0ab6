package image

import (
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	ggcr "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/layer"
)

// withFiles adds the files of l as one layer, made by a step of a Containerfile.
func withFiles(base ggcr.Image, l *layer.Layer, step string) ggcr.Image {
	files := map[string]string{}
	for _, file := range l.Files() {
		if !file.Mode.IsDir() {
			content := testenv.Value(file.Open())
			files[file.Path[1:]] = string(testenv.Value(io.ReadAll(content)))
			content.Close()
		}
	}
	return testenv.Value(mutate.Append(base, mutate.Addendum{
		Layer: tarLayer(files), History: ggcr.History{CreatedBy: step},
	}))
}

// built is what a build of the Containerfile makes of base.
func built(base ggcr.Image, l *layer.Layer) ggcr.Image {
	img := withFiles(base, l, "/bin/sh -c #(nop) LABEL "+device.NameLabel+"=old")
	config := testenv.Value(img.ConfigFile()).DeepCopy().Config
	config.Labels[device.NameLabel] = "old"
	return testenv.Value(mutate.Config(img, config))
}

func TestEarlierLayerLeavesNoFile(t *testing.T) {
	f := newFixture(t)
	publishOn := func(base ggcr.Image, l *layer.Layer) ggcr.Image {
		published := f.publish(Request{
			Base: f.push("base:1", base), Layers: []*layer.Layer{l}, Destination: f.name("site:1"),
		})
		return f.pull(f.name("site@" + published))
	}
	// A user's own files stay, even in netlayer's directories.
	own := tarLayer(map[string]string{device.BinDir[1:] + "/own": "mine"})
	withOwn := func(img ggcr.Image) ggcr.Image { return testenv.Value(mutate.AppendLayers(img, own)) }
	base := newBase("amd64")
	old, older, current := newLayer(t, "amd64", "old", "sbr"), newLayer(t, "amd64", "older", "vrf"),
		newLayer(t, "amd64", "cameras")
	want := publishOn(withOwn(base), current)

	for history, earlier := range map[string]ggcr.Image{
		"published":           publishOn(withOwn(base), old),
		"published, extended": withOwn(publishOn(base, old)),
		"built":               withOwn(built(base, old)),
		"copied by podman": withOwn(withFiles(base, old,
			"/bin/sh -c #(nop) COPY dir:5d1c in /usr/ ")),
		"published, then copied by BuildKit": withOwn(withFiles(publishOn(base, older), old,
			"COPY /usr/ /usr/ # buildkit")),
		"built, then published": withOwn(publishOn(built(base, old), old)),
		"published, then built": withOwn(built(publishOn(base, older), old)),
	} {
		if diff := cmp.Diff(flatten(want), flatten(publishOn(earlier, current))); diff != "" {
			t.Errorf("%s (-on a clean base +on this one):\n%s", history, diff)
		}
	}
	if got := publishOn(publishOn(withOwn(base), old),
		current); testenv.Value(got.Digest()) != testenv.Value(want.Digest()) {
		t.Errorf("on a published image the manifest is\n%s\nand on its base\n%s",
			testenv.Value(got.RawManifest()), testenv.Value(want.RawManifest()))
	}
}
