package cniassets

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

const specHead = "name = \"site\"\nbase = \"registry.example.com/os:1\"\n"

// request loads a spec whose third line is the first of tables, and gives it an empty cache.
func request(tb testing.TB, tables string, files map[string]string) Request {
	tb.Helper()
	dir := testenv.WriteFiles(tb, files)
	return Request{Spec: loadSpec(tb, dir, tables), Arch: "amd64", CacheDir: tb.TempDir()}
}

func loadSpec(tb testing.TB, dir, tables string) *spec.Spec {
	tb.Helper()
	path := filepath.Join(dir, spec.DefaultFile)
	testenv.WriteFile(tb, path, specHead+tables+"\n")
	s, findings := spec.Load(&source.Files{}, path)
	if len(findings) > 0 {
		tb.Fatal(findings)
	}
	return s
}

// obtainOwn is Obtain without the defaults, which take seconds to link into an empty cache.
func obtainOwn(ctx context.Context, req Request) ([]Asset, error) {
	if findings := Check(req.Spec); len(findings) > 0 {
		return nil, &SpecError{findings}
	}
	recipes, err := plan(req)
	if err != nil {
		return nil, err
	}
	o, err := new(Batch).newObtainer(req)
	if err != nil {
		return nil, err
	}
	return o.all(ctx, slices.DeleteFunc(recipes, func(r recipe) bool { return r.source == defaultSource }))
}

// mustObtain returns the spec's first asset, and the progress that was shown.
func mustObtain(tb testing.TB, req Request) (Asset, string) {
	tb.Helper()
	var progress bytes.Buffer
	req.Progress = &progress
	assets, err := obtainOwn(tb.Context(), req)
	if err != nil {
		tb.Fatal(err)
	}
	return assets[0], progress.String()
}

// wantFinding requires one finding of the rule, at the line, with the words.
func wantFinding(tb testing.TB, req Request, rule source.Rule, line int, words string) {
	tb.Helper()
	_, err := obtainOwn(tb.Context(), req)
	specErr, isSpecError := errors.AsType[*SpecError](err)
	if !isSpecError || len(specErr.Findings) != 1 {
		tb.Fatalf("want one finding, got %v", err)
	}
	if got := specErr.Findings[0]; got.Rule != rule.Name || got.File != req.Spec.File || got.Line != line ||
		!strings.Contains(got.Message, words) {
		tb.Errorf("want %s at line %d with %q, got %s", rule.Name, line, words, got)
	}
}

func sha(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// overwrite changes a read-only file.
func overwrite(tb testing.TB, path, content string) {
	tb.Helper()
	testenv.Must(tb, os.Chmod(path, 0o644))
	testenv.WriteFile(tb, path, content)
}

func zipOf(tb testing.TB, prefix string, files map[string]string) string {
	tb.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range files {
		file, err := archive.Create(prefix + name)
		testenv.Must(tb, err)
		_, err = io.WriteString(file, content)
		testenv.Must(tb, err)
	}
	testenv.Must(tb, archive.Close())
	return out.String()
}

const widgetTable = "[assets.widget]\nmodule = \"example.com/widget@v1.0.0\"\npackage = \"cmd/widget-cni\""

// moduleProxy serves example.com/widget and its dependency from a directory, to an
// empty module cache. It returns the directory and the widget's sum.
func moduleProxy(t *testing.T) (dir, sum string) {
	t.Helper()
	testenv.Tools(t, "go")
	dir = t.TempDir()
	serve := func(module string, files map[string]string) (sum, goSum string) {
		base := filepath.Join(dir, module, "@v", "v1.0.0")
		testenv.WriteFile(t, base+".info", `{"Version":"v1.0.0"}`)
		testenv.WriteFile(t, base+".mod", files["go.mod"])
		testenv.WriteFile(t, base+".zip", zipOf(t, module+"@v1.0.0/", files))
		sum, err := dirhash.HashZip(base+".zip", dirhash.Hash1)
		testenv.Must(t, err)
		modSum, err := dirhash.Hash1([]string{"go.mod"}, func(string) (io.ReadCloser, error) {
			return os.Open(base + ".mod")
		})
		testenv.Must(t, err)
		return sum, fmt.Sprintf("%s v1.0.0 %s\n%[1]s v1.0.0/go.mod %[3]s\n", module, sum, modSum)
	}
	_, goSum := serve("example.com/part", map[string]string{
		"go.mod":         "module example.com/part\ngo 1.22\n",
		"COPYING":        "part's terms",
		"word/word.go":   "package word\nfunc Word() string { return \"hello\" }\n",
		"word/LICENSE":   "word's terms",
		"unused/LICENSE": "unused terms",
	})
	sum, _ = serve("example.com/widget", map[string]string{
		"go.mod":     "module example.com/widget\ngo 1.22\nrequire example.com/part v1.0.0\n",
		"go.sum":     goSum,
		"LICENSE":    "widget's terms",
		"license.go": "package widget\n",
		"cmd/widget-cni/main.go": "package main\nimport \"example.com/part/word\"\n" +
			"func main() { println(word.Word()) }\n",
		"cmd/widget-cni/tagged.go": "//go:build extra\npackage main\nfunc init() { println(\"extra\") }\n",
		"cmd/broken/main.go":       "package main\nfunc main() { undeclared() }\n",
	})
	t.Setenv("GOPROXY", "file://"+dir)
	t.Setenv("GOSUMDB", "off")
	emptyModuleCache(t)
	return dir, sum
}

func emptyModuleCache(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("GOMODCACHE", dir)
	// Go leaves its directories read-only.
	t.Cleanup(func() {
		testenv.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			return os.Chmod(path, 0o755)
		}))
	})
}
