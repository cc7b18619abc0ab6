// Package exclude matches paths against the patterns by which users keep files out of a check.
package exclude

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/netlayer/netlayer/internal/fsutil"
)

// List is a set of patterns. The zero value excludes nothing.
type List struct {
	// globs go by the absolute directory that they are relative to.
	globs map[string][]string
}

// Validate says what is wrong with a pattern, if anything.
func Validate(pattern string) error {
	switch {
	case strings.TrimSpace(pattern) == "":
		return errors.New("it is empty; name a file or directory")
	case strings.HasPrefix(pattern, "!"):
		return errors.New("a ! cannot bring a file back; make the other patterns narrower")
	case !doublestar.ValidatePattern(pattern):
		return errors.New("a bracket or brace is not closed; close it, or put a backslash before it")
	}
	return nil
}

// Add takes a pattern that is relative to dir. As in .gitignore, one with no slash before its end matches at any depth.
// A faulty one matches nothing.
func (l *List) Add(dir, pattern string) {
	if Validate(pattern) != nil {
		return
	}
	glob := path.Clean(pattern)
	if !strings.Contains(strings.TrimRight(pattern, "/"), "/") {
		glob = "**/" + glob
	}
	for strings.HasPrefix(glob, "../") {
		dir, glob = filepath.Join(dir, ".."), glob[len("../"):]
	}
	if rest, isRooted := strings.CutPrefix(glob, "/"); isRooted {
		// A shell completes absolute paths, and .gitignore has people write /vendor for ./vendor.
		l.add("/", rest)
		glob = rest
	}
	l.add(dir, glob)
}

func (l *List) add(dir, glob string) {
	if l.globs == nil {
		l.globs = map[string][]string{}
	}
	dir = absolute(dir)
	if glob += "/**"; !slices.Contains(l.globs[dir], glob) {
		l.globs[dir] = append(l.globs[dir], glob)
	}
}

// Has reports whether a pattern matches the file, or a directory above it.
func (l *List) Has(file string) bool {
	if len(l.globs) == 0 {
		return false
	}
	file = absolute(file)
	for dir := file; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		below := strings.TrimPrefix(file[len(dir):], "/")
		for _, glob := range l.globs[dir] {
			if doublestar.MatchUnvalidated(glob, below) {
				return true
			}
		}
	}
	return false
}

func absolute(name string) string {
	name, _ = fsutil.Abs(name) // With no working directory, no relative path can be read either.
	return name
}
