package report

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

// writeGitHub prints workflow commands, which GitHub Actions shows beside the lines.
func writeGitHub(out *bufio.Writer, findings source.Findings) {
	message := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	for _, f := range findings {
		fmt.Fprintf(out, "::%s file=%s", f.Severity, Inert(property.Replace(f.File)))
		if f.Line > 0 {
			fmt.Fprintf(out, ",line=%d,col=%d", f.Line, f.Column)
		}
		fmt.Fprintf(out, ",title=%s::%s\n", f.Rule, Inert(message.Replace(f.Message)))
	}
}
