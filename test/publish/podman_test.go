package publish

import (
	"crypto/rand"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/podman"
)

// podmanOnline is a podman command that can reach the registry on loopback.
func podmanOnline(p *podman.Podman, verb string, args ...string) *exec.Cmd {
	cmd := p.Command(append([]string{verb, "--quiet", plainHTTP}, args...)...)
	cmd.Args = slices.DeleteFunc(cmd.Args, func(arg string) bool { return arg == "--net" })
	return cmd
}

// build runs netlayer build, and then podman build.
func (s *site) build(p *podman.Podman, tag string) {
	s.Helper()
	testenv.Output(s, s.netlayer("build"))
	testenv.Output(s, podmanOnline(p, "build", "--tag", tag, filepath.Join(s.dir, "out")))
}

// pair is one spec made into an image twice, and a podman that has both.
type pair struct {
	*site
	podman *podman.Podman
	host   string
	// copied is built on the base from a layer-only image, with no label.
	built, published, copied string
	// files are those of the built image.
	files map[string]string
}

// The checks share a test, as each build by podman takes seconds.
func TestAgainstPodman(t *testing.T) {
	s, host := onRegistry(t)
	p := pair{
		site:      s,
		podman:    podman.New(t),
		host:      host,
		built:     host + "/built:1",
		published: host + "/published:1",
		copied:    host + "/copied:1",
	}
	p.build(p.podman, p.built)
	testenv.Output(t, podmanOnline(p.podman, "push", p.built))
	p.files = testenv.Listing(t, p.podman.Export(p.built))
	if p.files[device.BinDir+"/multus"] == "" || p.files["/usr/lib/os-release"] == "" {
		t.Fatalf("podman built %v", p.files)
	}
	p.publish(plainHTTP, p.published)
	testenv.Output(t, podmanOnline(p.podman, "pull", p.published))

	p.wantSameFiles(p.published)
	p.wantMultusToRun()
	p.wantLayerOnlyToBeCopied()
	p.wantContainersStorage()
	p.wantBuiltLayerRemoved()

	p.editNetwork(20)
	p.build(p.podman, host+"/built:2")
	testenv.Output(t, podmanOnline(p.podman, "push", host+"/built:2"))
	wantOneSmallLayerChanged(t, layersOf(p.built), layersOf(host+"/built:2"))
	p.wantDistinctVersions(p.built, host+"/built:2", p.published)
	p.wantSealedBaseRefused()
}

func (p pair) wantDistinctVersions(tags ...string) {
	seen := map[string]bool{}
	for _, tag := range tags {
		version := p.podman.Run("image", "inspect", `--format={{index .Labels "org.opencontainers.image.version"}}`,
			tag)
		if !strings.HasPrefix(version, "1.0.0+") || seen[version] {
			p.Errorf("%s has the version %q, and the others %v", tag, version, seen)
		}
		seen[version] = true
	}
}

// The UKI is random bytes, and is added last as in bootc's own build.
func (p pair) wantSealedBaseRefused() {
	uki, sealed := make([]byte, 2<<20), p.host+"/sealed:1"
	testenv.Value(rand.Read(uki))
	dir := testenv.WriteFiles(p, map[string]string{
		"uki": string(uki), "Containerfile": "FROM " + p.base + "\nCOPY uki /boot/EFI/Linux/6.12.0.efi\n",
	})
	testenv.Output(p, podmanOnline(p.podman, "build", "--tag", sealed, dir))
	testenv.Output(p, podmanOnline(p.podman, "push", sealed))
	fails(p, newSite(p, sealed).command(plainHTTP, "oci:site"), 1, "netlayer.toml:3", "/boot/EFI/Linux/6.12.0.efi",
		"seal the result")
}

func (p pair) wantSameFiles(tag string) {
	p.Helper()
	if diff := cmp.Diff(p.files, testenv.Listing(p, p.podman.Export(tag))); diff != "" {
		p.Errorf("files (-built by podman +%s):\n%s", tag, diff)
	}
}

func (p pair) wantMultusToRun() {
	// podman's default limits are higher than a sandboxed runner may grant.
	got := p.podman.Run("run", "--rm", "--network=none", "--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024",
		"--env=CNI_COMMAND=VERSION", p.published, device.BinDir+"/multus")
	if !strings.Contains(got, `"supportedVersions"`) {
		p.Errorf("Multus printed %q", got)
	}
}

