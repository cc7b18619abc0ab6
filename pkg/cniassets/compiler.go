package cniassets

import (
	"cmp"
	"context"
	"fmt"

	"github.com/netlayer/netlayer/internal/carried"
	"github.com/netlayer/netlayer/pkg/cniassets/internal/gobuild"
)

// goVersion is the Go of the whole set.
func (o *obtainer) goVersion(ctx context.Context) (string, error) {
	switch {
	case o.bundle != nil:
		return o.bundle.Go, nil
	case o.Lock != nil:
		return o.Lock.Go, nil
	}
	return o.versionOf(ctx, o.chosenGo)
}

// lockedGo is the Go that must compile the recipe, and empty for the user's own.
func (o *obtainer) lockedGo(r *recipe) string {
	switch {
	case o.Lock == nil:
		return o.chosenGo
	case !isOwn(r.name):
		return o.Lock.Go
	case r.pins != nil:
		return cmp.Or(o.Lock.Assets[r.name].Go, o.Lock.Go)
	case o.Bundle != "" || gobuild.IsOlder(o.Lock.Go, minimumGo):
		// The lock's Go is one that this machine never needed, or that is too old for this release.
		return ""
	}
	return o.Lock.Go
}

// versionOf looks for Go only if none is locked.
func (o *obtainer) versionOf(ctx context.Context, locked string) (string, error) {
	if locked != "" {
		return locked, nil
	}
	tool, err := o.toolchain(ctx, "")
	if err != nil {
		return "", err
	}
	return tool.Version, nil
}

// toolchain is findToolchain, once for each version.
func (o *obtainer) toolchain(ctx context.Context, locked string) (*gobuild.Toolchain, error) {
	tool, err := o.batch.toolchains.get(locked, func() (*gobuild.Toolchain, error) {
		return findToolchain(ctx, locked)
	})
	if err != nil {
		return nil, machineError{err}
	}
	return tool, nil
}

// findToolchain returns the locked version of Go, or with none the user's own.
func findToolchain(ctx context.Context, locked string) (*gobuild.Toolchain, error) {
	if locked != "" && gobuild.IsOlder(locked, oldestLockedGo) {
		return nil, fmt.Errorf("the lock pins %s, and this netlayer needs %s or later; move the pin with netlayer lock",
			locked, minimumGo)
	}
	diskError := func(err error) error { return &cacheError{err} }
	otherwise := "or use a released netlayer or its asset bundle (--bundle), which needs no Go"
	if carried.Present() {
		otherwise = "or run netlayer bundle on a machine that has it, and give that file to --bundle"
	}
	return gobuild.Find(ctx,
		gobuild.Options{Locked: locked, Minimum: minimumGo, Otherwise: otherwise, DiskError: diskError})
}
