package parse

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/netlayer/netlayer/pkg/source"
)

// Strings looks inside string values, however they are quoted or folded in their file.
type Strings struct {
	files *source.Files
	json  jsonParser
	// The last string's place, so that a file on one long line is walked only once.
	last       source.Position
	lastOffset int
	// held has the cursors of the strings that Within is yielding.
	held map[*source.Node]*heldCursor
	// aliased is what aliases stand for in the strings of the file aliasedIn, which share one limit.
	aliased   extent
	aliasedIn string
}

// NewStrings looks inside the strings of the files that were read.
func NewStrings(files *source.Files) *Strings { return &Strings{files: files} }

// AllowValues lets JSON hold a ${name} with no quotes, if isValue takes the name. It becomes a Number with that text.
func (s *Strings) AllowValues(isValue func(name string) bool) { s.json.isValue = isValue }

// JSON parses the content of a string.
func (s *Strings) JSON(str *source.Node) (*source.Node, *Error) { return s.parseJSON(str, str.Text) }

// parseJSON parses text, each byte of which stands for that of the string.
func (s *Strings) parseJSON(str *source.Node, text string) (*source.Node, *Error) {
	if err := checkSize(text, str.Pos); err != nil {
		return nil, err
	}
	s.json.text, s.json.offset, s.json.place = text, 0, s.cursor(str)
	return s.json.single()
}

// YAML parses the content of a string, such as a patch inside a kustomization.
func (s *Strings) YAML(str *source.Node) ([]*source.Node, *Error) {
	var documents []*source.Node
	var fault *Error
	places := map[*source.Position]*source.Node{}
	for document, err := range Documents("", str.Text) {
		if fault = err; err != nil {
			places[&err.Pos] = nil
			break
		}
		documents = append(documents, document)
		gatherPlaces(document, places, &extent{})
	}
	place := s.content(str, str.Text)
	for _, pos := range inOrder(places) {
		*pos = place.inFile(*pos)
	}
	return documents, fault
}

// At is the place of the character at a byte offset in a string's content. It is
// the string's own place if the file does not spell that content out.
func (s *Strings) At(str *source.Node, offset int) source.Position {
	return s.cursor(str).at(min(offset, len(str.Text)))
}

func (s *Strings) cursor(str *source.Node) cursor {
	if held := s.held[str]; held != nil {
		return held.clone()
	}
	c := &scalarCursor{content: str.Text, start: str.Pos, pos: str.Pos}
	lines := s.files.Lines(str.Pos.File)
	if str.Pos.Line < 1 || str.Pos.Line > len(lines) {
		c.lost = true
		return c
	}
	if s.last.File != str.Pos.File || s.last.Line != str.Pos.Line || s.last.Column > str.Pos.Column {
		s.last, s.lastOffset = source.Position{File: str.Pos.File, Line: str.Pos.Line, Column: 1}, 0
	}
	line := lines[str.Pos.Line-1]
	for ; s.last.Column < str.Pos.Column && s.lastOffset < len(line); s.last.Column++ {
		_, size := utf8.DecodeRuneInString(line[s.lastOffset:])
		s.lastOffset += size
	}
	c.rest, c.below = line[s.lastOffset:], lines[str.Pos.Line:]
	c.open()
	return c
}

// scalarCursor walks a string's content and its spelling in step. The styles of
// YAML differ only in white space and escapes, so the nth other character of
// the one is the nth of the other.
type scalarCursor struct {
	content string
	offset  int
	start   source.Position
	lost    bool
	// inValue says that the offset asked for lies in a variable's value.
	inValue bool

	quote byte
	pos   source.Position
	rest  string
	below []string
}

// open passes an anchor, a tag, and the opening quote or block header.
func (c *scalarCursor) open() {
	for c.skipSpace(); !c.lost; c.skipSpace() {
		switch c.rest[0] {
		case '&', '!':
			c.advance(strings.IndexAny(c.rest+" ", " \t"))
		case '#':
			c.rest = ""
		case '|', '>':
			c.rest = ""
			return
		case '"', '\'':
			c.quote = c.rest[0]
			c.advance(1)
			return
		default:
			return
		}
	}
}

func (c *scalarCursor) at(offset int) source.Position {
	for c.inValue = false; c.offset < offset && !c.lost && !c.inValue; {
		// Most text between two tokens is spelt as it is.
		if ahead := c.content[c.offset:offset]; c.quote == 0 && strings.HasPrefix(c.rest, ahead) {
			c.advance(len(ahead))
			c.offset = offset
			break
		}
		if c.passVariable(offset) {
			continue
		}
		want, size := utf8.DecodeRuneInString(c.content[c.offset:])
		c.offset += size
		if isSpace(want) {
			continue
		}
		got, spelling := c.skipSpace()
		c.lost = c.lost || got != want
		c.advance(spelling)
	}
	if c.skipSpace(); c.lost {
		return c.start
	}
	return c.pos
}

// skipSpace stops at the next character that is not white space, and returns it
// with the length of its spelling.
func (c *scalarCursor) skipSpace() (rune, int) {
	for {
		if c.rest == "" {
			if len(c.below) == 0 {
				c.lost = true
				return 0, 0
			}
			c.rest, c.below = c.below[0], c.below[1:]
			c.pos.Line, c.pos.Column = c.pos.Line+1, 1
			continue
		}
		char, size := c.next()
		if !isSpace(char) {
			return char, size
		}
		c.advance(size)
	}
}

func (c *scalarCursor) next() (rune, int) {
	switch {
	case c.quote == '\'' && strings.HasPrefix(c.rest, "''"):
		return '\'', 2
	case c.quote != '"' || c.rest[0] != '\\':
		return utf8.DecodeRuneInString(c.rest)
	case len(c.rest) == 1: // an escaped line break
		return ' ', 1
	}
	if i := strings.IndexByte("0e \t/N_LP'", c.rest[1]); i >= 0 {
		return []rune("\x00\x1b \t/\u0085\u00a0\u2028\u2029'")[i], 2
	}
	char, _, tail, err := strconv.UnquoteChar(c.rest, '"')
	if err != nil {
		return '\\', 1
	}
	return char, len(c.rest) - len(tail)
}

func (c *scalarCursor) advance(size int) {
	if size == 1 {
		c.pos.Column++
	} else {
		c.pos.Column += utf8.RuneCountInString(c.rest[:size])
	}
	c.rest = c.rest[size:]
}
