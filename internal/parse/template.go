package parse

import (
	"strings"

	"github.com/netlayer/netlayer/internal/lazy"
)

var placeholder = lazy.Regexp(`\{\{[^{}]{1,80}\}\}|\{\{-|\{%[^{}]{1,80}%\}|\$\{\w[^{}]{0,80}\}|<%=[^%]{1,80}%>`)

// Placeholder finds the first mark of a Go, Jinja, shell or ERB template. mark is empty if there is none.
// It is sure enough to report, where HasGap is only a reason to hold a finding back.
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

var blank = lazy.Regexp(`(?i:change[-_ ]?(me|this)|replace[-_ ]?(me|this|with|d)|fill[-_ ]?(me|in)|placeholder|` +
	`\b(todo|fixme|tbd|xxx+)\b|\b(your|insert|enter)[-_ ]|\bx+[.:]x+\b|\d\.x+\b)|` +
	`<[^<>\n]+>|\[\[ ?[.a-zA-Z]|\{[a-zA-Z_]+\}|%\w+%|%[sdv]\b|@\w+@|__\w+__|\.\.\.|…|\?\?\?|` +
	`#\{.*\}#|\(@.*@\)|\(\([\w.-]+\)\)|%\(\w+\)|\[[A-Z][A-Z_ -]+\]|\ba\.b\.c\.d\b|\bref\+\w+://|` +
	`(^|[^a-zA-Z])[A-Z]{2,}\d?(_[A-Z]+\d?)+|` +
	`^(ADDRESS|CIDR|GATEWAY|INTERFACE|IP|MAC|MTU|NAME|NAMESPACE|NIC|RANGE|SUBNET|VLAN|VLANID)($|/)`)

// HasBlank reports whether text is plainly left for a person or a script to fill in, as CHANGEME and <subnet> are.
// The search is slow, so it ends after more than any config has.
func HasBlank(text string) bool { return blank().MatchString(text[:min(len(text), 16<<10)]) }
