package parse

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/netlayer/netlayer/pkg/source"
)

// JSON parses a file of JSON values, one after another as kubectl takes them.
// It returns the values before the first fault too.
func JSON(file, text string) ([]*source.Node, *Error) {
	if err := checkSize(text, source.Position{File: file, Line: 1, Column: 1}); err != nil {
		return nil, err
	}
	p := jsonParser{text: text, place: &textCursor{text: text, pos: source.Position{File: file, Line: 1, Column: 1}}}
	var values []*source.Node
	for p.skipSpace(); p.offset < len(text); p.skipSpace() {
		value, err := p.value(0)
		if err != nil {
			return values, err
		}
		values = append(values, value)
		// The byte order mark of a file that was joined to one with no last line end.
		if strings.HasPrefix(text[p.offset:], "\ufeff") {
			p.offset += len("\ufeff")
		}
	}
	return values, nil
}

// A cursor gives the place of each byte offset. Offsets must not decrease.
type cursor interface {
	at(offset int) source.Position
}

// textCursor is the cursor for text that stands in its file as it is.
type textCursor struct {
	text   string
	offset int
	pos    source.Position
}

func (c *textCursor) at(offset int) source.Position {
	for ; c.offset < offset; c.offset++ {
		if char := c.text[c.offset]; char == '\n' {
			c.pos.Line, c.pos.Column = c.pos.Line+1, 1
		} else if utf8.RuneStart(char) {
			c.pos.Column++
		}
	}
	return c.pos
}

// jsonParser accepts what encoding/json accepts. That package can tell neither
// where a value is nor which mistake was made.
type jsonParser struct {
	text   string
	offset int
	place  cursor
	nodes  nodes
	// isValue, if set, allows a ${name} with no quotes.
	isValue func(name string) bool
	// The members of open lists and maps wait here, to be copied out at their final size.
	items  []*source.Node
	fields []source.Field
}

// single parses text that must hold exactly one value.
func (p *jsonParser) single() (*source.Node, *Error) {
	value, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if p.skipSpace(); p.offset < len(p.text) {
		return nil, p.unexpected("nothing more, as the value is complete; look for a closing bracket too many")
	}
	return value, nil
}

func (p *jsonParser) value(depth int) (*source.Node, *Error) {
	p.skipSpace()
	if p.offset == len(p.text) {
		return nil, p.unexpected("a value")
	}
	node := p.nodes.at(p.place.at(p.offset))
	var err *Error
	switch char := p.peek(); {
	case char == '"':
		node.Kind = source.String
		node.Text, err = p.quoted()
	case char != '{' && char != '[':
		err = p.literal(node)
	case depth == MaxDepth:
		err = tooDeep(node.Pos)
	case char == '{':
		err = p.object(node, depth+1)
	default:
		err = p.list(node, depth+1)
	}
	return node, err
}

func (p *jsonParser) object(node *source.Node, depth int) *Error {
	first := len(p.fields)
	err := p.members(node, '}', func() *Error {
		if p.peek() != '"' {
			return p.unexpected("a key in double quotes")
		}
		pos := p.place.at(p.offset)
		key, err := p.quoted()
		if err != nil {
			return err
		}
		if p.skipSpace(); p.peek() != ':' {
			return p.unexpected("a colon after the key")
		}
		p.offset++
		value, err := p.value(depth)
		p.fields = append(p.fields, source.Field{Key: key, Pos: pos, Value: value})
		return err
	})
	node.Kind, node.Fields = source.Map, append(node.Fields, p.fields[first:]...)
	p.fields = p.fields[:first]
	return err
}

func (p *jsonParser) list(node *source.Node, depth int) *Error {
	first := len(p.items)
	err := p.members(node, ']', func() *Error {
		item, err := p.value(depth)
		p.items = append(p.items, item)
		return err
	})
	node.Kind, node.Items = source.List, append(node.Items, p.items[first:]...)
	p.items = p.items[:first]
	return err
}

// members calls member for each entry between the bracket at the offset and closer.
func (p *jsonParser) members(node *source.Node, closer byte, member func() *Error) *Error {
	p.offset++
	for p.skipSpace(); p.peek() != closer; {
		if err := member(); err != nil {
			return err
		}
		if p.skipSpace(); p.peek() == closer {
			break
		}
		if p.peek() != ',' {
			return p.unexpected(fmt.Sprintf("a comma, or the %c that closes the bracket on line %d",
				closer, node.Pos.Line))
		}
		comma := p.offset
		p.offset++
		if p.skipSpace(); p.peek() == closer {
			return p.fault(comma, "JSON allows no comma before %c; remove it", closer)
		}
	}
	p.offset++
	return nil
}

