package publish

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

func TestSameInputSameDigest(t *testing.T) {
	first, host := onRegistry(t)
	want := first.publish(plainHTTP, "--digestfile=digest", host+"/site:1")
	if written, tagged := testenv.ReadFile(t, filepath.Join(first.dir, "digest")),
		testenv.Value(crane.Digest(host+"/site:1")); written != want || tagged != want {
		t.Errorf("publish printed %s, wrote %q and tagged %s", want, written, tagged)
	}

	// Another directory, clock, umask, number of cores, cache and copy of the base.
	other := newSite(t, "oci:../base")
	testenv.Must(t, crane.SaveOCI(registry.BaseImage(runtime.GOARCH), filepath.Join(other.dir, "base")))
	other.write("elsewhere/spec.toml", specText("factory", other.base, 10))
	other.useOwnCache()
	other.env = append(other.env, "TZ=Pacific/Chatham", "LC_ALL=tr_TR.UTF-8", "GOMAXPROCS=7")
	for _, destination := range []string{host + "/other:2", "oci:layout:2", "oci-archive:site.tar"} {
		cmd := testenv.Wrap(other.command(plainHTTP, "-f", "elsewhere/spec.toml", destination), "sh", "-c",
			`umask 077; exec "$@"`, "sh")
		if got := other.digestFrom(cmd); got != want {
			t.Errorf("%s got %s, want %s", destination, got, want)
		}
	}

	first.env = append(first.env, "SOURCE_DATE_EPOCH=1760000000")
	first.publish(plainHTTP, host+"/site:2")
	if created := testenv.Value(testenv.Value(crane.Pull(host + "/site:2")).
		ConfigFile()).Created; created.Unix() != 1760000000 {
		t.Errorf("with SOURCE_DATE_EPOCH the image is from %s", created)
	}
}

func TestOnlyWhatIsMissingIsSent(t *testing.T) {
	s, host := onRegistry(t)
	p := startProxy(t, host, nil)
	s.base = p.Host + "/os:1"
	baseLayer := layersOf(host + "/os:1")[0].Digest.Hex
	s.editNetwork(10)

	s.publish(plainHTTP, p.Host+"/site:1")
	requests := p.TakeRequests()
	if count(requests, "^GET .*"+baseLayer) != 0 || count(requests, "mount=.*"+baseLayer) != 1 ||
		count(requests, "^PATCH") != 5 {
		t.Errorf("want the base's layer mounted, and four layers and a config sent:\n%s", strings.Join(requests, "\n"))
	}
	if last := requests[len(requests)-1]; last != "PUT /v2/site/manifests/1" {
		t.Errorf("the last request was %s, not the one for the tag", last)
	}

	s.editNetwork(20)
	s.publish(plainHTTP, p.Host+"/site:2")
	if requests := p.TakeRequests(); count(requests, "^PATCH") != 2 {
		t.Errorf("after an edit, want one layer and a config sent:\n%s", strings.Join(requests, "\n"))
	}
	wantOneSmallLayerChanged(t, layersOf(host+"/site:1"), layersOf(host+"/site:2"))
}

func wantOneSmallLayerChanged(t *testing.T, before, after []v1.Descriptor) {
	t.Helper()
	changed := slices.DeleteFunc(slices.Clone(after), func(layer v1.Descriptor) bool {
		return slices.ContainsFunc(before, func(old v1.Descriptor) bool { return old.Digest == layer.Digest })
	})
	if len(before) != len(after) || len(changed) != 1 || changed[0].Size >= 8000 {
		t.Errorf("%d layers became %d, and these are new: %+v; want one, under 8 kB", len(before), len(after), changed)
	}
}

func TestExamplesHaveASmallNetworksLayer(t *testing.T) {
	t.Parallel()
	s, specs := newSite(t, ""), testenv.Value(filepath.Glob(testenv.Repo(t, "examples/*/netlayer.toml")))
	if len(specs) == 0 {
		t.Fatal("found no example")
	}
	for _, spec := range specs {
		if strings.Contains(testenv.ReadFile(t, spec), "[assets.") {
			continue // The user brings that binary.
		}
		digest := testenv.Value(v1.NewHash(s.publish("--layer-only", "-f", spec, "oci:layout")))
		img := testenv.Value(testenv.Value(layout.ImageIndexFromPath(filepath.Join(s.dir, "layout"))).Image(digest))
		if size := testenv.Value(img.Manifest()).Layers[3].Size; size >= 8000 {
			t.Errorf("%s: the networks layer has %d bytes, want under 8 kB", spec, size)
		}
	}
}

