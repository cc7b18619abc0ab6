package flux

import (
	"maps"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

// unknown stands for a value that the repository does not show. It is written as one more variable.
const unknown = "${}"

type sourceID struct{ kind, name string }

// definition is one file's version of a ConfigMap or Secret.
type definition struct {
	file   string
	values map[string]string
}

// Sources are the ConfigMaps and Secrets from which Kustomizations take their variables.
type Sources struct {
	wanted map[sourceID][]definition
}

// NewSources prepares to keep those that the Kustomizations name.
func NewSources(kustomizations []*Kustomization) *Sources {
	s := &Sources{wanted: map[sourceID][]definition{}}
	for _, k := range kustomizations {
		for _, p := range []*PostBuild{k.PostBuild, k.HandedDown} {
			if p != nil {
				for _, id := range p.from {
					s.wanted[id] = nil
				}
			}
		}
	}
	return s
}

// IsEmpty reports whether no Kustomization names any.
func (s *Sources) IsEmpty() bool { return len(s.wanted) == 0 }

// Wants reports whether a Kustomization names the object.
func (s *Sources) Wants(kind, name string) bool {
	_, wanted := s.wanted[sourceID{kind, name}]
	return wanted
}

// Add keeps an object's values if it is wanted.
func (s *Sources) Add(object *source.Node) {
	id := sourceID{object.Get("kind").Str(), object.Get("metadata", "name").Str()}
	if !s.Wants(id.kind, id.name) {
		return
	}
	values := texts(object.Get("data"))
	maps.Copy(values, texts(object.Get("stringData")))
	for name, value := range values {
		// A Secret's value must not reach a finding, and so a CI log. SOPS encrypts a ConfigMap's too.
		if id.kind == "Secret" || strings.HasPrefix(value, "ENC[") {
			values[name] = unknown
		}
	}
	s.wanted[id] = append(s.wanted[id], definition{object.Pos.File, values})
}

// Values are the variables of a Kustomization. handedDown, which may be nil, is what its parent's patch adds.
func (s *Sources) Values(own, handedDown *PostBuild) *Values {
	v := &Values{byName: map[string]value{}, complete: handedDown == nil}
	layers := []*PostBuild{own, handedDown}
	for _, p := range layers {
		if p == nil {
			continue
		}
		for _, id := range p.from {
			if len(s.wanted[id]) == 0 {
				v.mayBeOverridden()
			}
			// A patch's target may leave this Kustomization out, and its list replaces the Kustomization's own.
			v.set(nearest(s.wanted[id], p.file), handedDown != nil)
		}
	}
	for _, p := range layers {
		if p != nil {
			v.set(p.inline, p == handedDown)
		}
	}
	return v
}

// nearest takes each value from the definition that shares the most directories with the file.
func nearest(definitions []definition, file string) map[string]string {
	values, best := map[string]string{}, map[string]int{}
	for _, d := range definitions {
		shared := 1 + sharedDirectories(d.file, file)
		for name, text := range d.values {
			if shared > best[name] {
				values[name], best[name] = text, shared
			} else if shared == best[name] && values[name] != text {
				values[name] = unknown
			}
		}
	}
	return values
}

func sharedDirectories(one, other string) int {
	length := 0
	for length < min(len(one), len(other)) && one[length] == other[length] {
		length++
	}
	return strings.Count(one[:length], "/")
}
