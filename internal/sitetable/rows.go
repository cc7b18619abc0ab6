package sitetable

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/netlayer/netlayer/internal/device/site"
)

// maxNameLength is the longest name of a site, in characters.
const maxNameLength = 128

func (r *reader) readRow(next row) {
	name := next.cell(r.nameAt)
	if !r.checkName(name) {
		return
	}
	sound := r.checkHeaders(name.Text, next)
	cells := make([]Cell, len(r.valueAt))
	for i, at := range r.valueAt {
		cells[i] = next.cell(at)
		sound = r.checkCell(name.Text, at, cells[i]) && sound
	}
	device := r.readDevice(name, next)
	if !sound {
		return
	}
	key := fold(name.Text)
	index, seen := r.sites[key]
	if !seen {
		index, r.sites[key] = len(r.table.Sites), len(r.table.Sites)
		r.table.Sites = append(r.table.Sites, Site{Name: name.Text, Pos: name.Pos, Cells: cells})
	}
	s := &r.table.Sites[index]
	if s.Name != name.Text {
		r.errorf(ruleName, name.Pos, "site %+q differs from %+q on line %d only in letter case, spaces or how its "+
			"accents are stored; spell them alike if they are one site, or rename one",
			name.Text, s.Name, s.Pos.Line)
		return
	}
	if seen {
		r.checkAgreement(s, cells)
	}
	if device != (site.Device{}) {
		s.Devices = append(s.Devices, device)
	}
}

func (r *reader) checkName(name Cell) bool {
	switch {
	case name.Text == "":
		r.errorf(ruleName, name.Pos, "this row has nothing in column %s; name the site in each row, also where the "+
			"spreadsheet has merged cells", r.column(r.nameAt))
	case Unfit(name.Text) != "":
		r.errorf(ruleName, name.Pos, "the site's name %s %s", quoted(name.Text), Unfit(name.Text))
	case utf8.RuneCountInString(name.Text) > maxNameLength:
		r.errorf(ruleName, name.Pos, "the site's name %s is longer than %d characters; shorten it",
			quoted(name.Text), maxNameLength)
	default:
		return true
	}
	return false
}

// checkHeaders finds a filled cell under no header, which often means that the row's cells have slipped.
func (r *reader) checkHeaders(name string, next row) bool {
	for i, cell := range next.cells {
		if cell.Text != "" && (i >= len(r.keys) || r.keys[i] == "") {
			r.errorf(ruleHeader, cell.Pos, "site %s has %s in column %d, which has no header; name the column "+
				"(with a leading # for notes), or put quotes round a cell that holds the separator",
				quoted(name), quoted(cell.Text), i+1)
			return false
		}
	}
	return true
}

func (r *reader) checkCell(name string, at int, cell Cell) bool {
	problem := Unfit(cell.Text)
	if problem != "" {
		r.errorf(ruleCell, cell.Pos, "site %s, column %s: %s %s",
			quoted(name), r.column(at), quoted(cell.Text), problem)
	}
	return problem == ""
}

func (r *reader) checkAgreement(s *Site, cells []Cell) {
	for i, cell := range cells {
		first, standard := s.Cells[i], r.defaults[r.keys[r.valueAt[i]]]
		if cmp.Or(cell.Text, standard) != cmp.Or(first.Text, standard) {
			r.errorf(ruleDisagree, cell.Pos, "site %s, column %s: this row has %s, but line %d has %s; a site's "+
				"devices share its networks, so give its rows the same value", quoted(s.Name), r.column(r.valueAt[i]),
				describe(cell, standard), first.Pos.Line, describe(first, standard))
		}
	}
}

// column names the column at an index of a row.
func (r *reader) column(at int) quoted { return quoted(r.header.cells[at].Text) }

// describe gives the value that a cell stands for.
func describe(cell Cell, standard string) string {
	switch {
	case cell.Text != "":
		return quoted(cell.Text).String()
	case standard != "":
		return "the default " + quoted(standard).String()
	}
	return "no value"
}

// Unfit says what bars a text from any cell, and is empty if nothing does.
func Unfit(text string) string {
	switch i := strings.IndexFunc(text, isControl); {
	case strings.ContainsAny(text, "\n\u2028\u2029"):
		return "has a line break; keep it on one line"
	case !utf8.ValidString(text):
		return "is not UTF-8 text"
	case i >= 0:
		control, _ := utf8.DecodeRuneInString(text[i:])
		return fmt.Sprintf("has the invisible character %U; remove it", control)
	case len(text) > site.MaxValueLength:
		return fmt.Sprintf("is longer than %d bytes; shorten it", site.MaxValueLength)
	case isSpreadsheetError(text):
		return "is a spreadsheet's error; mend the formula and save the table again"
	}
	return ""
}

// isControl leaves the joiners legal, as some scripts spell with them.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && r != '\u200c' && r != '\u200d' && unicode.Is(unicode.Cf, r)
}

func isSpreadsheetError(text string) bool {
	return slices.Contains([]string{
		"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!",
	}, text)
}

// fold is the same for texts that strings.EqualFold or a reader would not tell apart.
func fold(text string) string {
	return strings.ToLower(strings.ToUpper(norm.NFC.String(strings.Join(strings.Fields(text), " "))))
}
