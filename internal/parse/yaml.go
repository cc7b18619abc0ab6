package parse

import (
	"errors"
	"io"
	"iter"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/pkg/source"
)

// YAML yields each document of a file, or its fault. Like kubectl, it parses
// the documents apart, so that one's fault hides nothing in the next.
func YAML(file, text string) iter.Seq2[*source.Node, *Error] {
	return func(yield func(*source.Node, *Error) bool) {
		c := converter{file: file}
		for text != "" {
			chunk := text[:documentEnd(text)]
			text = text[len(chunk):]
			nodes, err := c.parse(chunk)
			for _, node := range nodes {
				if node.Kind != source.Null && !yield(node, nil) {
					return
				}
			}
			if err != nil && (!yield(nil, err) || err.OverLimit) {
				return
			}
			c.linesBefore += strings.Count(chunk, "\n")
		}
	}
}

// documentEnd finds the first --- line that has content before it.
func documentEnd(text string) int {
	offset, begun := 0, false
	for line := range strings.Lines(text) {
		if begun && strings.HasPrefix(line, "---") && (len(line) == 3 || isSpace(rune(line[3]))) {
			break
		}
		if !begun {
			content := strings.TrimSpace(line)
			begun = content != "" && content[0] != '#' && content[0] != '%'
		}
		offset += len(line)
	}
	return offset
}

func (c *converter) parse(chunk string) ([]*source.Node, *Error) {
	if err := checkSize(chunk, c.position(1, 1)); err != nil {
		return nil, err
	}
	documents, failure := decodeAll(chunk)
	if failure != nil {
		return nil, c.syntaxError(chunk, failure)
	}
	var nodes []*source.Node
	for _, document := range documents {
		clear(c.anchors)
		node, err := c.convert(document.Content[0], 0)
		if err != nil {
			return nodes, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func decodeAll(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

var yamlFailure = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// maxSearch is the largest document in which a fault is searched for by parsing it again.
const maxSearch = 64 << 10

// syntaxError finds the fault's place. The library tells only a line, often that
// of the enclosing block, so this looks for the shortest text that fails alike.
func (c *converter) syntaxError(chunk string, failure error) *Error {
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
