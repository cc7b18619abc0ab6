package workspace

import (
	"context"
	"io"
	"slices"

	"github.com/netlayer/netlayer/internal/diff"
	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/spec"
)

// LockOptions are the flags of netlayer lock.
type LockOptions struct {
	// Architectures default to the lock's, and with Keep are added to those.
	Architectures []string
	// Keep sets only the pins that are missing or no longer fit the spec.
	Keep     bool
	Bundle   *string
	Images   *image.Client
	Progress io.Writer
}

// LockUpdate is what UpdateLock did.
type LockUpdate struct {
	File          string
	Architectures []string
	// Changes has a line for each pin that differs. With none, the file was not written.
	Changes []string
}

// UpdateLock pins the project's base and binaries.
func UpdateLock(ctx context.Context, p *project.Project, options LockOptions) (*LockUpdate, error) {
	architectures := options.Architectures
	if len(architectures) == 0 || options.Keep && p.Lock() != nil {
		architectures = slices.Concat(architectures, inputs.LockedArchitectures(p.Lock()))
		architectures = slices.Compact(slices.Sorted(slices.Values(architectures)))
	}
	assets := inputs.Assets{
		Spec: p.Spec(), Networks: p.Networks(),
		Bundle: options.Bundle, Images: options.Images, Progress: options.Progress,
	}
	if options.Keep {
		assets.Lock = p.Lock()
	}
	lock, err := newLock(ctx, assets, architectures)
	if err != nil {
		return nil, err
	}
	update := &LockUpdate{spec.LockFile(p.Spec().File), architectures, diff.Locks(p.Lock(), lock)}
	if len(update.Changes) == 0 {
		return update, nil
	}
	text, err := lock.Encode()
	if err != nil {
		return nil, err
	}
	return update, fsutil.WriteFile(update.File, text)
}

func newLock(ctx context.Context, assets inputs.Assets, architectures []string) (*spec.Lock, error) {
	base := spec.LockedBase{Name: assets.Spec.Base, Digest: inputs.BaseDigest(assets.Spec, assets.Lock)}
	if base.Digest == "" {
		var err error
		if base.Digest, err = assets.Images.Digest(ctx, assets.Spec.BaseImage()); err != nil {
			return nil, inputs.BaseError(assets.Spec, err)
		}
	}
	var sets []*cniassets.Set
	for _, arch := range architectures {
		set, err := cniassets.Obtain(ctx, assets.Request(arch))
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	return cniassets.NewLock(base, sets...)
}
