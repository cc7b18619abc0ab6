package parse

import (
	"strings"

	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/pkg/source"
)

// A gap is what the holder of an object may yet fill in. That takes more forms than Placeholder knows,
// such as OpenShift's ${{X}}, Tekton's $(x), a script's $X and a value that SOPS encrypted.
var gap = lazy.Regexp(`\$?\{\{[^{}\n]*\}\}|\{%[^{}\n]*%\}|<%[^%\n]*%>|\$\{[^{}\n]*\}|\$\([^()\n]*\)|\$[A-Za-z_]\w*|` +
	`ENC\[[^\[\]\n]*\]`)

// control is a line that only starts or ends a condition or loop. An else is none, as both branches cannot stand.
var control = lazy.Regexp(`(?m)^ *\{[{%]-? *(?:if|range|with|for|end|endif|endfor)\b[^{}\n]*\}\}? *$`)

var gapStarts = []string{"$", "{{", "{%", "<%", "ENC["}

// HasGap reports whether text is a template, or was one before it was read by Within or JSONWithGaps.
func HasGap(text string) bool {
	for _, start := range gapStarts {
		if strings.Contains(text, start) {
			return true
		}
	}
	return false
}

// maskGaps makes each gap a $word of the same length, which YAML takes anywhere. Unlike gaps stay unlike.
func maskGaps(text string) string {
	if !HasGap(text) {
		return text
	}
	// To YAML this is a comment, and in a block of text it is still a gap.
	text = control().ReplaceAllStringFunc(text, func(line string) string {
		written := strings.TrimLeft(line, " ")
		return line[:len(line)-len(written)] + "#" + asWord(written[1:])
	})
	return gap().ReplaceAllStringFunc(text, asWord)
}

func asWord(written string) string {
	word := []byte(written)
	for i, char := range word {
		if lower := char | 0x20; (lower < 'a' || lower > 'z') && (char < '0' || char > '9') {
			word[i] = '_'
		}
	}
	word[0] = '$'
	return string(word)
}

// JSONWithGaps is JSON for a template. A gap with no quotes becomes a string.
func (s *Strings) JSONWithGaps(str *source.Node) (*source.Node, *Error) {
	text := []byte(maskGaps(str.Text))
	quoted := false
	for i := 0; i < len(text); i++ {
		switch char := text[i]; {
		case char == '\\':
			i++
		case char == '"':
			quoted = !quoted
		case char == '$' && !quoted:
			end := i
			for end < len(text) && strings.IndexByte(",]} \t\n\"", text[end]) < 0 {
				end++
			}
			if end-i >= len(`"$"`) {
				text[i], text[i+1], text[end-1] = '"', '$', '"'
			}
			i = end - 1
		}
	}
	return s.parseJSON(str, string(text))
}
