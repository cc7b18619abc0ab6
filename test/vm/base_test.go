//go:build linux

package vm

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// base is the device before netlayer: an image in a container store of its
// own, and a disk that holds it as a commit. Both are cached by a digest of testdata/base.
type base struct{ dir string }

func newBase(t *testing.T) base {
	t.Helper()
	testenv.Tools(t, "mmdebstrap", "systemctl", "ostree", "mke2fs", "unshare", "podman", "kubelet")
	cache, err := os.UserCacheDir()
	testenv.Must(t, err)
	cache = filepath.Join(cache, "netlayer-test-vm")
	testenv.Must(t, os.MkdirAll(cache, 0o755))
	// Runs share the store and its tags, so they run one at a time.
	lock, err := os.Open(cache)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = lock.Close() })
	testenv.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	b := base{dir: filepath.Join(cache, baseDigest(t))}
	if _, err := os.Stat(b.path("disk.raw")); errors.Is(err, fs.ErrNotExist) {
		b.build(t)
	}
	t.Cleanup(func() { b.removeImages(t) })
	return b
}

func (b base) path(name string) string { return filepath.Join(b.dir, name) }

func baseDigest(t *testing.T) string {
	t.Helper()
	hash := sha256.New()
	fmt.Fprintln(hash, testenv.Run(t, "kubelet", "--version"))
	testenv.Must(t, filepath.WalkDir("testdata/base", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fmt.Fprintf(hash, "%q %q\n", path, testenv.ReadFile(t, path))
		}
		return err
	}))
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

func (b base) build(t *testing.T) {
	t.Helper()
	t.Logf("building the base root in %s", b.dir)
	// A base with another digest is of no more use.
	entries, err := os.ReadDir(filepath.Dir(b.dir))
	testenv.Must(t, err)
	for _, entry := range entries {
		testenv.Must(t, os.RemoveAll(filepath.Join(filepath.Dir(b.dir), entry.Name())))
	}
	testenv.WriteFile(t, b.path("storage.conf"), fmt.Sprintf(
		"[storage]\ndriver = \"overlay\"\ngraphroot = %q\nrunroot = %q\n[storage.options.overlay]\n"+
			"skip_mount_home = \"true\"\n",
		b.path("store"), filepath.Join("/run/netlayer-test-vm", filepath.Base(b.dir)[:8])))
	kubelet, err := exec.LookPath("kubelet")
	testenv.Must(t, err)
	root := filepath.Join(t.TempDir(), "root")
	script(t, "base/bootstrap.sh", root)
	script(t, "base/shape.sh", root, kubelet)
	testenv.Output(t, b.command("sh", "testdata/base/images.sh", root, b.path("busybox.tar")))
	script(t, "base/disk.sh", root, b.path("disk.new"))
	testenv.Must(t, os.Rename(b.path("disk.new"), b.path("disk.raw")))
}

// command runs a program that sees the base's container store.
func (b base) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command("unshare", append([]string{"--mount", name}, args...)...)
	cmd.Env = append(os.Environ(), "CONTAINERS_STORAGE_CONF="+b.path("storage.conf"))
	return cmd
}

// script runs a script of testdata, keeping its mounts from the host.
func script(t *testing.T, name string, args ...string) string {
	t.Helper()
	return testenv.Run(t, "unshare", append([]string{"--mount", "sh", filepath.Join("testdata", name)}, args...)...)
}
