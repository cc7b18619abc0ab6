// Package flux reads Flux's Kustomizations, and does to an object what kustomize-controller does before it applies it.
package flux

import (
	"path"
	"strings"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

// Group is the API group of a Kustomization, and the prefix of its labels.
const Group = "kustomize.toolkit.fluxcd.io"

// bootstrapSource is what flux bootstrap calls the repository that it installs from.
const bootstrapSource = "flux-system"

// Kustomization is what one of Flux's says about the objects at its path.
type Kustomization struct {
	Pos source.Position
	// Path is relative to the repository's root, and does not leave it. It is empty if it cannot be followed.
	Path string
	// Namespace is targetNamespace, or nil.
	Namespace *source.Node
	// Components are relative to Path.
	Components []string
	// Patches are the patches with their targets, as JSON.
	Patches string
	// PostBuild is nil if it fills in no variables.
	PostBuild *PostBuild
	// HandedDown is the postBuild that its patches give to the Kustomizations at its path, or nil.
	HandedDown *PostBuild
}

// PostBuild names the variables' values.
type PostBuild struct {
	inline map[string]value
	from   []sourceID
}

// Read returns nil for any other document.
func Read(document *source.Node) *Kustomization {
	if !strings.HasPrefix(document.Get("apiVersion").Str(), Group+"/") ||
		document.Get("kind").Str() != "Kustomization" {
		return nil
	}
	spec := document.Get("spec")
	k := &Kustomization{Pos: document.Pos, Path: pathOf(spec), PostBuild: readPostBuild(spec)}
	if namespace := spec.Get("targetNamespace"); namespace.Str() != "" {
		k.Namespace = new(*namespace)
	}
	for _, component := range spec.Get("components").Elements() {
		k.Components = append(k.Components, component.Str())
	}
	for _, patch := range spec.Get("patches").Elements() {
		k.Patches += string(patch.JSON())
		for inner, err := range parse.Documents("", patch.Get("patch").Str()) {
			if err == nil && inner.Get("spec", "postBuild") != nil {
				k.HandedDown = readPostBuild(inner.Get("spec"))
			}
		}
	}
	return k
}

func pathOf(spec *source.Node) string {
	clean := path.Join(".", path.Join("/", spec.Get("path").Str()))
	// Every repository has a root, so that path does not show that this one is meant.
	if clean == "." && spec.Get("sourceRef", "name").Str() != bootstrapSource {
		return ""
	}
	return clean
}

func readPostBuild(spec *source.Node) *PostBuild {
	written := spec.Get("postBuild")
	if written == nil {
		return nil
	}
	p := &PostBuild{inline: valuesIn(written.Get("substitute"))}
	for _, reference := range written.Get("substituteFrom").Elements() {
		p.from = append(p.from, sourceID{reference.Get("kind").Str(), reference.Get("name").Str()})
	}
	return p
}

func valuesIn(entries *source.Node) map[string]value {
	all := map[string]value{}
	if entries != nil {
		for _, field := range entries.Fields {
			all[field.Key] = value{text: strings.ReplaceAll(field.Value.Text, "\n", ""), pos: field.Pos}
		}
	}
	return all
}
