package cniassets

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"golang.org/x/mod/module"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// CheckLock reports where a lock, which may be nil, does more than choose a
// version. Nobody reviews a lock as closely as a spec.
func CheckLock(s *spec.Spec, lock *spec.Lock) source.Findings {
	if lock == nil {
		return nil
	}
	var findings source.Findings
	refuse := func(problem string, keys ...string) {
		findings = append(findings, ruleLockSource.Errorf(lock.At(keys...),
			"%s; a lock may only choose a version, so find out who edited it, then restore it or run %s",
			problem, lockCommand(s)))
	}
	own := imageref.Digest(s.Base)
	if pinned := lock.BaseDigest(s.Base); strings.HasPrefix(own, "sha256:") && pinned != "" && pinned != own {
		keys := []string{"base", "digest"}
		if lock.Base.Name != s.Base {
			keys = []string{"bases", s.Base}
		}
		refuse("the lock gives the base another digest than the spec does", keys...)
	}
	for _, name := range slices.Sorted(maps.Keys(lock.Assets)) {
		pin, r := lock.Assets[name], unpinnedRecipe(s, name)
		// A pin from another source is stale, and is never used.
		if pin.Source != r.source {
			continue
		}
		if key, problem := r.checkPin(pin); problem != "" {
			refuse(problem, "assets", name, key)
		}
	}
	return findings
}

// unpinnedRecipe says where netlayer and the spec take an asset from.
func unpinnedRecipe(s *spec.Spec, name string) recipe {
	switch _, own := s.Assets[name]; {
	case own:
		return specRecipe(s, name, nil)
	case name == multusName || name == pluginsName || name == cniconf.Whereabouts:
		return upstreamRecipe(name)
	case isOwn(name):
		return recipe{name: name, source: defaultSource, module: nodeModule}
	}
	return recipe{}
}

// checkPin gives the key of a pin that is no version of the recipe's source, and the reason.
func (r *recipe) checkPin(pin spec.LockedAsset) (key, problem string) {
	switch {
	case pin.Module != r.module:
		return "module", fmt.Sprintf("%s comes from %s, not from the module %q",
			r.name, cmp.Or(r.module, r.source), pin.Module)
	case pin.Go != "" && !isOwn(r.name):
		return "go", fmt.Sprintf("%s has no compiler of its own", r.name)
	case r.table.Image != "" && digest.Digest(pin.Digest).Validate() != nil:
		return "digest", fmt.Sprintf("%q is not the digest of an image", pin.Digest)
	case r.module == "" || isOwn(r.name):
		return "", ""
	case !r.hasVersion(pin.Version):
		return "version", fmt.Sprintf("%q is not an exact version of %s", pin.Version, r.module)
	case !r.isUpstream() && pin.Version != r.version:
		return "version", fmt.Sprintf("the spec asks for %s %s, not %s", r.name, r.version, pin.Version)
	case !moduleSum().MatchString(pin.Digest):
		return "digest", fmt.Sprintf("%q is not the sum of a module", pin.Digest)
	case r.isUpstream() && pin.Version == r.version && pin.Digest != r.digest:
		return "digest", fmt.Sprintf("%s %s has the sum %s, not %s", r.name, r.version, r.digest, pin.Digest)
	}
	return "", ""
}

func (r *recipe) hasVersion(version string) bool {
	return version == module.CanonicalVersion(version) && module.Check(r.module, version) == nil
}
