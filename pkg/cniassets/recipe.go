package cniassets

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// The assets of every layer.
const (
	multusName  = "multus"
	pluginsName = "plugins"
	nodeName    = "netlayer-node"
)

// The pinned upstream releases. Tests of other packages read these lines, to find the source that they compare with.
const (
	multusModule  = "gopkg.in/k8snetworkplumbingwg/multus-cni.v4"
	multusVersion = "v4.3.0"
	multusSum     = "h1:kPiUUo48VIwd2oIHydo2kkvHkrnJ+E6Pz+KWziqkpFg="

	pluginsModule  = "github.com/containernetworking/plugins"
	pluginsVersion = "v1.10.0"
	pluginsSum     = "h1:4lwzpgsn5NdIneXrag/EEfKzhNSriJc1zTxZxfdfPLQ="

	whereaboutsModule  = "github.com/k8snetworkplumbingwg/whereabouts"
	whereaboutsVersion = "v0.9.2"
	whereaboutsSum     = "h1:M/LhO2FwXN4C3WPkD0FoT6JACraSW4XrU7mxX9xZd8o="

	// minimumGo is the highest go line of those modules and this one.
	minimumGo = "go1.26.8"
	// oldestLockedGo is the first release's minimumGo. Users' locks pin it, so it never rises.
	oldestLockedGo = "go1.26.8"
)

// defaultSource is the Source of an asset that the spec leaves to netlayer.
const defaultSource = "default"

// recipe says how to obtain one asset.
type recipe struct {
	name     string
	binaries []string
	// table is the spec's [assets.NAME], and empty for a default.
	table spec.Asset
	tree  *source.Node

	source  string
	module  string
	version string
	// digest is the h1: sum or image digest to require, if there is one.
	digest string
	// pins are the lock's digests of the binaries, by architecture and name.
	pins map[string]map[string]string

	// compiler is the Go that built a module's records.
	compiler string
	// records are the result, in the order of binaries.
	records []record
}

// plan lists the recipes of a request in the order of Set.Assets.
func plan(req Request) ([]recipe, error) {
	s := req.Spec
	recipes := []recipe{upstreamRecipe(multusName, multusName)}
	if reference := neededReferences(req); len(reference) > 0 {
		recipes = append(recipes, upstreamRecipe(pluginsName, reference...))
	}
	for i, r := range recipes {
		if _, replaced := s.Assets[r.name]; replaced {
			recipes[i] = specRecipe(s, r.name, r.binaries)
		}
	}
	if cniconf.RunsWhereabouts(s.Plugins, s.Assets) {
		recipes = append(recipes, upstreamRecipe(cniconf.Whereabouts, cniconf.Whereabouts))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Assets)) {
		if name != multusName && name != pluginsName {
			recipes = append(recipes, specRecipe(s, name, []string{name}))
		}
	}
	for _, name := range ownNames(req) {
		own, err := ownRecipe(name)
		if err != nil {
			return nil, err
		}
		recipes = append(recipes, own)
	}
	for i := range recipes {
		recipes[i].applyLock(req.Lock)
	}
	return recipes, nil
}

// upstreamRecipe is the default for Multus, for whereabouts or for the reference plugins.
func upstreamRecipe(name string, binaries ...string) recipe {
	r := recipe{name: name, binaries: binaries, source: defaultSource}
	switch name {
	case multusName:
		r.module, r.version, r.digest = multusModule, multusVersion, multusSum
	case cniconf.Whereabouts:
		r.module, r.version, r.digest = whereaboutsModule, whereaboutsVersion, whereaboutsSum
	default:
		r.module, r.version, r.digest = pluginsModule, pluginsVersion, pluginsSum
	}
	return r
}

func (r *recipe) isUpstream() bool { return r.source == defaultSource && !isOwn(r.name) }

// neededReferences leaves out a reference plugin that has a table of its own.
func neededReferences(req Request) []string {
	wanted := slices.Concat(DefaultPlugins(), req.Spec.Plugins, req.Plugins)
	return slices.DeleteFunc(ReferencePlugins(), func(name string) bool {
		_, replaced := req.Spec.Assets[name]
		return replaced || !slices.Contains(wanted, name)
	})
}

func specRecipe(s *spec.Spec, name string, binaries []string) recipe {
	table := s.Assets[name]
	r := recipe{name: name, binaries: binaries, table: table, tree: s.Tree, version: table.Version}
	// Paths count as they were written, so that a lock is the same from any directory.
	written := func(key, resolved string) string {
		return key + " " + cmp.Or(s.Tree.Get("assets", name, key).Str(), resolved)
	}
	switch {
	case table.Module != "":
		r.module, r.version, _ = strings.Cut(table.Module, "@")
		r.source, r.digest = "module "+table.Module, table.Sum
	case table.Image != "":
		r.source, r.digest = written("image", table.Image), imageref.ClaimedDigest(table.Image)
	default:
		r.source = written("path", string(table.Path))
	}
	if inside := cmp.Or(table.Package, table.File); inside != "" {
		r.source += " (" + inside + ")"
	}
	return r
}

// applyLock takes the lock's pin, unless the spec has since asked for something else.
func (r *recipe) applyLock(lock *spec.Lock) {
	if lock == nil {
		return
	}
	pin := lock.Assets[r.name]
	switch {
	case pin.Source != r.source:
		return
	case r.isUpstream() && pin.Module == r.module:
		// A later netlayer has later defaults, and still builds the locked release.
		r.version, r.digest = pin.Version, pin.Digest
	case r.digest == "":
		r.digest = pin.Digest
	case r.digest != pin.Digest:
		return
	}
	r.pins = pin.SHA256
}

// mainPackage is the directory of a binary's main package inside the module.
func (r *recipe) mainPackage(binary string) string {
	switch {
	case r.table.Package != "":
		if inside, whole := strings.CutPrefix(r.table.Package+"/", r.module+"/"); whole {
			return path.Clean("./" + inside)
		}
		return path.Clean(r.table.Package)
	case r.name == multusName || isOwn(r.name):
		return "cmd/" + binary
	case r.name == cniconf.Whereabouts && r.isUpstream():
		return "cmd"
	case IsReference(binary) && (r.name == pluginsName || r.module == pluginsModule):
		return referencePackage(binary)
	}
	return "."
}

// linkerFlags strip the binary, and set the version as upstream's releases do.
// Users' locks pin the result, so the flags of a released version never change.
func (r *recipe) linkerFlags() string {
	const strip = "-s -w -buildid="
	switch r.module {
	case multusModule:
		return strip + " -X " + multusModule + "/pkg/multus.version=" + r.version
	case pluginsModule:
		return strip + " -X " + pluginsModule + "/pkg/utils/buildversion.BuildVersion=" + r.version
	case whereaboutsModule:
		// Users built it under [assets] before netlayer did, with no version.
		if r.isUpstream() {
			const set = " -X " + whereaboutsModule + "/pkg/version."
			return strip + set + "Version=" + r.version + set + "ReleaseStatus=released"
		}
	}
	return strip
}

// at is the position of a key of the asset's table.
func (r *recipe) at(keys ...string) source.Position {
	return r.tree.At(append([]string{"assets", r.name}, keys...)...)
}

// sourceKey is the key that says where the asset comes from.
func (r *recipe) sourceKey() string {
	key, _, _ := strings.Cut(r.source, " ")
	return key
}
