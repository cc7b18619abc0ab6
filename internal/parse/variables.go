package parse

import "strings"

// anchorLength is how much of what follows a variable must match, to tell where its value ends.
const anchorLength = 24

// passVariable steps over a ${name} of the spelling in whose place the content has a value. It reports false if
// there is none here. Offsets within the value keep the variable's place.
func (c *scalarCursor) passVariable(offset int) bool {
	c.skipSpace()
	end := variableEnd(c.rest)
	if c.lost || end == 0 || strings.HasPrefix(strings.TrimLeft(c.content[c.offset:], " \t\n"), c.rest[:end]) {
		return false
	}
	after := *c
	after.advance(end)
	after.offset = c.offset + after.findAnchor(c.content[c.offset:])
	if after.offset > offset {
		c.inValue = true
	} else {
		*c = after
	}
	return true
}

func variableEnd(spelling string) int {
	if !strings.HasPrefix(spelling, "${") {
		return 0
	}
	depth := 0
	for i := range len(spelling) {
		switch spelling[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// findAnchor gives the first offset at which content goes on as the spelling does.
func (c *scalarCursor) findAnchor(content string) int {
	for start := range content {
		ahead, matched := *c, 0
		for _, want := range content[start:] {
			if isSpace(want) {
				continue
			}
			got, spelling := ahead.skipSpace()
			if matched == anchorLength || variableEnd(ahead.rest) > 0 {
				return start
			}
			if matched++; got != want {
				matched = -1
				break
			}
			ahead.advance(spelling)
		}
		if matched >= 0 {
			return start
		}
	}
	return len(content)
}
