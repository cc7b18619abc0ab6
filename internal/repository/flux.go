package repository

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/flux"
	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/internal/parse"
)

// target is a directory that one of Flux's Kustomizations applies.
type target struct {
	*flux.Kustomization
	dir        *directory
	components []*directory
}

// followFlux walks the paths of the Kustomizations from the index on, which were found through the named path.
func (r *Repository) followFlux(ctx context.Context, named string, from int) {
	for i := from; i < len(r.kustomizations); i++ {
		k := r.kustomizations[i]
		path := findPath(named, k)
		if path == "" {
			continue
		}
		t := target{Kustomization: k, dir: r.dirAt(path)}
		r.walk(ctx, t.dir, "")
		for _, component := range k.Components {
			if dir := r.dirAt(filepath.Join(path, component)); dir.kustomization != nil {
				t.components = append(t.components, dir)
			}
		}
		r.targets = append(r.targets, t)
	}
}

// findPath looks for the repository's root, which a Kustomization's path starts from, among the directories above it.
// With no .git to go by, it does not lead out of what was named and the working directory.
func findPath(named string, k *flux.Kustomization) string {
	inside := func(path, dir string) bool { return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/") }
	named, here := kustomize.Canonical(named), kustomize.Canonical(".")
	var found []string
	for dir := filepath.Dir(k.Pos.File); ; dir = fsutil.CleanPath(dir + "/..") {
		id, path := kustomize.Canonical(dir), filepath.Join(dir, k.Path)
		isRoot := isGitRoot(dir)
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			switch {
			case isRoot && (k.Path != "." || inside(id, named) || inside(id, here)):
				return path
			case id == named || inside(named, id) && inside(kustomize.Canonical(path), named):
				found = slices.Insert(found, 0, path)
			case inside(id, named) || inside(id, here) && here != "/":
				found = append(found, path)
			}
		}
		if isRoot || id == filepath.Dir(id) {
			break
		}
	}
	if len(found) == 0 {
		return ""
	}
	return found[0]
}

// readSources gathers the values of the variables.
func (r *Repository) readSources(ctx context.Context) {
	if r.sources = flux.NewSources(r.kustomizations); r.sources.IsEmpty() {
		return
	}
	for _, f := range r.valueFiles {
		text, _ := readText(f.path)
		if !r.sources.MayBeIn(text) {
			continue
		}
		if f.isEdit {
			r.sources.AddPatch(text)
		}
		for document, err := range parse.Documents(f.path, text) {
			if err == nil {
				r.sources.Add(document)
			}
		}
	}
	for _, dir := range r.generators {
		if !slices.ContainsFunc(dir.ConfigMaps, func(name string) bool { return r.sources.Wants("ConfigMap", name) }) {
			continue
		}
		// If this fails, the values are just not known.
		b := kustomize.NewQuietBuilder()
		b.AllowOutside = true
		objects, _ := b.Build(ctx, b.Survey(dir.path))
		for _, object := range objects {
			r.sources.Add(object)
		}
	}
}

// parents go by the directory whose Kustomizations they give variables, by a patch or by filling them in.
type parents map[string][]*flux.Kustomization

func (r *Repository) parents() parents {
	all := parents{}
	for _, t := range r.targets {
		if t.HandedDown != nil || t.PostBuild != nil {
			id := kustomize.Canonical(t.dir.path)
			all[id] = append(all[id], t.Kustomization)
		}
	}
	return all
}

// valuesOf gives a target's variables for each cluster that may apply it. A nil stands for none being filled in.
func (r *Repository) valuesOf(t target, above parents) (all []*flux.Values) {
	for dir := kustomize.Canonical(t.Pos.File); dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		for _, parent := range above[dir] {
			if parent != t.Kustomization && (t.PostBuild != nil || parent.HandedDown != nil) {
				all = append(all, r.valuesUnder(t, parent)...)
			}
		}
	}
	switch {
	case len(all) > 0:
	case t.PostBuild != nil:
		all = r.sources.Values(t.PostBuild, nil, t.Pos.File)
	case r.patchesPostBuild:
		return []*flux.Values{{}}
	default:
		return []*flux.Values{nil}
	}
	if r.editsPostBuild && r.fileAt(t.Pos.File).listed {
		for _, values := range all {
			values.MayBeOverridden()
		}
	}
	return all
}

func (r *Repository) valuesUnder(t target, parent *flux.Kustomization) []*flux.Values {
	all := r.sources.Values(t.PostBuild, parent.HandedDown, parent.Pos.File)
	if parent.PostBuild != nil {
		if inherited := r.sources.Values(parent.PostBuild, nil, parent.Pos.File); len(inherited) == 1 {
			for i, values := range all {
				all[i] = values.Under(inherited[0])
			}
		}
	}
	return all
}

// addContext looks through the rest of a git repository for the Kustomizations that apply the named directory.
func (r *Repository) addContext(ctx context.Context, dir string) {
	root := dir
	for !isGitRoot(root) {
		if id := kustomize.Canonical(root); id == filepath.Dir(id) {
			return
		}
		root = fsutil.CleanPath(root + "/..")
	}
	known, own := len(r.kustomizations), r.Result
	r.inContext, r.Result = true, Result{}
	r.walk(ctx, r.dirAt(root), "")
	r.followFlux(ctx, root, known)
	r.Result = own
}

func isGitRoot(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ".git"))
	return err == nil
}
