package project

import (
	"context"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// readLock checks the spec's assets and loads its lock. sound says that the
// spec and its networks had no error, and so can be compared with the lock.
func (p *Project) readLock(files *source.Files, sound bool) source.Findings {
	lock, findings := spec.LoadLock(files, spec.LockFile(p.Spec.File))
	findings = append(findings, cniassets.Check(p.Spec)...)
	p.lock = lock
	// Relocking either drops the pins or obtains the assets, which checks them too.
	if !p.options.Relocking {
		findings = append(findings, cniassets.CheckLock(p.Spec, lock)...)
	}
	// With Locked, obtaining the assets reports the same as errors.
	if lock == nil || !sound || len(findings) > 0 || p.options.Locked || p.options.Relocking {
		return findings
	}
	for _, arch := range p.LockedArchitectures() {
		findings = append(findings, cniassets.Stale(p.AssetRequest(arch, nil))...)
	}
	return findings
}

// UpgradeNote says how to refresh a lock of another release, if the spec has one.
func (p *Project) UpgradeNote() string {
	if p.options.Relocking {
		return ""
	}
	return cniassets.UpgradeNote(p.Spec, p.lock)
}

// HasLock reports whether the spec has a lock.
func (p *Project) HasLock() bool { return p.lock != nil }

// LockedArchitectures are those that the lock pins, or with no lock all.
func (p *Project) LockedArchitectures() []string {
	if p.lock == nil || len(p.lock.Assets) == 0 {
		return cniassets.Architectures()
	}
	return slices.DeleteFunc(cniassets.Architectures(), func(arch string) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(p.lock.Assets)), func(pin spec.LockedAsset) bool { return pin.SHA256[arch] != nil })
	})
}

// BaseDigest is the digest that the lock pins for the spec's base, if it pins one.
func (p *Project) BaseDigest() string {
	if p.lock == nil || p.lock.Base.Name != p.Spec.Base {
		return ""
	}
	return p.lock.Base.Digest
}

// pinnedBase is the base for a FROM line. Only a registry's images can be named by digest there.
func (p *Project) pinnedBase(notes io.Writer) string {
	base, digest := p.Spec.Base, p.BaseDigest()
	if p.Spec.BaseImage() != base {
		progress.New(notes).Printf("The base %s is a path from %s, so run podman build there", base, filepath.Dir(p.Spec.Tree.At("base").File))
	}
	switch {
	case digest == "" || strings.Contains(base, "@sha256:") || strings.Contains(base, "@sha512:"):
		return base
	case image.HasTransport(base) && !strings.HasPrefix(base, "docker://"):
		progress.New(notes).Printf("A Containerfile cannot name %s by digest, so only publish holds it to the lock", base)
		return base
	}
	if tag := strings.LastIndex(base, ":"); tag > strings.LastIndex(base, "/") {
		base = base[:tag]
	}
	return base + "@" + digest
}

// Relock writes the spec's lock, and says what moved. With keep, only the pins
// that are missing or have lapsed are set.
func (p *Project) Relock(ctx context.Context, architectures []string, keep bool, notes io.Writer) ([]string, error) {
	request := p.AssetRequest("", notes)
	base := spec.LockedBase{Name: p.Spec.Base, Digest: p.BaseDigest()}
	if !keep {
		request.Lock, base.Digest = nil, ""
	}
	if base.Digest == "" {
		var err error
		if base.Digest, err = request.ResolveImage(ctx, p.Spec.BaseImage()); err != nil {
			return nil, p.baseFault(err)
		}
	}
	sets, err := obtainAll(ctx, request, architectures)
	if err != nil {
		return nil, err
	}
	lock, err := cniassets.NewLock(base, sets...)
	if err != nil {
		return nil, err
	}
	moves := lockMoves(p.lock, lock)
	if len(moves) == 0 {
		return nil, nil
	}
	text, err := lock.Encode()
	if err != nil {
		return nil, err
	}
	return moves, fsutil.WriteFile(spec.LockFile(p.Spec.File), text)
}
