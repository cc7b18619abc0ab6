package blueprint

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/pkg/internal/blueprintrule"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// packageLists are the keys under which a blueprint names packages.
var packageLists = []string{"packages", "modules"}

// Rules lists the rules that reading a blueprint can report.
func Rules() []source.Rule { return blueprintrule.All() }

// Read reads a user's blueprint, which is to install the RPM of the given name.
// The result is nil if there is an error among the findings.
func Read(files *source.Files, file, rpmName string) (*Blueprint, source.Findings) {
	if filepath.Ext(file) == ".json" {
		return nil, source.Findings{blueprintrule.Invalid.Errorf(source.Position{File: file},
			"netlayer merges into TOML blueprints only; save this one as TOML")}
	}
	tree, findings := spec.ReadTOML(files, file)
	if findings.Count(source.Error) > 0 {
		return nil, findings
	}
	b := &Blueprint{text: strings.Join(files.Lines(file), "\n"), tree: tree}
	if _, err := decode(b.text); err != nil {
		return nil, source.Findings{unreadable(tree, err)}
	}
	if packages := tree.Field("packages"); packages != nil {
		b.packagesAt = packages.Pos
	}

	// osbuild installs "modules" as packages too.
	for _, list := range packageLists {
		for _, entry := range tree.Get(list).Elements() {
			name, version := entry.Get("name").Str(), entry.Get("version").Str()
			switch {
			case installsMultus(name):
				findings = append(findings, blueprintrule.Conflict.Errorf(entry.At("name"),
					"%q installs microshift-multus, a second Multus that conflicts with %s; "+
						"remove it, or list the other packages by name", name, rpmName))
			case name == rpmName && version != "" && version != "*":
				findings = append(findings, blueprintrule.Conflict.Errorf(entry.At("version"),
					"each build gives %s a release of its own, so this version would not be found; "+
						"remove the package, and netlayer adds it", rpmName))
			case name == rpmName:
				b.installsRPM = true
			}
		}
	}
	for _, entry := range tree.Get("customizations", "files").Elements() {
		if uri := entry.Get("uri").Str(); uri != "" && !strings.Contains(uri, "://") &&
			!path.IsAbs(strings.TrimPrefix(uri, "file:")) {
			findings = append(findings,
				blueprintrule.Relative.Warnf(entry.At("uri"),
					"the merged blueprint lies in the output directory, where %q may name nothing; "+
						"write an absolute path", uri))
		}
	}
	if findings.Count(source.Error) > 0 {
		return nil, findings
	}
	return b, findings
}

// CheckPlatform warns if the blueprint seems not to install the Kubernetes that a spec is for.
// It cannot be sure, as a package of the user's own may require that.
func (b *Blueprint) CheckPlatform(s *spec.Spec) source.Findings {
	wanted := platform.Named(s.Platform).Package
	if wanted == nil || slices.ContainsFunc(b.packages(), wanted.InstalledBy) {
		return nil
	}
	return source.Findings{blueprintrule.NoKubernetes.Warnf(cmp.Or(b.packagesAt, b.tree.At()),
		"the platform is %s, and this blueprint lists no %s; add that package and enable its service, "+
			"or the commit has no Kubernetes", s.Platform, wanted.Name)}
}

func (b *Blueprint) packages() (names []string) {
	for _, list := range packageLists {
		for _, entry := range b.tree.Get(list).Elements() {
			names = append(names, entry.Get("name").Str())
		}
	}
	return names
}

// unreadable places a decoding error, whose key the decoder gives in its text only.
func unreadable(tree *source.Node, err error) source.Finding {
	pos, problem := tree.Pos, err.Error()
	if parts := regexp.MustCompile(`\(last key "(.*?)"\): (.*)`).FindStringSubmatch(problem); parts != nil {
		pos, problem = tree.At(strings.Split(parts[1], ".")...), parts[1]+": "+parts[2]
	}
	return blueprintrule.Invalid.Errorf(pos,
		"osbuild cannot read this blueprint: %s; see the blueprint reference for that key", problem)
}

// installsMultus follows dnf, for which a name may be a pattern or carry a version or architecture.
func installsMultus(name string) bool {
	const conflicting = platform.MicroShiftMultus
	matches := func(pattern, text string) bool {
		matched, err := path.Match(pattern, text)
		return matched && err == nil
	}
	return matches(name, conflicting) || matches(conflicting+"-[0-9]*", name) || matches(conflicting+".*", name)
}
