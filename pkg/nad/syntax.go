package nad

import (
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

func (r *reader) syntaxFinding(err *parse.Error) source.Finding {
	if parse.IsJSONFile(err.Pos.File) {
		return r.parseFinding(err, ruleJSON, "this is not JSON")
	}
	return r.parseFinding(err, ruleYAML, "this is not YAML")
}

// parseFinding reports err under rule, unless a limit or a template is its cause.
func (r *reader) parseFinding(err *parse.Error, rule source.Rule, effect string) source.Finding {
	if err.OverLimit {
		return ruleLimit.Errorf(err.Pos, "%s", err.Message)
	}
	// A template's line often parses, and the next one fails.
	lines := r.files.Lines(err.Pos.File)
	for line := min(err.Pos.Line, len(lines)); line > max(err.Pos.Line-2, 0) && !r.fluxFills; line-- {
		mark, offset := parse.Placeholder(r.maskValues(lines[line-1]))
		if before := lines[line-1][:offset]; mark != "" && (line == err.Pos.Line || strings.TrimSpace(before) == "") {
			return ruleTemplate.Errorf(source.Position{File: err.Pos.File, Line: line, Column: 1 + len([]rune(before))},
				"%s", r.unrendered(err.Pos.File, lines[line-1][offset:offset+len(mark)]))
		}
	}
	return rule.Errorf(err.Pos, "%s: %s", effect, err.Message)
}

// maskValues makes each ${name} of the spec's a number of the same length, which is JSON with or without quotes.
func (r *reader) maskValues(text string) string {
	if r.isValue == nil {
		return text
	}
	return site.Expand(text, func(name string) (string, bool) {
		return strings.Repeat("1", len("${}")+len(name)), r.isValue(name)
	})
}

// lacksQuotes reports whether a ${name} causes the error, as it does inside YAML's { } and [ ].
func (r *reader) lacksQuotes(path, text string, err *parse.Error) bool {
	masked := r.maskValues(text)
	if masked == text {
		return false
	}
	for _, other := range parse.Documents(path, masked) {
		if other != nil && other.Pos.Line == err.Pos.Line {
			return false
		}
	}
	return true
}

const quotesMessage = `a ${name} needs quotes here, as in "${name}"; its place still decides its type`
