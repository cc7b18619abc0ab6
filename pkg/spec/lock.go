package spec

import (
	"bytes"
	"errors"
	"fmt"
	"go/version"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/pkg/source"
)

// LockFormat is the version of the lock file that this release writes. Every
// later release reads it.
const LockFormat = 1

// maxLinks is how many symbolic links in a row Linux follows.
const maxLinks = 40

const lockExtension = ".lock"

const lockHeader = "# Written by netlayer lock. Commit it, and move the pins with that command.\n"

var ruleLockInvalid = source.Rule{Name: "lock-invalid", Doc: "The lock is damaged, or in a later format."}

// Lock is a netlayer.lock: what a spec's base and assets were when it was written.
type Lock struct {
	Format int `toml:"format"`
	// Go is the version of the compiler, as go env GOVERSION prints it.
	Go string `toml:"go"`
	// Specs lists the specs that share the lock, by their paths from it. It is empty in one spec's own lock.
	Specs []string `toml:"specs,omitempty"`
	// Base is empty if no spec has one.
	Base LockedBase `toml:"base,omitempty"`
	// Bases holds the digests of those specs' other bases, by name.
	Bases  map[string]string      `toml:"bases,omitempty"`
	Assets map[string]LockedAsset `toml:"assets"`

	// File is the path that the lock was read from.
	File string `toml:"-"`
	tree *source.Node
}

// At is the place in File of the value under the keys, or of its nearest table.
func (l *Lock) At(keys ...string) source.Position {
	pos := l.tree.At(keys...)
	pos.File = l.File
	return pos
}

// LockedBase pins the base image.
type LockedBase struct {
	// Name is the base as the spec spells it.
	Name string `toml:"name"`
	// Digest is that of the index if the base has one, so it serves every architecture.
	Digest string `toml:"digest"`
}

// LockedAsset pins one asset.
type LockedAsset struct {
	// Source is what the spec asked for. The pin no longer applies once that changes.
	Source  string `toml:"source"`
	Module  string `toml:"module,omitempty"`
	Version string `toml:"version,omitempty"`
	// Digest is a module's h1: sum or an image's digest.
	Digest string `toml:"digest,omitempty"`
	// Go is the version of the compiler, if it is not the lock's.
	Go string `toml:"go,omitempty"`
	// SHA256 holds the digest of each binary, by architecture and name.
	SHA256 map[string]map[string]string `toml:"sha256"`
}

// LockFile is the lock that belongs to the spec at path: site.toml has site.lock.
// A spec that is a symbolic link and has none of its own shares its target's, if that exists.
func LockFile(path string) string {
	beside := func(file string) string { return strings.TrimSuffix(file, ".toml") + lockExtension }
	for file, links := path, 0; links <= maxLinks; links++ {
		if _, err := os.Lstat(beside(file)); !errors.Is(err, fs.ErrNotExist) {
			return beside(file)
		}
		target, err := os.Readlink(file)
		if err != nil {
			break
		}
		file = fsutil.Beside(file, target)
	}
	return beside(path)
}

// LoadLock reads the lock at path. With no such file it returns neither a lock nor findings.
func LoadLock(files *source.Files, path string) (*Lock, source.Findings) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	text, findings := files.Read(path)
	if len(findings) > 0 {
		return nil, findings
	}
	lock, err := decodeLock(string(text))
	if err != nil {
		pos := source.Position{File: path}
		if syntax, ok := errors.AsType[toml.ParseError](err); ok {
			pos.Line, pos.Column = syntax.Position.Line, syntax.Position.Col
			err = errors.New(syntax.Message)
		}
		return nil, source.Findings{ruleLockInvalid.Errorf(pos, "%v; restore %s, or delete it and run netlayer lock",
			err, filepath.Base(path))}
	}
	lock.File = path
	lock.tree, _ = ReadTOML(files, path) // only for positions
	return lock, nil
}

func decodeLock(text string) (*Lock, error) {
	// A later format may give the other keys any shape.
	var head struct{ Format int }
	if _, err := toml.Decode(text, &head); err != nil {
		return nil, err
	}
	if head.Format > LockFormat {
		return nil, fmt.Errorf("the lock has format %d, which needs a later netlayer than this one", head.Format)
	}
	var lock Lock
	meta, err := toml.Decode(text, &lock)
	if err != nil {
		return nil, err
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("the lock has the unknown key %s", unknown[0])
	}
	return &lock, lock.validate()
}

var (
	hexDigest   = lazy.Regexp(`^[0-9a-f]{64}$`)
	imageDigest = lazy.Regexp(`^sha(256:[0-9a-f]{64}|512:[0-9a-f]{128})$`)
)

// validate keeps a lock that lost a line from silently pinning less.
func (l *Lock) validate() error {
	switch {
	case l.Format < 1:
		return errors.New("the lock has no format")
	case !isGoVersion(l.Go):
		return fmt.Errorf("%q is not a Go version", l.Go)
	case l.Base == LockedBase{} && len(l.Bases) == 0:
	case l.Base.Name == "" || !imageDigest().MatchString(l.Base.Digest):
		return errors.New("the base needs a name and a digest")
	}
	for name, digest := range l.Bases {
		if name == l.Base.Name || !imageDigest().MatchString(digest) {
			return fmt.Errorf("the base %q needs one digest", name)
		}
	}
	for _, entry := range l.Specs {
		if entry == "" || filepath.IsAbs(entry) {
			return fmt.Errorf("the spec %q is not a path from the lock", entry)
		}
	}
	for name, asset := range l.Assets {
		if asset.Source == "" || len(asset.SHA256) == 0 ||
			asset.Module != "" && (asset.Version == "" || asset.Digest == "") {
			return fmt.Errorf("the pin of %s is incomplete", name)
		}
		if asset.Go != "" && !isGoVersion(asset.Go) {
			return fmt.Errorf("%q is not a Go version", asset.Go)
		}
		for arch, binaries := range asset.SHA256 {
			for binary, digest := range binaries {
				if !hexDigest().MatchString(digest) {
					return fmt.Errorf("the SHA-256 of %s for %s is not 64 hex digits", binary, arch)
				}
			}
		}
	}
	return nil
}

// isGoVersion allows for what a vendor adds after a space.
func isGoVersion(text string) bool {
	release, _, _ := strings.Cut(text, " ")
	return version.IsValid(release)
}

// Encode gives the lock's text, which is the same for the same pins.
func (l *Lock) Encode() ([]byte, error) {
	if err := l.validate(); err != nil {
		return nil, err
	}
	out := bytes.NewBufferString(lockHeader)
	encoder := toml.NewEncoder(out)
	encoder.Indent = ""
	if err := encoder.Encode(l); err != nil {
		return nil, err
	}
	return l.oneSpecALine(out.Bytes())
}

// oneSpecALine breaks up the list of specs, so that two branches which each add one can be merged.
func (l *Lock) oneSpecALine(text []byte) ([]byte, error) {
	before, after, found := bytes.Cut(text, []byte("\nspecs = ["))
	if !found || len(l.Specs) == 0 {
		return text, nil
	}
	_, after, _ = bytes.Cut(after, []byte("\n"))
	var list []byte
	for _, entry := range l.Specs {
		quoted, err := toml.Marshal(entry)
		if err != nil {
			return nil, err
		}
		list = fmt.Appendf(list, "  %s,\n", quoted)
	}
	return fmt.Appendf(nil, "%s\nspecs = [\n%s]\n%s", before, list, after), nil
}
