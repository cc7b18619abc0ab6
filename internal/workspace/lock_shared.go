package workspace

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// lockGroup is the specs that one lock is written for.
type lockGroup struct {
	file string
	// old is nil before the first lock.
	old      *spec.Lock
	isShared bool
	projects []*project.Project
	// unnamed counts the projects that the user did not name.
	unnamed int
}

// groupByLock keeps the order of the projects.
func groupByLock(projects []*project.Project) []*lockGroup {
	files, isShared := make([]string, len(projects)), map[string]bool{}
	for i, p := range projects {
		files[i] = lockIdentity(p.Spec().LockFile())
		isShared[files[i]] = isShared[files[i]] || p.Spec().Shares(p.Lock())
	}
	var groups []*lockGroup
	byFile := map[string]*lockGroup{}
	for i, p := range projects {
		g := byFile[files[i]]
		if g == nil || !g.isShared {
			g = &lockGroup{file: p.Spec().LockFile(), old: p.Lock(), isShared: isShared[files[i]]}
			groups, byFile[files[i]] = append(groups, g), g
		}
		g.projects = append(g.projects, p)
	}
	return groups
}

// lockIdentity is the same for every path to a lock, even one that does not exist yet.
func lockIdentity(file string) string {
	return kustomize.Canonical(filepath.Join(kustomize.Canonical(filepath.Dir(file)), filepath.Base(file)))
}

// entries lists the group's specs as the lock does.
func (g *lockGroup) entries() []string {
	var entries []string
	for _, p := range g.projects {
		entries = append(entries, spec.LockEntry(g.file, p.Spec().File))
	}
	return slices.Compact(slices.Sorted(slices.Values(entries)))
}

// addUnnamed loads the other specs that use the lock, since it must go on pinning all that they need.
func (g *lockGroup) addUnnamed(ctx context.Context, options LockOptions) error {
	if !g.isShared || g.old == nil {
		return nil
	}
	paths := g.unnamedFiles()
	others, err := project.LoadAll(ctx, paths, project.LoadOptions{
		AllowRemote: options.AllowRemote, SkipLockCheck: true, Progress: options.Progress,
	})
	if err != nil {
		return fmt.Errorf("%s also serves specs that have errors; correct them, or delete their lines from it:\n%w",
			g.file, err)
	}
	g.projects, g.unnamed = append(g.projects, others...), len(others)
	return nil
}

