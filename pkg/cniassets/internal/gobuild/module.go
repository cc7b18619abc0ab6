package gobuild

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/mod/sumdb/dirhash"
)

// Module is the part of go's JSON for a module that a build needs.
type Module struct {
	Path, Version, Dir, Sum string
	Main                    bool
	Replace                 *Module
}

// ErrModified is the error for source in Go's module cache that does not match its sum.
var ErrModified = errors.New("has been changed since Go downloaded it; run go clean -modcache")

// SumError is a download that does not have the pinned sum.
type SumError struct {
	want Module
	got  string
}

func (e *SumError) Error() string {
	return fmt.Sprintf("%s@%s has the sum %s, but %s is pinned", e.want.Path, e.want.Version, e.got, e.want.Sum)
}

// Download returns the verified source of want's Path and Version. Its Sum, if set, pins that source.
// scratch is a directory that Download may write to.
func (t *Toolchain) Download(ctx context.Context, want Module, scratch string) (Module, error) {
	// A module of its own hides any go.mod above the directory.
	if err := os.WriteFile(filepath.Join(scratch, "go.mod"), []byte("module download\n"), 0o600); err != nil {
		return Module{}, t.diskError(err)
	}
	var env []string
	if want.Sum != "" {
		// The pin does the checksum database's job, also where that is unreachable.
		env = append(env, "GOSUMDB=off")
	}
	out, err := t.run(ctx, scratch, env, "mod", "download", "-json", want.Path+"@"+want.Version)
	var result struct {
		Module
		Error string
	}
	if decodeErr := json.Unmarshal(out, &result); decodeErr != nil || result.Error != "" || err != nil {
		if result.Error != "" {
			err = errors.New(result.Error)
		}
		return Module{}, fmt.Errorf("download the module: %w; check its name and GOPROXY, "+
			"or with no network use an asset bundle (--bundle)", cmp.Or(err, decodeErr))
	}
	if want.Sum != "" && result.Sum != want.Sum {
		return Module{}, &SumError{want, result.Sum}
	}
	if _, err := os.Stat(filepath.Join(result.Dir, "go.mod")); err != nil {
		return Module{}, errors.New("the module has no go.mod to fix its dependencies; " +
			"build the binary yourself and name it with path")
	}
	return result.Module, verifySource(result.Module)
}

func verifyDependencies(ctx context.Context, packages map[string]Package) error {
	verified := map[string]bool{}
	for _, pkg := range packages {
		if pkg.Module == nil {
			continue
		}
		// One with no sum is the main module or a directory of it.
		module := cmp.Or(pkg.Module.Replace, pkg.Module)
		if module.Sum == "" || verified[module.Dir] {
			continue
		}
		if err := cmp.Or(ctx.Err(), verifySource(*module)); err != nil {
			return err
		}
		verified[module.Dir] = true
	}
	return nil
}

// verifySource hashes the very files that the compiler reads. Go itself checks
// a module only as it downloads it.
func verifySource(module Module) error {
	sum, err := dirhash.HashDir(module.Dir, module.Path+"@"+module.Version, dirhash.Hash1)
	if err != nil {
		return err
	}
	if sum != module.Sum {
		return fmt.Errorf("%s %w", module.Dir, ErrModified)
	}
	return nil
}
