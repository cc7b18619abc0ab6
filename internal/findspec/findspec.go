// Package findspec tells the specs in a directory from other programs' TOML files.
package findspec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// A spec is known by its lines, so that one with a syntax error is found too.
var (
	topLevelKey  = lazy.Regexp(`^\s*["']?(\w+)["']?\s*[=:]\s*["'“]?([^"'”]*)`)
	networkTable = lazy.Regexp(`^\s*\[\[\s*network\s*\]\]`)
	// A base has a registry, a tag or a transport. Colours and URLs are called base too.
	imageName = lazy.Regexp(`^(docker://|[\w\[][\w.\[\]-]*([/:][^/]|:/[^/]))`)
)

// IsName reports whether path has a spec's extension.
func IsName(path string) bool { return strings.EqualFold(filepath.Ext(path), ".toml") }

// In lists the specs in and below dir, and none if dir is no directory. One that
// another extends and that cannot stand alone is left out: it is read with that other.
// The findings are about files that only resemble a spec.
func In(files *source.Files, dir string) ([]string, source.Findings) {
	s := &search{files: files, visited: map[string]bool{}, outlines: map[string]*outline{}}
	s.walk(fsutil.CleanPath(dir))
	// A spec needs no base, but one that leaves its base to others is only a part of them.
	isPart := map[*outline]bool{}
	for _, path := range s.paths {
		if ancestors := s.chain(path)[1:]; !slices.Contains(ancestors, s.outline(path)) {
			for _, ancestor := range ancestors {
				isPart[ancestor] = isPart[ancestor] || !s.has(ancestor.id, "name") ||
					!s.has(ancestor.id, "base") && s.has(path, "base")
			}
		}
	}
	specs := slices.DeleteFunc(slices.Clone(s.paths), func(path string) bool {
		return !s.isSpec(path) || isPart[s.outline(path)]
	})
	return specs, s.skipped(specs)
}

func (s *search) isSpec(path string) bool {
	isConclusive := slices.ContainsFunc(s.chain(path), func(o *outline) bool { return o.isConclusive })
	return isConclusive && (s.has(path, "name") || s.has(path, "base") || s.has(path, "extends")) ||
		filepath.Base(path) == spec.DefaultFile
}

// has reports whether a file sets or inherits a key.
func (s *search) has(path, key string) bool {
	return slices.ContainsFunc(s.chain(path), func(o *outline) bool { return o.keys[key] != "" })
}

type search struct {
	files *source.Files
	// paths are the TOML files. The maps go by canonical path.
	paths    []string
	visited  map[string]bool
	outlines map[string]*outline
}

// walk passes over what it cannot read, which the search for manifests reports.
func (s *search) walk(dir string) {
	id := kustomize.Canonical(dir)
	if fsutil.IsOutput(dir) || s.visited[id] {
		return
	}
	s.visited[id] = true
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		case strings.HasPrefix(entry.Name(), "."):
		case err == nil && info.IsDir():
			s.walk(path)
		case IsName(path) && (err != nil || info.Mode().IsRegular()):
			s.paths = append(s.paths, path)
		}
	}
}

// outline is what a TOML file says at its top level.
type outline struct {
	// id is its canonical path.
	id string
	// keys hold the start of each value above the first table.
	keys map[string]string
	// names are those of its keys and tables, sorted.
	names []string
	// firstLine is the first with more than a comment, or 0.
	firstLine int
	// parent is the path of the file that it extends.
	parent string
	// isConclusive says that it has something that other programs' files do not.
	isConclusive bool
}

func (s *search) outline(path string) *outline {
	id := kustomize.Canonical(path)
	if o := s.outlines[id]; o != nil {
		return o
	}
	o := &outline{id: id, keys: map[string]string{}, isConclusive: filepath.Base(path) == spec.DefaultFile}
	s.outlines[id] = o
	text, _ := s.files.Read(path)
	inTable := false
	for i, line := range strings.Split(string(text), "\n") {
		if content := strings.TrimSpace(line); o.firstLine == 0 && content != "" && content[0] != '#' {
			o.firstLine = i + 1
		}
		inTable = inTable || strings.HasPrefix(strings.TrimSpace(line), "[")
		o.isConclusive = o.isConclusive || networkTable().MatchString(line) ||
			strings.HasPrefix(line, "#:schema") && strings.Contains(line, "netlayer")
		if match := topLevelKey().FindStringSubmatch(line); match != nil && !inTable {
			o.keys[match[1]] = match[2]
		}
		if match := tableName().FindStringSubmatch(line); match != nil {
			o.names = append(o.names, match[1])
		} else if match := keyName().FindStringSubmatch(line); match != nil && !inTable {
			o.names = append(o.names, match[1])
		}
	}
	o.names = slices.Compact(slices.Sorted(slices.Values(o.names)))
	o.isConclusive = o.isConclusive || imageName().MatchString(o.keys["base"]) ||
		strings.HasPrefix(o.keys["manifests"], "[") ||
		IsName(o.keys["blueprint"]) && isFile(fsutil.Beside(id, o.keys["blueprint"]))
	if name := o.keys["extends"]; IsName(name) {
		if parent := fsutil.Beside(id, name); isFile(parent) {
			o.parent = parent
		} else {
			// A site whose parent has moved has nothing else to show.
			o.isConclusive = o.isConclusive || !strings.Contains(name, "://")
		}
	}
	return o
}

// chain is the outline of a file and of those that it extends. A circle ends with its first repeat.
func (s *search) chain(path string) []*outline {
	var chain []*outline
	for path != "" {
		o := s.outline(path)
		if chain, path = append(chain, o), o.parent; slices.Index(chain, o) < len(chain)-1 {
			break
		}
	}
	return chain
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
