package cniassets

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

var (
	assetName    = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)
	assetVersion = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._+~-]{0,99}$`)
	moduleSum    = lazy.Regexp(`^h1:[A-Za-z0-9+/]{43}=$`)
)

// Check reports the errors in the spec's [assets] tables that show without
// opening what they name.
func Check(s *spec.Spec) source.Findings {
	var findings source.Findings
	for _, name := range slices.Sorted(maps.Keys(s.Assets)) {
		c := tableCheck{name: name, table: s.Assets[name], tree: s.Tree}
		c.run()
		findings = append(findings, c.findings...)
	}
	return findings
}

type tableCheck struct {
	name     string
	table    spec.Asset
	tree     *source.Node
	findings source.Findings
}

func (c *tableCheck) errorf(key, format string, args ...any) {
	c.findings = append(c.findings, ruleInvalid.Errorf(c.tree.At("assets", c.name, key), format, args...))
}

func (c *tableCheck) run() {
	t := c.table
	switch {
	case !assetName().MatchString(c.name):
		c.errorf("", "%q cannot be a plugin's file name; use letters, digits, dots, hyphens and underscores", c.name)
	case isOwn(c.name) || c.name == device.ShimName:
		c.errorf("", "%s is netlayer's own and cannot be replaced; choose another name", c.name)
	}
	switch sources := slices.DeleteFunc([]string{t.Module, string(t.Path), t.Image},
		func(value string) bool { return value == "" }); len(sources) {
	case 0:
		c.errorf("", "the asset %s has no source; give module, path or image", c.name)
	case 1:
		c.checkKeys()
		c.checkValues()
	default:
		c.errorf("", "the asset %s has more than one source; keep one of module, path and image", c.name)
	}
}

func (c *tableCheck) checkKeys() {
	t := c.table
	isModule := t.Module != ""
	for _, key := range []struct {
		name         string
		set, allowed bool
		source       string
	}{
		{"package", t.Package != "", isModule, "module"},
		{"sum", t.Sum != "", isModule, "module"},
		{"sha256", len(t.SHA256) > 0, t.Path != "", "path"},
		{"file", t.File != "", !isModule, "path or image"},
		{"version", t.Version != "", !isModule, "path or image"},
		{"allow_dynamic", t.AllowDynamic, !isModule, "path or image"},
	} {
		switch {
		case key.set && !key.allowed:
			c.errorf(key.name, "%s goes only with %s, and would have no effect here; remove it", key.name, key.source)
		case key.set && c.name == pluginsName && (key.name == "package" || key.name == "file"):
			c.errorf(key.name,
				"%s names one binary, and [assets.plugins] stands for many; "+
					"remove it, or give that plugin a table of its own", key.name)
		}
	}
}

func (c *tableCheck) checkValues() {
	t := c.table
	if t.Module != "" {
		modulePath, version, _ := strings.Cut(t.Module, "@")
		if version == "" || version != module.CanonicalVersion(version) {
			c.errorf("module",
				"%q has no exact version; write PATH@VERSION, which go list -m PATH@COMMIT prints for a "+
					"commit or branch", t.Module)
		} else if err := module.Check(modulePath, version); err != nil {
			c.errorf("module", "%v; write PATH@VERSION as a go.mod would have them", err)
		}
	}
	if t.Package != "" && (!fs.ValidPath(path.Clean(t.Package)) || strings.Contains(t.Package, "...")) {
		c.errorf("package", "%q is not a directory inside the module; write it as in cmd/%s", t.Package, c.name)
	}
	if t.Sum != "" && !moduleSum().MatchString(t.Sum) {
		c.errorf("sum", "%q is not a module's sum; copy the h1: value that go mod download -json prints as Sum", t.Sum)
	}
	if t.Version != "" && !assetVersion().MatchString(t.Version) {
		c.errorf("version", "%q is not a version; write it as in v1.2.3", t.Version)
	}
	for _, arch := range slices.Sorted(maps.Keys(t.SHA256)) {
		if !slices.Contains(Architectures(), arch) {
			c.errorf("sha256", "%q is not an architecture; %s", arch, suggest.Cure(arch, Architectures()))
		} else if !hexDigest().MatchString(t.SHA256[arch]) {
			c.errorf("sha256", "the SHA-256 for %s is not 64 lower-case hex digits; copy what sha256sum prints", arch)
		}
	}
}
