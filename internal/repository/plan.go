package repository

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/netlayer/netlayer/internal/flux"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

// Terms are what happens to objects on their way to a cluster.
type Terms struct {
	// Overlay is shared by the objects that are applied together, and empty for files that stand alone.
	Overlay string
	// Namespace, if set, is given to every object.
	Namespace *source.Node
	// ByFlux says that Flux applies them, and Values, if set, that it fills in variables.
	ByFlux bool
	Values *flux.Values
	// Draft says that a patch, which is not carried out here, may still change them.
	Draft bool
}

// Step is a file to read, or a kustomization to build.
type Step struct {
	Terms
	Path string
	// Named is set for what the user named, as against what was found.
	Named bool

	built *directory
}

// IsBuild reports whether Path is a kustomization's directory.
func (s Step) IsBuild() bool { return s.built != nil }

// IsWanted reports whether a build shows networks, or uses something that is named.
func (s Step) IsWanted() bool { return s.built.wanted }

// planner gathers steps.
type planner struct {
	*Repository
	steps []Step
	// entered ends circles, and keeps a base that is included twice over from doubling the work.
	entered map[visit]bool
}

type visit struct {
	dir                *directory
	overlay, namespace string
}

// Plan lists the steps that check everything once for each way in which it is applied.
func (r *Repository) Plan() []Step {
	p := &planner{Repository: r, entered: map[visit]bool{}}
	p.addTargets()
	for _, e := range r.entries {
		switch {
		case e.file != nil && !e.file.listed && !e.file.planned:
			p.addFile(e.file, Terms{})
		case e.dir == nil:
		case e.dir.named && !e.dir.IsComponent && !e.dir.built, !e.dir.included && !e.dir.planned:
			p.addKustomization(e.dir, Terms{Overlay: e.dir.path})
		}
	}
	// What is left is included only in a circle.
	for _, e := range r.entries {
		if e.dir != nil && !e.dir.planned {
			p.addKustomization(e.dir, Terms{Overlay: e.dir.path})
		}
	}
	return p.steps
}

// Instead lists the steps that check the parts of a kustomization whose build failed.
func (r *Repository) Instead(failed Step) []Step {
	p := &planner{Repository: r, entered: map[visit]bool{}}
	failed.Draft = failed.Draft || failed.built.editsNetworks
	p.addParts(failed.built, failed.Terms)
	return p.steps
}

func (p *planner) addTargets() {
	type application struct {
		dir               *directory
		namespace, values string
		draft             bool
	}
	above, applied, count := p.parents(), map[application]bool{}, map[*directory]int{}
	for _, t := range p.targets {
		if k := t.dir.kustomization; k != nil && !k.wanted && p.options.OnlyNetworks && len(t.components) == 0 {
			continue
		}
		draft := hasSign(t.Patches) ||
			slices.ContainsFunc(t.components, func(c *directory) bool { return c.editsNetworks })
		for _, values := range p.valuesOf(t, above) {
			a := application{t.dir, t.Namespace.Str(), values.String(), draft}
			if applied[a] && len(t.components) == 0 {
				continue
			}
			applied[a] = true
			terms := Terms{Overlay: t.dir.path, Namespace: t.Namespace, ByFlux: true, Values: values, Draft: draft}
			if count[t.dir]++; count[t.dir] > 1 {
				terms.Overlay += fmt.Sprintf(" (%d)", count[t.dir])
			}
			for _, dir := range append([]*directory{t.dir}, t.components...) {
				p.addAsFlux(dir, terms)
			}
		}
	}
}

// addAsFlux takes a directory's kustomization, or else its YAML files and the directories below it.
func (p *planner) addAsFlux(dir *directory, terms Terms) {
	if dir.kustomization != nil {
		p.addKustomization(dir, terms)
		return
	}
	if !p.enter(dir, terms) {
		return
	}
	for _, f := range dir.files {
		if !parse.IsJSONFile(f.path) {
			p.addFile(f, terms)
		}
	}
	for _, below := range dir.dirs {
		p.addAsFlux(below, terms)
	}
}

func (p *planner) enter(dir *directory, terms Terms) (isFirst bool) {
	v := visit{dir, terms.Overlay, terms.Namespace.Str()}
	isFirst, p.entered[v] = !p.entered[v], true
	return isFirst
}

func (p *planner) addKustomization(dir *directory, terms Terms) {
	switch {
	case !p.enter(dir, terms):
	case !dir.wanted && p.options.OnlyNetworks:
		dir.markPlanned()
	case dir.IsComponent:
		// It takes its values from whatever includes it.
		terms.Draft = true
		p.addParts(dir, terms)
	case dir.outside:
		terms.Draft = terms.Draft || dir.editsNetworks
		p.addParts(dir, terms)
	case dir.OnlyLists && !dir.named:
		// Kustomize would take quadratic time, and fail for any fault in any part.
		p.addParts(dir, terms)
	default:
		dir.markPlanned()
		dir.built, p.steps = true, append(p.steps, Step{terms, dir.path, dir.named, dir})
	}
}

func (p *planner) addParts(dir *directory, terms Terms) {
	dir.planned = true
	terms.Namespace = cmp.Or(terms.Namespace, dir.Namespace)
	for _, f := range dir.resources {
		p.addFile(f, terms)
	}
	for _, part := range dir.parts {
		p.addKustomization(part, terms)
	}
}

func (p *planner) addFile(f *file, terms Terms) {
	f.planned = true
	if f.named || !f.skipped && !f.outside && (f.showsNetworks || !p.options.OnlyNetworks) {
		p.steps = append(p.steps, Step{Terms: terms, Path: f.path, Named: f.named})
	}
}

func (k *kustomization) markPlanned() {
	if !k.planned {
		k.planned = true
		for _, part := range k.parts {
			part.markPlanned()
		}
	}
}
