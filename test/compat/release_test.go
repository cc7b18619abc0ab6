package compat

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/testenv"
)

var record = flag.String("record", "", "first record the release at this `tag or commit`")

// release is the name of a directory in testdata/releases.
type release string

// What a release's directory holds.
const (
	apiFile    = "api.txtar"
	siteDir    = "site"
	cacheDir   = "cache"
	imageDir   = "image"
	rootDir    = "root"
	bundleFile = "assets.tar.gz"
)

func (r release) path(elem ...string) string {
	return filepath.Join(append([]string{"testdata", "releases", string(r)}, elem...)...)
}

func TestReleases(t *testing.T) {
	if *record != "" {
		release(*record).record(t)
	}
	for _, entry := range testenv.Value(os.ReadDir(release("").path())) {
		r := release(entry.Name())
		t.Run(string(r), func(t *testing.T) {
			t.Run("API", r.testAPI)
			t.Run("spec and lock", r.testSpecAndLock)
			t.Run("cache", r.testCache)
			t.Run("bundle", r.testBundle)
			t.Run("diff", r.testDiff)
			t.Run("show", r.testShow)
			t.Run("node", r.testNode)
		})
	}
}

// site is a user's directory with a cache of its own, on a machine whose go is testdata/go.sh.
type site struct {
	t        *testing.T
	netlayer string
	dir      string
	cache    string
	env      []string
}

func (r release) newSite(t *testing.T, netlayer string) *site {
	t.Helper()
	s := &site{t: t, netlayer: netlayer, dir: t.TempDir(), cache: t.TempDir()}
	testenv.Must(t, os.CopyFS(s.dir, os.DirFS(r.path(siteDir))))
	// A module's archive keeps no file modes.
	bin := testenv.WriteFiles(t, map[string]string{"go": testenv.ReadFile(t, "testdata/go.sh")})
	testenv.Must(t, os.Chmod(filepath.Join(bin, "go"), 0o755))
	s.env = []string{"PATH=" + bin + ":/usr/bin:/bin", "HOME=" + t.TempDir(), "FAKE_GO_OUTPUT=" + s.path("bin")}
	return s
}

func (s *site) path(elem ...string) string { return filepath.Join(s.dir, filepath.Join(elem...)) }

// run runs netlayer, which must succeed, and returns its standard output and error.
func (s *site) run(line string) (stdout, stderr string) {
	s.t.Helper()
	var out, progress strings.Builder
	cmd := exec.Command(s.netlayer, strings.Fields(line)...)
	cmd.Dir, cmd.Env = s.dir, append([]string{"NETLAYER_CACHE=" + s.cache}, s.env...)
	cmd.Stdout, cmd.Stderr = &out, &progress
	if err := cmd.Run(); err != nil {
		s.t.Fatalf("netlayer %s: %v\n%s%s", line, err, &out, &progress)
	}
	return out.String(), progress.String()
}

// built is the path of a device's file in the output of netlayer build.
func (s *site) built(path string) string {
	s.t.Helper()
	found := testenv.Value(filepath.Glob(s.path("out", "rootfs", "*", path)))
	if len(found) != 1 {
		s.t.Fatalf("want one %s in the output, got %q", path, found)
	}
	return found[0]
}

var nodeVersion = regexp.MustCompile(`"source-[0-9a-f]+"`)

// wantJSON fails unless today's text says all that the released one does. It may add keys, and name another node.
func wantJSON(t *testing.T, what, released, today string) {
	t.Helper()
	decode := func(text string) (value any) {
		testenv.Must(t, json.Unmarshal([]byte(nodeVersion.ReplaceAllString(text, `"source"`)), &value))
		return value
	}
	addedKeys := cmp.FilterPath(func(path cmp.Path) bool {
		_, isKey := path.Last().(cmp.MapIndex)
		old, _ := path.Last().Values()
		return isKey && !old.IsValid()
	}, cmp.Ignore())
	if changes := cmp.Diff(decode(released), decode(today), addedKeys); changes != "" {
		t.Errorf("%s (-released +today):\n%s", what, changes)
	}
}
