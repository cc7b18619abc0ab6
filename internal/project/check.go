package project

import (
	"context"
	"io"
	"slices"

	"github.com/netlayer/netlayer/internal/findspec"
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

// Checked is the result of CheckAll.
type Checked struct {
	Specs, Networks int
	Findings        source.Findings
}

// CheckAll checks each spec alone, those in the folders among paths too, and then
// the manifests at paths together. What several of them share is reported once.
func CheckAll(ctx context.Context, files *source.Files, specs, paths []string, stdin io.Reader, options Options) Checked {
	specs = slices.Clone(specs)
	holdsSpecs := map[string]bool{}
	var skipped source.Findings
	for _, path := range paths {
		found, lookalikes := findspec.In(files, path)
		skipped = append(skipped, lookalikes...)
		specs, holdsSpecs[path] = append(specs, found...), len(found) > 0
	}
	slices.Sort(specs)
	var result Checked
	baked := fileSet{}
	for _, path := range slices.Compact(specs) {
		set, findings := Check(ctx, files, path, options)
		result = Checked{result.Specs + 1, result.Networks + len(set.Networks), append(result.Findings, findings...)}
		baked.add(set)
	}

	reported := map[source.Finding]bool{}
	for _, f := range result.Findings {
		reported[source.Finding{Position: f.Position, Rule: f.Rule}] = true
	}
	set, findings := nad.FromPaths(ctx, files, paths, nad.Options{Stdin: stdin, AllowRemote: options.AllowRemote})
	for _, f := range check.Run(files, set, nil, append(findings, skipped...)) {
		// With no spec, a warning may be a guess at what a spec settles, such as which files meet in a cluster.
		isSettled := f.Severity == source.Warning && (holdsSpecs[f.File] || baked.has(f.File))
		if !isSettled && !reported[source.Finding{Position: f.Position, Rule: f.Rule}] {
			result.Findings = append(result.Findings, f)
		}
	}
	for _, network := range set.Networks {
		if !baked.has(network.Tree.Pos.File) {
			result.Networks++
		}
	}
	result.Findings = result.Findings.Sorted()
	return result
}

// fileSet holds the canonical paths of the files that objects came from.
type fileSet map[string]bool

func (s fileSet) add(set *nad.Set) {
	names := map[string]bool{}
	for _, network := range set.Networks {
		names[network.Tree.Pos.File] = true
	}
	for _, object := range slices.Concat(set.Namespaces, set.Others) {
		names[object.Tree.Pos.File] = true
	}
	for name := range names {
		s[kustomize.Canonical(name)] = true
	}
}

func (s fileSet) has(path string) bool { return len(s) > 0 && s[kustomize.Canonical(path)] }
