package sitetable

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

// The limits of a table. maxValues counts empty cells too, as each takes memory.
const (
	maxRows    = 100_000
	maxColumns = 256
	maxValues  = 2_000_000
)

// Read reads the table at path. The defaults are by site.Key. The table is nil if nothing can be made of the file,
// and otherwise has the rows that are sound.
func Read(files *source.Files, path string, defaults map[string]string) (*Table, source.Findings) {
	text, findings := files.Read(path)
	if len(findings) > 0 {
		if isWorkbook(path) {
			return nil, source.Findings{ruleFormat.Errorf(source.Position{File: path},
				`this is a workbook such as .xlsx or .ods, not text; save the sheet as "CSV UTF-8" and name that file`)}
		}
		// A spreadsheet's plain "CSV" is in the system's code page.
		findings = slices.Clone(findings)
		findings[0].Message = strings.Replace(findings[0].Message, "the file as UTF-8", `the sheet as "CSV UTF-8"`, 1)
		return nil, findings
	}
	r := &reader{
		table: &Table{File: path}, defaults: defaults,
		sites: map[string]int{}, listed: map[identity]Cell{}, bareRows: map[string]int{},
	}
	if !r.read(string(text)) {
		return nil, r.result()
	}
	return r.table, r.result()
}

// isWorkbook knows the first bytes of a zip archive and of Excel's older format.
func isWorkbook(path string) bool {
	// Opening a pipe again would wait for ever.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, err = io.ReadFull(file, magic[:])
	return err == nil && slices.Contains([]string{"PK\x03\x04", "\xd0\xcf\x11\xe0"}, string(magic[:]))
}

// reader gathers rows into a table.
type reader struct {
	report
	table    *Table
	defaults map[string]string

	// header is the row as written, and keys has the site.Key of each of its cells.
	header row
	keys   []string
	// The index in a row of the site, of each of identityColumns or -1, and of each of the table's Columns.
	nameAt              int
	identityAt, valueAt []int

	// sites has the index of each site, by its folded name.
	sites map[string]int
	// listed has the first cell with each identity.
	listed map[identity]Cell
	// bare are the site cells of the rows that have no identity, and bareRows their lines, by their text.
	bare     []Cell
	bareRows map[string]int
}

func (r *reader) read(text string) (usable bool) {
	lines, separators := leadingLines(r.table.File, text)
	h := findHeader(lines, separators, r.defaults)
	if h == nil {
		r.reportNoHeader(lines)
		return false
	}
	for _, l := range lines {
		if l.pos.Line < h.pos.Line && h.looksLikeRow(l) {
			r.warnf(ruleSkipped, l.pos, "this line looks like a row, but is above the header on line %d and so is "+
				"skipped; move it below the header, or start it with \"# \"", h.pos.Line)
		}
	}
	s := newScanner(h.withoutRepeatedTitle(lines[0]), h.pos, h.separator)
	for rows := 0; ; {
		next, err := s.next()
		switch {
		case errors.Is(err, io.EOF):
			r.finish(rows)
			return true
		case errors.Is(err, errQuote):
			r.errorf(ruleFormat, s.pos, "the quote that opens this cell is not closed right before a separator or the "+
				`line's end, so the rest of the table cannot be read; close it there, and write a quote inside as ""`)
			return r.keys != nil
		case err != nil:
			r.errorf(ruleTooLarge, s.pos, "the row is longer than %d MiB; is this file the table?", maxRowSize>>20)
			return false
		case len(next.cells) > maxColumns:
			r.errorf(ruleTooLarge, next.cells[maxColumns].Pos, "the table has more than %d columns; remove those that "+
				"the spec does not use", maxColumns)
			return false
		case r.keys == nil:
			r.readHeader(next)
		case r.isComment(next):
			if first := next.cells[0]; strings.Trim(first.Text, "#") != "" && !strings.Contains(first.Text, "# ") {
				r.warnf(ruleSkipped, first.Pos, "this row starts with %s, and so is skipped as a comment; put a space "+
					"after the # if it is one, or else remove the #", quoted(first.Text))
			}
		case r.isSkipped(next):
		case r.isOtherHeader(next):
			r.errorf(ruleHeader, next.start, "this header differs from the one on line %d, so the rows below it "+
				"cannot be read; give joined tables the same columns in the same order, or remove a title that reads "+
				"as a header", r.header.start.Line)
			return true
		case rows == maxRows || (rows+1)*len(r.valueAt) > maxValues:
			r.errorf(ruleTooLarge, next.start, "the table has more than %d rows, the most for its %d columns; "+
				"split the fleet between specs", rows, len(r.keys))
			return false
		default:
			rows++
			r.readRow(next)
		}
	}
}

