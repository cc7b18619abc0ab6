package image

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	ggcr "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/pkg/layer"
)

func TestBaseIsPreserved(t *testing.T) {
	files := map[string]string{"usr/lib/os-release": "ID=edge"}
	annotated := func(l ggcr.Layer) ggcr.Image {
		img := testenv.Value(mutate.Append(asOCI(newBase("amd64")), mutate.Addendum{
			Layer: l, Annotations: map[string]string{"ostree.components": "kernel"},
		}))
		return mutate.Annotations(img, map[string]string{"ostree.commit": "abc"}).(ggcr.Image)
	}
	for kind, base := range map[string]ggcr.Image{
		"docker":   newBase("amd64"),
		"oci gzip": annotated(tarLayer(files, tarball.WithMediaType(types.OCILayer))),
		"oci zstd": annotated(tarLayer(files, tarball.WithMediaType(types.OCILayerZStd),
			tarball.WithCompression(compression.ZStd))),
	} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t)
			published := f.publish(Request{Base: f.push("base:1", base), Destination: f.name("site:1")})
			// The validator knows no zstd.
			img := testenv.Value(remote.Image(testenv.Value(name.ParseReference(f.name("site:1")))))
			if kind != "oci zstd" {
				testenv.Must(t, validate.Image(img))
			}
			if got := testenv.Value(img.Digest()).String(); got != published {
				t.Errorf("the tag is at %s, and Publish returned %s", got, published)
			}

			want, got := testenv.Value(base.ConfigFile()).DeepCopy(), testenv.Value(img.ConfigFile())
			want.Config.Labels[device.NameLabel] = "site"
			delete(got.Config.Labels, v1.AnnotationVersion)
			got.RootFS.DiffIDs, got.History = got.RootFS.DiffIDs[:len(got.RootFS.DiffIDs)-4],
				got.History[:len(got.History)-4]
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("config (-base +published):\n%s", diff)
			}

			before, after := testenv.Value(base.Manifest()), testenv.Value(img.Manifest())
			for i, kept := range before.Layers {
				if kept.MediaType == types.DockerLayer {
					kept.MediaType = types.OCILayer
				}
				if diff := cmp.Diff(kept, after.Layers[i], cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("layer %d (-base +published):\n%s", i, diff)
				}
			}
			if after.Annotations["ostree.commit"] != before.Annotations["ostree.commit"] {
				t.Errorf("annotations are %v, and the base's %v", after.Annotations, before.Annotations)
			}
		})
	}
}

func TestCreated(t *testing.T) {
	f := newFixture(t)
	later := registry.BaseCreated.Add(time.Hour)
	annotated := mutate.Annotations(asOCI(newBase("amd64")), map[string]string{
		v1.AnnotationCreated: later.Format(time.RFC3339),
	})
	for kind, test := range map[string]struct {
		base        remote.Taggable
		given, want time.Time
	}{
		"the base's":       {base: newBase("amd64"), want: registry.BaseCreated},
		"given":            {base: newBase("amd64"), given: later.In(time.FixedZone("east", 7200)), want: later},
		"given as zero":    {base: newBase("amd64"), given: time.Unix(0, 0), want: registry.BaseCreated},
		"the base's later": {base: annotated, want: later},
		"the base's is zero": {
			base: testenv.Value(mutate.CreatedAt(newBase("amd64"), ggcr.Time{Time: time.Unix(0, 0)})),
			want: time.Unix(undated, 0),
		},
	} {
		destination := f.name("site:" + digest.FromString(kind).Encoded())
		f.publish(Request{Base: f.push("base:1", test.base), Destination: destination, Created: test.given})
		img, want := f.pull(destination), test.want.UTC().Format(time.RFC3339)
		config, annotation := testenv.Value(img.ConfigFile()).Created.Format(time.RFC3339),
			testenv.Value(img.Manifest()).Annotations[v1.AnnotationCreated]
		if config != want || annotation != want {
			t.Errorf("%s: the config says %s and the annotation %s, want %s", kind, config, annotation, want)
		}
	}
}

func indexOf(archs ...string) ggcr.ImageIndex {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range archs {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: newBase(arch), Descriptor: ggcr.Descriptor{Platform: &ggcr.Platform{OS: "linux", Architecture: arch}},
		})
	}
	return index
}

