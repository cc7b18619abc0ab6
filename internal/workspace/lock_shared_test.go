package workspace

import (
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

func TestASharedLockThatAnotherRunWroteIsKept(t *testing.T) {
	text := testenv.ReadFile(t, testenv.Repo(t, "pkg", "spec", "testdata", "format-1.lock"))
	g := &lockGroup{file: filepath.Join(t.TempDir(), "fleet.lock"), isShared: true}
	testenv.WriteFile(t, g.file, text)
	testenv.WantError(t, g.write(t.Context(), []byte("ours")), "has changed")
	if testenv.ReadFile(t, g.file) != text {
		t.Error("the other run's lock is lost")
	}
	g.old, _ = spec.LoadLock(&source.Files{}, g.file)
	testenv.Must(t, g.write(t.Context(), []byte("ours")))
}
