package spec

import (
	"bytes"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/netlayer/netlayer/pkg/source"
)

// Limits, far above real use, that keep the reader's time and memory small.
const (
	maxTOMLSize  = 1 << 20
	maxTOMLDepth = 32
)

// ReadTOML reads any TOML file into a tree with positions. The tree is nil if
// the file is not TOML.
func ReadTOML(files *source.Files, path string) (*source.Node, source.Findings) {
	text, findings := files.Read(path)
	if len(findings) > 0 {
		return nil, findings
	}
	if len(text) > maxTOMLSize {
		return nil, source.Findings{ruleTOMLLimit.Errorf(source.Position{File: path},
			"the file is larger than %d MiB; move networks into manifests", maxTOMLSize>>20)}
	}
	return newTOMLDocument(path, text).tree()
}

// tomlDocument turns byte offsets into positions.
type tomlDocument struct {
	path       string
	text       []byte
	lineStarts []int
	// charsBefore counts the characters before each byte, so that a long line is walked only once.
	charsBefore []int32
}

func newTOMLDocument(path string, text []byte) *tomlDocument {
	doc := &tomlDocument{path: path, text: text, lineStarts: []int{0}, charsBefore: make([]int32, len(text)+1)}
	for i, char := range text {
		doc.charsBefore[i+1] = doc.charsBefore[i]
		if utf8.RuneStart(char) {
			doc.charsBefore[i+1]++
		}
		if char == '\n' {
			doc.lineStarts = append(doc.lineStarts, i+1)
		}
	}
	return doc
}

func (d *tomlDocument) position(offset int) source.Position {
	offset = min(max(offset, 0), len(d.text))
	line := sort.SearchInts(d.lineStarts, offset+1)
	return source.Position{
		File: d.path, Line: line, Column: 1 + int(d.charsBefore[offset]-d.charsBefore[d.lineStarts[line-1]]),
	}
}

func (d *tomlDocument) syntaxFinding(offset int, problem string) source.Finding {
	pos := d.position(offset)
	line, _, _ := strings.Cut(string(d.text[d.lineStarts[pos.Line-1]:]), "\n")
	key, value, assigns := strings.Cut(line, "=")
	cure, rest := "", d.text[min(max(offset, 0), len(d.text)):]
	switch value = strings.TrimSpace(value); {
	case strings.ContainsAny(line, "“”‘’„"):
		cure = `; replace the typographic quotes with plain ones (")`
	case strings.Contains(line, "\u00a0"):
		cure = "; replace the no-break space with a plain one"
	case strings.Contains(line, "{{"):
		cure = "; render the template first"
	case bytes.HasPrefix(rest, []byte("${")):
		cure = `; put the ${name} in double quotes, also where it stands for a number`
	case assigns && strings.Contains(problem, "expected '='") && bytes.HasPrefix(rest, []byte("/")):
		cure = "; put the whole key in double quotes, as it has a slash"
	case !assigns && strings.Contains(key, ":"):
		cure = `; TOML writes key = "value", not key: value`
	case strings.Contains(problem, "expected '='") && strings.Contains(value, ":"):
		cure = `; inside { } too, TOML writes key = "value", not key: value`
	case assigns && value != "" && pos.Column > utf8.RuneCountInString(key) &&
		!strings.ContainsAny(strings.ReplaceAll(value, "${", ""), `"'[{`):
		cure = "; put text in double quotes"
	}
	return ruleTOMLSyntax.Errorf(pos, "this is not valid TOML: %s%s", strings.TrimSuffix(problem, "."), cure)
}
