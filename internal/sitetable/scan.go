package sitetable

import (
	"encoding/csv"
	"errors"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/netlayer/netlayer/pkg/source"
)

// maxRowSize bounds the memory that one row takes, in bytes of text.
const maxRowSize = 1 << 20

var (
	errQuote   = errors.New("a quote is not closed")
	errLongRow = errors.New("the row is too long")
)

// row is a record's cells, without the empty ones at its end.
type row struct {
	cells []Cell
	// start and end are the places of its first and last cell, empty or not.
	start, end source.Position
}

// cell is empty past the end of a short row, and for the index -1 of a column that the table lacks.
func (r row) cell(i int) Cell {
	if i < 0 || i >= len(r.cells) {
		return Cell{Pos: r.end}
	}
	return r.cells[i]
}

// scanner splits text into rows, and gives each cell its place in characters.
type scanner struct {
	csv   *csv.Reader
	input *io.LimitedReader
	// firstLine is the line of the file on which the text starts.
	firstLine int
	// rest is the text from pos on, which is taken bytes into its line.
	rest  string
	pos   source.Position
	taken int
}

func newScanner(text string, start source.Position, separator rune) *scanner {
	s := &scanner{input: &io.LimitedReader{R: strings.NewReader(text)}, firstLine: start.Line, rest: text, pos: start}
	s.csv = csv.NewReader(s.input)
	s.csv.Comma, s.csv.FieldsPerRecord, s.csv.ReuseRecord = separator, -1, true
	// People type 19" rack. The other mistakes that this lets through are caught by isClosed.
	s.csv.LazyQuotes = true
	// The reader would trim tabs too, and with them the empty cells.
	s.csv.TrimLeadingSpace = !unicode.IsSpace(separator)
	return s
}

// next returns a row, io.EOF, or an error whose place is s.pos.
func (s *scanner) next() (row, error) {
	s.input.N = maxRowSize
	fields, err := s.csv.Read()
	if err != nil && s.input.N > 0 {
		return row{}, err
	}
	var r row
	filled := len(fields)
	for filled > 0 && trim(fields[filled-1]) == "" {
		filled--
	}
	// One cell past the limit is enough to report it.
	r.cells = make([]Cell, 0, min(filled, maxColumns+1))
	for i, field := range fields {
		s.moveTo(s.csv.FieldPos(i))
		if strings.HasPrefix(s.rest, `"`) && !isClosed(s.rest, field) {
			return row{}, errQuote
		}
		if i == 0 {
			r.start = s.pos
		}
		if i < filled && (i < maxColumns || i == filled-1) {
			r.cells = append(r.cells, Cell{trim(field), s.pos})
		}
	}
	if r.end = s.pos; s.input.N == 0 {
		return row{}, errLongRow
	}
	return r, nil
}

// moveTo goes forward to a line and byte column of the CSV reader's.
func (s *scanner) moveTo(line, column int) {
	for s.pos.Line < s.firstLine+line-1 {
		_, s.rest, _ = strings.Cut(s.rest, "\n")
		s.pos.Line, s.pos.Column, s.taken = s.pos.Line+1, 1, 0
	}
	step := min(max(column-1-s.taken, 0), len(s.rest))
	s.pos.Column += utf8.RuneCountInString(s.rest[:step])
	s.rest, s.taken = s.rest[step:], s.taken+step
}

// isClosed is true if text starts with the field in proper quotes. Otherwise the field has swallowed what follows it.
func isClosed(text, field string) bool {
	return strings.HasPrefix(text, `"`+strings.ReplaceAll(field, `"`, `""`)+`"`)
}

// trim drops spaces and the invisible marks that come along with pasted text.
func trim(field string) string {
	field = strings.TrimFunc(field, func(r rune) bool {
		return unicode.IsSpace(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
	})
	// Exports write ="0123", so that a spreadsheet keeps the zero.
	inner, isText := strings.CutPrefix(field, `="`)
	if isText && inner != "" && strings.Index(inner, `"`) == len(inner)-1 {
		return trim(inner[:len(inner)-1])
	}
	return field
}
