package flux

import (
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

// unknown stands for a value that the repository does not show. It is written as one more variable.
const unknown = "${}"

type sourceID struct{ kind, name string }

// definition is one file's version of a ConfigMap or Secret.
type definition struct {
	file   string
	values map[string]value
}

// Sources are the ConfigMaps and Secrets from which Kustomizations take their variables.
type Sources struct {
	wanted map[sourceID][]definition
	// patched are those of which a definition may be a part, or may be changed.
	patched map[sourceID]bool
}

// NewSources prepares to keep those that the Kustomizations name.
func NewSources(kustomizations []*Kustomization) *Sources {
	s := &Sources{wanted: map[sourceID][]definition{}, patched: map[sourceID]bool{}}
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

// MayBeIn is false of a text that defines none of those that are wanted, and so need not be parsed.
func (s *Sources) MayBeIn(text string) bool {
	for id := range s.wanted {
		if strings.Contains(text, id.name) && strings.Contains(text, id.kind) {
			return true
		}
	}
	return false
}

// Add keeps an object's values if it is wanted.
func (s *Sources) Add(object *source.Node) {
	id := sourceID{object.Get("kind").Str(), object.Get("metadata", "name").Str()}
	if !s.Wants(id.kind, id.name) {
		return
	}
	values := valuesIn(object.Get("data"))
	maps.Copy(values, valuesIn(object.Get("stringData")))
	for name, v := range values {
		// A Secret's value must not reach a finding, and so a CI log. SOPS encrypts a ConfigMap's too.
		if id.kind == "Secret" || strings.HasPrefix(v.text, "ENC[") {
			values[name] = value{text: unknown}
		}
	}
	s.wanted[id] = append(s.wanted[id], definition{object.Pos.File, values})
}

// AddPatch takes the text of a file that changes objects.
func (s *Sources) AddPatch(text string) {
	for id := range s.wanted {
		if strings.Contains(text, "kind: "+id.kind) && strings.Contains(text, id.name) {
			s.patched[id] = true
		}
	}
}

// Values gives a Kustomization's variables for each cluster that has sources of its own. handedDown, which may
// be nil, is what its parent's patch adds. Of several sources with one name, those near the file are meant.
func (s *Sources) Values(own, handedDown *PostBuild, near string) (all []*Values) {
	layers := slices.DeleteFunc([]*PostBuild{own, handedDown}, func(p *PostBuild) bool { return p == nil })
	for _, file := range s.clusters(layers, near) {
		v := &Values{byName: map[string]value{}, complete: handedDown == nil}
		for _, p := range layers {
			for _, id := range p.from {
				if len(s.wanted[id]) == 0 {
					v.MayBeOverridden()
				}
				// A patch's target may leave this Kustomization out, and its list replaces the Kustomization's own.
				v.set(nearest(s.wanted[id], file), handedDown != nil || s.patched[id])
			}
		}
		for _, p := range layers {
			v.set(p.inline, p == handedDown)
		}
		all = append(all, v)
	}
	return all
}

// clusters gives a file of each cluster: where a source has several definitions that are equally near, theirs.
func (s *Sources) clusters(layers []*PostBuild, near string) []string {
	for _, p := range layers {
		for _, id := range p.from {
			byNearness := map[int][]string{}
			for _, d := range s.wanted[id] {
				shared := sharedDirectories(d.file, near)
				byNearness[shared] = append(byNearness[shared], d.file)
			}
			if len(byNearness) == 0 || s.patched[id] {
				continue
			}
			if files := byNearness[slices.Max(slices.Collect(maps.Keys(byNearness)))]; len(files) > 1 {
				return files
			}
		}
	}
	return []string{near}
}

// nearest takes each value from the definition that shares the most directories with the file.
func nearest(definitions []definition, file string) map[string]value {
	values, best := map[string]value{}, map[string]int{}
	for _, d := range definitions {
		shared := 1 + sharedDirectories(d.file+"/", file+"/")
		for name, v := range d.values {
			if shared > best[name] {
				values[name], best[name] = v, shared
			} else if shared == best[name] && values[name].text != v.text {
				values[name] = value{text: unknown}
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
