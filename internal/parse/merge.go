package parse

import (
	"fmt"
	"slices"

	"github.com/netlayer/netlayer/pkg/source"
)

// MergeConflict is a key to which kubectl gives another value than YAML does. It
// applies each << where it stands, over the keys above it.
type MergeConflict struct {
	// Kept is the field that is read here, and Kubectl the one that kubectl takes.
	Kept, Kubectl source.Field
}

// mergeKey is one <<, and how many of the map's own fields stand above it.
type mergeKey struct {
	value *source.Node
	above int
}

// merge applies <<. The map's own keys win, then those of the earlier source.
func (c *converter) merge(out *source.Node, merges []mergeKey) *Error {
	if len(merges) == 0 {
		return nil
	}
	kept, kubectl := map[string]source.Field{}, map[string]source.Field{}
	set := func(values map[string]source.Field, fields []source.Field) {
		for _, field := range fields {
			values[field.Key] = field
		}
	}
	own, done := out.Fields, 0
	set(kept, own)
	for _, m := range merges {
		sources := []*source.Node{m.value}
		if m.value.Kind == source.List {
			sources = m.value.Items
		}
		for _, from := range sources {
			if from.Kind != source.Map {
				return &Error{
					Pos:     from.Pos,
					Message: fmt.Sprintf("<< merges sets of keys, but this is %s; point it at one", from.Kind),
				}
			}
			before := len(out.Fields)
			for _, field := range from.Fields {
				if _, present := kept[field.Key]; !present {
					out.Fields = append(out.Fields, field)
				}
			}
			set(kept, out.Fields[before:])
		}
		set(kubectl, own[done:m.above])
		done = m.above
		for _, from := range slices.Backward(sources) {
			set(kubectl, from.Fields)
		}
	}
	set(kubectl, own[done:])
	for _, field := range out.Fields {
		if other := kubectl[field.Key]; c.disputed != nil && field == kept[field.Key] &&
			!equal(field.Value, other.Value) {
			c.disputed(MergeConflict{field, other})
		}
	}
	return nil
}

func equal(a, b *source.Node) bool {
	return a == b || a.Kind == b.Kind && a.Text == b.Text && slices.EqualFunc(a.Items, b.Items, equal) &&
		slices.EqualFunc(a.Fields, b.Fields, func(x, y source.Field) bool {
			return x.Key == y.Key && equal(x.Value, y.Value)
		})
}
