package testenv

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
)

// Updating reports whether tests should rewrite the files that they compare with.
func Updating() bool { return os.Getenv("NETLAYER_UPDATE") != "" }

// Golden fails unless the file at path holds want. make generate rewrites it.
func Golden(tb testing.TB, path, want string) {
	tb.Helper()
	if Updating() {
		WriteFile(tb, path, want)
		return
	}
	if changes := diff.Diff(path, []byte(ReadFile(tb, path)), "now", []byte(want)); changes != nil {
		tb.Errorf("%s is stale; if the change is meant, run make generate\n%s", path, changes)
	}
}
