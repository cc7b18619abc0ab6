package try

import (
	"fmt"
	"io"
	"strings"

	"github.com/netlayer/netlayer/internal/report"
)

// Report is all that a run prints.
type Report struct {
	// Site is empty if none was tried.
	Site     string   `json:"site,omitempty"`
	Networks []Result `json:"networks"`
}

// Count is the number of networks with that outcome.
func (r Report) Count(outcome Outcome) (count int) {
	for _, n := range r.Networks {
		if n.Outcome == outcome {
			count++
		}
	}
	return count
}

// WriteText prints the networks, and a line that counts them.
func (r Report) WriteText(w io.Writer) error {
	var out strings.Builder
	for _, n := range r.Networks {
		n.writeText(&out)
	}
	if r.Count(Passed)+r.Count(Failed) > 0 {
		fmt.Fprintf(&out, "Each pod also had a made-up %s with a default route, which is not shown.\n", primaryName)
	}
	fmt.Fprintf(&out, "%s: %d passed, %d failed, %d not tried.\n", report.Count(len(r.Networks), "network"),
		r.Count(Passed), r.Count(Failed), r.Count(NotTried))
	_, err := io.WriteString(w, out.String())
	return err
}

func (r Result) writeText(out *strings.Builder) {
	row := func(label, text string) {
		for line := range strings.SplitSeq(text, "\n") {
			if line != "" {
				fmt.Fprintln(out, report.Inert(fmt.Sprintf("  %-9s  %s", label, line)))
			}
			label = ""
		}
	}
	title := r.Network + ": " + strings.ReplaceAll(string(r.Outcome), "-", " ")
	if r.Outcome == Failed {
		title += unlessZero(" (%s)", r.Place)
	}
	fmt.Fprintln(out, report.Inert(title))
	if r.Reason != "" {
		row("why", r.Reason)
	}
	for _, i := range r.Interfaces {
		text := fmt.Sprintf("%s (%s%s, MTU %d", i.Name, i.Kind, unlessZero(", %s", i.MAC), i.MTU)
		if !i.Up {
			text += ", down"
		}
		row("interface", text+")")
		for _, address := range i.Addresses {
			row("address", address)
		}
		if len(i.Addresses) == 0 {
			row("address", "none")
		}
	}
	if r.Outcome == Passed && len(r.Interfaces) == 0 {
		row("interface", "none")
	}
	for _, route := range r.Routes {
		row("route", route.To+unlessZero(" via %s", route.Via)+unlessZero(" dev %s", route.Interface)+
			unlessZero(" metric %d", route.Metric)+unlessZero(" table %d", route.Table))
	}
	for _, rule := range r.Rules {
		row("rule", fmt.Sprintf("from %s table %d", rule.From, rule.Table))
	}
	if r.Pod != "" {
		row("request", "that of "+r.Pod)
	}
	if len(r.MadeUp) > 0 {
		row("made up", strings.Join(r.MadeUp, "\n"))
	}
	out.WriteString("\n")
}

func unlessZero[T string | int](format string, value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprintf(format, value)
}
