package gobuild

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Request says which commands to build from one module, unpatched and with its own go.mod.
type Request struct {
	// Module needs its Dir. Its Path and Version are for errors.
	Module   Module
	Commands []Command
	// Arch is a GOARCH. The system is always Linux.
	Arch        string
	LinkerFlags string
	// Scratch is a directory for the binaries and Go's temporary files.
	Scratch string
}

// Command is a binary to build.
type Command struct {
	// Name is the file's name. With several commands, it must be the last element of Package.
	Name string
	// Package is the directory of the main package inside the module.
	Package string
}

// Binary is a built command.
type Binary struct {
	Path string
	// Packages are those that it links, without the standard library's.
	Packages []Package
}

// Package is the part of go's JSON for a package that a build needs.
type Package struct {
	ImportPath, Name, Dir string
	DepOnly               bool
	Deps                  []string
	Module                *Module
}

// NotMainError is a command whose package is missing, or is a library.
type NotMainError struct {
	// Mains are the main packages that the module has.
	Mains []string

	module Module
	dir    string
}

func (e *NotMainError) Error() string {
	return fmt.Sprintf("%q in %s@%s is not a main package", e.dir, e.module.Path, e.module.Version)
}

// Build verifies the dependencies, and returns a binary for each of the request's commands, in their order.
func (t *Toolchain) Build(ctx context.Context, request Request) ([]Binary, error) {
	b := build{t, request}
	if err := os.Mkdir(filepath.Join(b.Scratch, "tmp"), 0o700); err != nil {
		return nil, t.diskError(err)
	}
	var patterns []string
	for _, command := range b.Commands {
		patterns = append(patterns, "./"+command.Package)
	}
	packages, err := b.list(ctx, patterns)
	if err != nil {
		return nil, err
	}
	binaries := make([]Binary, len(b.Commands))
	for i, command := range b.Commands {
		root := b.rootOf(packages, command)
		if root.Name != "main" {
			return nil, &NotMainError{Mains: b.mains(ctx), module: b.Module, dir: command.Package}
		}
		binaries[i] = Binary{Path: filepath.Join(b.Scratch, "bin", command.Name), Packages: linkedInto(packages, root)}
	}
	if err := verifyDependencies(ctx, packages); err != nil {
		return nil, err
	}
	out := filepath.Join(b.Scratch, "bin") + "/"
	if len(binaries) == 1 {
		out = binaries[0].Path
	}
	args := append([]string{"build", "-trimpath", "-buildvcs=false", "-ldflags", b.LinkerFlags, "-o", out}, patterns...)
	if _, err := b.run(ctx, args...); err != nil {
		return nil, err
	}
	return binaries, nil
}

// build is one call of Build.
type build struct {
	tool *Toolchain
	Request
}

func (b build) run(ctx context.Context, args ...string) ([]byte, error) {
	env := []string{"GOOS=linux", "GOARCH=" + b.Arch, "GOTMPDIR=" + filepath.Join(b.Scratch, "tmp")}
	return b.tool.run(ctx, b.Module.Dir, env, args...)
}

// list returns the main packages and all that they import, by import path.
// It leaves broken imports for the build to report.
func (b build) list(ctx context.Context, patterns []string) (map[string]Package, error) {
	args := []string{"list", "-e", "-buildvcs=false", "-deps", "-json=ImportPath,Name,Dir,DepOnly,Deps,Module"}
	out, err := b.run(ctx, append(args, patterns...)...)
	if err != nil {
		return nil, err
	}
	packages := map[string]Package{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var pkg Package
		if err := decoder.Decode(&pkg); err != nil {
			return nil, fmt.Errorf("read the output of go list: %w", err)
		}
		packages[pkg.ImportPath] = pkg
	}
	return packages, nil
}

func (b build) rootOf(packages map[string]Package, command Command) Package {
	for _, pkg := range packages {
		if !pkg.DepOnly && pkg.Dir == filepath.Join(b.Module.Dir, command.Package) {
			return pkg
		}
	}
	return Package{}
}

// mains only feeds a hint, so it ignores errors.
func (b build) mains(ctx context.Context) []string {
	const format = `{{if eq .Name "main"}}{{.ImportPath}}{{end}}`
	out, _ := b.run(ctx, "list", "-e", "-find", "-buildvcs=false", "-f", format, "./...")
	return strings.Fields(strings.ReplaceAll(string(out), b.Module.Path+"/", ""))
}

func linkedInto(packages map[string]Package, root Package) []Package {
	linked := []Package{root}
	for _, path := range root.Deps {
		linked = append(linked, packages[path])
	}
	return slices.DeleteFunc(linked, func(pkg Package) bool { return pkg.Module == nil })
}