func TestIndex(t *testing.T) {
	f := newFixture(t)
	amd64, arm64 := newLayer(t, "amd64", "cameras"), newLayer(t, "arm64", "cameras")
	request := Request{
		Base:        f.push("base:1", indexOf("s390x", "arm64", "amd64")),
		Layers:      []*layer.Layer{arm64, amd64},
		Destination: f.name("site:1"),
	}
	published := f.publish(request)

	index := testenv.Value(remote.Index(testenv.Value(name.ParseReference(request.Destination))))
	testenv.Must(t, validate.Index(index))
	entries := testenv.Value(index.IndexManifest()).Manifests
	if len(entries) != 2 {
		t.Fatalf("the index has %d images, want 2", len(entries))
	}
	for i, l := range []*layer.Layer{amd64, arm64} {
		alone := f.publish(Request{
			Base: f.push("one:1", newBase(l.Arch)), Layers: []*layer.Layer{l}, Destination: f.name("alone:1"),
		})
		if entries[i].Platform.Architecture != l.Arch || entries[i].Digest.String() != alone {
			t.Errorf("entry %d is %+v, want %s for %s", i, entries[i], alone, l.Arch)
		}
	}
	request.Layers, request.Destination = []*layer.Layer{amd64, arm64}, "oci:"+t.TempDir()
	if again := f.publish(request); again != published {
		t.Errorf("in another order and place the index is %s, not %s", again, published)
	}
}

func TestRefusals(t *testing.T) {
	f := newFixture(t)
	base, dest := f.push("base:1", newBase("amd64")), f.name("site:1")
	plain := f.push("plain:1", testenv.Value(mutate.Config(newBase("amd64"), ggcr.Config{})))
	pin := testenv.Value(newBase("arm64").Digest()).String()
	directory := "oci:" + t.TempDir()
	f.publish(Request{Base: base, Destination: directory})
	for want, request := range map[string]Request{
		"no image for linux/amd64; it has linux/arm64": {
			Base: f.push("arm:1", newBase("arm64")), Destination: dest,
		},
		"no image for linux/amd64; it has linux/arm64, linux/s390x": {
			Base: f.push("others:1", indexOf("arm64", "s390x")), Destination: dest,
		},
		plain + " is not a bootc or ostree image": {Base: plain, Destination: dest},
		"read " + f.name("absent:1"):              {Base: f.name("absent:1"), Destination: dest},
		"is pinned to " + pin: {
			Base: directory, BaseDigest: pin, Destination: dest,
		},
		"cannot read the docker-daemon transport": {Base: "docker-daemon:os:1", Destination: dest},
		"the name has no registry":                {Base: base, Destination: "netlayer-site:1"},
		"a tag, not a digest":                     {Base: base, Destination: f.name("site@" + pin)},
		"not to dir":                              {Base: base, Destination: "dir:" + t.TempDir()},
		"write oci:PATH":                          {Base: base, Destination: "oci:"},
		"is not a regular file": {
			Base: base, Destination: "oci-archive:" + t.TempDir(),
		},
		"cannot hold credentials":           {Base: base, Destination: "me:secret@" + dest},
		"a signature is kept in a registry": {Base: base, Destination: directory, Key: &Key{}},
	} {
		_, err := f.try(request)
		testenv.WantError(t, err, want)
	}
	if _, err := remote.Head(testenv.Value(name.ParseReference(dest))); err == nil {
		t.Error("a refused request made the tag")
	}
}

func TestPinHoldsAfterTheTagMoves(t *testing.T) {
	f := newFixture(t)
	request := Request{Base: f.push("base:1", newBase("amd64")), Destination: f.name("site:1")}
	pin, first := testenv.Value(f.client().Digest(t.Context(), request.Base)), f.publish(request)
	f.push("base:1", newBase("amd64", tarLayer(map[string]string{"usr/new": ""})))
	if f.publish(request) == first {
		t.Error("a new base gave the old digest")
	}
	for _, pinned := range []Request{{Base: request.Base, BaseDigest: pin}, {Base: request.Base + "@" + pin}} {
		pinned.Destination = request.Destination
		if got := f.publish(pinned); got != first {
			t.Errorf("%+v gave %s, want %s", pinned, got, first)
		}
	}
}

func TestPolicy(t *testing.T) {
	f := newFixture(t)
	testenv.WriteFile(t, f.options.PolicyFile, fmt.Sprintf(
		`{"default": [{"type": "reject"}], "transports": {"docker": {%q: [{"type": "insecureAcceptAnything"}]}}}`,
		f.name("trusted")))
	f.publish(Request{Base: f.push("trusted/os:1", newBase("amd64")), Destination: f.name("site:1")})
	_, err := f.try(Request{Base: f.push("other/os:1", newBase("amd64")), Destination: f.name("site:1")})
	testenv.WantError(t, err, f.options.PolicyFile)

	testenv.WriteFile(t, f.options.PolicyFile, "{}")
	_, err = f.try(Request{Base: f.name("trusted/os:1"), Destination: f.name("site:1")})
	testenv.WantError(t, err, f.options.PolicyFile)
}

