package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/sitetable"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

// Sites is the [sites] table.
type Sites struct {
	Table  Path     `json:"table" doc:"A CSV file with a row for each device: its site, what identifies it, and the site's values."`
	Unique []string `json:"unique" doc:"Columns in which no two sites may have the same value."`
	Bake   *bool    `json:"bake" doc:"Whether the image holds the table. The default is true. It is checked either way."`

	// Rows is nil if there is no table, or it could not be read. Its type is netlayer's own, and may change.
	Rows *sitetable.Table `json:"-"`
}

// Value is a default under [values]: a string, or the literal of a number or a boolean.
type Value string

func (v *Value) decodeNode(key string, node *source.Node) source.Findings {
	*v = Value(node.Text)
	switch {
	case node.Kind == source.List || node.Kind == source.Map:
		return source.Findings{ruleValueType.Errorf(node.Pos,
			"%s takes a string, a number, true or false, not %s; give each of its parts a name", key, node.Kind)}
	case len(node.Text) > site.MaxValueLength || strings.ContainsFunc(node.Text, unicode.IsControl):
		return source.Findings{ruleValue.Errorf(node.Pos,
			"%s must be one line of up to %d bytes; shorten it, and remove any control character",
			key, site.MaxValueLength)}
	}
	return nil
}

// HasValues reports whether the spec has a table or [values], and so may declare names.
func (s *Spec) HasValues() bool { return len(s.Values) > 0 || s.Sites.Table != "" }

// Declares reports whether ${name} stands for a value of the table or of [values].
func (s *Spec) Declares(name string) bool {
	key := site.Key(name)
	for declared := range s.Values {
		if site.Key(declared) == key {
			return true
		}
	}
	if s.Sites.Rows == nil {
		// A table that cannot be read might have any name, and its own error is enough.
		return s.Sites.Table != ""
	}
	return key == site.NameValue || s.columnOf(name) >= 0
}

func (s *Spec) columnOf(name string) int {
	key := site.Key(name)
	return slices.IndexFunc(s.Sites.Rows.Columns, func(c sitetable.Column) bool { return site.Key(c.Name) == key })
}

// readSites reads the table, and judges [values] and [sites] by it.
func (s *Spec) readSites(files *source.Files) source.Findings {
	defaults, findings := s.defaults()
	if written := s.Tree.Get("sites"); written != nil && written.Kind == source.Map && written.Get("table") == nil {
		return append(findings, ruleMissingKey.Errorf(written.Pos, `[sites] names no table; add table = "sites.csv"`))
	}
	if s.Sites.Table == "" {
		return findings
	}
	if firstFile(string(s.Sites.Table)) == "" {
		return append(findings, ruleValue.Errorf(s.Tree.At("sites", "table"),
			"there is no table %q; correct the path, which is relative to the spec that names it", s.Sites.Table))
	}
	var more source.Findings
	if s.Sites.Rows, more = sitetable.Read(files, string(s.Sites.Table), defaults); s.Sites.Rows != nil {
		more = append(more, s.checkUnique(defaults)...)
	}
	return append(findings, more...)
}

// defaults are by site.Key.
func (s *Spec) defaults() (defaults map[string]string, findings source.Findings) {
	defaults = map[string]string{}
	spelt := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Values)) {
		key, pos := site.Key(name), s.Tree.Get("values").Field(name).Pos
		switch other, taken := spelt[key]; {
		case key == "" || strings.ContainsAny(name, "${}") || strings.ContainsFunc(name, unicode.IsControl):
			findings = append(findings, ruleValue.Errorf(pos,
				"%q cannot stand between ${ and }; name the value with letters, digits and '_'", name))
		case taken:
			findings = append(findings, ruleValue.Errorf(pos,
				"%q and %q are one name, as letter case, spaces, '-' and '_' do not count; keep one", other, name))
		case s.Sites.Table != "" && slices.Contains(site.DeviceColumns(), key):
			findings = append(findings, ruleValue.Errorf(pos,
				"the table's column %s tells a device its row, so no value can have that name; choose another", key))
		}
		defaults[key], spelt[key] = string(s.Values[name]), name
	}
	return defaults, findings
}

func (s *Spec) checkUnique(defaults map[string]string) (findings source.Findings) {
	for _, item := range s.Tree.Get("sites", "unique").Elements() {
		key := site.Key(item.Str())
		switch column := s.columnOf(item.Str()); {
		case item.Kind != source.String:
		case column >= 0:
			findings = append(findings, s.Sites.Rows.CheckUnique(column, defaults)...)
		case key != site.NameValue && !slices.Contains(site.DeviceColumns(), key): // These are always unique.
			var names []string
			for _, c := range s.Sites.Rows.Columns {
				names = append(names, c.Name)
			}
			cure := "add it, or remove the name"
			if near := suggest.Closest(item.Text, names); near != "" {
				cure = suggest.DidYouMean(near)
			}
			findings = append(findings, ruleValue.Errorf(item.Pos, "%s has no column %q to keep unique; %s",
				s.Sites.Table, item.Text, cure))
		}
	}
	return findings
}

// allowValues drops the findings about a ${name} in a key that takes no free text. It is judged for each site.
func (s *Spec) allowValues(findings source.Findings) source.Findings {
	allowed := map[source.Position]bool{}
	for table, keys := range site.TypedKeys() {
		written := cmp.Or(s.Tree.Get(table), &source.Node{})
		entries := slices.Clone(written.Items)
		for _, field := range written.Fields {
			entries = append(entries, field.Value)
		}
		for _, entry := range entries {
			for _, key := range keys {
				if place := entry.Get(strings.Split(key, ".")...); site.NamesIn(place.Str(), s.Declares) != nil {
					allowed[place.Pos] = true
				}
			}
		}
	}
	return slices.DeleteFunc(findings, func(f source.Finding) bool { return allowed[f.Position] })
}
