// Package kustomize builds kustomizations. It vets all that one refers to before
// kustomize sees it, and leads each value of the result back to its file.
package kustomize

import (
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

// MaxInclusions is how often one build may enter a directory. Overlays that each
// include the one below twice would otherwise never finish.
const MaxInclusions = 1000

var (
	ruleBuild  = source.Rule{Name: "kustomize-build", Doc: "`kustomize build` fails on a kustomization."}
	ruleRemote = source.Rule{
		Name: "kustomize-remote",
		Doc:  "A kustomization refers to a URL or a git repository without permission.",
	}
	rulePlugin = source.Rule{
		Name: "kustomize-plugin",
		Doc:  "A kustomization needs Helm or a plugin.",
	}
)

// Rules lists the rules that kustomizations can break.
func Rules() []source.Rule { return []source.Rule{ruleBuild, ruleRemote, rulePlugin} }

// Builder surveys and builds the kustomizations of one run.
type Builder struct {
	Files       *source.Files
	AllowRemote bool
	// AllowOutside lets a kustomization take files from outside its directory, as Flux does.
	AllowOutside bool
	// Report takes each finding, and Malformed each file that cannot be parsed.
	Report    func(...source.Finding)
	Malformed func(*parse.Error)

	// These go by canonical path.
	dirs      map[string]*Kustomization
	manifests map[string]*manifest
	used      map[string]bool
	// outline, if set, takes the references, which are then not followed.
	outline *Outline
}

// NewQuietBuilder is for a look whose faults are reported elsewhere or not at all. It shares no file's text.
func NewQuietBuilder() *Builder {
	return &Builder{Files: &source.Files{}, Report: func(...source.Finding) {}, Malformed: func(*parse.Error) {}}
}

// Kustomization is a surveyed directory.
type Kustomization struct {
	dir      string
	file     *manifest
	settings types.Kustomization
	children []*Kustomization
	// resources hold objects, and edits hold what changes them: patches, inline ones too, and transformers.
	resources, edits []*manifest
	references       []*source.Node
	// inclusions counts the directories that a build enters. It is 0 during the survey.
	inclusions int
	broken     bool
}

// IsComponent reports whether the kustomization makes sense only inside another.
func (k *Kustomization) IsComponent() bool { return k.settings.Kind == types.ComponentKind }

// EmptyParts lists the files of the kustomizations below k that list nothing to build.
func (k *Kustomization) EmptyParts() []string {
	var names []string
	for _, part := range k.all() {
		s := &part.settings
		sources := len(s.Resources) + len(s.Components) + len(s.Generators) + len(s.ConfigMapGenerator) +
			len(s.SecretGenerator)
		if part != k && !part.IsComponent() && sources == 0 {
			names = append(names, part.file.name)
		}
	}
	return names
}

// Manifests lists the files with objects and patches that a build reads.
func (k *Kustomization) Manifests() []string {
	var names []string
	for _, part := range k.all() {
		for _, m := range slices.Concat(part.resources, part.edits) {
			if m.name != "" {
				names = append(names, m.name)
			}
		}
	}
	return names
}

// EmptyFiles lists the resources that hold no object. Kustomize passes over them.
func (k *Kustomization) EmptyFiles() []string {
	var names []string
	for _, part := range k.all() {
		for _, m := range part.resources {
			if len(flatten(m.documents)) == 0 {
				names = append(names, m.name)
			}
		}
	}
	return names
}

// manifest is a parsed file, or a parsed string inside one.
type manifest struct {
	// name is the path as findings give it, and path the canonical one.
	name, path string
	text       []byte
	documents  []*source.Node
	broken     bool
}

// Uses reports whether a kustomization surveyed so far refers to the file or directory.
func (b *Builder) Uses(path string) bool { return len(b.used) > 0 && b.used[Canonical(path)] }

// IsFile reports whether path has the name of a kustomization's file.
func IsFile(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// FileIn returns the kustomization's file in dir, or "".
func FileIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// Canonical names a file the same way by whichever path it was reached.
func Canonical(path string) string {
	if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		// Join would take a .. before the links that it follows.
		path = dir + string(filepath.Separator) + path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

// all returns k and every kustomization below it, each once, bases first.
func (k *Kustomization) all() []*Kustomization {
	var list []*Kustomization
	listed := map[*Kustomization]bool{}
	var visit func(*Kustomization)
	visit = func(k *Kustomization) {
		if listed[k] {
			return
		}
		listed[k] = true
		for _, child := range k.children {
			visit(child)
		}
		list = append(list, k)
	}
	visit(k)
	return list
}

// walk visits each value of a tree, with the field that holds it or its list.
func walk(node *source.Node, holder source.Field, visit func(source.Field, *source.Node)) {
	visit(holder, node)
	for _, item := range node.Items {
		walk(item, holder, visit)
	}
	for _, field := range node.Fields {
		walk(field.Value, field, visit)
	}
}
