package nad

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/repository"
	"github.com/netlayer/netlayer/pkg/source"
)

// stdinName is the file name in findings about standard input.
const stdinName = "<stdin>"

// Options say what FromPaths may use beside the files, and what it leaves out.
type Options struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// AllowRemote lets kustomizations fetch remote bases and files.
	AllowRemote bool
	// Exclude, if set, has the files that are not to be read unless they are named.
	Exclude interface{ Has(path string) bool }
	// OnlyNetworks keeps, of what is found in a directory, only what the check needs.
	OnlyNetworks bool
}

// FromPaths reads files, directories and kustomizations, and follows Flux's Kustomizations in them. The set is never
// nil: it holds whatever could be read, whatever the findings.
func FromPaths(ctx context.Context, files *source.Files, paths []string, options Options) (*Set, source.Findings) {
	r := newReader(files, options)
	found := repository.Survey(ctx, paths, repository.Options{
		Stdin: options.Stdin != nil, IsExcluded: r.isExcluded, OnlyNetworks: options.OnlyNetworks,
	})
	r.hasPolicies = found.HasPolicies || options.AllowRemote
	for _, dir := range found.Empty {
		r.reportEmptyDirectory(dir)
	}
	for _, chart := range found.Charts {
		r.reportChart(chart)
	}
	r.takeSteps(ctx, found, found.Plan())
	r.report(notAmong(found.Findings, r.findings)...)
	if err := ctx.Err(); err != nil && len(paths) > 0 {
		r.report(source.Unreadable(paths[0], err)...)
	}
	for _, path := range found.Manifests {
		if !r.checked[path] {
			r.set.PassedOver = append(r.set.PassedOver, path)
		}
	}
	return r.result()
}

func (r *reader) result() (*Set, source.Findings) {
	r.set.Files = slices.Sorted(maps.Keys(r.checked))
	return &r.set, r.findings
}

func (r *reader) isExcluded(path string) bool { return r.Exclude != nil && r.Exclude.Has(path) }

func (r *reader) takeSteps(ctx context.Context, found *repository.Repository, steps []repository.Step) {
	for _, step := range steps {
		if ctx.Err() != nil {
			return
		}
		switch r.step = step; {
		case step.IsBuild():
			r.build(ctx, found, step)
		case step.Path == "-" && r.Stdin != nil:
			r.readInput(input{stdinInput, stdinName, true})
		default:
			r.readInput(input{fileInput, step.Path, step.Named})
			if !step.Named {
				r.files.Release(step.Path)
			}
		}
	}
}

// build gives each kustomization a builder of its own, which holds all its files' values.
func (r *reader) build(ctx context.Context, found *repository.Repository, step repository.Step) {
	var faults source.Findings
	builder := &kustomize.Builder{
		Files: r.files, AllowRemote: r.AllowRemote, AllowOutside: step.ByFlux,
		Malformed: func(err *parse.Error) { faults = append(faults, r.syntaxFinding(err)) },
		Report:    func(findings ...source.Finding) { faults = append(faults, findings...) },
	}
	kustomization := builder.Survey(step.Path)
	objects, ok := builder.Build(ctx, kustomization)
	if !ok && !step.Named {
		before := len(r.findings)
		r.takeSteps(ctx, found, found.Instead(step))
		r.reportBroken(step, notAmong(faults, r.findings[before:]))
		return
	}
	if r.report(faults...); !ok {
		return
	}
	if step.Named && len(objects) == 0 {
		r.reportEmptyBuild(step.Path)
	}
	for _, object := range objects {
		if step.Named || !r.isExcluded(object.Pos.File) {
			r.readApplied(object)
		}
	}
	for _, file := range kustomization.Manifests() {
		if r.files.Release(file); step.Named || !r.isExcluded(file) {
			r.checked[file] = true
		}
	}
}

// reportBroken warns of the first fault of a kustomization that merely lies in a directory.
func (r *reader) reportBroken(step repository.Step, faults source.Findings) {
	for _, fault := range faults {
		if step.IsWanted() && !r.isExcluded(fault.File) {
			fault.Severity = source.Warning
			r.report(fault)
			return
		}
	}
}

// notAmong drops the findings whose place has one already.
func notAmong(findings, reported source.Findings) source.Findings {
	taken := map[source.Position]bool{}
	for _, f := range reported {
		taken[f.Position] = true
	}
	return slices.DeleteFunc(findings, func(f source.Finding) bool { return taken[f.Position] })
}
