package sitetable

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

const (
	// maxTitleLines is how many lines with text are searched for the header.
	maxTitleLines = 100
	// maxHeaderSize is how much of each is searched, in bytes.
	maxHeaderSize = 64 << 10
)

// identityColumns are in the order of the fields of site.Device.
var identityColumns = site.DeviceColumns()

// line is the text from the start of a line to the end of the file.
type line struct {
	text string
	pos  source.Position
}

// split reads the row that starts on the line. Each line is read by itself, so a quote in a title harms no other.
func (l line) split(separator rune) row {
	r, _ := newScanner(l.text[:min(len(l.text), maxHeaderSize)], l.pos, separator).next() // No row is no header.
	return r
}

// header is a line that has a cell "site".
type header struct {
	line
	separator rune
	// keys has the site.Key of each cell.
	keys []string
	// known counts the other cells that name an identity or a default, and filled all that have text.
	known, filled int
}

// leadingLines lists the lines among which the header must be, and the separators that they may use.
func leadingLines(file, text string) (lines []line, separators []rune) {
	separators = []rune{',', ';', '\t'}
	for number := 1; text != "" && len(lines) < maxTitleLines; number++ {
		first, rest, _ := strings.Cut(text, "\n")
		hint, isHint := strings.CutPrefix(strings.ToLower(strings.TrimPrefix(first, `"`)), "sep=")
		if isHint && hint != "" && strings.Contains(",;\t|", hint[:1]) {
			// The line often outlives a save with another separator, so it only comes first.
			separators = []rune{rune(hint[0]), ',', ';', '\t'}
		} else if strings.Trim(first, ",;\t \"") != "" {
			lines = append(lines, line{text, source.Position{File: file, Line: number, Column: 1}})
		}
		text = rest
	}
	return lines, separators
}

// findHeader returns nil if no line has a cell "site".
func findHeader(lines []line, separators []rune, defaults map[string]string) (found *header) {
	for _, l := range lines {
		var best *header
		for _, separator := range separators {
			if h := asHeader(l, separator, defaults); h != nil && (best == nil || h.filled > best.filled) {
				best = h
			}
		}
		if best != nil && (found == nil || found.isTitleOf(best)) {
			found = best
		}
		if found != nil && found.known > 0 {
			break
		}
	}
	return found
}

func asHeader(l line, separator rune, defaults map[string]string) *header {
	h := &header{line: l, separator: separator, keys: keysOf(l.split(separator))}
	if !slices.Contains(h.keys, site.NameValue) {
		return nil
	}
	for _, key := range h.keys {
		_, hasDefault := defaults[key]
		if hasDefault && key != site.NameValue || slices.Contains(identityColumns, key) {
			h.known++
		}
		if key != "" {
			h.filled++
		}
	}
	return h
}

// isTitleOf tells a title such as "Site, by region" from a header. If the two share a column, the later line is
// the header of a joined file, and the rows before it must not be lost.
func (h *header) isTitleOf(later *header) bool {
	if slices.ContainsFunc(h.keys, func(key string) bool {
		return key != "" && key != site.NameValue && slices.Contains(later.keys, key)
	}) {
		return false
	}
	// A row could not be wider than its header, nor have "site" for its site.
	return later.known > 0 || later.filled > h.filled || later.separator != h.separator && later.filled > 1 ||
		later.filled > 1 && slices.Index(later.keys, site.NameValue) == slices.Index(h.keys, site.NameValue)
}

// looksLikeRow is true of a line of the title that fills most columns and is no sentence.
// Sorting a whole sheet moves its header down among the rows.
func (h *header) looksLikeRow(l line) bool {
	first, _, _ := strings.Cut(l.text, "\n")
	r := l.split(h.separator)
	if strings.Contains(first, string(h.separator)+" ") || isComment(r.cell(0).Text) || len(r.cells) > len(h.keys) ||
		r.cell(slices.Index(h.keys, site.NameValue)).Text == "" {
		return false
	}
	filled := slices.DeleteFunc(r.cells, func(c Cell) bool { return c.Text == "" })
	return len(filled) > max(1, h.filled/2)
}

// withoutRepeatedTitle is the text from the header on. Where joined files repeat the title, its lines are empty.
func (h *header) withoutRepeatedTitle(first line) string {
	title := strings.TrimSuffix(first.text, h.text)
	names, _, _ := strings.Cut(h.text, "\n")
	return strings.ReplaceAll(h.text, "\n"+title+names, strings.Repeat("\n", 1+strings.Count(title, "\n"))+names)
}

func keysOf(r row) []string {
	keys := make([]string, len(r.cells))
	for i, cell := range r.cells {
		keys[i] = site.Key(cell.Text)
	}
	return keys
}

func isNote(key string) bool { return strings.HasPrefix(key, "#") }

// isComment is false of the store "#12" and of a spreadsheet's "#N/A".
func isComment(text string) bool {
	rest, marked := strings.CutPrefix(text, "#")
	return marked && !isSpreadsheetError(text) && (rest == "" || rest[0] < '0' || rest[0] > '9')
}
