// Package testenv gives tests the tools, privileges and input that they need,
// or skips them by name. In CI, a skip is a failure.
package testenv

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Missing skips the test for want of what, and fails it in CI.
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
	if err != nil {
		tb.Fatal(err)
	}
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

// Run runs a program that must succeed, and returns its standard output.
func Run(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	return Output(tb, exec.Command(name, args...))
}

// Output is Run for a command with its own folder, environment or input.
func Output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	out, err := output(cmd)
	if err != nil {
		tb.Fatal(err)
	}
	return out
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// WriteFiles writes files, by their slash-separated names, into a new folder.
func WriteFiles(tb testing.TB, files map[string]string) string {
	tb.Helper()
	dir := tb.TempDir()
	for name, content := range files {
		WriteFile(tb, filepath.Join(dir, name), content)
	}
	return dir
}

// WriteFile writes one file, and the folders above it.
func WriteFile(tb testing.TB, path, content string) {
	tb.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		tb.Fatal(err)
	}
}

// ReadFile returns the content of a file that must exist.
func ReadFile(tb testing.TB, path string) string {
	tb.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return string(content)
}
