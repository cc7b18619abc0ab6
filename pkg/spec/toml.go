package spec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/netlayer/netlayer/pkg/source"
)

// Limits, far above real use, that keep the TOML decoder's time and memory small.
const (
	maxTOMLSize  = 1 << 20
	maxTOMLDepth = 32
)

// ReadTOML reads any TOML file into a tree with positions. The tree is nil if
// the file is not TOML.
func ReadTOML(files *source.Files, path string) (*source.Node, source.Findings) {
	text, findings := files.Read(path)
	if len(findings) > 0 {
		return nil, findings
	}
	if len(text) > maxTOMLSize {
		return nil, source.Findings{ruleTOMLLimit.Errorf(source.Position{File: path}, "the file is larger than %d MiB; move networks into manifests", maxTOMLSize>>20)}
	}
	doc := newTOMLDocument(path, text)
	// The decoder has no positions and no depth limit, so a lighter parser goes first.
	if doc.locate(); len(doc.findings) > 0 {
		return nil, doc.findings
	}
	var values map[string]any
	if _, err := toml.Decode(string(text), &values); err != nil {
		return nil, source.Findings{doc.syntaxError(err)}
	}
	return doc.node(values, &doc.root), doc.findings
}

// place mirrors the document's structure with the byte offsets of its parts.
type place struct {
	key, value int
	fields     map[string]*place
	items      []*place
}

func (p *place) field(name string, offset int) *place {
	if p.fields[name] == nil {
		if p.fields == nil {
			p.fields = map[string]*place{}
		}
		p.fields[name] = &place{key: offset, value: offset}
	}
	return p.fields[name]
}

func (p *place) item(index, offset int) *place {
	for len(p.items) <= index {
		p.items = append(p.items, &place{key: offset, value: offset})
	}
	return p.items[index]
}

type tomlDocument struct {
	path       string
	text       []byte
	lineStarts []int
	root       place
	findings   source.Findings
}

func newTOMLDocument(path string, text []byte) *tomlDocument {
	doc := &tomlDocument{path: path, text: text}
	offset := 0
	for line := range bytes.SplitAfterSeq(text, []byte("\n")) {
		doc.lineStarts = append(doc.lineStarts, offset)
		offset += len(line)
	}
	return doc
}

func (d *tomlDocument) position(offset int) source.Position {
	offset = min(max(offset, 0), len(d.text))
	line := sort.SearchInts(d.lineStarts, offset+1)
	return source.Position{File: d.path, Line: line, Column: 1 + utf8.RuneCount(d.text[d.lineStarts[line-1]:offset])}
}

func (d *tomlDocument) locate() {
	var parser unstable.Parser
	parser.Reset(d.text)
	table, depth := &d.root, 0
	for parser.NextExpression() && len(d.findings) == 0 {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.KeyValue:
			d.locateKeyValue(table, expression, depth)
		case unstable.Table:
			table, depth, _ = d.locateKey(&d.root, expression, 0)
		case unstable.ArrayTable:
			var offset int
			table, depth, offset = d.locateKey(&d.root, expression, 0)
			table = table.item(len(table.items), offset)
		}
	}
	if parseErr, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		offset := int(parser.Range(parseErr.Highlight).Offset)
		d.findings = append(d.findings, d.syntaxFinding(offset, parseErr.Message))
	}
}

// locateKey follows a dotted key, and returns the depth and offset of its last part too.
func (d *tomlDocument) locateKey(from *place, expression *unstable.Node, depth int) (*place, int, int) {
	offset := 0
	for parts := expression.Key(); parts.Next() && d.withinDepth(depth, offset); depth++ {
		if len(from.items) > 0 && offset > 0 {
			from = from.items[len(from.items)-1]
		}
		offset = int(parts.Node().Raw.Offset)
		from = from.field(string(parts.Node().Data), offset)
	}
	return from, depth, offset
}

func (d *tomlDocument) locateKeyValue(table *place, expression *unstable.Node, depth int) {
	field, depth, _ := d.locateKey(table, expression, depth)
	d.locateValue(field, expression.Value(), depth)
}

