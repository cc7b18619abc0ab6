package assets

import (
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

// site is a user's folder, with a registry that holds its base.
type site struct {
	t        *testing.T
	dir      string
	env      []string
	registry *httptest.Server
	base     string
}

// tinyTables replace Multus and the plugins, so that a build takes no time.
const tinyTables = `
[assets.multus]
path = "bin/{arch}"
[assets.plugins]
path = "bin/{arch}"
`

func newSite(t *testing.T, tables string) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir(), registry: httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))}
	t.Cleanup(s.registry.Close)
	s.base = s.image("os:1")
	s.write("registries.conf", "[[registry]]\nlocation = \""+s.registry.Listener.Addr().String()+"\"\ninsecure = true\n")
	s.env = []string{"CONTAINERS_REGISTRIES_CONF=" + s.path("registries.conf"), "NETLAYER_BUNDLE="}
	s.pushBase("first")
	for _, arch := range cniassets.Architectures() {
		for _, name := range append(cniassets.ReferencePlugins(), "multus") {
			s.write("bin/"+arch+"/"+name, tiny.Executable(arch, 0))
		}
	}
	s.writeSpec(tables)
	return s
}

func (s *site) path(name string) string    { return filepath.Join(s.dir, name) }
func (s *site) read(name string) string    { return testenv.ReadFile(s.t, s.path(name)) }
func (s *site) write(name, content string) { testenv.WriteFile(s.t, s.path(name), content) }
func (s *site) image(name string) string   { return s.registry.Listener.Addr().String() + "/" + name }

func (s *site) writeSpec(tables string) {
	s.write("netlayer.toml", "name = \"site\"\nbase = \""+s.base+"\"\n"+tables+"\n")
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// push returns the digest of a new amd64 image.
func (s *site) push(name string, files map[string][]byte) string {
	s.t.Helper()
	img, err := crane.Image(files)
	s.must(err)
	config, err := img.ConfigFile()
	s.must(err)
	config.OS, config.Architecture, config.Config = "linux", "amd64", v1.Config{Labels: map[string]string{"containers.bootc": "1"}}
	img, err = mutate.ConfigFile(img, config)
	s.must(err)
	s.must(crane.Push(img, name))
	digest, err := img.Digest()
	s.must(err)
	return digest.String()
}

func (s *site) pushBase(release string) string {
	return s.push(s.base, map[string][]byte{"usr/lib/os-release": []byte(release)})
}

// isolate takes away Go, and gives the site an empty cache.
func (s *site) isolate() {
	s.env = append(s.env, "PATH="+s.t.TempDir(), "NETLAYER_CACHE="+s.t.TempDir())
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Netlayer(s.t), args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return cmd
}

// expect demands the exit status and the words, and returns all that was printed.
func (s *site) expect(cmd *exec.Cmd, status int, words ...string) string {
	s.t.Helper()
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		s.t.Fatalf("%s: want status %d, got %v\n%s", cmd, status, err, &out)
	}
	for _, word := range words {
		if !strings.Contains(out.String(), word) {
			s.t.Errorf("%s does not say %q:\n%s", cmd, word, &out)
		}
	}
	return out.String()
}

func (s *site) succeeds(line string, words ...string) string {
	s.t.Helper()
	return s.expect(s.command(strings.Fields(line)...), 0, words...)
}

func (s *site) fails(line string, words ...string) {
	s.t.Helper()
	s.expect(s.command(strings.Fields(line)...), 1, words...)
}

func (s *site) holds(name, words string) {
	s.t.Helper()
	if content := s.read(name); !strings.Contains(content, words) {
		s.t.Errorf("%s lacks %q:\n%.2000s", name, words, content)
	}
}

func (s *site) lacks(pattern string) {
	s.t.Helper()
	if found, _ := filepath.Glob(s.path(pattern)); len(found) > 0 {
		s.t.Errorf("%v should not exist", found)
	}
}
