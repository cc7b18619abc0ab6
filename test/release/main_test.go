//go:build linux

package release

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/namespace"
)

const (
	// version is the one that the manual and the examples install.
	version = "1.1.0"
	// releasesPage is where they download it.
	releasesPage = "https://github.com/netlayer/netlayer/releases/download"
)

// scratch lasts for all the tests.
var scratch string

// TestMain runs the tests in mount and network namespaces of their own.
func TestMain(m *testing.M) {
	if !namespace.Inside() {
		cmd := namespace.Self(os.Args[1:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := namespace.Run(cmd, 0); err == nil {
			return
		} else if !errors.Is(err, namespace.ErrNotStarted) {
			os.Exit(1)
		}
	}
	scratch = testenv.Value(os.MkdirTemp("", "netlayer-release"))
	defer os.RemoveAll(scratch)
	m.Run()
}

// makeRelease writes a release for the targets into dir.
func makeRelease(t *testing.T, dir, targets string) {
	t.Helper()
	testenv.Tools(t, "make")
	namespace.OnHostNetwork(t, func() {
		testenv.Run(t, "make", "-C", testenv.Repo(t), "release", "VERSION=v"+version,
			fmt.Sprintf("RELEASE_FLAGS=-targets %s -o '%s'", targets, dir))
	})
}

var makeOnce sync.Once

// dist is the path of a file in the release, or of its directory.
func dist(t *testing.T, name ...string) string {
	t.Helper()
	if !namespace.Inside() {
		testenv.Missing(t, "root, to make mount and network namespaces")
	}
	testenv.Tools(t, "ip")
	dir := os.Getenv("NETLAYER_DIST")
	isGiven := dir != ""
	if !isGiven {
		dir = filepath.Join(scratch, "dist")
	}
	makeOnce.Do(func() {
		testenv.Run(t, "ip", "link", "set", "lo", "up")
		if !isGiven {
			makeRelease(t, dir, "linux/amd64,linux/arm64")
		}
	})
	if _, err := os.Stat(filepath.Join(dir, "SHA256SUMS")); err != nil {
		t.Fatalf("there is no release: %v", err)
	}
	return filepath.Join(append([]string{dir}, name...)...)
}

func archiveName(system, arch string) string {
	return fmt.Sprintf("netlayer_%s_%s_%s.tar.gz", version, system, arch)
}

func unpack(t *testing.T, archive string) string {
	t.Helper()
	testenv.Tools(t, "tar")
	dir := t.TempDir()
	testenv.Run(t, "tar", "-xf", archive, "-C", dir)
	return dir
}

func commandIn(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	return cmd
}
