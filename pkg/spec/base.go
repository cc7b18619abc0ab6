package spec

import (
	"strings"

	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/pkg/source"
)

// basePattern leaves out all that a Containerfile's FROM would expand or split at.
const basePattern = `^[\pL\pN_./\[][\pL\pN_./:@+,=~\[\]-]*$`

var validBase = lazy.Regexp(basePattern)

// BaseImage is Base, with a path in it made relative to the working directory
// instead of the spec. It is empty if the spec has no base.
func (s *Spec) BaseImage() string {
	transport, rest, _ := strings.Cut(s.Base, ":")
	if !imageref.IsFile(transport) {
		return s.Base
	}
	file := s.Tree.At("base").File
	path := imagePath(file, rest)
	return transport + ":" + besideFile(file, path) + rest[len(path):]
}

// imagePath takes the path from PATH[:TAG]. A colon belongs to it if there is such a file.
func imagePath(file, name string) string {
	path, _ := imageref.SplitPath(name, func(path string) bool {
		whole := path == name || name[len(path)] == ':'
		return whole && len(existingPlaces(file, path)) > 0
	})
	return path
}

// validateImagePaths is checkOneMeaning for the images that are files.
func (s *Spec) validateImagePaths() source.Findings {
	names := []*source.Node{s.Tree.Get("base")}
	for asset := range s.Assets {
		names = append(names, s.Tree.Get("assets", asset, "image"))
	}
	var findings source.Findings
	for _, name := range names {
		if transport, rest, _ := strings.Cut(name.Str(), ":"); imageref.IsFile(transport) {
			findings = append(findings, checkOneMeaning(name.Pos, imagePath(name.Pos.File, rest))...)
		}
	}
	return findings
}

func (s *Spec) validateBase() source.Findings {
	base := s.Tree.Get("base")
	if base == nil || base.Kind != source.String {
		return nil
	}
	if hint := baseFault(s.Base); hint != "" {
		return source.Findings{ruleValue.Errorf(base.Pos, "%q is not an image name; %s", s.Base, hint)}
	}
	return nil
}

func baseFault(base string) (hint string) {
	transport, rest, _ := strings.Cut(base, ":")
	switch {
	case base == "":
		return "name the bootc or ostree image to build on, or leave the key out if you need only the blueprint"
	case !validBase().MatchString(base):
		return "leave out spaces, quotes and shell syntax, as netlayer expands no variables"
	case transport == "http" || transport == "https":
		return "leave out " + transport + "://"
	case imageref.IsFile(transport) || imageref.IsStore(transport):
		if rest == "" {
			return "name the image after " + transport + ":"
		}
	case !imageref.IsReference(base):
		return "write REGISTRY/PATH:TAG or REGISTRY/PATH@sha256:DIGEST, with the path in lower case"
	}
	return ""
}
