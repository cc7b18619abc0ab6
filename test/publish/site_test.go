package publish

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

const plainHTTP = "--tls-verify=false"

func layersOf(reference string) []v1.Descriptor {
	return testenv.Value(testenv.Value(crane.Pull(reference)).Manifest()).Layers
}

func specText(name, base string, vlan int) string {
	return fmt.Sprintf(`name = %q
version = "1.0.0"
base = %q

[[network]]
name = "cameras"
type = "bridge"
bridge = "br-cam"
vlan = %d
ipam = { type = "dhcp" }
`, name, base, vlan)
}

// site is a user with a spec in a directory, and no settings for containers.
type site struct {
	testing.TB
	dir, base, binary string
	env               []string
}

func newSite(tb testing.TB, base string) *site {
	tb.Helper()
	s := &site{TB: tb, dir: tb.TempDir(), base: base, binary: testenv.Netlayer(tb)}
	s.env = []string{"NETLAYER_CACHE=" + testenv.Value(fsutil.CacheDir()), "SOURCE_DATE_EPOCH=", "COSIGN_PASSWORD="}
	s.editNetwork(10)
	return s
}

// onRegistry is newSite with a base in a registry of its own.
func onRegistry(t *testing.T) (s *site, host string) {
	t.Helper()
	t.Parallel()
	host = startDockerRegistry(t, "", "")
	return newSite(t, registry.Push(t, host+"/os:1", registry.BaseImage(runtime.GOARCH))), host
}

// useOwnCache gives the site an empty cache of layers, and returns its directory. The
// binaries stay shared, as they take minutes to build.
func (s *site) useOwnCache() string {
	root, assets := s.TempDir(), filepath.Join(testenv.Value(fsutil.CacheDir()), "assets")
	testenv.Must(s, os.MkdirAll(assets, 0o755))
	testenv.Must(s, os.Symlink(assets, filepath.Join(root, "assets")))
	s.env = append(s.env, "NETLAYER_CACHE="+root)
	return filepath.Join(root, "layers")
}

func (s *site) write(name, content string) string {
	testenv.WriteFile(s, filepath.Join(s.dir, name), content)
	return filepath.Join(s.dir, name)
}

func (s *site) editNetwork(vlan int) { s.write("netlayer.toml", specText("factory", s.base, vlan)) }

func (s *site) netlayer(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return cmd
}

// command is netlayer publish, with no time lost between retries.
func (s *site) command(args ...string) *exec.Cmd {
	return s.netlayer(append([]string{"publish", "--retry-delay=1ms"}, args...)...)
}

// publish must succeed. It returns the digest.
func (s *site) publish(args ...string) string {
	s.Helper()
	return s.digestFrom(s.command(args...))
}

func (s *site) digestFrom(cmd *exec.Cmd) string {
	s.Helper()
	stdout, destination := testenv.Output(s, cmd), cmd.Args[len(cmd.Args)-1]
	digest, ok := strings.CutPrefix(strings.TrimSuffix(stdout, "\n"), destination+"@")
	if _, err := v1.NewHash(digest); !ok || err != nil {
		s.Fatalf("publish printed %q, want %s@DIGEST alone", stdout, destination)
	}
	return digest
}

// fails runs a command that must end with the status, print nothing on stdout, and
// have each part on stderr, which it returns.
func fails(tb testing.TB, cmd *exec.Cmd, status int, parts ...string) string {
	tb.Helper()
	r := testenv.Try(tb, cmd)
	if r.Status != status || r.Stdout != "" {
		tb.Errorf("%s: got status %d, want %d and no output\n%s%s", cmd, r.Status, status, r.Stdout, r.Stderr)
	}
	for _, part := range parts {
		if !strings.Contains(r.Stderr, part) {
			tb.Errorf("%s: stderr lacks %q:\n%s", cmd, part, r.Stderr)
		}
	}
	return r.Stderr
}
