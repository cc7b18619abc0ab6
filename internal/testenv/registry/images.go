package registry

import (
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/netlayer/netlayer/internal/testenv"
)

// BaseCreated is the creation time of every BaseImage.
var BaseCreated = time.Date(2025, 3, 4, 5, 6, 7, 0, time.UTC)

// BaseImage is a bootc image with a Docker manifest. With no layers given, it holds only /usr/lib/os-release.
func BaseImage(arch string, layers ...v1.Layer) v1.Image {
	if len(layers) == 0 {
		files := map[string][]byte{"usr/lib/os-release": []byte("ID=test\nARCH=" + arch + "\n")}
		layers = []v1.Layer{testenv.Value(crane.Layer(files))}
	}
	return testenv.Value(mutate.AppendLayers(testenv.Value(mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: BaseCreated}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Labels: map[string]string{"containers.bootc": "1"}},
	})), layers...))
}

// BaseIndex holds a BaseImage for amd64 and one for arm64.
func BaseIndex() v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"amd64", "arm64"} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: BaseImage(arch), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	return index
}

// Push writes an image or an index to a reference in any registry, and returns the reference.
func Push(tb testing.TB, reference string, image remote.Taggable, options ...remote.Option) string {
	tb.Helper()
	testenv.Must(tb, remote.Push(testenv.Value(name.ParseReference(reference)), image, options...))
	return reference
}
