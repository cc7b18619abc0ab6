package parse

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/netlayer/netlayer/pkg/source"
)

// Within yields the documents in a string's content, up to the first fault. Each gap of a template becomes
// a word, so that the rest can be read. While a document is being yielded, the strings in it are placed
// exactly, however often they were quoted.
func (s *Strings) Within(str *source.Node) iter.Seq2[*source.Node, *Error] {
	return func(yield func(*source.Node, *Error) bool) {
		if s.aliasedIn != str.Pos.File {
			s.aliased, s.aliasedIn = extent{}, str.Pos.File
		}
		if err := s.aliased.checkAliased(str.Pos); err != nil {
			yield(nil, err)
			return
		}
		text := maskGaps(str.Text)
		lines, place := strings.Split(text, "\n"), s.content(str, text)
		if s.held == nil {
			s.held = map[*source.Node]*heldCursor{}
		}
		for document, err := range Documents("", text) {
			if err != nil {
				err.Pos = place.inFile(err.Pos)
				yield(nil, err)
				return
			}
			held := s.move(document, place, lines)
			more := yield(document, nil)
			for _, node := range held {
				delete(s.held, node)
			}
			if !more {
				return
			}
		}
	}
}

// move gives a document its places in the file, and returns the strings for which it kept a cursor.
func (s *Strings) move(document *source.Node, place *heldCursor, lines []string) (held []*source.Node) {
	places := map[*source.Position]*source.Node{}
	gatherPlaces(document, places, &s.aliased)
	for _, pos := range inOrder(places) {
		inner := *pos
		*pos = place.inFile(inner)
		// Only a string with a key in it is looked into.
		if node := places[pos]; strings.ContainsAny(node.Str(), ":{") && inner.Line <= len(lines) {
			kept := place.clone()
			start := place.text.offset - place.lineStart
			kept.own = scalarCursor{
				content: node.Text, start: inner, pos: inner,
				rest: lines[inner.Line-1][min(start, len(lines[inner.Line-1])):], below: lines[inner.Line:],
			}
			kept.own.open()
			s.held[node], held = kept, append(held, node)
		}
	}
	return held
}

// heldCursor is the cursor for a string that stands in the content of another.
type heldCursor struct {
	// own walks the string in text, which is the other's content.
	own       scalarCursor
	text      textCursor
	lineStart int
	outer     cursor
}

// content starts a walk of text, each byte of which stands for that of the string.
func (s *Strings) content(str *source.Node, text string) *heldCursor {
	return &heldCursor{text: textCursor{text: text, pos: source.Position{Line: 1, Column: 1}}, outer: s.cursor(str)}
}

func (c *heldCursor) at(offset int) source.Position { return c.inFile(c.own.at(offset)) }

// inFile turns a place in text into one in the file. Places must not decrease.
func (c *heldCursor) inFile(pos source.Position) source.Position {
	for t := &c.text; t.offset < len(t.text) && (t.pos.Compare(pos) < 0 || !utf8.RuneStart(t.text[t.offset])); {
		if t.at(t.offset+1).Column == 1 {
			c.lineStart = t.offset
		}
	}
	return c.outer.at(c.text.offset)
}

func (c *heldCursor) clone() *heldCursor {
	copied := *c
	switch outer := c.outer.(type) {
	case *heldCursor:
		copied.outer = outer.clone()
	case *scalarCursor:
		copied.outer = new(*outer)
	}
	return &copied
}

// gatherPlaces maps each place to its value, which is nil for a key. It counts the values met again.
func gatherPlaces(node *source.Node, places map[*source.Position]*source.Node, again *extent) {
	if places[&node.Pos] != nil {
		again.add(extent{1, len(node.Text)})
	}
	places[&node.Pos] = node
	for _, item := range node.Items {
		gatherPlaces(item, places, again)
	}
	for i := range node.Fields {
		places[&node.Fields[i].Pos] = nil
		gatherPlaces(node.Fields[i].Value, places, again)
	}
}

// inOrder sorts places, as cursors only go forwards.
func inOrder(places map[*source.Position]*source.Node) []*source.Position {
	return slices.SortedFunc(maps.Keys(places), func(a, b *source.Position) int { return a.Compare(*b) })
}
