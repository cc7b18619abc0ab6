package report

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/netlayer/netlayer/pkg/source"
)

// A longer line is cut down to this many characters around the finding.
const excerptLength = 160

const (
	bold   = "1"
	red    = "1;31"
	yellow = "1;33"
	faint  = "2"
)

func wantsColor(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func writeText(out *bufio.Writer, color bool, files *source.Files, findings source.Findings) {
	paint := func(style, text string) string {
		if !color {
			return text
		}
		return "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	// Findings come sorted, so a long line is decoded once for all of its own.
	var line []rune
	var decoded source.Position
	for _, f := range findings {
		style := yellow
		if f.Severity == source.Error {
			style = red
		}
		fmt.Fprintf(out, "%s: %s: %s %s\n", paint(bold, Inert(f.Position.String())), paint(style, string(f.Severity)),
			Inert(f.Message), paint(faint, "["+f.Rule+"]"))
		lines := files.Lines(f.File)
		if f.Line < 1 || f.Line > len(lines) {
			continue
		}
		if f.File != decoded.File || f.Line != decoded.Line {
			line, decoded = []rune(lines[f.Line-1]), f.Position
		}
		before, after := excerpt(line, f.Column)
		number := fmt.Sprintf("%5d |", f.Line)
		fmt.Fprintf(out, "%s %s\n", paint(faint, number), Inert(before+after))
		fmt.Fprintf(out, "%s %*s%s\n", paint(faint, fmt.Sprintf("%*s", len(number), "|")), cells(before), "",
			paint(style, "^"))
	}
}

// excerpt returns the printable text on either side of a column.
func excerpt(line []rune, column int) (before, after string) {
	at := min(max(column-1, 0), len(line))
	start := max(0, min(at-excerptLength/2, len(line)-excerptLength))
	end := min(len(line), start+excerptLength)
	printable := func(part []rune) string { return Inert(strings.ReplaceAll(string(part), "\t", "    ")) }
	before, after = printable(line[start:at]), printable(line[at:end])
	if start > 0 {
		before = "…" + before
	}
	if end < len(line) {
		after += "…"
	}
	return before, after
}

// cells is how wide a terminal draws text.
func cells(text string) int {
	total := 0
	for _, char := range text {
		switch kind := width.LookupRune(char).Kind(); {
		case unicode.In(char, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			total += 2
		default:
			total++
		}
	}
	return total
}

// Inert spells out whatever in users' text a terminal or a CI log would act on:
// control and direction characters, and the ##[ that starts a runner's command
// anywhere in a line.
func Inert(text string) string {
	var out strings.Builder
	for _, char := range text {
		if isActive(char) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		} else {
			out.WriteRune(char)
		}
	}
	inert := strings.NewReplacer("##[", `##\[`, "##vso[", `##vso\[`).Replace(out.String())
	if strings.HasPrefix(strings.TrimSpace(inert), "::") {
		return `\` + inert
	}
	return inert
}

func isActive(char rune) bool { return !unicode.IsGraphic(char) }
