package image

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	ggcr "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/opencontainers/go-digest"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/layer"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/spec"
)

// These tests use go-containerregistry as a second opinion, and made-up binaries.
// test/publish has the real ones, and a real registry.

var baseTime = time.Date(2025, 3, 4, 5, 6, 7, 0, time.UTC)

// noise does not compress, and is larger than a small layer.
func noise(seed string) string {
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
	assets := &cniassets.Set{Arch: arch, Multus: asset("multus", noise(arch)), Node: asset("netlayer-node", "node for "+arch)}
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

// newBase is a bootc image with a Docker manifest.
func newBase(arch string, layers ...ggcr.Layer) ggcr.Image {
	if len(layers) == 0 {
		layers = []ggcr.Layer{tarLayer(map[string]string{"usr/lib/os-release": "ID=" + arch, "usr/bin/large": noise("base")})}
	}
	return testenv.Value(mutate.AppendLayers(testenv.Value(mutate.ConfigFile(empty.Image, &ggcr.ConfigFile{
		OS: "linux", Architecture: arch, Created: ggcr.Time{Time: baseTime}, RootFS: ggcr.RootFS{Type: "layers"},
		Config: ggcr.Config{
			Cmd:         []string{"/sbin/init"},
			Labels:      map[string]string{"containers.bootc": "1", "ostree.final-diffid": "sha256:kept"},
			Healthcheck: &ggcr.HealthConfig{Test: []string{"NONE"}}, // OCI has no such key.
		},
	})), layers...))
}

func asOCI(img ggcr.Image) ggcr.Image {
	return mutate.ConfigMediaType(mutate.MediaType(img, types.OCIManifestSchema1), types.OCIConfigJSON)
}

// world is a registry in memory, and a client for it.
type world struct {
	*testing.T
	host     string
	options  Options
	registry http.Handler
	// tick, if set, hurries the watchdog.
	tick time.Duration

	mu sync.Mutex
	// intercept may answer a request in the registry's place.
	intercept func(http.ResponseWriter, *http.Request) bool
	fetched   []string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return newSerialWorld(t)
}

// newSerialWorld is for a test that changes the environment.
func newSerialWorld(t *testing.T) *world {
	dir := testenv.WriteFiles(t, map[string]string{
		"policy.json":     `{"default": [{"type": "insecureAcceptAnything"}]}`,
		"auth.json":       `{}`,
		"registries.conf": "",
	})
	w := &world{T: t, options: Options{
		PolicyFile: filepath.Join(dir, "policy.json"), AuthFile: filepath.Join(dir, "auth.json"),
		RegistriesConf: filepath.Join(dir, "registries.conf"), TLSVerify: new(false), CacheDir: t.TempDir(),
	}}
	w.registry = registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		if _, blob, ok := strings.Cut(r.URL.Path, "/blobs/"); ok && r.Method == http.MethodGet {
			w.fetched = append(w.fetched, blob)
		}
		intercept := w.intercept
		w.mu.Unlock()
		if intercept == nil || !intercept(rw, r) {
			w.registry.ServeHTTP(rw, r)
		}
	}))
	t.Cleanup(server.Close)
	w.host = server.Listener.Addr().String()
	return w
}

func (w *world) client() *Client {
	client := testenv.Value(NewClient(w.options))
	client.retrier.Tick = w.tick
	w.Cleanup(func() { testenv.Must(w.T, client.Close()) })
	return client
}

func (w *world) name(repository string) string { return w.host + "/" + repository }

func (w *world) setIntercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intercept = intercept
}

// takeFetched returns the blobs that were downloaded since the last call.
func (w *world) takeFetched() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	fetched := w.fetched
	w.fetched = nil
	return fetched
}

func (w *world) push(repository string, img remote.Taggable) string {
	testenv.Must(w.T, remote.Push(testenv.Value(name.ParseReference(w.name(repository))), img))
	return w.name(repository)
}

// pull fails unless every digest, size and diffID of the image is right.
func (w *world) pull(reference string, options ...remote.Option) ggcr.Image {
	w.Helper()
	img := testenv.Value(remote.Image(testenv.Value(name.ParseReference(reference)), options...))
	testenv.Must(w.T, validate.Image(img))
	return img
}

// try publishes with a client of its own, as a new run would.
func (w *world) try(request Request) (string, error) {
	if request.Layers == nil {
		request.Layers = []*layer.Layer{newLayer(w.T, "amd64", "cameras")}
	}
	publication, err := w.client().Prepare(w.Context(), request)
	if err != nil {
		return "", err
	}
	return publication.Publish(w.Context())
}

func (w *world) publish(request Request) string {
	w.Helper()
	published, err := w.try(request)
	testenv.Must(w.T, err)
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