func (d *tomlDocument) locateValue(at *place, value *unstable.Node, depth int) {
	// The parser gives arrays no range, so they keep the place of their key.
	if value.Raw.Length > 0 {
		at.value = int(value.Raw.Offset)
	}
	for children := value.Children(); children.Next() && d.withinDepth(depth, at.value); {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			d.locateKeyValue(at, child, depth)
		} else {
			d.locateValue(at.item(len(at.items), at.value), child, depth+1)
		}
	}
}

func (d *tomlDocument) withinDepth(depth, offset int) bool {
	if depth >= maxTOMLDepth && len(d.findings) == 0 {
		d.findings = append(d.findings, ruleTOMLLimit.Errorf(d.position(offset), "values nest more than %d deep; flatten them", maxTOMLDepth))
	}
	return len(d.findings) == 0
}

func (d *tomlDocument) syntaxError(err error) source.Finding {
	if parseErr, ok := errors.AsType[toml.ParseError](err); ok {
		return d.syntaxFinding(parseErr.Position.Start, parseErr.Message)
	}
	return d.syntaxFinding(0, err.Error())
}

func (d *tomlDocument) syntaxFinding(offset int, problem string) source.Finding {
	pos := d.position(offset)
	line, _, _ := strings.Cut(string(d.text[d.lineStarts[pos.Line-1]:]), "\n")
	key, value, assigns := strings.Cut(line, "=")
	cure := ""
	switch value = strings.TrimSpace(value); {
	case strings.ContainsAny(line, "“”‘’„"):
		cure = `; replace the typographic quotes with plain ones (")`
	case strings.Contains(line, "\u00a0"):
		cure = "; replace the no-break space with a plain one"
	case strings.Contains(line, "{{"):
		cure = "; render the template first"
	case !assigns && strings.Contains(key, ":"):
		cure = `; TOML writes key = "value", not key: value`
	case strings.Contains(problem, "expected '='") && strings.Contains(value, ":"):
		cure = `; inside { } too, TOML writes key = "value", not key: value`
	case assigns && value != "" && pos.Column > utf8.RuneCountInString(key) && !strings.ContainsAny(value, `"'[{`):
		cure = "; put text in double quotes"
	}
	return ruleTOMLSyntax.Errorf(pos, "this is not valid TOML: %s%s", strings.TrimSuffix(problem, "."), cure)
}

// node joins one of the decoder's untyped values with its place.
func (d *tomlDocument) node(value any, at *place) *source.Node {
	node := &source.Node{Pos: d.position(at.value)}
	switch value := value.(type) {
	case string:
		node.Kind, node.Text = source.String, value
	case bool:
		node.Kind, node.Text = source.Bool, strconv.FormatBool(value)
	case int64:
		node.Kind, node.Text = source.Number, strconv.FormatInt(value, 10)
	case float64:
		if math.IsInf(value, 0) || math.IsNaN(value) {
			d.findings = append(d.findings, ruleValueType.Errorf(node.Pos, "JSON has no number %v; write a finite one", value))
			break
		}
		node.Kind, node.Text = source.Number, floatLiteral(value)
	case []any:
		addItems(d, node, value, at)
	case []map[string]any:
		addItems(d, node, value, at)
	case map[string]any:
		node.Kind = source.Map
		for key, item := range value {
			field := at.field(key, at.value)
			node.Fields = append(node.Fields, source.Field{Key: key, Pos: d.position(field.key), Value: d.node(item, field)})
		}
		slices.SortFunc(node.Fields, func(a, b source.Field) int { return a.Pos.Compare(b.Pos) })
	default:
		d.findings = append(d.findings, ruleValueType.Errorf(node.Pos, "TOML reads this as a date or time; put it in double quotes"))
	}
	return node
}

func addItems[T any](d *tomlDocument, list *source.Node, items []T, at *place) {
	list.Kind = source.List
	for i, item := range items {
		list.Items = append(list.Items, d.node(item, at.item(i, at.value)))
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
