package spec

import (
	"path/filepath"
	"slices"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/pkg/source"
)

// LockFile is the path of the spec's lock: the one that it names, or else its own.
func (s *Spec) LockFile() string {
	if s.Lock != "" {
		return string(s.Lock)
	}
	return LockFile(s.File)
}

// validateLock keeps netlayer lock from writing to a file of another kind.
func (s *Spec) validateLock() source.Findings {
	if s.Lock == "" || filepath.Ext(string(s.Lock)) == lockExtension {
		return nil
	}
	s.Lock = ""
	named := s.Tree.Get("lock")
	return source.Findings{ruleValue.Errorf(named.Pos, `%q is not named like a lock; name a file such as "fleet.lock"`,
		named.Text)}
}

// Shares reports whether a spec has its lock, which may be nil, in common with others, or is meant to.
func (s *Spec) Shares(lock *Lock) bool { return s.Lock != "" || lock != nil && len(lock.Specs) > 0 }

// BaseDigest is the digest that the lock pins for a base, as a spec spells it. It is empty if there is none.
func (l *Lock) BaseDigest(name string) string {
	if l.Base.Name == name {
		return l.Base.Digest
	}
	return l.Bases[name]
}

// Lists reports whether the spec at path is among Specs. A link counts as its target too.
func (l *Lock) Lists(path string) bool {
	return slices.Contains(l.Specs, LockEntry(l.File, path)) ||
		slices.Contains(l.Specs, LockEntry(l.File, resolved(path)))
}

// SpecFile is the path of one of Specs.
func (l *Lock) SpecFile(entry string) string { return fsutil.Beside(resolved(l.File), entry) }

// LockEntry is how the lock at lockFile lists the spec at path, from any working directory.
func LockEntry(lockFile, path string) string {
	absoluteDir := func(file string) string {
		dir, _ := filepath.Split(file)
		dir, _ = fsutil.Abs(resolved(dir + ".")) // With no working directory, the spec could not have been read.
		return dir
	}
	dir, _ := filepath.Rel(absoluteDir(resolved(lockFile)), absoluteDir(path)) // Both are absolute.
	return filepath.Join(dir, filepath.Base(path))
}

// resolved follows the links in a path, if it exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
