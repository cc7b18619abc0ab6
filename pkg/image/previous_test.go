package image

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	ggcr "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/pkg/layer"
)

func day(n int) time.Time { return registry.BaseCreated.AddDate(0, 0, n) }

func (f *fixture) open(name, arch string) *Image {
	return testenv.Value(f.client().Open(f.Context(), Source{Name: name, Arch: arch}))
}

func (f *fixture) wantDate(name, arch string, want time.Time) {
	f.Helper()
	img := f.open(name, arch)
	if annotation := img.manifest.Annotations[v1.AnnotationCreated]; !img.config.Created.Equal(want) ||
		annotation != want.Format(time.RFC3339) {
		f.Errorf("%s for %s is from %s, by its annotation from %s; want %s",
			name, arch, img.config.Created, annotation, want)
	}
}

func TestOnlyOtherContentMovesTheTag(t *testing.T) {
	f := newFixture(t)
	base := f.push("base:1", indexOf("amd64", "arm64"))
	amd64, arm64, edited := newLayer(t, "amd64", "cameras"), newLayer(t, "arm64", "cameras"),
		newLayer(t, "amd64", "meters")
	for _, others := range [][]*layer.Layer{nil, {arm64}} {
		dir := t.TempDir()
		for _, destination := range []string{
			f.name(fmt.Sprint("site:", len(others))), "oci:" + dir + "/tagged:1", "oci:" + dir + "/untagged",
			"oci-archive:" + dir + "/site.tar",
		} {
			publish := func(l *layer.Layer, created time.Time) string {
				got := f.publish(Request{
					Base:        base,
					Layers:      append([]*layer.Layer{l}, others...),
					Destination: destination,
					Created:     created,
				})
				if there := testenv.Value(f.client().Digest(t.Context(), destination)); got != there {
					t.Errorf("Publish returned %s, and %s is at %s", got, destination, there)
				}
				return got
			}
			first := publish(amd64, day(5))
			for _, created := range []time.Time{day(9), day(1), {}} {
				if again := publish(amd64, created); again != first {
					t.Errorf("%s: equal content of %s moved the tag", destination, created)
				}
			}
			if publish(edited, day(2)) == first {
				t.Errorf("%s: an edit left the tag", destination)
			}
			f.wantDate(destination, "amd64", day(5))
			publish(amd64, day(7))
			f.wantDate(destination, "amd64", day(7))
			if others != nil {
				f.wantDate(destination, "arm64", day(5))
			}
		}
	}
}

// A base's architectures are built at different times.
func TestACanaryAndARollbackKeepTheirDigestsInAnIndex(t *testing.T) {
	f := newFixture(t)
	base := f.push("base:1", mutate.AppendManifests(indexOf("amd64"), mutate.IndexAddendum{
		Add:        testenv.Value(mutate.CreatedAt(newBase("arm64"), ggcr.Time{Time: day(1)})),
		Descriptor: ggcr.Descriptor{Platform: &ggcr.Platform{OS: "linux", Architecture: "arm64"}},
	}))
	publish := func(network, tag string) string {
		return f.publish(Request{
			Base: base, Destination: f.name("site:" + tag),
			Layers: []*layer.Layer{newLayer(t, "amd64", network), newLayer(t, "arm64", network)},
		})
	}
	first, canary := publish("cameras", "stable"), publish("meters", "canary")
	if got := publish("meters", "stable"); got != canary {
		t.Errorf("the fleet gets %s, and the canary ran %s", got, canary)
	}
	if got := publish("cameras", "stable"); got != first {
		t.Errorf("the rollback gives %s, want %s", got, first)
	}
}

func TestReplacingAnotherToolsImage(t *testing.T) {
	f := newFixture(t)
	destination := f.push("site:1", testenv.Value(mutate.CreatedAt(newBase("amd64"), ggcr.Time{Time: day(9)})))
	f.publish(Request{Destination: destination, Created: day(1)})
	f.wantDate(destination, "amd64", day(9))
}

func TestTheTagIsNotReadFromAMirror(t *testing.T) {
	f := newFixture(t)
	request := Request{Destination: f.name("mirror/site:1"), Created: day(1)}
	f.publish(request)
	f.options.TLSVerify, f.options.RegistriesConf = nil, f.options.RegistriesConf+".new"
	testenv.WriteFile(t, f.options.RegistriesConf, fmt.Sprintf(
		`registry = [{ location = "%[1]s/edge", insecure = true, mirror = [{ location = "%[1]s/mirror", `+
			`insecure = true }] }]`, f.registry.Host))
	request.Destination = f.name("edge/site:1")
	f.publish(request)
	f.pull(request.Destination)
}

