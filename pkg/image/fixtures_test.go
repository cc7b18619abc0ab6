package image

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	ggcr "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/opencontainers/go-digest"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/layer"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/spec"
)

// These tests use go-containerregistry as an independent implementation, and fake binaries.
// test/publish has the real ones, and a real registry.

// randomData does not compress, and is larger than a small layer.
func randomData(seed string) string {
	var key [32]byte
	copy(key[:], seed)
	return string(testenv.Value(io.ReadAll(io.LimitReader(rand.NewChaCha8(key), smallLayer+1000))))
}

// newLayer has one network, and only its multus group is large.
func newLayer(t *testing.T, arch, network string, plugins ...string) *layer.Layer {
	t.Helper()
	asset := func(name, content string) cniassets.Asset {
		path := filepath.Join(t.TempDir(), name)
		testenv.WriteFile(t, path, content)
		return cniassets.Asset{Name: name, Version: "v1", Binaries: []cniassets.File{
			{Name: name, Path: path, Size: int64(len(content)), SHA256: digest.FromString(content).Encoded()},
		}}
	}
	assets := &cniassets.Set{
		Arch: arch, Multus: asset("multus", randomData(arch)), Node: asset("netlayer-node", "node for "+arch),
	}
	for _, plugin := range append(plugins, "bridge") {
		assets.Plugins = append(assets.Plugins, asset(plugin, plugin+" for "+arch))
	}
	set := &nad.Set{Networks: []nad.Network{{Object: nad.Object{Namespace: "default", Name: network}}}}
	return testenv.Value(layer.New(&spec.Spec{Name: "site", Platform: "microshift", Runtime: "crio"}, set, assets))
}

func tarLayer(files map[string]string, options ...tarball.LayerOption) ggcr.Layer {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		testenv.Value(0, archive.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(files[path]))}))
		testenv.Value(io.WriteString(archive, files[path]))
	}
	testenv.Value(0, archive.Close())
	return testenv.Value(tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(buffer.Bytes())), nil
	}, options...))
}

// newBase is registry.BaseImage with a large layer, and more config for a publish to preserve.
func newBase(arch string, layers ...ggcr.Layer) ggcr.Image {
	if len(layers) == 0 {
		layers = []ggcr.Layer{tarLayer(map[string]string{
			"usr/lib/os-release": "ID=" + arch, "usr/bin/large": randomData("base"),
		})}
	}
	base := registry.BaseImage(arch, layers...)
	config := testenv.Value(base.ConfigFile()).DeepCopy().Config
	config.Cmd = []string{"/sbin/init"}
	config.Labels["ostree.final-diffid"] = "sha256:kept"
	config.Healthcheck = &ggcr.HealthConfig{Test: []string{"NONE"}} // OCI has no such key.
	return testenv.Value(mutate.Config(base, config))
}

func asOCI(img ggcr.Image) ggcr.Image {
	return mutate.ConfigMediaType(mutate.MediaType(img, types.OCIManifestSchema1), types.OCIConfigJSON)
}

// fixture is an in-memory registry, and a client for it.
type fixture struct {
	*testing.T
	options  Options
	registry *registry.Server
	// tick, if set, speeds up the watchdog.
	tick time.Duration
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return newSerialFixture(t)
}

// newSerialFixture is for a test that changes the environment.
func newSerialFixture(t *testing.T) *fixture {
	dir := testenv.WriteFiles(t, map[string]string{
		"policy.json":     `{"default": [{"type": "insecureAcceptAnything"}]}`,
		"auth.json":       `{}`,
		"registries.conf": "",
	})
	f := &fixture{T: t, options: Options{
		PolicyFile: filepath.Join(dir, "policy.json"), AuthFile: filepath.Join(dir, "auth.json"),
		RegistriesConf: filepath.Join(dir, "registries.conf"), TLSVerify: new(false), CacheDir: t.TempDir(),
	}}
	f.registry = registry.Start(t)
	return f
}

func (f *fixture) client() *Client {
	client := testenv.Value(NewClient(f.options))
	client.retrier.Tick = f.tick
	f.Cleanup(func() { testenv.Must(f.T, client.Close()) })
	return client
}

func (f *fixture) name(repository string) string { return f.registry.Host + "/" + repository }

// takeFetched returns the blobs that were downloaded since the last call.
func (f *fixture) takeFetched() (fetched []string) {
	for _, request := range f.registry.TakeRequests() {
		if _, blob, ok := strings.Cut(request, "/blobs/"); ok && strings.HasPrefix(request, http.MethodGet+" ") {
			fetched = append(fetched, blob)
		}
	}
	return fetched
}

func (f *fixture) push(repository string, img remote.Taggable) string {
	return registry.Push(f.T, f.name(repository), img)
}

// pull fails unless every digest, size and diffID of the image is right.
func (f *fixture) pull(reference string, options ...remote.Option) ggcr.Image {
	f.Helper()
	img := testenv.Value(remote.Image(testenv.Value(name.ParseReference(reference)), options...))
	testenv.Must(f.T, validate.Image(img))
	return img
}

// try publishes with a client of its own, as a new run would.
func (f *fixture) try(request Request) (string, error) {
	if request.Layers == nil {
		request.Layers = []*layer.Layer{newLayer(f.T, "amd64", "cameras")}
	}
	publication, err := f.client().Prepare(f.Context(), request)
	if err != nil {
		return "", err
	}
	return publication.Publish(f.Context())
}

func (f *fixture) publish(request Request) string {
	f.Helper()
	published, err := f.try(request)
	testenv.Must(f.T, err)
	return published
}

// flatten returns the digests of an image's regular files, and the targets of its links.
func flatten(img ggcr.Image) map[string]string {
	files := map[string]string{}
	stream := mutate.Extract(img)
	defer stream.Close()
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if err == io.EOF {
			return files
		}
		if testenv.Value(header, err).Typeflag != tar.TypeDir {
			files["/"+header.Name] = header.Linkname + testenv.Value(digest.FromReader(archive)).Encoded()
		}
	}
}
