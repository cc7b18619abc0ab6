package findspec

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

var ruleSkipped = source.Rule{
	Name: "spec-skipped",
	Doc:  "A TOML file in a checked directory resembles a spec, but too little to be checked as one.",
}

// Rules lists the rules that a search for specs can report.
func Rules() []source.Rule { return []source.Rule{ruleSkipped} }

var (
	// These capture the first part of a dotted name.
	keyName   = lazy.Regexp(`^\s*["']?([\w-]+)[^\s=]*\s*=`)
	tableName = lazy.Regexp(`^\s*\[+\s*["']?([\w-]+)`)

	// commonKeys are a spec's, but as much a blueprint's, containerd's or a web project's.
	commonKeys = []string{"name", "version", "plugins", "assets"}
	// toolFiles may well be empty, or hold only a key that a spec has too.
	toolFiles = []string{
		"blueprint.toml", "Cargo.toml", "clippy.toml", "config.toml", "mise.toml", "pyproject.toml", "ruff.toml",
		"rustfmt.toml", "stylua.toml", "taplo.toml",
	}
)

// skipped warns of the files that may have been meant as specs, and that none of the specs reads.
func (s *search) skipped(specs []string) source.Findings {
	read, dirs, names := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, path := range specs {
		names[filepath.Base(path)], dirs[filepath.Dir(path)] = true, true
		for _, o := range s.chain(path) {
			read[o.id] = true
			read[kustomize.Canonical(fsutil.Beside(o.id, o.keys["blueprint"]))] = true
		}
	}
	var findings source.Findings
	for _, path := range s.paths {
		o, name := s.outline(path), filepath.Base(path)
		if read[o.id] || slices.Contains(toolFiles, name) {
			continue
		}
		// Sites lie side by side, or each in a directory under one name, or away from their parent.
		if (dirs[filepath.Dir(path)] || names[name] || s.keyNamingSpec(o) != "") && s.resemblesSpec(path) {
			pos := source.Position{File: path, Line: o.firstLine, Column: min(o.firstLine, 1)}
			findings = append(findings,
				ruleSkipped.Warnf(pos,
					"this may be a spec that is misspelt, cut off or empty, and it was not checked; "+
						"see its faults with netlayer check %s, or move it away if it is no spec", path))
		}
	}
	return findings
}

// keyNamingSpec finds a key that stands in for extends, or gives "".
func (s *search) keyNamingSpec(o *outline) string {
	for _, key := range o.names {
		if target := fsutil.Beside(o.id, o.keys[key]); IsName(o.keys[key]) && isFile(target) && s.isSpec(target) {
			return key
		}
	}
	return ""
}

// resemblesSpec weighs a spec's keys against others, in a file and those that it extends.
func (s *search) resemblesSpec(path string) bool {
	var own, common, foreign int
	hasName := false
	for _, o := range s.chain(path) {
		// A colour, a directory or a URL.
		if base := o.keys["base"]; strings.HasPrefix(base, "#") || strings.HasPrefix(base, "/") ||
			strings.Contains(base, "://") {
			return false
		}
		standIn := s.keyNamingSpec(o)
		for _, key := range o.names {
			switch meant := suggest.Closest(key, []string{"name", "base", "extends"}); {
			case slices.Contains(commonKeys, key):
				common++
				hasName = hasName || key == "name"
			case isSpecKey(key) || key == standIn || meant == "extends":
				own++
			case meant == "":
				foreign++
			}
		}
	}
	if own == 0 {
		return foreign == 0 && (hasName || common == 0)
	}
	return own > foreign || own == foreign && hasName
}

func isSpecKey(key string) bool {
	return slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[spec.Spec]()), func(f reflect.StructField) bool {
		return f.Tag.Get("json") == key
	})
}
