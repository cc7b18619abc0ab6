package assets

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
)

// released holds what the first release wrote for one spec: the lock, the
// bundle's index and the cache's records. It is never regenerated.
const (
	released   = "testdata/released"
	releasedGo = "go1.26.8"
)

const (
	refreshNote = "another release of netlayer wrote the lock"
	strictBuild = build + " --locked --strict"
	bakedMultus = "out/rootfs/multus/usr/libexec/netlayer/cni/multus"
	bakedNode   = "out/rootfs/node/usr/bin/netlayer-node"
)

func releasedSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t, "")
	testenv.Must(t, os.CopyFS(s.dir+"/released", os.DirFS(released)))
	s.dir = s.path("released")
	return s
}

func (s *site) replace(name, old, with string) {
	s.t.Helper()
	s.wantContent(name, old)
	s.write(name, strings.ReplaceAll(s.read(name), old, with))
}

func (s *site) succeedsWithout(line, words string) {
	s.t.Helper()
	if output := s.succeeds(line); strings.Contains(output, words) {
		s.t.Errorf("%s says %q:\n%s", line, words, output)
	}
}

func TestReleasedLockAndCache(t *testing.T) {
	if runtime.Version() != releasedGo {
		t.Skipf("only %s gives the binaries that the records name", releasedGo)
	}
	s := releasedSite(t)
	s.succeeds("check --strict")
	s.succeeds(strictBuild, refreshNote, "run netlayer lock --keep")

	// That build has made the same files that the released cache held.
	testenv.Must(t, os.CopyFS(s.path("cache/assets/records"), os.DirFS(s.path("records"))))
	testenv.Must(t, os.Mkdir(s.path("cache/assets/blobs"), 0o755))
	blobs := filepath.Join(testenv.Value(fsutil.CacheDir()), "assets", "blobs")
	for _, blob := range testenv.Value(os.ReadDir(blobs)) {
		testenv.Must(t, os.Symlink(filepath.Join(blobs, blob.Name()), s.path("cache/assets/blobs/"+blob.Name())))
	}
	s.env = append(s.env, "NETLAYER_CACHE="+s.path("cache"))
	output := s.succeeds("lock --keep", "Building netlayer-node", "moved   netlayer-node")
	if strings.Count(output, "moved") != 1 || regexp.MustCompile(`Building (multus|bridge)`).MatchString(output) {
		t.Errorf("more than netlayer-node was built or moved:\n%s", output)
	}
	s.succeedsWithout(strictBuild, refreshNote)
}

// releasedBundleSite packs the released index as old.tar.gz, after the edits to
// it and the lock. A tiny program stands for each file, as the real ones are too large to keep.
func releasedBundleSite(t *testing.T, edits ...string) *site {
	t.Helper()
	s := releasedSite(t)
	program := tiny.Executable("amd64", 7)
	shrink := func(name string) string {
		text := regexp.MustCompile(`"[0-9a-f]{64}"`).ReplaceAllString(s.read(name), `"`+sha(program)+`"`)
		text = regexp.MustCompile(`"size": \d+`).ReplaceAllString(text, fmt.Sprint(`"size": `, len(program)))
		return strings.NewReplacer(edits...).Replace(text)
	}
	s.write("netlayer.lock", shrink("netlayer.lock"))
	s.write("old.tar.gz", tiny.Gzip(t, tiny.Tar(t, map[string]string{
		"netlayer-bundle.json": shrink("netlayer-bundle.json"), "blobs/" + sha(program): program,
	})))
	s.env = append(s.env, "NETLAYER_BUNDLE=old.tar.gz", "GOTOOLCHAIN=local")
	return s
}

func TestReleasedBundleSuppliesAllButTheNode(t *testing.T) {
	s := releasedBundleSite(t)
	s.succeeds(strictBuild, refreshNote)
	s.wantContent(bakedMultus, tiny.Executable("amd64", 7))
	s.wantContent("out/rootfs/plugins/usr/libexec/netlayer/cni/bridge", tiny.Executable("amd64", 7))
	s.wantContent(bakedNode, "github.com/netlayer/netlayer/cmd/netlayer-node")

	// The old lock still guards what it pins.
	pins := s.read("netlayer.lock")
	s.replace("netlayer.lock", `multus = "`+sha(tiny.Executable("amd64", 7)), `multus = "`+sha("other"))
	s.fails(build, "but the lock pins "+sha("other"))
	s.write("netlayer.lock", pins)

	const why, hint = "old.tar.gz belongs to another release of netlayer", "run this release's netlayer bundle"
	s.env = append(s.env, "NETLAYER_CACHE="+t.TempDir(), "GOMODCACHE="+t.TempDir(), "GOPROXY=off")
	s.fails(build+" -o failed", why, "GOPROXY=off", hint)
	s.isolate()
	s.fails(build+" -o failed", why, "there is no go on PATH; install go1.", hint)
	s.wantAbsent("failed")
}

func TestReleasedBundleOfAnotherGo(t *testing.T) {
	s := releasedBundleSite(t, releasedGo, "go1.99.0")
	s.succeeds(strictBuild)
	s.succeeds("lock --keep", "moved   netlayer-node")
	s.wantContent("netlayer.lock", "format = 1\ngo = \"go1.99.0\"")
	s.wantContent("netlayer.lock", `go = "`+runtime.Version()+"\"\n[assets.netlayer-node.sha256]")

	// Once the node is pinned and cached, nothing asks for Go.
	s.env = append(s.env, "PATH="+t.TempDir())
	s.succeedsWithout(strictBuild, refreshNote)
}

func TestReleasedBundleOfOtherDefaults(t *testing.T) {
	s := releasedBundleSite(t, "v4.3.0", "v4.0.2", "h1:kPi", "h1:AAA")
	for _, words := range []string{refreshNote, "Taking multus v4.0.2 from the bundle"} {
		s.succeeds(build, words)
		s.wantContent("out/sbom.cdx.json", "v4.0.2")
		testenv.Must(t, os.RemoveAll(s.path("netlayer.lock")))
	}
}

func TestLockWithAGoTooOldForTheNode(t *testing.T) {
	s := newSite(t, tinyTables)
	s.succeeds(lock)
	s.replace("netlayer.lock", runtime.Version(), "go1.21.0")
	s.replace("netlayer.lock", `digest = "h1:`, `digest = "h1:old`)
	s.succeeds(strictBuild, refreshNote)
	s.succeeds("lock --keep")
	s.succeeds("bundle")

	s.isolate()
	s.succeeds(bundled + " --locked --strict")
	s.replace("netlayer.lock", runtime.Version(), "go1.99.0")
	s.fails(bundled, "netlayer-node in the bundle", `the lock pins "go1.99.0"`)
}