func TestResponsesToReadingTheTag(t *testing.T) {
	f := newFixture(t)
	var progress strings.Builder
	f.options.Progress = &progress
	answer := func(status int, code string) error {
		f.registry.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPut || !strings.Contains(r.URL.Path, "/manifests/") {
				return false
			}
			http.Error(rw, fmt.Sprintf(`{"errors": [{"code": %q}]}`, code), status)
			return true
		})
		_, err := f.try(Request{Destination: f.name("site:1")})
		return err
	}
	testenv.WantError(t, answer(http.StatusServiceUnavailable, "UNAVAILABLE"), "read the image that is there")
	testenv.Must(t, answer(http.StatusNotFound, "NOT_FOUND")) // Harbor's
	if strings.Contains(progress.String(), "warning") {
		t.Errorf("a new tag gave\n%s", &progress)
	}
	for status, code := range map[int]string{
		http.StatusUnauthorized:        "UNAUTHORIZED",
		http.StatusPreconditionFailed:  "PROJECTPOLICYVIOLATION",
		http.StatusBadRequest:          "MANIFEST_INVALID",
		http.StatusMethodNotAllowed:    "UNSUPPORTED",
		http.StatusOK:                  "not a manifest",
		http.StatusInternalServerError: "UNKNOWN",
	} {
		progress.Reset()
		testenv.Must(t, answer(status, code))
		testenv.WantText(t, progress.String(), "warning: "+f.name("site:1")+" cannot be read")
	}
}

func TestDamagedPreviousImageIsRepaired(t *testing.T) {
	f := newFixture(t)
	dir := t.TempDir()
	request := Request{Destination: "oci:" + dir + ":1"}
	published := f.publish(request)
	testenv.Must(t, os.Truncate(filepath.Join(dir, "blobs", strings.Replace(published, ":", "/", 1)), 10))
	if f.publish(request); f.open(request.Destination, "").Digest() != published {
		t.Error("the layout has another image")
	}
}

func TestVersionFollowsTheContent(t *testing.T) {
	f := newFixture(t)
	labelled := func(base ggcr.Image) ggcr.Image {
		return withLabel(base, v1.AnnotationVersion, "9.6")
	}
	version := func(base ggcr.Image, network string, created time.Time) string {
		l, destination := newLayer(t, "amd64", network), "oci:"+t.TempDir()
		l.Version = "1.2.0"
		f.publish(Request{
			Base:        f.push("base:1", labelled(base)),
			Layers:      []*layer.Layer{l},
			Destination: destination,
			Created:     created,
		})
		img := f.open(destination, "")
		label, annotation := img.config.Config.Labels[v1.AnnotationVersion],
			img.manifest.Annotations[v1.AnnotationVersion]
		if label != annotation || !regexp.MustCompile(`^1\.2\.0\+[0-9a-f]{12}$`).MatchString(label) {
			t.Errorf("the label is %q, and the annotation %q", label, annotation)
		}
		return label
	}
	base, newer := newBase("amd64"), newBase("amd64", tarLayer(map[string]string{"usr/new": ""}))
	first, later, edited, rebased := version(base, "a", day(1)), version(base, "a", day(2)), version(base, "b", day(1)),
		version(newer, "a", day(1))
	if later != first || edited == first || rebased == first {
		t.Errorf("%s became %s a day later, %s after an edit, and %s on another base", first, later, edited, rebased)
	}
	rebuilt := testenv.Value(base.ConfigFile()).DeepCopy()
	rebuilt.History[0] = ggcr.History{CreatedBy: "RUN true", Created: ggcr.Time{Time: day(1)}}
	for change, changed := range map[string]ggcr.Image{
		"label":      withLabel(base, "vendor", "example"),
		"history":    testenv.Value(mutate.ConfigFile(base, rebuilt)),
		"annotation": mutate.Annotations(asOCI(base), map[string]string{"ostree.commit": "abc"}).(ggcr.Image),
	} {
		if version(changed, "a", day(1)) == first {
			t.Errorf("a base with another %s gave the same version", change)
		}
	}
}

func withLabel(img ggcr.Image, key, value string) ggcr.Image {
	config := testenv.Value(img.ConfigFile()).DeepCopy().Config
	config.Labels[key] = value
	return testenv.Value(mutate.Config(img, config))
}

func TestPublishingOnItselfKeepsTheDigest(t *testing.T) {
	f := newFixture(t)
	bare := testenv.Value(newBase("amd64").ConfigFile()).DeepCopy()
	bare.History = nil
	for kind, base := range map[string]ggcr.Image{
		"no-history": testenv.Value(mutate.ConfigFile(newBase("amd64"), bare)),
		"built":      built(newBase("amd64"), newLayer(t, "amd64", "old", "sbr")),
	} {
		site := f.name("site:" + kind)
		first := f.publish(Request{Base: f.push("base:1", base), Destination: site, Created: day(1)})
		if again := f.publish(Request{Base: site, Destination: site, Created: day(2)}); again != first {
			t.Errorf("%s: the tag moved", kind)
		}
	}
}

// compressedBase has the same config at every level.
func compressedBase(arch string, level int) ggcr.Image {
	return newBase(arch,
		tarLayer(map[string]string{"usr/lib/os-release": strings.Repeat(arch, 100)},
			tarball.WithCompressionLevel(level)))
}

