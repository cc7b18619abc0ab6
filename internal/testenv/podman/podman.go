// Package podman gives tests a real podman with a store of its own. It needs root.
package podman

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// Base is the local image that New makes: labelled as bootc wants, and
// holding only /usr/lib/os-release.
const Base = "localhost/netlayer-test-base:1"

// Podman runs podman on a temporary store, with no network.
type Podman struct {
	tb  testing.TB
	dir string
}

// New returns a podman whose store holds Base.
func New(tb testing.TB) *Podman {
	tb.Helper()
	testenv.Root(tb)
	testenv.Tools(tb, "podman", "runc", "tar", "unshare")
	// podman refuses a run root with a long path, as a test's own directory has.
	dir, err := os.MkdirTemp("", "podman")
	testenv.Must(tb, err)
	tb.Cleanup(func() { os.RemoveAll(dir) })
	p := &Podman{tb, dir}
	p.Build(testenv.WriteFiles(tb, map[string]string{
		"Containerfile": "FROM scratch\nCOPY os-release /usr/lib/\nLABEL containers.bootc=1 ostree.bootable=true\n",
		"os-release":    "ID=test\n",
	}), Base)
	return p
}

// Command is podman with the arguments. Its mounts end with it.
func (p *Podman) Command(args ...string) *exec.Cmd {
	return exec.Command("unshare", append([]string{
		"--net", "--mount", "podman", "--runtime", "runc", "--events-backend", "none",
		"--root", filepath.Join(p.dir, "root"), "--runroot", filepath.Join(p.dir, "run"), "--tmpdir",
		filepath.Join(p.dir, "tmp"),
	}, args...)...)
}

// Run runs podman, and returns its standard output.
func (p *Podman) Run(args ...string) string {
	p.tb.Helper()
	return strings.TrimSpace(testenv.Output(p.tb, p.Command(args...)))
}

// Build builds the Containerfile in dir.
func (p *Podman) Build(dir, tag string, flags ...string) {
	p.tb.Helper()
	p.Run(append(append([]string{"build", "--quiet", "--tag", tag}, flags...), dir)...)
}

// Export unpacks an image's files into a new directory.
func (p *Podman) Export(tag string) string {
	p.tb.Helper()
	root, archive := p.tb.TempDir(), filepath.Join(p.dir, "export.tar")
	p.Run("export", "--output", archive, p.Run("create", "--network", "none", tag, "/unused"))
	testenv.Run(p.tb, "tar", "--extract", "--preserve-permissions", "--file", archive, "--directory", root)
	return root
}

// ImageFiles builds a spec whose base is Base, with netlayer and then podman, and
// returns a directory with the image's files.
func ImageFiles(tb testing.TB, spec string, flags ...string) string {
	tb.Helper()
	const tag = "localhost/netlayer-test:1"
	p := New(tb)
	p.Build(testenv.Build(tb, spec, flags...), tag)
	return p.Export(tag)
}
