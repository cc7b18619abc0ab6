package diff

import (
	"errors"
	"slices"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

func parseJSON(content string) (*source.Node, error) {
	tree, syntaxErr := parse.NewStrings(&source.Files{}).JSON(text(content))
	if syntaxErr != nil {
		return nil, errors.New(syntaxErr.Message)
	}
	return tree, nil
}

func text(content string) *source.Node { return &source.Node{Kind: source.String, Text: content} }

func textMap(texts map[string]string) *source.Node {
	node := &source.Node{Kind: source.Map}
	for key, content := range texts {
		node.Fields = append(node.Fields, source.Field{Key: key, Value: text(content)})
	}
	return node
}

// with returns a copy of a map, which may be nil, with a key set.
func with(node *source.Node, key string, value *source.Node) *source.Node {
	node = without(node, key)
	node.Fields = append(node.Fields, source.Field{Key: key, Value: value})
	return node
}

// without returns a copy of a map, which may be nil, that lacks the keys.
func without(node *source.Node, keys ...string) *source.Node {
	return &source.Node{Kind: source.Map, Fields: slices.DeleteFunc(slices.Clone(fields(node)),
		func(field source.Field) bool { return slices.Contains(keys, field.Key) })}
}

func fields(node *source.Node) []source.Field {
	if node == nil {
		return nil
	}
	return node.Fields
}

// withoutZeros returns a copy of a map that lacks the keys which are as good as unset, or nil if none is left.
func withoutZeros(node *source.Node) *source.Node {
	zeros := []string{"null", "false", "0", `""`, "[]"}
	var kept []source.Field
	for _, field := range fields(node) {
		if field.Value != nil && field.Value.Kind == source.Map {
			field.Value = withoutZeros(field.Value)
		}
		if field.Value != nil && !slices.Contains(zeros, string(field.Value.JSON())) {
			kept = append(kept, field)
		}
	}
	if kept == nil {
		return nil
	}
	return &source.Node{Kind: source.Map, Fields: kept}
}
