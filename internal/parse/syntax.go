package parse

import (
	"errors"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"
)

var yamlFailure = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// maxSearch is the largest document in which a fault is searched for by parsing it again.
const maxSearch = 64 << 10

// syntaxError finds the fault's place. The library tells only a line, often that
// of the enclosing block, so this looks for the shortest text that fails alike.
func (c *converter) syntaxError(chunk string, failure error) *Error {
	if err, overLimit := errors.AsType[*Error](failure); overLimit {
		err.Pos = c.position(1, 1)
		return err
	}
	parts := yamlFailure.FindStringSubmatch(failure.Error())
	line, _ := strconv.Atoi(parts[1])
	pos, problem := c.position(min(max(line, 1), 1+strings.Count(chunk, "\n")), 1), parts[2]
	if strings.Contains(problem, "exceeded max depth") {
		return tooDeep(pos)
	}
	if len(chunk) <= maxSearch {
		offset := sort.Search(len(chunk)-1, func(last int) bool {
			// A cut inside a character or an escape would be a fault of its own.
			for last+1 < len(chunk) && (chunk[last] == '\\' || !utf8.RuneStart(chunk[last+1])) {
				last++
			}
			_, err := decodeAll(chunk[:last+1])
			return err != nil && err.Error() == failure.Error()
		})
		pos = (&textCursor{text: chunk, pos: c.position(1, 1)}).at(offset)
		if strings.HasSuffix(strings.TrimRight(chunk[:offset+1], " "), "\t") {
			return &Error{Pos: pos, Message: "YAML does not allow a tab here; indent with spaces"}
		}
	}
	return &Error{Pos: pos, Message: problem + "; " + yamlCure(problem)}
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