func (p pair) wantLayerOnlyToBeCopied() {
	p.publish(plainHTTP, "--layer-only", p.host+"/layer:1")
	dir := testenv.WriteFiles(p, map[string]string{
		"Containerfile": "FROM " + p.base + "\nCOPY --from=" + p.host + "/layer:1 /usr/ /usr/\n",
	})
	testenv.Output(p, podmanOnline(p.podman, "build", "--tag", p.copied, dir))
	testenv.Output(p, podmanOnline(p.podman, "push", p.copied))
	p.wantSameFiles(p.copied)
}

func (p pair) wantContainersStorage() {
	store := "containers-storage:" +
		p.podman.Run("info", "--format", "[{{.Store.GraphDriverName}}@{{.Store.GraphRoot}}+{{.Store.RunRoot}}]")
	publish := func(base string, vlan int, destination string, env ...string) string {
		s := newSite(p, base)
		s.editNetwork(vlan)
		s.env = append(s.env, env...)
		// The store's driver would leave a mount behind.
		return s.digestFrom(testenv.Wrap(s.command(plainHTTP, destination), "unshare", "--mount"))
	}
	digest := publish(p.base, 30, store+"localhost/stored:1")
	if got := p.podman.Run("image", "inspect", "--format={{.Digest}}", "localhost/stored:1"); got != digest {
		p.Errorf("podman has %s, and publish printed %s", got, digest)
	}
	if again := publish(p.base, 30, store+"localhost/stored:1", "SOURCE_DATE_EPOCH=1760000000"); again != digest {
		p.Errorf("with a later date the store has %s, want %s", again, digest)
	}
	publish(store+"localhost/stored:1", 10, store+"localhost/stored:2")
	p.wantSameFiles("localhost/stored:2")

	// The store holds this base unpacked, and the registry as it was pulled.
	if got, want := publish(store+p.base, 10, p.host+"/published:2"),
		testenv.Value(crane.Digest(p.published)); got != want {
		p.Errorf("on the pulled base the digest is %s, and on the registry's %s", got, want)
	}
	// No registry has seen this one.
	publish(store+podman.Base, 10, p.host+"/published:3")
	testenv.Must(p, validate.Image(testenv.Value(crane.Pull(p.host+"/published:3"))))

	// The base's layer is compressed again for another registry, and arrives there later as it was pulled.
	late := startDockerRegistry(p, "", "") + "/site"
	first := publish(store+p.base, 10, late+":1")
	testenv.Must(p, crane.Copy(p.base, late+":base"))
	if again, fresh := publish(store+p.base, 10, late+":1"),
		publish(store+p.base, 10, late+":2"); again != first || fresh == first {
		p.Errorf("once the base's blobs are there, the tag goes from %s to %s, and a new tag is at %s",
			first, again, fresh)
	}
}

func (p pair) wantBuiltLayerRemoved() {
	filesOn := func(base, tag string) map[string]string {
		// With this platform the layer has none of CRI-O's files.
		s := newSite(p, base)
		s.write("netlayer.toml", "platform = \"k3s\"\n"+specText("next", base, 20))
		s.publish(plainHTTP, tag)
		testenv.Output(p, podmanOnline(p.podman, "pull", tag))
		return withoutDirectories(testenv.Listing(p, p.podman.Export(tag)))
	}
	clean := filesOn(p.base, p.host+"/published:clean")
	for _, earlier := range []string{p.built, p.copied} {
		if diff := cmp.Diff(clean, filesOn(earlier, p.host+"/published:onto")); diff != "" {
			p.Errorf("files (-on the base +on %s):\n%s", earlier, diff)
		}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(withoutDirectories(p.files))), func(path string) bool {
		return clean[path] == ""
	}) {
		p.Error("the new layer replaces every file of the old, so no removal was shown")
	}
}

func withoutDirectories(listing map[string]string) map[string]string {
	files := maps.Clone(listing)
	maps.DeleteFunc(files, func(_, mode string) bool { return mode[0] == 'd' })
	return files
}

// A CI runner starts with an empty store, and so with no build cache.
func TestPodmanKeepsTheLargeLayersWithoutItsCache(t *testing.T) {
	s, host := onRegistry(t)
	for vlan, tag := range []string{host + "/built:1", host + "/built:2"} {
		p := podman.New(t)
		s.editNetwork(vlan + 1)
		s.build(p, tag)
		testenv.Output(t, podmanOnline(p, "push", tag))
	}
	wantOneSmallLayerChanged(t, layersOf(host+"/built:1"), layersOf(host+"/built:2"))
}