func TestRegistriesConf(t *testing.T) {
	f := newFixture(t)
	want := f.publish(Request{Base: f.push("mirror/os:1", newBase("amd64")), Destination: f.name("site:1")})
	// containers/image reads each path once.
	f.options.TLSVerify, f.options.RegistriesConf = nil, f.options.RegistriesConf+".new"
	testenv.WriteFile(t, f.options.RegistriesConf, fmt.Sprintf(`
aliases = { "edge-os" = "%[1]s/empty/os" }
registry = [
  { location = "%[1]s", insecure = true },
  { location = "%[1]s/empty", insecure = true, mirror = [{ location = "%[1]s/mirror", insecure = true }] },
  { location = "%[1]s/closed", blocked = true },
]`, f.registry.Host))
	if got := f.publish(Request{Base: "edge-os:1", Destination: f.name("site:2")}); got != want {
		t.Errorf("through an alias and a mirror the digest is %s, want %s", got, want)
	}
	_, err := f.try(Request{Base: "edge-os:1", Destination: f.name("closed/site:1")})
	testenv.WantError(t, err, "is blocked")
}

func TestLayerOnly(t *testing.T) {
	f := newFixture(t)
	l := newLayer(t, "arm64", "cameras")
	f.publish(Request{Layers: []*layer.Layer{l}, Destination: f.name("layer:1")})
	img := f.pull(f.name("layer:1"))
	files := flatten(img)
	for _, file := range l.Files() {
		if got, ok := files[file.Path]; !file.Mode.IsDir() && (!ok || file.Link == "" && got != file.SHA256) {
			t.Errorf("%s is %q in the image, want %+v", file.Path, got, file)
		}
		delete(files, file.Path)
	}
	if config := testenv.Value(img.ConfigFile()); len(files) > 0 || config.Architecture != "arm64" ||
		config.Created.Unix() <= 0 {
		t.Errorf("the image has the config %+v and the further files %v", config, files)
	}
	packed := testenv.Value(f.client().Pack(t.Context(), l))
	if diff := cmp.Diff(testenv.Value(f.client().Open(t.Context(), Source{Name: f.name("layer:1")})).Layers(),
		packed); diff != "" {
		t.Errorf("layers (-published +Pack):\n%s", diff)
	}
}

func TestLayoutKeepsOtherTags(t *testing.T) {
	f := newFixture(t)
	base, dir := f.push("base:1", newBase("amd64")), t.TempDir()
	f.publish(Request{
		Base: base, Destination: "oci:" + dir + ":site0", Layers: []*layer.Layer{newLayer(t, "amd64", "older")},
	})
	var jobs errgroup.Group
	for i := range 4 {
		jobs.Go(func() error {
			_, err := f.try(Request{Base: base, Destination: fmt.Sprintf("oci:%s:site%d", dir, i)})
			return err
		})
	}
	testenv.Must(t, jobs.Wait())
	index := testenv.Value(layout.ImageIndexFromPath(dir))
	testenv.Must(t, validate.Index(index))
	if entries := testenv.Value(index.IndexManifest()).Manifests; len(entries) != 4 {
		t.Errorf("the layout has %+v, want one entry for each of 4 tags", entries)
	}
}

func TestArchiveIsReproducible(t *testing.T) {
	f := newFixture(t)
	base, dir := f.push("base:1", newBase("amd64")), t.TempDir()
	first, second := filepath.Join(dir, "first.tar"), filepath.Join(dir, "second.tar")
	f.publish(Request{Base: base, Destination: "oci-archive:" + first})
	f.publish(Request{Base: "oci-archive:" + first, Destination: "oci-archive:" + second})
	if testenv.ReadFile(t, first) != testenv.ReadFile(t, second) {
		t.Error("the two archives differ")
	}
	if left := testenv.Value(os.ReadDir(dir)); len(left) != 2 {
		t.Errorf("the directory holds %v, want the two archives", left)
	}
}

func TestUnpackedBaseIsCompressed(t *testing.T) {
	f := newFixture(t)
	archive := filepath.Join(t.TempDir(), "base.tar")
	testenv.Must(t, tarball.WriteToFile(archive, testenv.Value(name.NewTag("example.com/os:1")), newBase("amd64")))
	request := Request{Base: "docker-archive:" + archive, Destination: f.name("site:1")}
	first := f.publish(request)
	if got := testenv.Value(f.pull(request.Destination).Manifest()).Layers[0].MediaType; got != types.OCILayer {
		t.Errorf("the base's layer is %s", got)
	}
	if again := f.publish(request); again != first {
		t.Errorf("the second run gave %s, and the first %s", again, first)
	}
}
