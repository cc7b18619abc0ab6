package cniassets

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/netlayer/netlayer/pkg/cniassets/internal/gobuild"
)

// fromModule returns the records of a Go module's binaries, and builds those that the cache lacks.
func (o *obtainer) fromModule(ctx context.Context, r *recipe) ([]record, error) {
	goVersion, err := o.versionOf(ctx, o.lockedGo(r))
	if err != nil {
		return nil, err
	}
	r.compiler = goVersion
	origin := cacheKey(r.module, r.version, r.linkerFlags(), goVersion, o.Arch)
	key := func(binary string) string { return cacheKey(origin, r.mainPackage(binary), binary) }
	return o.cached(ctx, r, origin, key, func(dir string, missing []string) ([]record, error) {
		tool, err := o.toolchain(ctx, o.lockedGo(r))
		if err != nil {
			return nil, err
		}
		var records []record
		label := fmt.Sprintf("Building %s %s for %s with %s",
			strings.Join(missing, ", "), r.version, o.Arch, tool.Version)
		err = o.progress.Step(label, func() (err error) {
			records, err = o.compile(ctx, tool, r, dir, missing)
			return err
		})
		return records, err
	})
}

// compile builds binaries from the recipe's module, and copies them and their licences into the cache.
func (o *obtainer) compile(
	ctx context.Context, tool *gobuild.Toolchain, r *recipe, scratch string, binaries []string,
) ([]record, error) {
	module, err := r.moduleSource(ctx, tool, scratch)
	if err != nil {
		return nil, r.buildError(err)
	}
	request := gobuild.Request{Module: module, Arch: o.Arch, LinkerFlags: r.linkerFlags(), Scratch: scratch}
	for _, binary := range binaries {
		request.Commands = append(request.Commands, gobuild.Command{Name: binary, Package: r.mainPackage(binary)})
	}
	built, err := tool.Build(ctx, request)
	if err != nil {
		return nil, r.buildError(err)
	}
	records := make([]record, len(binaries))
	for i, binary := range built {
		records[i].Digest = module.Sum
		if records[i].Binary, err = o.cache.putFile(binaries[i], binary.Path); err != nil {
			return nil, err
		}
		if records[i].Licenses, err = moduleLicenses(o.cache, binary.Packages); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// moduleSource downloads the recipe's module, or writes out the embedded source of netlayer's own.
func (r *recipe) moduleSource(ctx context.Context, tool *gobuild.Toolchain, scratch string) (gobuild.Module, error) {
	module := gobuild.Module{Path: r.module, Version: r.version, Sum: r.digest}
	if !isOwn(r.name) {
		return tool.Download(ctx, module, scratch)
	}
	module.Dir = filepath.Join(scratch, "source")
	if err := writeNodeSource(module.Dir); err != nil {
		return gobuild.Module{}, &cacheError{err}
	}
	return module, nil
}

// buildError attributes an error of gobuild to a key of the asset's table, or to the machine.
func (r *recipe) buildError(err error) error {
	if mismatch, ok := errors.AsType[*gobuild.SumError](err); ok {
		return r.errorAt(ruleDigest, "sum",
			"%v; run go clean -modcache and check GOPROXY, and move the pin only if you know why it changed", mismatch)
	}
	if notMain, ok := errors.AsType[*gobuild.NotMainError](err); ok {
		hint := "set package to the directory of the plugin's main package"
		if mains := notMain.Mains; len(mains) > 0 {
			hint += ", such as " + strings.Join(mains[:min(len(mains), 8)], " or ")
		}
		return r.errorAt(ruleUnavailable, "package", "%v; %s", notMain, hint)
	}
	if errors.Is(err, gobuild.ErrModified) {
		return machineError{err}
	}
	return err
}
