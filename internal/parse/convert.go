package parse

import (
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/pkg/source"
)

// converter turns one file's YAML nodes into source nodes. An alias shares its
// anchor's node, so an expansion is measured without being made.
type converter struct {
	file        string
	linesBefore int
	searched    int
	faults      int
	nodes       nodes
	anchors     map[*yaml.Node]anchor
	// total counts every value so far, and aliased those that aliases stand for.
	total, aliased extent
	deepest        int
	// disputed may be nil.
	disputed func(MergeConflict)
}

type extent struct{ values, bytes int }

func (e *extent) add(other extent) {
	e.values += other.values
	e.bytes += other.bytes
}

type anchor struct {
	node   *source.Node
	size   extent
	height int
}

func (c *converter) position(line, column int) source.Position {
	return source.Position{File: c.file, Line: c.linesBefore + line, Column: column}
}

func (c *converter) convert(in *yaml.Node, depth int) (*source.Node, *Error) {
	switch {
	case in.Kind == yaml.AliasNode:
		return c.alias(in, depth)
	case in.Anchor == "":
		return c.value(in, depth)
	}
	before, deepest := c.total, c.deepest
	c.deepest = depth
	node, err := c.value(in, depth)
	if c.anchors == nil {
		c.anchors = map[*yaml.Node]anchor{}
	}
	c.anchors[in] = anchor{
		node, extent{c.total.values - before.values, c.total.bytes - before.bytes}, c.deepest - depth,
	}
	c.deepest = max(c.deepest, deepest)
	return node, err
}

func (c *converter) alias(in *yaml.Node, depth int) (*source.Node, *Error) {
	pos := c.position(in.Line, in.Column)
	target, complete := c.anchors[in.Alias]
	if !complete {
		return nil, &Error{
			Pos: pos,
			Message: fmt.Sprintf("the alias *%s is inside its own anchor, or in another document; write the value out",
				in.Value),
		}
	}
	if depth+target.height > MaxDepth {
		return nil, tooDeep(pos)
	}
	c.deepest = max(c.deepest, depth+target.height)
	c.total.add(target.size)
	c.aliased.add(target.size)
	if err := c.aliased.checkAliased(pos); err != nil {
		return nil, err
	}
	return target.node, nil
}

func (e *extent) checkAliased(pos source.Position) *Error {
	if e.values <= MaxAliasValues && e.bytes <= MaxAliasBytes {
		return nil
	}
	return &Error{
		pos,
		fmt.Sprintf("the file's aliases stand for more than %d values or %d MiB; use fewer, or split the file",
			MaxAliasValues, MaxAliasBytes>>20), true,
	}
}

func (c *converter) value(in *yaml.Node, depth int) (*source.Node, *Error) {
	out := c.nodes.at(c.position(in.Line, in.Column))
	c.total.add(extent{1, len(in.Value)})
	if in.Kind == yaml.ScalarNode {
		out.Kind, out.Text = scalar(in)
		return out, nil
	}
	if depth == MaxDepth {
		return nil, tooDeep(out.Pos)
	}
	c.deepest = max(c.deepest, depth+1)
	if in.Kind == yaml.MappingNode {
		out.Kind = source.Map
		return out, c.fields(out, in.Content, depth+1)
	}
	out.Kind, out.Items = source.List, make([]*source.Node, len(in.Content))
	for i, item := range in.Content {
		var err *Error
		if out.Items[i], err = c.convert(item, depth+1); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (c *converter) fields(out *source.Node, pairs []*yaml.Node, depth int) *Error {
	out.Fields = make([]source.Field, 0, len(pairs)/2)
	var merges []mergeKey
	for ; len(pairs) > 1; pairs = pairs[2:] {
		key, err := c.key(pairs[0], depth)
		if err != nil {
			return err
		}
		value, err := c.convert(pairs[1], depth)
		switch {
		case err != nil:
			return err
		case pairs[0].Tag != "!!merge":
			out.Fields = append(out.Fields, source.Field{
				Key: key, Pos: c.position(pairs[0].Line, pairs[0].Column), Value: value,
			})
		default:
			merges = append(merges, mergeKey{value, len(out.Fields)})
		}
	}
	return c.merge(out, merges)
}

func (c *converter) key(in *yaml.Node, depth int) (string, *Error) {
	if in.Kind == yaml.ScalarNode && in.Anchor == "" {
		c.total.bytes += len(in.Value)
		return in.Value, nil
	}
	key, err := c.convert(in, depth)
	if err != nil {
		return "", err
	}
	if key.Kind == source.Map || key.Kind == source.List {
		return "", &Error{
			Pos:     key.Pos,
			Message: fmt.Sprintf("a key must be text, not %s; quote a value that starts with a bracket", key.Kind),
		}
	}
	return key.Text, nil
}

func scalar(in *yaml.Node) (source.Kind, string) {
	switch in.Tag {
	case "!!null":
		return source.Null, ""
	case "!!bool":
		var truth bool
		if in.Decode(&truth) == nil {
			return source.Bool, fmt.Sprint(truth)
		}
	case "!!binary":
		var text string
		if in.Decode(&text) == nil {
			return source.String, text
		}
	case "!!int", "!!float":
		if isJSONNumber(in.Value) {
			return source.Number, in.Value
		}
		var number float64
		if in.Decode(&number) == nil {
			if literal, err := json.Marshal(number); err == nil {
				return source.Number, string(literal)
			}
		}
	}
	return source.String, in.Value
}
