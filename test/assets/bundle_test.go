package assets

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
)

func sha(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func TestRealBundleBuildsTheSameWithNoGoAndNoNetwork(t *testing.T) {
	testenv.Root(t)
	testenv.Tools(t, "unshare")
	s := newSite(t, "")
	s.succeeds(lock)
	s.succeeds(build + " -o online")
	if output := s.succeeds("bundle -o assets.tar.gz"); output != sha(s.read("assets.tar.gz"))+"  assets.tar.gz\n" {
		t.Errorf("bundle printed %q", output)
	}

	s.isolate()
	s.fails(build, "there is no go on PATH", "--bundle")
	s.writeSpec(`bundle = "assets.tar.gz"`)
	s.expect(testenv.Wrap(s.commandLine(build+" --locked -o offline"), "unshare", "--net"), 0,
		"Unpacking assets.tar.gz")
	if diff := cmp.Diff(testenv.Listing(t, s.path("online")), testenv.Listing(t, s.path("offline"))); diff != "" {
		t.Error(diff)
	}
	s.writeSpec("bundle = \"assets.tar.gz\"\nplugins = [\"vrf\"]")
	s.fails(build, "lacks vrf; run netlayer bundle with this spec")
}

// bundledSite has a lock and a bundle that holds only netlayer-node, and no Go.
func bundledSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t, tinyTables)
	s.succeeds(lock)
	s.succeeds("bundle")
	s.isolate()
	return s
}

const bundled = build + " --bundle netlayer-assets.tar.gz"

func TestBundleIsChosenByFlagThenVariableThenSpec(t *testing.T) {
	s := newSite(t, "bundle = \"from-spec\""+tinyTables)
	s.succeeds("bundle --arch amd64 -o again.tar.gz")
	s.succeeds("bundle --arch amd64")
	if s.read("again.tar.gz") != s.read("netlayer-assets.tar.gz") {
		t.Error("the same input gave two bundles")
	}
	s.isolate()
	s.fails(build, "read the bundle from-spec")
	s.env = append(s.env, "NETLAYER_BUNDLE=from-variable")
	s.fails(build, "read the bundle from-variable")
	s.fails(build+" --bundle=", "there is no go on PATH")
	s.fails(build+" --bundle netlayer.toml", "name a file that netlayer bundle wrote")
	s.fails("build --arch arm64 --bundle again.tar.gz", "holds nothing for arm64")
	s.succeeds(lock + " --bundle again.tar.gz")
	s.succeeds("publish --arch amd64 --locked --bundle again.tar.gz " + s.image("site:1"))
}

func TestWrongBundlesAreRefused(t *testing.T) {
	testenv.Tools(t, "tar")
	s := bundledSite(t)
	whole := s.read("netlayer-assets.tar.gz")
	testenv.Must(t, os.Mkdir(s.path("unpacked"), 0o755))
	testenv.Run(t, "tar", "-xf", s.path("netlayer-assets.tar.gz"), "-C", s.path("unpacked"))
	s.write("netlayer-assets.tar.gz", whole[:len(whole)/3])
	s.fails(bundled, "is damaged", "copy it again")

	const indexFile, unpacked = "unpacked/netlayer-bundle.json", build + " --bundle unpacked"
	index := s.read(indexFile)
	for words, edit := range map[string][2]string{
		"belongs to another release of netlayer": {`"h1:`, `"h1:x`},
		"it has format 2":                        {`"format": 1`, `"format": 2`},
		"and the lock pins":                      {`"go": "go1.`, `"go": "go1.9`},
		"impossible file":                        {`"LICENSE"`, `"../../../bin/sh"`},
	} {
		s.write(indexFile, strings.Replace(index, edit[0], edit[1], 1))
		s.fails(unpacked, words)
	}

	node := regexp.MustCompile(`"size": (\d+),\s+"sha256": "(\w+)"`).FindStringSubmatch(index)
	original, other := s.read("unpacked/blobs/"+node[2]), tiny.Executable("amd64", 1)
	s.write(indexFile, index)
	s.write("unpacked/blobs/"+node[2], other)
	s.fails(unpacked, "has been tampered with", "netlayer-node")

	// An index that was made to agree is caught by the lock.
	s.write("unpacked/blobs/"+sha(other), other)
	s.write(indexFile,
		strings.Replace(index, node[0], fmt.Sprintf(`"size": %d, "sha256": %q`, len(other), sha(other)), 1))
	s.fails(unpacked, "but the lock pins "+node[2])
	s.wantAbsent("out")

	s.write(indexFile, index)
	s.write("unpacked/blobs/"+node[2], original)
	s.succeeds(unpacked)
}

