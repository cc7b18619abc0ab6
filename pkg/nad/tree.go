package nad

import (
	"cmp"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/source"
)

func mapAt(pos source.Position, fields ...source.Field) *source.Node {
	return &source.Node{Kind: source.Map, Pos: pos, Fields: fields}
}

func stringField(key, text string, pos source.Position) source.Field {
	return source.Field{Key: key, Pos: pos, Value: &source.Node{Kind: source.String, Text: text, Pos: pos}}
}

// nadTree is a NAD that nobody wrote out as one.
func nadTree(metadata, nadSpec *source.Node) *source.Node {
	pos := metadata.Pos
	return mapAt(pos, stringField("apiVersion", device.NADAPIVersion, pos), stringField("kind", device.KindNAD, pos),
		source.Field{Key: "metadata", Pos: pos, Value: metadata},
		source.Field{Key: "spec", Pos: nadSpec.Pos, Value: nadSpec})
}

// withDefault returns a copy of a map that starts with the key, unless the map has it.
func withDefault(node *source.Node, key, text string, pos source.Position) *source.Node {
	if node.Field(key) != nil {
		return node
	}
	return mapAt(node.Pos, append([]source.Field{stringField(key, text, pos)}, node.Fields...)...)
}

// withField returns a copy of a map with the key set.
func withField(node *source.Node, key string, value *source.Node) *source.Node {
	changed := *node
	changed.Fields = slices.Clone(node.Fields)
	if changed.Field(key) == nil {
		changed.Fields = append(changed.Fields, source.Field{Key: key})
	}
	field := changed.Field(key)
	field.Pos, field.Value = cmp.Or(field.Pos, value.Pos), value
	return &changed
}

func hasField(node *source.Node, wanted func(source.Field) bool) bool {
	return slices.ContainsFunc(node.Fields, wanted)
}

func hasFieldBelow(node *source.Node, wanted func(source.Field) bool) bool {
	return slices.ContainsFunc(node.Items, func(item *source.Node) bool { return hasFieldBelow(item, wanted) }) ||
		hasField(node, func(field source.Field) bool { return wanted(field) || hasFieldBelow(field.Value, wanted) })
}

// hasText looks at each key and value of a tree.
func hasText(node *source.Node, wanted func(string) bool) bool {
	return wanted(node.Text) ||
		slices.ContainsFunc(node.Items, func(item *source.Node) bool { return hasText(item, wanted) }) ||
		hasField(node, func(field source.Field) bool { return wanted(field.Key) || hasText(field.Value, wanted) })
}
