// Package repository finds what there is to check in files and directories as people keep them, and how each part
// reaches a cluster: alone, through a kustomization, or through Flux.
package repository

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/flux"
	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/pkg/source"
)

// Options say what Survey takes.
type Options struct {
	// Stdin says that the path "-" is no file.
	Stdin bool
	// IsExcluded tells the files that the user keeps out, unless they are named.
	IsExcluded func(path string) bool
	// OnlyNetworks plans no step for what is found in a directory and shows no sign of a network.
	OnlyNetworks bool
}

// Result is what the paths hold.
type Result struct {
	// Manifests are the files in the directories that have a manifest's name.
	Manifests []string
	// Charts are the directories of the Helm charts that are worth rendering.
	Charts []string
	// Empty are the named directories with no manifest.
	Empty []string
	// HasPolicies is false if there is certainly no MultiNetworkPolicy.
	HasPolicies bool
	// Findings are about what could not be read.
	Findings source.Findings
	// entries are what was named or walked, in that order.
	entries []entry
}

// Repository is a survey. It keeps no file's text.
type Repository struct {
	Result
	options Options
	// needsContext says that a file depends on how it is applied. What is found inContext only tells how.
	needsContext, inContext bool
	// These go by canonical path. A named directory's kustomization counts as a named file.
	named map[string]bool
	files map[string]*file
	dirs  map[string]*directory

	kustomizations []*flux.Kustomization
	// patchesPostBuild says that some patch gives Flux's Kustomizations variables that they do not show.
	// editsPostBuild says that a kustomization's does.
	patchesPostBuild, editsPostBuild bool
	// valueFiles may hold the variables' values, and generators may make them.
	valueFiles []*file
	generators []*directory
	targets    []target
	sources    *flux.Sources
}

// entry has one of its fields.
type entry struct {
	file *file
	dir  *directory
}

type directory struct {
	path  string
	named bool
	// outside says that it was found only as context.
	outside bool
	// files and dirs are its content, once it is walked.
	walked bool
	files  []*file
	dirs   []*directory
	// kustomization is nil if it has none.
	*kustomization
}

type kustomization struct {
	*kustomize.Outline
	parts     []*directory
	resources []*file
	// wanted says that a file of it or of a part is named or shows networks.
	wanted bool
	// editsNetworks says that a patch or the like may change them.
	editsNetworks bool
	// included says that another kustomization lists it, planned that a step covers it, and built that one builds it.
	included, planned, built bool
}

// Survey looks through the paths, and through the directories to which Flux's Kustomizations in them lead.
func Survey(ctx context.Context, paths []string, options Options) *Repository {
	r := &Repository{
		options: options, named: map[string]bool{}, files: map[string]*file{}, dirs: map[string]*directory{},
	}
	for _, path := range paths {
		r.named[kustomize.Canonical(cmp.Or(kustomize.FileIn(path), path))] = true
	}
	for _, path := range paths {
		known := len(r.kustomizations)
		r.addNamed(ctx, path)
		r.followFlux(ctx, path, known)
	}
	for _, path := range paths {
		if dir := r.dirs[kustomize.Canonical(path)]; dir != nil && r.needsContext {
			r.addContext(ctx, dir.path)
		}
	}
	r.readSources(ctx)
	return r
}

func (r *Repository) addNamed(ctx context.Context, path string) {
	switch info, err := os.Stat(path); {
	case err != nil || path == "-" && r.options.Stdin || !info.IsDir() && !info.Mode().IsRegular():
		// A pipe can be read only once.
		r.HasPolicies = true
		r.entries = append(r.entries, entry{file: r.fileWith(path, func(*file) {})})
	case !info.IsDir() && kustomize.IsFile(path):
		dir := r.dirAt(fsutil.Beside(path, "."))
		dir.named, r.entries = true, append(r.entries, entry{dir: dir})
	case !info.IsDir() && filepath.Base(path) == ChartFile:
		r.addChart(filepath.Dir(path))
	case !info.IsDir():
		r.entries = append(r.entries, entry{file: r.fileAt(path)})
	default:
		dir, before := r.dirAt(fsutil.CleanPath(path)), len(r.entries)
		wasWalked := dir.walked
		dir.named = true
		if r.walk(ctx, dir, ""); isChart(dir.path) {
			r.addChart(dir.path)
		} else if len(r.entries) == before && !wasWalked {
			r.Empty = append(r.Empty, path)
		}
	}
}

