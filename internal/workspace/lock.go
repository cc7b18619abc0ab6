package workspace

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/netlayer/netlayer/internal/diff"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/progress"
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
	Keep bool
	// AllowRemote applies to the specs that are read because they share a lock.
	AllowRemote bool
	Bundle      *string
	Images      *image.Client
	Progress    io.Writer
}

// LockUpdate is what UpdateLocks did to one lock.
type LockUpdate struct {
	File          string
	Architectures []string
	// Changes has a line for each pin that differs. With none, the file was not written.
	Changes []string
	// Unnamed counts the specs that share the lock, and that the caller did not give.
	Unnamed int
}

// UpdateLocks pins the bases and binaries of the projects, and of all specs that share a lock with one.
// It writes each lock once, and then calls onUpdate.
func UpdateLocks(
	ctx context.Context, projects []*project.Project, options LockOptions, onUpdate func(*LockUpdate) error,
) error {
	groups, total := groupByLock(projects), 0
	for _, g := range groups {
		if err := g.addUnnamed(ctx, options); err != nil {
			return err
		}
		total += len(g.projects)
	}
	l := &locker{LockOptions: options, namesSpecs: total > 1}
	l.counter = progress.New(options.Progress).Count("Locking the specs", total)
	defer l.counter.End()
	for _, g := range groups {
		update, err := l.update(ctx, g)
		if err != nil {
			return err
		}
		if err := l.counter.Aside(func() error { return onUpdate(update) }); err != nil {
			return err
		}
	}
	return nil
}

// locker is one call of UpdateLocks.
type locker struct {
	LockOptions
	batch   cniassets.Batch
	counter *progress.Counter
	// namesSpecs makes an error say which spec met it.
	namesSpecs bool
}

func (l *locker) update(ctx context.Context, g *lockGroup) (*LockUpdate, error) {
	architectures := l.Architectures
	if len(architectures) == 0 || l.Keep && g.old != nil {
		architectures = slices.Concat(architectures, inputs.LockedArchitectures(g.old))
		architectures = slices.Compact(slices.Sorted(slices.Values(architectures)))
	}
	if err := g.checkArchitectures(architectures); err != nil {
		return nil, err
	}
	lock, err := l.groupLock(ctx, g, architectures)
	if err != nil {
		return nil, err
	}
	update := &LockUpdate{g.file, architectures, diff.Locks(g.old, lock), g.unnamed}
	if len(update.Changes) == 0 {
		return update, nil
	}
	text, err := lock.Encode()
	if err != nil {
		return nil, err
	}
	return update, g.write(ctx, text)
}

func (l *locker) groupLock(ctx context.Context, g *lockGroup, architectures []string) (*spec.Lock, error) {
	union := newLockUnion(g.file)
	for _, p := range g.projects {
		assets := inputs.Assets{
			Spec: p.Spec(), Networks: p.Networks(), Bundle: l.Bundle, Images: l.Images, Progress: l.Progress,
		}
		if l.Keep {
			assets.Lock = g.old
		}
		own, err := l.ownLock(ctx, assets, architectures)
		if err != nil && l.namesSpecs {
			return nil, fmt.Errorf("%s: %w", p.Spec().File, err)
		} else if err != nil {
			return nil, err
		}
		if err := union.add(p.Spec(), own); err != nil {
			return nil, err
		}
		l.counter.Add()
	}
	lock := union.lock()
	if slices.ContainsFunc(g.projects, func(p *project.Project) bool { return p.Spec().Lock != "" }) {
		lock.Specs = g.entries()
	}
	return lock, nil
}

// ownLock pins what one spec needs.
func (l *locker) ownLock(ctx context.Context, assets inputs.Assets, architectures []string) (*spec.Lock, error) {
	base := spec.LockedBase{Name: assets.Spec.Base, Digest: inputs.BaseDigest(assets.Spec, assets.Lock)}
	if base.Name != "" && base.Digest == "" {
		var err error
		if base.Digest, err = assets.Images.Digest(ctx, assets.Spec.BaseImage()); err != nil {
			return nil, inputs.BaseError(assets.Spec, err)
		}
	}
	var sets []*cniassets.Set
	for _, arch := range architectures {
		set, err := l.batch.Obtain(ctx, assets.Request(arch))
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	return cniassets.NewLock(base, sets...)
}
