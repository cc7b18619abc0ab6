package cniassets

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// NewLock pins a base, which may be empty, and one spec's sets for different architectures.
func NewLock(base spec.LockedBase, sets ...*Set) (*spec.Lock, error) {
	lock := &spec.Lock{Format: spec.LockFormat, Base: base, Assets: map[string]spec.LockedAsset{}}
	for _, set := range sets {
		if lock.Go != "" && lock.Go != set.Go {
			return nil, fmt.Errorf("one architecture was built with %s and another with %s; try again", lock.Go, set.Go)
		}
		lock.Go = set.Go
		for _, asset := range set.Assets() {
			pin, seen := lock.Assets[asset.Name]
			if !seen {
				pin = spec.LockedAsset{
					Source: asset.Source,
					Module: asset.Module,
					Digest: asset.Digest,
					Go:     asset.Go,
					SHA256: map[string]map[string]string{},
				}
				if asset.Module != "" {
					pin.Version = asset.Version
				}
			} else if pin.Digest != asset.Digest {
				return nil, fmt.Errorf("%s moved from %s to %s while it was read; try again",
					asset.Name, pin.Digest, asset.Digest)
			}
			pin.SHA256[set.Arch] = map[string]string{}
			for _, binary := range asset.Binaries {
				pin.SHA256[set.Arch][binary.Name] = binary.SHA256
			}
			lock.Assets[asset.Name] = pin
		}
	}
	return lock, nil
}

// Stale warns of each way in which the request's lock, if it has one, is not
// the lock of its spec and architecture. It reads no file and no image.
func Stale(req Request) source.Findings {
	if req.Lock == nil {
		return nil
	}
	req.Spec = cmp.Or(req.Spec, &spec.Spec{})
	recipes, err := plan(req)
	if err != nil {
		return source.Findings{ruleUnavailable.Errorf(source.Position{File: req.Lock.File},
			"cannot compare the lock with the spec: %v", err)}
	}
	var findings source.Findings
	inLock := source.Position{File: req.Lock.File}
	stale := func(pos source.Position, format string, args ...any) {
		findings = append(findings,
			ruleLockStale.Warnf(pos, "%s; run %s --keep", fmt.Sprintf(format, args...), lockCommand(req.Spec)))
	}
	isShared := req.Spec.Shares(req.Lock)
	if isShared && !req.Lock.Lists(req.Spec.File) {
		stale(req.Spec.Tree.At("lock"), "%s does not list %s, so it may lose the pins that this spec needs",
			req.Lock.File, req.Spec.File)
	}
	switch {
	case req.Lock.BaseDigest(req.Spec.Base) != "" || req.Lock.Base.Name == req.Spec.Base:
	case req.Spec.Base == "" && isShared:
	case req.Spec.Base == "":
		stale(req.Lock.At("base", "name"), "the lock pins the base %q, which the spec no longer has",
			req.Lock.Base.Name)
	case isShared || req.Lock.Base.Name == "":
		stale(req.Spec.Tree.At("base"), "the lock does not pin this base")
	default:
		stale(req.Spec.Tree.At("base"), "the lock pins the base %q, so this one is not pinned", req.Lock.Base.Name)
	}
	if lacksArch(req.Lock, req.Arch) {
		return append(findings,
			ruleLockStale.Warnf(inLock, "the lock pins no binary for %s; run %s --keep --arch %[1]s",
				req.Arch, lockCommand(req.Spec)))
	}
	unused := maps.Clone(req.Lock.Assets)
	for _, r := range recipes {
		delete(unused, r.name)
		pos := inLock
		if r.source != defaultSource {
			pos = r.at(r.sourceKey())
		}
		if reason := r.whyStale(req.Lock, req.Arch, isShared); reason != "" {
			stale(pos, "%s", reason)
		}
	}
	if isShared {
		return findings
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		stale(inLock, "the lock pins %s, which the spec no longer has", name)
	}
	return findings
}

// UpgradeNote says how to refresh a lock that another release of netlayer wrote.
// Such a lock is not stale. The note is empty for any other lock, and for none.
func UpgradeNote(s *spec.Spec, lock *spec.Lock) string {
	if lock == nil {
		return ""
	}
	sum, err := nodeSum()
	unpinned := slices.DeleteFunc(ownNames(Request{Spec: s}), func(name string) bool {
		return lock.Assets[name].Source != defaultSource || lock.Assets[name].Digest == sum
	})
	if err != nil || len(unpinned) == 0 {
		return ""
	}
	return fmt.Sprintf("%s: note: another release of netlayer wrote the lock, so it pins all but this one's "+
		"%s; run %s --keep to pin that too",
		lock.File, strings.Join(unpinned, " and "), lockCommand(s))
}

// lockCommand names the spec, as the bare command would move the pins of another.
func lockCommand(s *spec.Spec) string {
	if s.File == "" || filepath.Clean(s.File) == spec.DefaultFile {
		return "netlayer lock"
	}
	return "netlayer lock -f " + shellescape.Quote(s.File)
}

func lacksArch(lock *spec.Lock, arch string) bool {
	pins := lock.Assets[nodeName].SHA256
	return len(pins) > 0 && pins[arch] == nil
}

// checkLocked is what Request.Locked adds.
func checkLocked(req Request) source.Findings {
	if req.Lock == nil {
		return source.Findings{ruleLockStale.Errorf(source.Position{File: req.Spec.File}, "there is no %s; run %s",
			req.Spec.LockFile(), lockCommand(req.Spec))}
	}
	findings := Stale(req)
	for i := range findings {
		findings[i].Severity = source.Error
	}
	return findings
}

// whyStale takes a shared lock's further binaries for those of other specs.
func (r *recipe) whyStale(lock *spec.Lock, arch string, isShared bool) string {
	pin, known := lock.Assets[r.name]
	switch {
	case !known:
		return "the lock does not pin " + r.name
	case pin.Source != r.source:
		return fmt.Sprintf("the lock pins %s from %q, and the spec now asks for %q", r.name, pin.Source, r.source)
	case r.pins == nil && isOwn(r.name):
		return "" // the release of netlayer chooses it, not the spec
	case r.pins == nil:
		return fmt.Sprintf("the lock pins %s as %s, and the spec as %s", r.name, pin.Digest, r.digest)
	}
	for _, binary := range r.binaries {
		if r.pins[arch][binary] == "" {
			return "the lock does not pin " + binary
		}
	}
	for _, binary := range slices.Sorted(maps.Keys(r.pins[arch])) {
		if !isShared && !slices.Contains(r.binaries, binary) {
			return fmt.Sprintf("the lock pins %s, which the spec no longer needs", binary)
		}
	}
	return ""
}
