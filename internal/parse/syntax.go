package parse

import (
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/netlayer/netlayer/internal/lazy"
)

var yamlFailure = lazy.Regexp(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// maxSearch is how much of a file's text is searched for faults by parsing it again.
const maxSearch = 256 << 10

// syntaxError finds the fault's place. The library tells only a line, often that
// of the enclosing block, so this looks for the shortest text that fails alike.
func (c *converter) syntaxError(chunk string, failure error) *Error {
	parts := yamlFailure().FindStringSubmatch(failure.Error())
	line, _ := strconv.Atoi(parts[1])
	pos, problem := c.position(min(max(line, 1), 1+strings.Count(chunk, "\n")), 1), parts[2]
	if strings.Contains(problem, "exceeded max depth") {
		return tooDeep(pos)
	}
	if c.searched+len(chunk) <= maxSearch {
		c.searched += len(chunk)
		offset := sort.Search(len(chunk)-1, func(last int) bool {
			// A cut inside a character or an escape would be a fault of its own.
			for last+1 < len(chunk) && (chunk[last] == '\\' || !utf8.RuneStart(chunk[last+1])) {
				last++
			}
			_, err := decodeAll(chunk[:last+1])
			return err != nil && err.Error() == failure.Error()
		})
		pos = (&textCursor{text: chunk, pos: c.position(1, 1)}).at(offset)
		if cause := invisibleCause(chunk, offset); cause != "" {
			return &Error{Pos: pos, Message: cause}
		}
	}
	return &Error{Pos: pos, Message: problem + "; " + yamlCure(problem)}
}

// invisibleCause names what editors and pasting leave at a fault.
func invisibleCause(text string, offset int) string {
	lineStart := strings.LastIndexByte(text[:offset], '\n') + 1
	aboveStart := strings.LastIndexByte(text[:max(lineStart-1, 0)], '\n') + 1
	line, _, _ := strings.Cut(text[lineStart:], "\n")
	switch {
	case strings.HasSuffix(strings.TrimRight(text[:offset+1], " "), "\t"):
		return "a tab is not allowed here; indent with spaces"
	case strings.HasPrefix(line, "```"):
		return "this line is a Markdown fence; remove it"
	case strings.Contains(text[aboveStart:lineStart+len(line)], "\u00a0"):
		return "this line or the one above has a no-break space (U+00A0), as text from a web page often does; " +
			"use a plain space"
	}
	return ""
}

func yamlCure(problem string) string {
	switch {
	case strings.Contains(problem, "tab character"):
		return "indent with spaces"
	case strings.Contains(problem, "unknown anchor"):
		return "define it earlier in the same document, or quote the value"
	case strings.Contains(problem, "end of stream"), strings.Contains(problem, "document indicator"):
		return "close the quotation mark"
	case strings.Contains(problem, "expected ','"):
		return "add the missing comma or closing bracket"
	case strings.Contains(problem, "control characters"):
		return "remove the character"
	case strings.Contains(problem, "escape"):
		return `write a backslash as \\, or use single quotes`
	default:
		return "check the indentation, and quote a value that holds punctuation"
	}
}
