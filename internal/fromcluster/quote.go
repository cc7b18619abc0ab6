package fromcluster

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/netlayer/netlayer/internal/report"
)

// quote writes a string as both TOML and YAML read it. Unlike their encoders, it spells out all that a terminal or
// an editor would act on, such as the characters that turn the direction of text.
func quote(text string) string {
	var out strings.Builder
	out.WriteByte('"')
	for _, char := range text {
		switch {
		case char == '"' || char == '\\':
			out.WriteString(`\` + string(char))
		case char == '\n':
			out.WriteString(`\n`)
		case unicode.IsPrint(char):
			out.WriteRune(char)
		case char > 0xffff:
			fmt.Fprintf(&out, `\U%08x`, char)
		default:
			fmt.Fprintf(&out, `\u%04x`, char)
		}
	}
	return out.String() + `"`
}

// comment writes one line of comment, for TOML or YAML.
func comment(format string, args ...any) string {
	return "# " + report.Inert(fmt.Sprintf(format, args...)) + "\n"
}
