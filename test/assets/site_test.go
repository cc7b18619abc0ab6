package assets

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

// site is a user's directory, with a registry that holds its base.
type site struct {
	t        *testing.T
	dir      string
	env      []string
	registry *registry.Server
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
	s := &site{t: t, dir: t.TempDir(), registry: registry.Start(t)}
	s.base = s.image("os:1")
	s.write("registries.conf", s.registry.RegistriesConf())
	s.env = []string{"CONTAINERS_REGISTRIES_CONF=" + s.path("registries.conf"), "NETLAYER_BUNDLE="}
	s.pushBase("first")
	for _, arch := range cniassets.Architectures() {
		for _, name := range append(cniassets.ReferencePlugins(), "multus", "whereabouts") {
			s.write("bin/"+arch+"/"+name, tiny.Executable(arch, 0))
		}
	}
	s.writeSpec(tables)
	return s
}

func (s *site) path(name string) string    { return filepath.Join(s.dir, name) }
func (s *site) read(name string) string    { return testenv.ReadFile(s.t, s.path(name)) }
func (s *site) write(name, content string) { testenv.WriteFile(s.t, s.path(name), content) }
func (s *site) image(name string) string   { return s.registry.Host + "/" + name }

func (s *site) writeSpec(tables string) {
	s.write("netlayer.toml", "name = \"site\"\nbase = \""+s.base+"\"\n"+tables+"\n")
}

// push returns the digest of a new amd64 image.
func (s *site) push(name string, files map[string][]byte) string {
	s.t.Helper()
	img := registry.BaseImage("amd64", testenv.Value(crane.Layer(files)))
	registry.Push(s.t, name, img)
	return testenv.Value(img.Digest()).String()
}

func (s *site) pushBase(release string) string {
	return s.push(s.base, map[string][]byte{"usr/lib/os-release": []byte(release)})
}

// isolate removes Go from PATH, and gives the site an empty cache.
func (s *site) isolate() {
	s.env = append(s.env, "PATH="+s.t.TempDir(), "NETLAYER_CACHE="+s.t.TempDir())
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Netlayer(s.t), args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return cmd
}

// commandLine is command with the arguments split at spaces.
func (s *site) commandLine(line string) *exec.Cmd { return s.command(strings.Fields(line)...) }

// expect checks the exit status and the words, and returns all that was printed.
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
	return s.expect(s.commandLine(line), 0, words...)
}

func (s *site) fails(line string, words ...string) {
	s.t.Helper()
	s.expect(s.commandLine(line), 1, words...)
}

func (s *site) wantContent(name, words string) {
	s.t.Helper()
	if content := s.read(name); !strings.Contains(content, words) {
		s.t.Errorf("%s lacks %q:\n%.2000s", name, words, content)
	}
}

func (s *site) wantAbsent(pattern string) {
	s.t.Helper()
	if found, _ := filepath.Glob(s.path(pattern)); len(found) > 0 {
		s.t.Errorf("%v should not exist", found)
	}
}
