package compat

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/exp/apidiff"

	"github.com/netlayer/netlayer/internal/testenv"
)

const module = "github.com/netlayer/netlayer"

// testAPI compares with and without the build tags, since a program that imports us may set none.
func (r release) testAPI(t *testing.T) {
	for name, tags := range map[string]string{"with tags": testenv.BuildTags, "without tags": ""} {
		t.Run(name, func(t *testing.T) {
			today, imports := loadAPI(t, testenv.Repo(t), tags)
			released := parseAPI(t, testenv.ReadFile(t, r.path(apiFile)), imports)
			for _, change := range apidiff.ModuleChanges(released, today).Changes {
				if !change.Compatible {
					t.Errorf("incompatible with %s: %s", r, change.Message)
				}
			}
		})
	}
}

// goList returns the lines of go list for Linux, whatever the caller's flags are.
func goList(t *testing.T, dir, arch string, args ...string) []string {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list", "-trimpath", "-buildvcs=false"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOFLAGS=-mod=readonly", "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	return strings.FieldsFunc(testenv.Output(t, cmd), func(r rune) bool { return r == '\n' })
}

// loadAPI returns the packages that others can import from the checkout in dir, and an importer of all they use.
func loadAPI(t *testing.T, dir, tags string) (*apidiff.Module, types.Importer) {
	t.Helper()
	public := goList(t, dir, "", "-tags="+tags, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")
	public = slices.DeleteFunc(public, func(path string) bool {
		return slices.Contains(strings.Split(path, "/"), "internal") || strings.HasPrefix(path, module+"/test/")
	})

	exports := map[string]string{}
	args := append([]string{"-tags=" + tags, "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, public...)
	for _, line := range goList(t, dir, "", args...) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	// The standard importer always understands the compiler that it came with.
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})

	api := &apidiff.Module{Path: module}
	for _, path := range public {
		api.Packages = append(api.Packages, testenv.Value(imports.Import(path)))
	}
	return api, imports
}

// parseAPI reads what formatAPI wrote. Packages of other modules come from imports.
func parseAPI(t *testing.T, text string, imports types.Importer) *apidiff.Module {
	t.Helper()
	recorded := &sourceImporter{map[string][]byte{}, map[string]*types.Package{}, imports}
	files := txtar.Parse([]byte(text)).Files
	if len(files) == 0 {
		t.Fatal("the recorded API holds no package")
	}
	for _, file := range files {
		recorded.sources[file.Name] = file.Data
	}
	api := &apidiff.Module{Path: module}
	for _, file := range files {
		pkg, err := recorded.Import(file.Name)
		testenv.Must(t, err)
		api.Packages = append(api.Packages, pkg)
	}
	return api
}

// sourceImporter type-checks the packages whose declarations it has, and leaves the rest to others.
type sourceImporter struct {
	sources map[string][]byte
	checked map[string]*types.Package
	others  types.Importer
}

func (s *sourceImporter) Import(path string) (*types.Package, error) {
	if s.sources[path] == nil {
		return s.others.Import(path)
	}
	if s.checked[path] != nil {
		return s.checked[path], nil
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, s.sources[path], 0)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: s, IgnoreFuncBodies: true}
	s.checked[path], err = config.Check(path, positions, []*ast.File{file}, nil)
	return s.checked[path], err
}
