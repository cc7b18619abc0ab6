package project

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/exclude"
	"github.com/netlayer/netlayer/internal/findspec"
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// CheckOptions say what to check. With neither Specs nor Paths, that is netlayer.toml.
type CheckOptions struct {
	// Specs are checked each alone, with all that they name.
	Specs []string
	// Paths are manifests, directories and kustomizations, which are checked together and with no spec.
	// The specs in a directory are checked too.
	Paths []string
	// Exclude has patterns for the files and directories below Paths that are passed over, as in .gitignore.
	Exclude []string
	// Stdin, if set, is what the path "-" reads.
	Stdin io.Reader
	// Strict makes [Report.Err] fail on warnings too.
	Strict bool
	// AllowRemote lets kustomizations fetch remote bases and files.
	AllowRemote bool
	// Progress, if set, is told how many specs are done, once that takes long.
	Progress io.Writer
}

// Check finds the mistakes that would fail on a device, as netlayer check does. What several inputs share is
// reported once. Mistakes, unreadable files among them, are in the report: ask [Report.Err] whether the check passed.
// The error is for a faulty pattern, or a check that did not finish.
func Check(ctx context.Context, options CheckOptions) (*Report, error) {
	specs := slices.Clone(options.Specs)
	if len(specs)+len(options.Paths) == 0 {
		specs = []string{spec.DefaultFile}
	}
	r := &Report{strict: options.Strict}
	excluded, err := options.excluded()
	if err != nil {
		return nil, err
	}

	holdsSpecs := map[string]bool{}
	var skipped source.Findings
	for _, path := range options.Paths {
		found, lookalikes := findspec.In(&r.files, path)
		skipped = append(skipped, lookalikes...)
		specs, holdsSpecs[path] = append(specs, found...), len(found) > 0
	}
	// A spec comes before those below it, which it may exclude.
	slices.SortFunc(specs, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")), cmp.Compare(a, b))
	})
	baked, withValues, counted := fileSet{}, fileSet{}, tally{r, fileSet{}}
	specs = slices.Compact(specs)
	in := newReader(&r.files, LoadOptions{AllowRemote: options.AllowRemote})
	counter := progress.New(options.Progress).Count(checkingLabel, len(specs))
	defer counter.End()
	for _, path := range specs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if counter.Add(); excluded.Has(path) && !slices.Contains(options.Specs, path) {
			r.PassedOver++
			continue
		}
		p, findings := in.read(ctx, path)
		counted.addSpec(path, p.networks)
		r.Findings = append(r.Findings, findings...)
		baked.add(p.networks)
		if p.spec == nil {
			continue
		}
		if p.spec.HasValues() {
			withValues.addAll(p.networks)
		}
		for _, pattern := range p.spec.Tree.Get("check", "exclude").Elements() {
			// An inherited one is relative to the spec that has it.
			excluded.Add(filepath.Dir(pattern.Pos.File), pattern.Str())
		}
	}

	reported := map[source.Finding]bool{}
	for _, f := range r.Findings {
		reported[source.Finding{Position: f.Position, Rule: f.Rule}] = true
	}
	skipped = slices.DeleteFunc(skipped, func(f source.Finding) bool { return excluded.Has(f.File) })
	reading := nad.Options{
		Stdin: options.Stdin, AllowRemote: options.AllowRemote, Exclude: excluded, OnlyNetworks: true,
	}
	set, findings := nad.FromPaths(ctx, &r.files, options.Paths, reading)
	for _, f := range check.Run(&r.files, set, nil, append(findings, skipped...)) {
		// With no spec, a warning may be a guess at what a spec decides, such as which files meet in a cluster.
		specDecides := f.Severity == source.Warning && (holdsSpecs[f.File] || baked.has(f.File))
		// Only a spec can fill in a ${name}, and it has judged the result.
		if !specDecides && !withValues.has(f.File) && !reported[source.Finding{Position: f.Position, Rule: f.Rule}] {
			r.Findings = append(r.Findings, f)
		}
	}
	counted.addPaths(set, baked)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.Findings = r.Findings.Sorted()
	return r, nil
}

// excluded takes each pattern from the working directory and from each path.
func (o CheckOptions) excluded() (*exclude.List, error) {
	list := &exclude.List{}
	for _, pattern := range o.Exclude {
		if err := exclude.Validate(pattern); err != nil {
			return nil, report.Usagef("%q is no pattern to exclude, as %w", pattern, err)
		}
		for _, dir := range append([]string{"."}, o.Paths...) {
			list.Add(dir, pattern)
		}
	}
	return list, nil
}

// fileSet holds the canonical paths of the files that objects came from.
type fileSet map[string]bool

func (s fileSet) add(set *nad.Set) {
	names := map[string]bool{}
	for _, network := range set.Networks {
		// A kustomization's patch may hold the config.
		names[network.Tree.Pos.File], names[network.Tree.At("spec", "config").File] = true, true
	}
	for _, object := range slices.Concat(set.Namespaces, set.Others) {
		names[object.Tree.Pos.File] = true
	}
	for name := range names {
		s[kustomize.Canonical(name)] = true
	}
}

// addAll also adds the files that gave only a part of an object, as a kustomization gives a namespace or a label.
func (s fileSet) addAll(set *nad.Set) {
	names := map[string]bool{}
	var walk func(*source.Node)
	walk = func(node *source.Node) {
		names[node.Pos.File] = true
		for _, item := range node.Items {
			walk(item)
		}
		for _, field := range node.Fields {
			walk(field.Value)
		}
	}
	for _, network := range set.Networks {
		walk(network.Tree)
	}
	for _, object := range slices.Concat(set.Namespaces, set.Others) {
		walk(object.Tree)
	}
	for name := range names {
		s[kustomize.Canonical(name)] = true
	}
}

func (s fileSet) has(path string) bool { return len(s) > 0 && s[kustomize.Canonical(path)] }
