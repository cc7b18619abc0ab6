package testenv

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// WriteFiles writes files, by their slash-separated names, into a new directory.
func WriteFiles(tb testing.TB, files map[string]string) string {
	tb.Helper()
	dir := tb.TempDir()
	for name, content := range files {
		WriteFile(tb, filepath.Join(dir, name), content)
	}
	return dir
}

// WriteFile writes one file, and the directories above it.
func WriteFile(tb testing.TB, path, content string) {
	tb.Helper()
	Must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(tb, os.WriteFile(path, []byte(content), 0o644))
}

// ReadFile returns the content of a file that must exist.
func ReadFile(tb testing.TB, path string) string {
	tb.Helper()
	content, err := os.ReadFile(path)
	Must(tb, err)
	return string(content)
}

// Listing describes everything under the roots by its absolute path: its mode, and
// its content's digest or its link's target.
func Listing(tb testing.TB, roots ...string) map[string]string {
	tb.Helper()
	listing := map[string]string{}
	for _, root := range roots {
		err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || name == "." {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			content := ""
			if entry.Type() == fs.ModeSymlink {
				content, err = os.Readlink(filepath.Join(root, name))
			} else if !entry.IsDir() {
				content = fmt.Sprintf("%x", sha256.Sum256([]byte(ReadFile(tb, filepath.Join(root, name)))))
			}
			listing["/"+name] = strings.TrimSpace(info.Mode().String() + " " + content)
			return err
		})
		Must(tb, err)
	}
	return listing
}