func TestDamagedCacheIsRepairedFromTheBundle(t *testing.T) {
	s := bundledSite(t)
	s.env = append(s.env, "NETLAYER_CACHE="+s.path("cache"))
	s.succeeds(bundled + " -o first")
	blobs, _ := filepath.Glob(s.path("cache/assets/blobs/*"))
	for _, blob := range blobs {
		testenv.Must(t, os.Chmod(blob, 0o644))
		testenv.Must(t, os.Truncate(blob, 3))
	}
	s.succeeds(bundled+" -o second", "Unpacking")
	if diff := cmp.Diff(testenv.Listing(t, s.path("first")), testenv.Listing(t, s.path("second"))); diff != "" {
		t.Error(diff)
	}
}

func TestPublishReadsABinaryOnlyToCompressIt(t *testing.T) {
	s := bundledSite(t)
	s.env = append(s.env, "NETLAYER_CACHE="+s.path("cache"), "NETLAYER_BUNDLE=netlayer-assets.tar.gz")
	const publish = "publish --arch amd64 --layer-only oci:"
	want := regexp.MustCompile(`@sha256:\w+`).FindString(s.succeeds(publish+"first", "@sha256:"))
	damage := func(pattern string) {
		for _, path := range testenv.Value(filepath.Glob(s.path(pattern))) {
			if content := []byte(testenv.ReadFile(t, path)); len(content) > 1<<20 {
				content[len(content)/2]++
				testenv.Must(t, errors.Join(os.Remove(path), os.WriteFile(path, content, 0o644)))
			}
		}
	}
	damage("cache/assets/blobs/*")
	if output := s.succeeds(publish+"second", want); strings.Contains(output, "Unpacking") {
		t.Errorf("the binary was read, though its layer is cached:\n%s", output)
	}
	damage("cache/layers/*")
	s.succeeds(publish+"third", want, "Unpacking")
}

func TestFullDisk(t *testing.T) {
	s := newSite(t, tinyTables)
	s.succeeds("bundle --arch amd64")
	testenv.Must(t, os.Mkdir(s.path("small"), 0o755))
	// Whatever stays behind is listed, as it cannot be seen from outside the namespace.
	const script = `echo old >small/kept || exit 9; "$@"; status=$?
echo "kept: $(cat small/kept), left: $(find small -size +64k -o -name '*.netlayer-tmp')."; exit $status`
	onSmallDisk := func(line string) *exec.Cmd {
		return testenv.OnSmallDisk(t, "small", "256k", testenv.Wrap(s.commandLine(line), "sh", "-c", script, "sh"))
	}
	const clean = "kept: old, left: ."

	s.expect(onSmallDisk("bundle --arch amd64 -o small/kept"), 1, "write small/kept: no space left on device", clean)
	s.env = append(s.env, "NETLAYER_CACHE="+s.path("small"))
	s.expect(onSmallDisk(bundled), 1, "no space left on device", "set NETLAYER_CACHE", clean)
	s.expect(onSmallDisk(build), 1, "no space left on device", "set NETLAYER_CACHE", clean)
	s.wantAbsent("out")
}
