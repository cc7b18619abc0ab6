package kustomize

import (
	"slices"

	"github.com/netlayer/netlayer/pkg/source"
)

// Outline is what one kustomization refers to. It is far cheaper than a survey, which reads all of that.
type Outline struct {
	// Dirs are its bases and components. Of its files, Resources hold objects, Edits change them, and Data is
	// what its generators take.
	Dirs, Resources, Edits, Data []string
	// Namespace is nil if it sets none.
	Namespace *source.Node
	// ConfigMaps are the names of those that it generates.
	ConfigMaps  []string
	IsComponent bool
	// OnlyLists says that a build would give the objects of Dirs and Resources, with no change but Namespace.
	OnlyLists bool
}

// listingKeys are those of a kustomization that change no object.
var listingKeys = []string{"apiVersion", "kind", "metadata", "resources", "bases"}

// OutlineOf reads as much as it can of the kustomization in dir, which must have a FileIn.
func OutlineOf(dir string) *Outline {
	b, o := NewQuietBuilder(), &Outline{}
	b.outline = o
	k := b.Survey(dir)
	o.IsComponent = k.IsComponent()
	if namespace := k.tree().Get("namespace"); namespace.Str() != "" {
		o.Namespace = new(*namespace)
	}
	for _, generator := range k.settings.ConfigMapGenerator {
		o.ConfigMaps = append(o.ConfigMaps, generator.Name)
	}
	o.OnlyLists = !k.broken && k.tree() != nil && !slices.ContainsFunc(k.tree().Fields, func(f source.Field) bool {
		return f.Key != "namespace" && !slices.Contains(listingKeys, f.Key)
	})
	return o
}

// add notes a path, and reports whether that is all. A plugin's settings name more files, so they are read.
func (o *Outline) add(path string, isDir bool, as role) (done bool) {
	switch {
	case isDir && FileIn(path) == "":
		return false
	case isDir:
		o.Dirs = append(o.Dirs, path)
	case as == resource:
		o.Resources = append(o.Resources, path)
	case as == data:
		o.Data = append(o.Data, path)
	default:
		o.Edits = append(o.Edits, path)
	}
	return isDir || as != plugin
}
