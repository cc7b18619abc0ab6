package parse

import (
	"strings"

	"github.com/netlayer/netlayer/internal/lazy"
)

var placeholder = lazy.Regexp(`\{\{[^{}]{1,80}\}\}|\{\{-|\{%[^{}]{1,80}%\}|\$\{\w[^{}]{0,80}\}|<%=[^%]{1,80}%>`)

// Placeholder finds the first mark of a Go, Jinja, shell or ERB template. mark is empty if there is none.
func Placeholder(text string) (mark string, offset int) {
	// Most texts skip the slower search.
	if !strings.Contains(text, "{{") && !strings.Contains(text, "${") && !strings.Contains(text, "%") {
		return "", 0
	}
	if span := placeholder().FindStringIndex(text); span != nil {
		return text[span[0]:span[1]], span[0]
	}
	return "", 0
}
