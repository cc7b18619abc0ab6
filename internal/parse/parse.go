// Package parse turns YAML and JSON into values that know their place, within
// limits that keep any input cheap to refuse.
package parse

import (
	"fmt"
	"iter"
	"path/filepath"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

// The limits on input. The error for each one states it.
const (
	// MaxDepth is how deep lists and maps may nest.
	MaxDepth = 200
	// MaxSeparators bounds the values of one file before it is parsed.
	MaxSeparators = 1_000_000
	// MaxAliasValues is how many values the aliases of one file may stand for.
	MaxAliasValues = 250_000
	// MaxAliasBytes is how much text they may stand for.
	MaxAliasBytes = 4 << 20
	// MaxFaults is how many faulty documents one file may have before the rest is given up.
	MaxFaults = 1000
)

// Error is the first fault of a document.
type Error struct {
	Pos source.Position
	// Message says what is wrong, and the cure.
	Message string
	// OverLimit is set when the text may be well formed but passes a limit.
	OverLimit bool
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s", e.Pos, e.Message) }

// IsJSONFile reports whether a file's name promises JSON.
func IsJSONFile(path string) bool { return strings.EqualFold(filepath.Ext(path), ".json") }

// Documents parses text as JSON if its name or its content says so, and else as YAML.
func Documents(name, text string) iter.Seq2[*source.Node, *Error] { return Manifests(name, text, nil) }

// Manifests is Documents for text that kubectl may read too. It calls disputed
// where the two readings differ.
func Manifests(name, text string, disputed func(MergeConflict)) iter.Seq2[*source.Node, *Error] {
	if !IsJSONFile(name) && !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return yamlDocuments(name, text, disputed)
	}
	values, err := JSON(name, text)
	if err != nil && !err.OverLimit && !IsJSONFile(name) {
		return yamlDocuments(name, text, disputed)
	}
	return func(yield func(*source.Node, *Error) bool) {
		for _, value := range values {
			if !yield(value, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// nodes hands out nodes from blocks, which saves work for the allocator and the collector.
type nodes []source.Node

func (free *nodes) at(pos source.Position) *source.Node {
	if len(*free) == 0 {
		*free = make(nodes, 32)
	}
	node := &(*free)[0]
	*free, node.Pos = (*free)[1:], pos
	return node
}

func tooDeep(pos source.Position) *Error {
	return &Error{pos, fmt.Sprintf("values nest more than %d deep; flatten them", MaxDepth), true}
}

// checkSize counts the characters that can bring in a value, since a parser
// needs hundreds of bytes for each value and would notice too late.
func checkSize(text string, pos source.Position) *Error {
	if len(text) <= MaxSeparators {
		return nil
	}
	count := 0
	for i := range len(text) {
		switch text[i] {
		case ',', ':', '[', '{', '?':
			count++
		case '-':
			if i+1 == len(text) || text[i+1] <= ' ' {
				count++
			}
		}
	}
	if count <= MaxSeparators {
		return nil
	}
	return &Error{
		pos,
		fmt.Sprintf("the text has more than %d separators (commas, colons, brackets and list dashes); "+
			"split it into several files", MaxSeparators), true,
	}
}
