// Package schema derives the JSON Schema of netlayer.toml from pkg/spec's types.
package schema

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Schema is the part of JSON Schema draft 7, which TOML editors read, that the spec needs.
type Schema struct {
	Draft       string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	Additional  *Schema            `json:"additionalProperties,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	AnyOf       []*Schema          `json:"anyOf,omitempty"`

	// Keys are those of Properties, in the order of the Go fields.
	Keys []string `json:"-"`
	// forbidden makes this the schema false, which nothing matches.
	forbidden bool
	// takesValue allows a ${name} beside what Type and Enum do.
	takesValue bool
}

// MarshalJSON writes the schema as an object, or as false.
func (s *Schema) MarshalJSON() ([]byte, error) {
	if s.forbidden {
		return []byte("false"), nil
	}
	if s.takesValue {
		s = &Schema{Description: s.Description, AnyOf: []*Schema{
			{Type: s.Type, Enum: s.Enum}, {Type: "string", Pattern: `\$\{.+\}`},
		}}
	}
	type plain Schema
	return json.Marshal((*plain)(s))
}

// Spec is the schema of a whole spec.
func Spec() *Schema {
	root := of(reflect.TypeFor[spec.Spec]())
	root.Draft, root.Title = "http://json-schema.org/draft-07/schema#", spec.DefaultFile
	root.AnyOf = []*Schema{{Required: []string{"name"}}, {Required: []string{"extends"}}}
	root.Properties["platform"].Enum, root.Properties["runtime"].Enum = platform.Names(), platform.RuntimeNames()
	network := root.Properties["network"].Items
	network.Required, network.Additional = []string{"name"}, nil
	root.Properties["values"].Additional = &Schema{
		AnyOf: []*Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}},
	}
	for table, keys := range site.TypedKeys() {
		for _, key := range keys {
			property := cmp.Or(root.Properties[table].Items, root.Properties[table].Additional)
			for step := range strings.SplitSeq(key, ".") {
				property = property.Properties[step]
			}
			property.takesValue = true
		}
	}
	return root
}

// JSON is Spec as a file.
func JSON() ([]byte, error) {
	document, err := json.MarshalIndent(Spec(), "", "  ")
	return append(document, '\n'), err
}

func of(t reflect.Type) *Schema {
	switch t.Kind() {
	case reflect.Pointer:
		return of(t.Elem())
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.Int:
		return &Schema{Type: "integer"}
	case reflect.Slice:
		return &Schema{Type: "array", Items: of(t.Elem())}
	case reflect.Map:
		return &Schema{Type: "object", Additional: of(t.Elem())}
	}
	table := &Schema{Type: "object", Properties: map[string]*Schema{}, Additional: &Schema{forbidden: true}}
	for _, field := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "" || key == "-" {
			continue
		}
		property := of(field.Type)
		property.Description = field.Tag.Get("doc")
		if enum := field.Tag.Get("enum"); enum != "" {
			property.Enum = strings.Split(enum, ",")
		}
		table.Properties[key] = property
		table.Keys = append(table.Keys, key)
	}
	return table
}