func TestOtherCompressionLeavesTheTag(t *testing.T) {
	f := newFixture(t)
	amd64, arm64 := newLayer(t, "amd64", "cameras"), newLayer(t, "arm64", "cameras")
	publish := func(level int, destination string, layers []*layer.Layer) string {
		var index ggcr.ImageIndex = empty.Index
		for _, arch := range []string{"amd64", "arm64"} {
			index = mutate.AppendManifests(index, mutate.IndexAddendum{
				Add:        compressedBase(arch, level),
				Descriptor: ggcr.Descriptor{Platform: &ggcr.Platform{OS: "linux", Architecture: arch}},
			})
		}
		return f.publish(Request{
			Base: f.push("base:1", index), Layers: layers, Destination: destination, Created: day(level),
		})
	}
	for _, layers := range [][]*layer.Layer{{amd64}, {amd64, arm64}} {
		dir := t.TempDir()
		for _, destination := range []string{f.name(fmt.Sprint("site:", len(layers))), "oci:" + dir} {
			if first := publish(1, destination, layers); publish(9, destination, layers) != first {
				t.Errorf("%s moved", destination)
			}
		}
		lost := testenv.Value(compressedBase("amd64", 1).Manifest()).Layers[0].Digest.Hex
		testenv.Must(t, os.Remove(filepath.Join(dir, "blobs/sha256", lost)))
		publish(9, "oci:"+dir, layers)
		testenv.Must(t, validate.Index(testenv.Value(layout.ImageIndexFromPath(dir))))
	}
}

func newKey() *Key { return &Key{testenv.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))} }

func TestOnlyTrustedLayersAreSigned(t *testing.T) {
	f := newFixture(t)
	key, other := newKey(), newKey()
	publish := func(level int, repository string, key *Key, identity string) string {
		return f.publish(Request{
			Base:        f.push("base:1", compressedBase("amd64", level)),
			Destination: f.name(repository + ":1"),
			Key:         key,
			Identity:    identity,
		})
	}
	attachment := func(repository, manifest string) string {
		return repository + ":" + strings.Replace(manifest, ":", "-", 1) + ".sig"
	}
	own := publish(9, "fresh", key, "")
	for repository, test := range map[string]struct {
		key      *Key
		identity string
		stays    bool
	}{
		"signed":     {key: key, stays: true},
		"other-name": {key: key, identity: "registry.example.com/site:2", stays: true},
		"other-key":  {key: other},
		"unsigned":   {},
		"borrowed":   {},
	} {
		first := publish(1, repository, test.key, test.identity)
		if repository == "borrowed" { // The key's signature, but of another manifest.
			f.push(attachment(repository, first), testenv.Value(crane.Pull(f.name(attachment("fresh", own)))))
		}
		want := map[bool]string{true: first, false: own}[test.stays]
		if got := publish(9, repository, key, ""); got != want || first == own {
			t.Errorf("%s: the tag went from %s to %s, want %s", repository, first, got, want)
		}
		if _, err := crane.Digest(f.name(attachment(repository, first))); repository == "unsigned" && err == nil {
			t.Error("the manifest that was there got a signature")
		}
	}
}

// wantWarning publishes, and wants one warning that has the text, or with no text none.
func (f *fixture) wantWarning(request Request, text string) {
	f.Helper()
	var progress strings.Builder
	f.options.Progress = &progress
	f.publish(request)
	if got := progress.String(); strings.Count(got, "warning:") != min(len(text), 1) || !strings.Contains(got, text) {
		f.Errorf("want the warning %q, got\n%s", text, got)
	}
}

func TestWarningsOfWhatTheTagLoses(t *testing.T) {
	f := newFixture(t)
	base, key := f.push("base:1", indexOf("amd64", "arm64")), newKey()
	amd64, arm64, edited := newLayer(t, "amd64", "cameras"), newLayer(t, "arm64", "cameras"),
		newLayer(t, "amd64", "meters")
	step := func(warning string, key *Key, layers ...*layer.Layer) {
		t.Helper()
		f.wantWarning(Request{Base: base, Layers: layers, Destination: f.name("site:1"), Key: key}, warning)
	}
	step("", nil, amd64)
	step("", key, amd64, arm64)
	step("", nil, amd64, arm64)
	step("no longer has an image for arm64", nil, amd64) // That one has its signature still.
	step("was signed and now is not", nil, edited)
	step("", nil, edited, arm64)
}

func TestWarningOfAnEarlyDateIsTrue(t *testing.T) {
	f := newFixture(t)
	request := Request{Base: f.push("base:1", newBase("amd64")), Destination: f.name("site:1"), Created: day(-2)}
	f.wantWarning(request, "dated "+day(-2).Format(time.RFC3339)+", before its base")
	request.Created = day(-5)
	f.wantWarning(request, "dated "+day(-2).Format(time.RFC3339)+", before its base")
	request.Layers, request.Created = []*layer.Layer{newLayer(t, "amd64", "meters")}, day(1)
	f.wantWarning(request, "")
	request.Layers, request.Created = nil, day(-2)
	f.wantWarning(request, "")
}
