//go:build linux

package release

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

// network is all that a machine can reach: a registry with TLS and a base, and a mirror of the release.
type network struct {
	registry *registry.Server
	// plain is the same registry without TLS, for the test itself.
	plain, mirror string
	// damaged makes the mirror add to each archive what tar overlooks.
	damaged   atomic.Bool
	downloads atomic.Int32
}

func newNetwork(t *testing.T) *network {
	t.Helper()
	dir := dist(t)
	n := &network{plain: registry.Start(t).Host}
	n.registry = registry.StartProxy(t, n.plain, true)
	registry.Push(t, n.plain+"/edge/microshift-bootc:4.20", registry.BaseIndex())
	mux := http.NewServeMux()
	mux.HandleFunc("/v"+version+"/{file}", func(w http.ResponseWriter, r *http.Request) {
		file, err := os.Open(filepath.Join(dir, path.Base(r.URL.Path)))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		defer file.Close()
		n.downloads.Add(1)
		_, _ = io.Copy(w, file)
		if n.damaged.Load() && strings.HasSuffix(file.Name(), ".tar.gz") {
			_, _ = w.Write(make([]byte, 512))
		}
	})
	mirror := httptest.NewServer(mux)
	t.Cleanup(mirror.Close)
	n.mirror = mirror.URL
	return n
}

// local puts this network's hosts in place of those in the manual and the examples.
func (n *network) local(text string) string {
	return strings.NewReplacer("registry.example.com", n.registry.Host, releasesPage, n.mirror).Replace(text)
}

func (n *network) certificate() string { return filepath.Join(n.registry.CertDir, "ca.crt") }

// machine is a user's computer or a runner: an empty home, a few common programs, and a project in dir.
type machine struct {
	*network
	t        *testing.T
	dir, bin string
	env      []string
}

func newMachine(t *testing.T, programs ...string) *machine {
	t.Helper()
	m := &machine{network: newNetwork(t), t: t, dir: t.TempDir(), bin: t.TempDir()}
	for _, name := range append(programs, strings.Fields(
		"bash cat curl dirname dpkg git grep gzip mktemp mv printenv rm sed sh sha256sum tar uname")...) {
		testenv.Tools(t, name)
		testenv.Must(t, os.Symlink(testenv.Value(exec.LookPath(name)), filepath.Join(m.bin, name)))
	}
	for _, name := range []string{"netlayer.toml", "pod.yaml"} {
		testenv.WriteFile(t, filepath.Join(m.dir, name),
			m.local(testenv.ReadFile(t, testenv.Repo(t, "examples/sites", name))))
	}
	m.env = []string{
		"PATH=" + m.bin, "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "SSL_CERT_FILE=" + m.certificate(),
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com", "COSIGN_PASSWORD=secret",
	}
	return m
}

func (m *machine) export(variables map[string]string) {
	for name, value := range variables {
		m.env = append(m.env, name+"="+m.local(value))
	}
}

// asRoot replaces sudo, since the tests are root already.
const asRoot = `sudo() { "$@"; }; `

func (m *machine) command(script string) *exec.Cmd {
	cmd := commandIn(m.dir, "bash", "-e", "-c", asRoot+m.local(script))
	cmd.Env = m.env
	return cmd
}

func (m *machine) run(script string) string {
	m.t.Helper()
	return strings.TrimSpace(testenv.Output(m.t, m.command(script)))
}

func (m *machine) wantFailure(script, message string) {
	m.t.Helper()
	if got := testenv.Try(
		m.t,
		m.command(script),
	); got.Status == 0 ||
		!strings.Contains(got.Stdout+got.Stderr, message) {
		m.t.Errorf("want a failure with %q, got %+v", message, got)
	}
}

// blocksWith returns the pages' code blocks that have the text, of which there must be one.
func blocksWith(t *testing.T, text string, pages ...string) (blocks []string) {
	t.Helper()
	for _, page := range pages {
		for i, part := range strings.Split(testenv.ReadFile(t, page), "```") {
			if _, block, _ := strings.Cut(part, "\n"); i%2 == 1 && strings.Contains(block, text) {
				blocks = append(blocks, block)
			}
		}
	}
	if len(blocks) == 0 {
		t.Fatalf("no code block has %q", text)
	}
	return blocks
}

func inTheExamples(t *testing.T, text string) string {
	t.Helper()
	return blocksWith(t, text, testenv.Repo(t, "examples/ci/README.md"))[0]
}