// walk takes in a directory and all below it. chart is the outermost chart that it lies in, if any.
func (r *Repository) walk(ctx context.Context, dir *directory, chart string) {
	if dir.walked || ctx.Err() != nil {
		return
	}
	dir.walked = true
	if dir.kustomization != nil {
		r.entries = append(r.entries, entry{dir: dir})
	}
	if chart == "" && isChart(dir.path) {
		chart = dir.path
	}
	children, err := os.ReadDir(dir.path)
	if err != nil {
		r.reportUnread(source.Unreadable(dir.path, err), dir.named)
	}
	for _, child := range children {
		path := filepath.Join(dir.path, child.Name())
		switch info, err := os.Stat(path); {
		case strings.HasPrefix(child.Name(), "."):
		case err == nil && info.IsDir():
			if !fsutil.IsOutput(path) {
				below := r.dirAt(path)
				dir.dirs = append(dir.dirs, below)
				r.walk(ctx, below, chart)
			}
		case IsManifestName(path) && !kustomize.IsFile(path) && (err != nil || info.Mode().IsRegular()):
			f := r.fileAt(path)
			dir.files, r.entries = append(dir.files, f), append(r.entries, entry{file: f})
			r.Manifests = append(r.Manifests, f.path)
			r.placeInChart(f, chart)
		}
	}
}

// IsManifestName reports whether a file in a directory is read.
func IsManifestName(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

func (r *Repository) reportUnread(findings source.Findings, named bool) {
	for _, finding := range findings {
		if !named {
			finding.Severity = source.Warning
		}
		if named || !r.options.IsExcluded(finding.File) {
			r.Findings = append(r.Findings, finding)
		}
	}
}

// dirAt also takes in all that the directory's kustomization refers to, wherever that lies.
func (r *Repository) dirAt(path string) *directory {
	id := kustomize.Canonical(path)
	if dir := r.dirs[id]; dir != nil {
		return dir
	}
	dir := &directory{path: path, outside: r.inContext}
	r.dirs[id] = dir
	own := kustomize.FileIn(path)
	if own == "" || r.fileAt(own).skipped {
		return dir
	}
	k := &kustomization{Outline: kustomize.OutlineOf(path)}
	dir.kustomization = k
	// A generator's data may be any file at all.
	data := slices.DeleteFunc(k.Data, func(name string) bool { return !IsManifestName(name) })
	for _, name := range slices.Concat(k.Edits, data, []string{own}) {
		edit := r.fileAt(name)
		edit.listed, edit.isEdit = edit.listed || edit.outside == dir.outside, true
		k.wanted, k.editsNetworks = k.wanted || edit.named, k.editsNetworks || edit.showsNetworks
		r.editsPostBuild = r.editsPostBuild || edit.namesPostBuild
	}
	for _, name := range k.Resources {
		resource := r.fileAt(name)
		resource.listed = resource.listed || resource.outside == dir.outside
		k.wanted = k.wanted || resource.showsNetworks || resource.named
		k.resources = append(k.resources, resource)
	}
	for _, name := range k.Dirs {
		if part := r.dirAt(name); part.kustomization != nil {
			part.included = part.included || part.outside == dir.outside
			k.parts, k.wanted = append(k.parts, part), k.wanted || part.wanted
			k.editsNetworks = k.editsNetworks || part.IsComponent && part.editsNetworks
		}
	}
	k.wanted = k.wanted || k.editsNetworks
	if len(k.ConfigMaps) > 0 {
		r.generators = append(r.generators, dir)
	}
	return dir
}
