package fsutil

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestFailureKeepsTheOldFile(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{"file": "old"})
	failure := errors.New("failure")
	err := WriteFileFrom(filepath.Join(dir, "file"), func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return failure
	})
	entries, _ := os.ReadDir(dir)
	if !errors.Is(err, failure) || len(entries) != 1 || testenv.ReadFile(t, filepath.Join(dir, "file")) != "old" {
		t.Errorf("got %v and %v", err, entries)
	}
}

func TestLinkAndModeSurvive(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{"file": "old"})
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	testenv.Must(t, errors.Join(os.Chmod(file, 0o600), os.Symlink("file", link), WriteFile(link, []byte("new"))))
	if info, _ := os.Stat(file); testenv.ReadFile(t, file) != "new" || info.Mode() != 0o600 {
		t.Errorf("the file is %v", info.Mode())
	}
}