func TestManySpecs(t *testing.T) {
	s, host := onRegistry(t)
	p := startProxy(t, host, nil)
	north, south := s.write("north.toml", specText("north", s.base, 10)),
		s.write("south.toml", specText("south", s.base, 20))
	destination := p.Host + "/edge/{name}:{version}"

	s.write("empty.toml", "")
	s.write("typo.toml", "names = 1\n"+specText("typo", s.base, 10))
	fails(t, s.command(plainHTTP, "-f", north, "-f", "empty.toml", "-f", "typo.toml", destination), 1, "empty.toml",
		"typo.toml:1")
	s.write("baseless.toml", specText("baseless", host+"/absent:1", 10))
	fails(t, s.command(plainHTTP, "-f", north, "baseless.toml", destination), 1, "baseless.toml", "absent:1")
	fails(t, s.command(plainHTTP, "-f", north, south, p.Host+"/edge/site:{version}"), 2, "would both be written")
	fails(t, s.command(plainHTTP, "-f", north, south, "--digestfile=digest", destination), 2, "would both be written")
	fails(t, s.command(plainHTTP, p.Host+"/edge/{site}"), 2, "only {name} and {version}")
	if requests := p.TakeRequests(); len(requests) > 0 {
		t.Errorf("a refused command reached the destination: %v", requests)
	}

	got := testenv.Output(t,
		s.command(plainHTTP, "-f", north, south, "--digestfile={name}.digest", "--sbom={name}.json", destination))
	want := ""
	for _, name := range []string{"north", "south"} {
		digest := testenv.Value(crane.Digest(host + "/edge/" + name + ":1.0.0"))
		want += fmt.Sprintf("%s/edge/%s:1.0.0@%s\n", p.Host, name, digest)
		if written := testenv.ReadFile(t, filepath.Join(s.dir, name+".digest")); written != digest {
			t.Errorf("%s.digest holds %q, want %s", name, written, digest)
		}
		if sbom := testenv.ReadFile(t, filepath.Join(s.dir, name+".json")); !strings.Contains(sbom, `"`+name+`"`) {
			t.Errorf("%s.json is not the SBOM of %[1]s", name)
		}
	}
	if got != want {
		t.Errorf("publish printed\n%swant\n%s", got, want)
	}
	if requests := p.TakeRequests(); count(requests, "^PATCH /v2/edge/south/") != 2 {
		t.Errorf("want only a layer and a config sent for the second site:\n%s", strings.Join(requests, "\n"))
	}
	wantOneSmallLayerChanged(t, layersOf(host+"/edge/north:1.0.0"), layersOf(host+"/edge/south:1.0.0"))
}

func TestTwoArchitectures(t *testing.T) {
	s, host := onRegistry(t)
	fails(t, s.command(plainHTTP, "--arch=amd64,arm64", host+"/site:1"), 1, s.base, "has no image for linux/")

	registry.Push(t, s.base, registry.BaseIndex())
	s.publish(plainHTTP, "--arch=amd64,arm64", host+"/site:1")
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		stream, binaries := mutate.Extract(testenv.Value(crane.Pull(host+"/site:1",
			crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: arch})))), 0
		for archive := tar.NewReader(stream); ; {
			header, err := archive.Next()
			if err == io.EOF {
				break
			}
			content := testenv.Value(io.ReadAll(archive))
			if testenv.Value(header, err).Name == "usr/lib/os-release" && !bytes.Contains(content, []byte(arch)) {
				t.Errorf("the image for %s is on the base %q", arch, content)
			}
			if header.Typeflag == tar.TypeReg && strings.HasPrefix("/"+header.Name, device.BinDir) {
				binaries++
				if got := testenv.Value(elf.NewFile(bytes.NewReader(content))).Machine; got != machine {
					t.Errorf("%s for %s is for %s", header.Name, arch, got)
				}
			}
		}
		if binaries < 10 {
			t.Errorf("the image for %s has %d binaries, want Multus and the default plugins", arch, binaries)
		}
	}
}

func TestLockPinsTheBase(t *testing.T) {
	s, host := onRegistry(t)
	testenv.Output(t, s.netlayer("lock", plainHTTP, "--arch="+runtime.GOARCH))
	want := s.publish(plainHTTP, "--locked", host+"/site:1")
	registry.Push(t, s.base,
		registry.BaseImage(runtime.GOARCH, testenv.Value(crane.Layer(map[string][]byte{"usr/new": nil}))))
	if got := s.publish(plainHTTP, "--locked", host+"/site:1"); got != want {
		t.Errorf("after the base's tag moved the digest is %s, want %s", got, want)
	}
	testenv.Must(t, os.Remove(filepath.Join(s.dir, "netlayer.lock")))
	if s.publish(plainHTTP, host+"/site:1") == want {
		t.Error("with no lock, the new base gave the old digest")
	}
}

func TestWithoutRootOrPolicy(t *testing.T) {
	s, host := onRegistry(t)
	testenv.Tools(t, "podman") // Its package makes /etc/containers.
	plainUser := func(args ...string) *exec.Cmd {
		return testenv.OnSmallDisk(t, "/etc/containers", "1m",
			testenv.Wrap(s.command(args...), "unshare", "--map-user=1000", "--map-group=1000"))
	}
	s.digestFrom(plainUser(plainHTTP, host+"/site:1"))
	fails(t, plainUser(plainHTTP, "containers-storage:localhost/site:1"), 1, "podman unshare")
}

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	s := newSite(t, "oci:absent")
	fails(t, s.command(), 2, "name the destination")
	fails(t, s.command("-f", "a.toml", "b.toml"), 2, "name the destination")
	fails(t, s.command("oci:a", "oci:b"), 2, "one destination only")
	fails(t, s.command("--arch=riscv64", "oci:a"), 2, "amd64 or arm64")
	fails(t, s.command("--sign-by-sigstore-private-key=", "oci:a"), 2, "signing needs a key")
	fails(t, s.command("--authfile=typo.json", "oci:a"), 1, "typo.json")
	fails(t, s.command("oci:a"), 1, "read oci:absent")
	if left := testenv.Value(os.ReadDir(s.dir)); len(left) != 1 {
		t.Errorf("the directory holds %v, want only the spec", left)
	}
}