func (p *jsonParser) quoted() (string, *Error) {
	start, escaped := p.offset, false
	for p.offset++; p.offset < len(p.text) && p.peek() != '\n'; p.offset++ {
		switch char := p.peek(); {
		case char == '"':
			p.offset++
			if !escaped {
				return p.text[start+1 : p.offset-1], nil
			}
			var text string
			if json.Unmarshal([]byte(p.text[start:p.offset]), &text) != nil {
				return "", p.fault(start, `the string has an escape that JSON lacks; write a backslash as \\`)
			}
			return text, nil
		case char == '\\' && p.offset+1 < len(p.text):
			escaped = true
			p.offset++
		case char < ' ':
			return "", p.fault(start, `the string holds the control character %U; remove it or write it as \u%04x`,
				char, char)
		}
	}
	if strings.ContainsAny(p.text[start:p.offset], "“”") {
		return "", p.fault(start, `the string ends in a typographic quotation mark; use "`)
	}
	return "", p.fault(start, `the string is never closed; add the missing "`)
}

func (p *jsonParser) literal(node *source.Node) *Error {
	switch word, placeholder := p.word(), p.placeholder(); {
	case placeholder != "":
		node.Kind, node.Text = source.Number, placeholder
	case word == "null":
		p.offset += len(word)
		return nil
	case word == "true" || word == "false":
		node.Kind, node.Text = source.Bool, word
	case isJSONNumber(word):
		node.Kind, node.Text = source.Number, word
	default:
		return p.unexpected(
			"a value (text goes in double quotes; true, false and null in lower case; numbers without leading zeros)")
	}
	p.offset += len(node.Text)
	return nil
}

// placeholder is the allowed ${name} at the offset, if there is one.
func (p *jsonParser) placeholder() string {
	if rest, opened := strings.CutPrefix(p.text[p.offset:], "${"); opened && p.isValue != nil {
		if name, _, closed := strings.Cut(rest, "}"); closed && p.isValue(name) {
			return "${" + name + "}"
		}
	}
	return ""
}

func isJSONNumber(text string) bool {
	return strings.IndexAny(text, "-0123456789") == 0 && json.Valid([]byte(text))
}

// word is the run of unquoted text at the offset.
func (p *jsonParser) word() string {
	rest := p.text[p.offset:]
	if end := strings.IndexAny(rest, " \t\r\n,:[]{}\""); end >= 0 {
		return rest[:end]
	}
	return rest
}

func (p *jsonParser) peek() byte {
	if p.offset < len(p.text) {
		return p.text[p.offset]
	}
	return 0
}

func (p *jsonParser) skipSpace() {
	for p.offset < len(p.text) && isSpace(rune(p.text[p.offset])) {
		p.offset++
	}
}

func isSpace(char rune) bool { return char == ' ' || char == '\n' || char == '\t' || char == '\r' }

// unexpected names the usual mistakes, and otherwise says what should be at the offset.
func (p *jsonParser) unexpected(want string) *Error {
	rest := p.text[p.offset:]
	char, size := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		last := strings.TrimRightFunc(p.text, isSpace)
		_, size := utf8.DecodeLastRuneInString(last)
		return p.fault(len(last)-size, "the text ends here; expected %s", want)
	case (strings.HasPrefix(rest, "'{") || strings.HasPrefix(rest, "'[")) && strings.TrimSpace(p.text[:p.offset]) == "":
		return p.fault(p.offset,
			"the quotes around the JSON are part of the text here, as after YAML's | or >; remove them")
	case strings.ContainsRune("“”„‘’«»'`", char):
		return p.fault(p.offset, `%c is not JSON's quotation mark; use "`, char)
	case char == '#' || strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "/*"):
		return p.fault(p.offset, "JSON has no comments; remove this one")
	case char == '"':
		return p.fault(p.offset, "found a string; expected %s", want)
	}
	return p.fault(p.offset, "found %.40q; expected %s", rest[:max(size, len(p.word()))], want)
}

func (p *jsonParser) fault(offset int, format string, args ...any) *Error {
	return &Error{Pos: p.place.at(offset), Message: fmt.Sprintf(format, args...)}
}