func (g *lockGroup) unnamedFiles() (paths []string) {
	listed := g.old.Specs
	// A lock that lists no spec has so far been that of the one beside it.
	if len(listed) == 0 {
		listed = []string{strings.TrimSuffix(filepath.Base(g.file), ".lock") + ".toml"}
	}
	named, identity := g.entries(), lockIdentity(g.file)
	var files source.Files
	for _, entry := range listed {
		path := g.old.SpecFile(entry)
		if _, isNamed := slices.BinarySearch(named, entry); isNamed || isGone(path) {
			continue
		}
		s, findings := spec.Load(&files, path)
		// An error may be what hides the key, so it is no sign that a listed spec has left.
		if isSound := findings.Count(source.Error) == 0; isSound && lockIdentity(s.LockFile()) == identity ||
			!isSound && len(g.old.Specs) > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

func isGone(path string) bool {
	info, err := os.Stat(path)
	return os.IsNotExist(err) || err == nil && !info.Mode().IsRegular()
}

// checkArchitectures keeps the lock of one spec from unpinning an architecture for the others.
func (g *lockGroup) checkArchitectures(architectures []string) error {
	for _, arch := range inputs.LockedArchitectures(g.old) {
		if g.unnamed > 0 && !slices.Contains(architectures, arch) {
			return report.Usagef("%s would lose its pins for %s, and it also serves %s; add --keep, or name every spec",
				g.file, arch, report.Count(g.unnamed, "other spec"))
		}
	}
	return nil
}

// write refuses to replace a shared lock that another run has changed, as that run's spec would lose its pins.
func (g *lockGroup) write(ctx context.Context, text []byte) error {
	if !g.isShared {
		return fsutil.WriteFile(g.file, text)
	}
	if dir, err := os.Open(filepath.Dir(lockIdentity(g.file))); err == nil {
		defer dir.Close()
		if err := fsutil.Lock(ctx, dir, nil); err != nil {
			return err
		}
	}
	if now, _ := spec.LoadLock(&source.Files{}, g.file); !reflect.DeepEqual(now, g.old) {
		return fmt.Errorf("%s has changed since this command read it; run it again", g.file)
	}
	return fsutil.WriteFile(g.file, text)
}

// lockUnion gathers the pins of several specs.
type lockUnion struct {
	file string
	// first is the spec that gave the Go version.
	first, goVersion string
	bases            map[string]pinOf[string]
	assets           map[string]pinOf[spec.LockedAsset]
}

// pinOf is a pin, and the first spec that needs it.
type pinOf[T any] struct {
	pin  T
	spec string
}

func newLockUnion(file string) *lockUnion {
	return &lockUnion{file: file, bases: map[string]pinOf[string]{}, assets: map[string]pinOf[spec.LockedAsset]{}}
}

// add takes in the lock that a spec would have to itself.
func (u *lockUnion) add(s *spec.Spec, own *spec.Lock) error {
	conflict := func(key []string, what, other, theirs, ours string) error {
		return fmt.Errorf("%s: %s can pin one %s, but %s has %s and %s has %s; "+
			"make them agree, or give one of them another lock",
			s.Tree.At(key...), u.file, what, other, theirs, s.File, ours)
	}
	if u.first == "" {
		u.first, u.goVersion = s.File, own.Go
	} else if u.goVersion != own.Go {
		return conflict([]string{"bundle"}, "Go", u.first, u.goVersion, own.Go)
	}
	if known, seen := u.bases[own.Base.Name]; !seen && own.Base.Name != "" {
		u.bases[own.Base.Name] = pinOf[string]{own.Base.Digest, s.File}
	} else if known.pin != own.Base.Digest {
		return conflict([]string{"base"}, "image as "+own.Base.Name, known.spec, known.pin, own.Base.Digest)
	}
	for _, name := range slices.Sorted(maps.Keys(own.Assets)) {
		known, seen := u.assets[name]
		if !seen {
			u.assets[name] = pinOf[spec.LockedAsset]{own.Assets[name], s.File}
		} else if theirs, ours := mergeAsset(known.pin, own.Assets[name]); theirs != ours {
			return conflict([]string{"assets", name}, name, known.spec, theirs, ours)
		}
	}
	return nil
}

// mergeAsset adds the binaries of one pin to another, or else describes how the two differ.
func mergeAsset(into, from spec.LockedAsset) (theirs, ours string) {
	if into.Source != from.Source {
		return fmt.Sprintf("the source %q", into.Source), fmt.Sprintf("the source %q", from.Source)
	}
	version := func(pin spec.LockedAsset) string {
		return strings.TrimSpace(pin.Version + " " + pin.Digest + " " + pin.Go)
	}
	if version(into) != version(from) {
		return version(into), version(from)
	}
	for _, arch := range slices.Sorted(maps.Keys(from.SHA256)) {
		for _, binary := range slices.Sorted(maps.Keys(from.SHA256[arch])) {
			known, digest := into.SHA256[arch][binary], from.SHA256[arch][binary]
			if known != "" && known != digest {
				return fmt.Sprintf("a %s for %s with the SHA-256 %s", binary, arch, known), digest
			}
			into.SHA256[arch][binary] = digest
		}
	}
	return "", ""
}

func (u *lockUnion) lock() *spec.Lock {
	lock := &spec.Lock{
		Format: spec.LockFormat, Go: u.goVersion, Bases: map[string]string{}, Assets: map[string]spec.LockedAsset{},
	}
	for i, name := range slices.Sorted(maps.Keys(u.bases)) {
		if i == 0 {
			lock.Base = spec.LockedBase{Name: name, Digest: u.bases[name].pin}
		} else {
			lock.Bases[name] = u.bases[name].pin
		}
	}
	for name, asset := range u.assets {
		lock.Assets[name] = asset.pin
	}
	return lock
}