func (r *reader) reportNoHeader(lines []line) {
	if len(lines) == 0 {
		r.errorf(ruleEmpty, source.Position{File: r.table.File},
			`the table is empty; write a header such as "site,hostname,vlan", and a row for each device`)
		return
	}
	first, _, _ := strings.Cut(lines[0].text, "\n")
	r.errorf(ruleFormat, lines[0].pos, `no header has a column "site", and the file starts with %s; call the column `+
		`that names each site "site", and separate columns with commas, semicolons or tabs`, quoted(first))
}

func (r *reader) readHeader(header row) {
	r.header, r.keys = header, keysOf(header)
	r.nameAt = slices.Index(r.keys, site.NameValue)
	for _, key := range identityColumns {
		r.identityAt = append(r.identityAt, slices.Index(r.keys, key))
	}
	for i, key := range r.keys {
		// A spreadsheet wraps a long header with a line break.
		cell := &header.cells[i]
		cell.Text = strings.Join(strings.Fields(cell.Text), " ")
		first := slices.Index(r.keys, key)
		switch {
		case key == "" || isNote(key):
		case first < i:
			r.errorf(ruleHeader, cell.Pos,
				"column %d, %s, repeats column %d, %s; remove one, or start its header with #",
				i+1, quoted(cell.Text), first+1, quoted(header.cells[first].Text))
		case Unfit(cell.Text) != "":
			r.errorf(ruleCell, cell.Pos, "the header %s %s", quoted(cell.Text), Unfit(cell.Text))
		case i != r.nameAt && !slices.Contains(r.identityAt, i):
			r.valueAt = append(r.valueAt, i)
			r.table.Columns = append(r.table.Columns, Column{cell.Text, cell.Pos})
		}
	}
}

// isComment is false where the first column holds values or notes, which may start with anything.
func (r *reader) isComment(next row) bool {
	return isComment(next.cell(0).Text) && (r.nameAt == 0 || slices.Contains(r.identityAt, 0))
}

// isSkipped is true of a row with nothing but notes, and of what starts the next of several joined files.
func (r *reader) isSkipped(next row) bool {
	first := next.cell(0).Text
	if len(next.cells) == 1 && len(first) <= len("sep=;") && strings.HasPrefix(first, "sep=") {
		return true
	}
	for i, cell := range next.cells {
		if cell.Text != "" && (i >= len(r.keys) || !isNote(r.keys[i])) {
			return site.Key(next.cell(r.nameAt).Text) == site.NameValue && slices.Equal(keysOf(next), r.keys)
		}
	}
	return true
}

// isOtherHeader is true of a row that has "site" for its site, or beside the name of another column.
func (r *reader) isOtherHeader(next row) bool {
	at := slices.IndexFunc(next.cells, func(c Cell) bool { return strings.EqualFold(c.Text, site.NameValue) })
	if at < 0 || at == r.nameAt {
		return at >= 0
	}
	other := site.Key(next.cell(r.nameAt).Text)
	return other != "" && slices.Contains(r.keys, other)
}

func (r *reader) finish(rows int) {
	if rows == 0 {
		r.errorf(ruleEmpty, r.header.start, "the table has no site; add a row for each device below this header")
	}
	if len(r.listed) == 0 {
		return
	}
	for _, name := range r.bare {
		r.warnf(ruleNoIdentity, name.Pos, "this row of site %s has no hostname, serial or mac, so no device finds it; "+
			"fill one in, or name the site in the device's site file", quoted(name.Text))
	}
}
