package parse

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/pkg/source"
)

// batchSize is how much text shares a decoder, which costs as much to set up as a NAD does to parse.
const batchSize = 32 << 10

// YAML yields each document of a file, or its fault. As with kubectl, one
// document's fault hides nothing in the next.
func YAML(file, text string) iter.Seq2[*source.Node, *Error] { return yamlDocuments(file, text, nil) }

func yamlDocuments(file, text string, disputed func(MergeConflict)) iter.Seq2[*source.Node, *Error] {
	return func(yield func(*source.Node, *Error) bool) {
		c := converter{file: file, disputed: disputed}
		if err := checkSize(text, c.position(1, 1)); err != nil {
			yield(nil, err)
			return
		}
		for b := range batches(text) {
			if !c.emit(b, yield) {
				return
			}
		}
	}
}

// batch is whole documents, and what the library made of them.
type batch struct {
	text      string
	documents []*yaml.Node
	failure   error
}

func decodeBatch(text string) batch {
	documents, failure := decodeAll(text)
	return batch{text, documents, failure}
}

// batches decodes the next batch while the caller works on one.
func batches(text string) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		next := make(chan batch, 1)
		decode := func(text string) { next <- decodeBatch(text[:batchEnd(text)]) }
		for decode(text); text != ""; {
			current := <-next
			text = text[len(current.text):]
			if text != "" {
				go decode(text)
			}
			if !yield(current) {
				return
			}
		}
	}
}

func batchEnd(text string) int {
	if len(text) <= batchSize {
		return len(text)
	}
	end := documentEnd(text)
	for end < len(text) {
		longer := end + documentEnd(text[end:])
		if longer > batchSize {
			break
		}
		end = longer
	}
	return end
}

// emit yields a batch's documents and faults, and reports whether to go on.
func (c *converter) emit(b batch, yield func(*source.Node, *Error) bool) bool {
	if b.failure != nil && documentEnd(b.text) < len(b.text) {
		for text := b.text; text != ""; text = text[documentEnd(text):] {
			if !c.emit(decodeBatch(text[:documentEnd(text)]), yield) {
				return false
			}
		}
		return true
	}
	fail := func(err *Error) bool {
		if c.faults++; c.faults > MaxFaults {
			err = &Error{
				err.Pos,
				fmt.Sprintf("more than %d documents are faulty, so the rest is not read; is this a manifest?",
					MaxFaults), true,
			}
		}
		return yield(nil, err) && !err.OverLimit
	}
	if b.failure != nil && !fail(c.syntaxError(b.text, b.failure)) {
		return false
	}
	for _, document := range b.documents {
		clear(c.anchors)
		node, err := c.convert(document.Content[0], 0)
		if err != nil && !fail(err) || err == nil && node.Kind != source.Null && !yield(node, nil) {
			return false
		}
	}
	c.linesBefore += strings.Count(b.text, "\n")
	return true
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
