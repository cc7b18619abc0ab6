// Package testenv holds the helpers that all tests share: required tools, files, commands, waits and daemons.
// A test whose tool is missing skips, and fails in CI.
//
// It imports nothing of netlayer, so any package's tests can use it. Fixtures that do, or that need a large
// dependency or Linux, are in its subpackages.
package testenv

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Missing skips the test, saying what it needs, and fails it in CI.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("needs %s", what)
	}
	tb.Skipf("needs %s", what)
}

// Tools requires programs on PATH.
func Tools(tb testing.TB, names ...string) {
	tb.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			Missing(tb, name)
		}
	}
}

// Root requires root on Linux.
func Root(tb testing.TB) {
	tb.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		Missing(tb, "root on Linux")
	}
}

// Repo is the path of a file in the checkout.
func Repo(tb testing.TB, elem ...string) string {
	tb.Helper()
	dir, err := os.Getwd()
	Must(tb, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(append([]string{dir}, elem...)...)
		}
	}
	tb.Fatal("the test does not run inside the checkout")
	return ""
}

// Corpus is the path of a file in the corpus of public NADs. The corpus is not
// part of the project, so its absence skips the test even in CI.
func Corpus(tb testing.TB, elem ...string) string {
	tb.Helper()
	dir := Repo(tb, "..", "shared", "corpus")
	if _, err := os.Stat(dir); err != nil {
		tb.Skip("needs ../shared/corpus")
	}
	return filepath.Join(append([]string{dir}, elem...)...)
}

// ModuleDir is the source of a Go module, given as PATH@VERSION.
func ModuleDir(tb testing.TB, module string) string {
	tb.Helper()
	Tools(tb, "go")
	download := exec.Command("go", "mod", "download", "-json", module)
	// Outside the checkout, its go.mod and go.sum play no part.
	download.Dir = tb.TempDir()
	var downloaded struct{ Dir string }
	Must(tb, json.Unmarshal([]byte(Output(tb, download)), &downloaded))
	return downloaded.Dir
}
