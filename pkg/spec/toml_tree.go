package spec

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/netlayer/netlayer/pkg/source"
)

// treeBuilder puts a parser's expressions together into tables. Neither library's
// decoder will do: BurntSushi's drops a dotted key after an array of the same name,
// and go-toml's takes time by the square of a table's keys.
type treeBuilder struct {
	*tomlDocument
	members map[member]*source.Node
	// declared are the tables that a header or braces have opened, and
	// headed the lists that [[headers]] add to.
	declared, headed map[*source.Node]bool
	// fault ends the reading. unfit are the values that JSON cannot hold.
	fault, unfit source.Findings
}

type member struct {
	table *source.Node
	key   string
}

// slot is where a dotted key leads.
type slot struct {
	member
	offset, depth int
}

func (d *tomlDocument) tree() (*source.Node, source.Findings) {
	b := &treeBuilder{
		tomlDocument: d,
		members:      map[member]*source.Node{},
		declared:     map[*source.Node]bool{},
		headed:       map[*source.Node]bool{},
	}
	root := b.newNode(source.Map, 0)
	var parser unstable.Parser
	parser.Reset(d.text)
	table, depth := root, 0
	for b.fault == nil && parser.NextExpression() {
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			b.assign(table, expression, depth)
		} else if at, ok := b.follow(root, expression, 0); ok {
			table, depth = b.open(at, expression.Kind == unstable.ArrayTable), at.depth
		}
	}
	if parseErr, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		b.refuse(d.syntaxFinding(int(parser.Range(parseErr.Highlight).Offset), parseErr.Message))
	}
	if b.fault != nil {
		return nil, b.fault
	}
	return root, b.unfit
}

func (b *treeBuilder) refuse(finding source.Finding) {
	if b.fault == nil {
		b.fault = source.Findings{finding}
	}
}

func (b *treeBuilder) refuseRepeat(at slot) {
	b.refuse(ruleTOMLSyntax.Errorf(b.position(at.offset),
		"this is not valid TOML: %q is already defined on line %d; keep one of the two",
		at.key, b.members[at.member].Pos.Line))
}

func (b *treeBuilder) withinDepth(depth, offset int) bool {
	if depth >= maxTOMLDepth {
		b.refuse(ruleTOMLLimit.Errorf(b.position(offset), "values nest more than %d deep; flatten them", maxTOMLDepth))
	}
	return b.fault == nil
}

func (b *treeBuilder) newNode(kind source.Kind, offset int) *source.Node {
	return &source.Node{Kind: kind, Pos: b.position(offset)}
}

func (b *treeBuilder) put(at slot, value *source.Node) *source.Node {
	b.members[at.member] = value
	at.table.Fields = append(at.table.Fields, source.Field{Key: at.key, Pos: b.position(at.offset), Value: value})
	return value
}

// follow walks an expression's dotted key, and makes the tables on its way.
func (b *treeBuilder) follow(table *source.Node, expression *unstable.Node, depth int) (at slot, ok bool) {
	for parts := expression.Key(); parts.Next() && b.withinDepth(depth, at.offset); {
		depth++
		at = slot{member{table, string(parts.Node().Data)}, int(parts.Node().Raw.Offset), depth}
		switch table = b.members[at.member]; {
		case parts.IsLast():
			return at, true
		case table == nil:
			table = b.put(at, b.newNode(source.Map, at.offset))
		case b.headed[table] && expression.Kind != unstable.KeyValue:
			table = table.Items[len(table.Items)-1]
		case table.Kind != source.Map:
			b.refuseRepeat(at)
		}
	}
	return at, false
}

// open returns the table that a header starts.
func (b *treeBuilder) open(at slot, isListed bool) *source.Node {
	node := b.members[at.member]
	switch {
	case node == nil && isListed:
		node = b.put(at, b.newNode(source.List, at.offset))
		b.headed[node] = true
	case node == nil:
		node = b.put(at, b.newNode(source.Map, at.offset))
	case isListed && !b.headed[node], !isListed && (node.Kind != source.Map || b.declared[node]):
		b.refuseRepeat(at)
	}
	if isListed {
		node.Items = append(node.Items, b.newNode(source.Map, at.offset))
		return node.Items[len(node.Items)-1]
	}
	b.declared[node] = true
	return node
}

func (b *treeBuilder) assign(table *source.Node, expression *unstable.Node, depth int) {
	switch at, ok := b.follow(table, expression, depth); {
	case !ok:
	case b.members[at.member] != nil:
		b.refuseRepeat(at)
	default:
		b.put(at, b.value(expression.Value(), at.offset, at.depth))
	}
}

func (b *treeBuilder) value(in *unstable.Node, offset, depth int) *source.Node {
	// The parser gives arrays no range, so they keep the place of their key.
	if in.Raw.Length > 0 {
		offset = int(in.Raw.Offset)
	}
	out := b.newNode(source.Null, offset)
	switch in.Kind {
	case unstable.String:
		out.Kind, out.Text = source.String, string(in.Data)
	case unstable.Array:
		out.Kind = source.List
		for items := in.Children(); items.Next() && b.withinDepth(depth, offset); {
			out.Items = append(out.Items, b.value(items.Node(), offset, depth+1))
		}
	case unstable.InlineTable:
		out.Kind, b.declared[out] = source.Map, true
		for pairs := in.Children(); pairs.Next() && b.withinDepth(depth, offset); {
			b.assign(out, pairs.Node(), depth)
		}
	default:
		b.decodeLiteral(out, string(in.Data), offset)
	}
	return out
}

// decodeLiteral reads a boolean, a number or a date, of which the parser knows only the extent.
func (b *treeBuilder) decodeLiteral(out *source.Node, literal string, offset int) {
	// Most are plain whole numbers, and a decoder is dear to set up.
	if number, err := strconv.Atoi(literal); err == nil && strconv.Itoa(number) == literal {
		out.Kind, out.Text = source.Number, literal
		return
	}
	var decoded map[string]any
	_, err := toml.Decode("value = "+literal, &decoded)
	if parseErr, ok := errors.AsType[toml.ParseError](err); ok {
		b.refuse(b.syntaxFinding(offset, parseErr.Message))
		return
	}
	switch value := decoded["value"].(type) {
	case bool:
		out.Kind, out.Text = source.Bool, strconv.FormatBool(value)
	case int64:
		out.Kind, out.Text = source.Number, strconv.FormatInt(value, 10)
	case float64:
		if math.IsInf(value, 0) || math.IsNaN(value) {
			b.unfit = append(b.unfit, ruleValueType.Errorf(out.Pos, "JSON has no number %v; write a finite one", value))
			break
		}
		out.Kind, out.Text = source.Number, floatLiteral(value)
	default:
		b.unfit = append(b.unfit,
			ruleValueType.Errorf(out.Pos, "TOML reads this as a date or time; put it in double quotes"))
	}
}

// floatLiteral keeps 10.0 apart from 10, as a plugin's decoder does.
func floatLiteral(value float64) string {
	text := fmt.Sprint(value)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}
