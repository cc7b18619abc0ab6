package spec_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// formatOne is a lock as users have them. It is never regenerated: every release must open it.
const formatOne = "testdata/format-1.lock"

func TestFormatOneLockOpens(t *testing.T) {
	lock, findings := spec.LoadLock(&source.Files{}, formatOne)
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	multus, widget := lock.Assets["multus"], lock.Assets["widget"]
	if lock.Go != "go1.26.8" || lock.Base.Name != "oci:base" || multus.Version != "v4.3.0" ||
		widget.Source != "path bin/{arch}/widget" || len(lock.Assets["plugins"].SHA256["arm64"]) != 9 {
		t.Errorf("got %+v", lock)
	}
	if text, err := lock.Encode(); err != nil || string(text) != testenv.ReadFile(t, formatOne) {
		t.Errorf("it is written back as\n%s%v", text, err)
	}
}

func TestDamagedLocksAreRefused(t *testing.T) {
	good := testenv.ReadFile(t, formatOne)
	edit := func(old, with string) string { return strings.Replace(good, old, with, 1) }
	for words, text := range map[string]string{
		"has no format":            "",
		"needs a later netlayer":   "format = 2\nbase = [1]\n",
		"netlayer.lock:2:":         edit("format = 1", "format = = 1"),
		"unknown key base.digets":  edit("digest =", "digets ="),
		"needs a name and a diges": edit(`"sha256:`, `"sha256:\nRUN `),
		"is not a Go version":      edit(`"go1.26.8"`, `"latest"`),
		`"new" is not a Go`: edit("[assets.netlayer-node.sha256]",
			"go = \"new\"\n[assets.netlayer-node.sha256]"),
		"multus is incomplete": edit("version = \"v4.3.0\"\n", ""),
		"is not 64 hex digits": edit(`bridge = "`, `bridge = "0`),
	} {
		path := filepath.Join(testenv.WriteFiles(t, map[string]string{"netlayer.lock": text}), "netlayer.lock")
		if lock, findings := spec.LoadLock(&source.Files{}, path); lock != nil || len(findings) != 1 ||
			!strings.Contains(findings[0].String(), words) {
			t.Errorf("want %q, got %v", words, findings)
		}
	}
}

func TestOnlyAnAbsentLockIsNoLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "netlayer.lock")
	if lock, findings := spec.LoadLock(&source.Files{}, path); lock != nil || findings != nil {
		t.Errorf("got %v, %v", lock, findings)
	}
	if err := os.Symlink("gone", path); err != nil {
		t.Fatal(err)
	}
	if _, findings := spec.LoadLock(&source.Files{}, path); len(findings) != 1 {
		t.Errorf("a broken link gave %v", findings)
	}
}

func TestALinkedSpecTakesTheNearestLock(t *testing.T) {
	t.Chdir(testenv.WriteFiles(t, map[string]string{"real/site.toml": "", "links/README": ""}))
	for link, target := range map[string]string{
		"links/a.toml": "b.toml", "links/b.toml": "../real/site.toml", "circle.toml": "circle.toml",
	} {
		testenv.Must(t, os.Symlink(target, link))
	}
	for path, want := range map[string]string{"links/a.toml": "links/a.lock", "circle.toml": "circle.lock"} {
		if got := spec.LockFile(path); got != want {
			t.Errorf("with no lock, %s has %s", path, got)
		}
	}
	for _, nearest := range []string{"real/site.lock", "links/b.lock", "links/a.lock"} {
		testenv.WriteFile(t, nearest, "")
		if got := spec.LockFile("links/a.toml"); got != nearest {
			t.Errorf("got %s, want %s", got, nearest)
		}
	}
}
