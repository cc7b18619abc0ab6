package spec

import (
	"slices"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/pkg/source"
)

// The name and version reach file names, RPM headers and shell commands, so
// they are held to characters that mean nothing in any of those.
const (
	namePattern    = `^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`
	versionPattern = `^[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}(-[0-9A-Za-z]{1,16}(\.[0-9A-Za-z]{1,16}){0,3})?$`
)

var validName, validVersion = lazy.Regexp(namePattern), lazy.Regexp(versionPattern)

func (s *Spec) validate() source.Findings {
	var findings source.Findings
	for _, validate := range []func() source.Findings{
		s.validateIdentity,
		s.validateBase,
		s.validateImagePaths,
		s.validateRuntime,
		s.validateLock,
		s.validateHugepages,
		s.validateIsolation,
		s.validateClusterRanges,
		s.validateExclude,
	} {
		findings = append(findings, validate()...)
	}
	return findings
}

func (s *Spec) validateIdentity() source.Findings {
	var findings source.Findings
	if name := s.Tree.Get("name"); name == nil {
		findings = append(findings,
			ruleMissingKey.Errorf(s.Tree.Pos, `the spec has no name; add name = "factory" above the first [table]`))
	} else if name.Kind == source.String && !validName().MatchString(s.Name) {
		findings = append(findings,
			ruleValue.Errorf(name.Pos,
				"%q cannot name an RPM and an image; use up to 63 lower-case letters, digits and inner hyphens",
				s.Name))
	}
	if version := s.Tree.Get("version"); version != nil && version.Kind == source.String &&
		!validVersion().MatchString(s.Version) {
		findings = append(findings,
			ruleValue.Errorf(version.Pos,
				`a blueprint and an RPM cannot both have the version %q; write it like "1.2.0" or "1.2.0-rc.1"`,
				s.Version))
	}
	return findings
}

func (s *Spec) validateRuntime() source.Findings {
	runs := func(p *platform.Platform) bool { return slices.Contains(p.Runtimes, platform.Runtime(s.Runtime)) }
	on := platform.Named(s.Platform)
	if runs(on) {
		return nil
	}
	// A platform that leaves the choice to the user is the likeliest to have been meant.
	other := slices.IndexFunc(platform.All, func(p *platform.Platform) bool { return runs(p) && len(p.Runtimes) > 1 })
	return source.Findings{ruleValue.Errorf(s.Tree.At("runtime"),
		"%s runs on %s, so a layer for %s would never be used; remove this key, or set platform = %q",
		on, on.Runtimes[0], s.Runtime, platform.All[max(0, other)].Name)}
}
