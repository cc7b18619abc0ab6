package diff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/report"
)

// maxMarkdown keeps a report within the 65,536 characters of a GitHub comment.
const maxMarkdown = 60_000

// section is a title and lines in the manner of a unified diff.
type section struct {
	title string
	lines []string
}

// Text renders the report for a terminal.
func (r *Report) Text() string {
	var out strings.Builder
	for _, s := range r.sections() {
		fmt.Fprintf(&out, "%s\n%s\n\n", s.title, strings.Join(s.lines, "\n"))
	}
	return out.String() + r.summary() + "\n"
}

// Markdown renders the report for a pull request. Users' text is only ever inside
// a code block, on a line that cannot close it.
func (r *Report) Markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "### netlayer diff\n\n%s\n", r.summary())
	for _, s := range r.sections() {
		fmt.Fprintf(&out, "\n**%s**\n\n```diff\n", s.title)
		for i, line := range s.lines {
			if out.Len()+len(line) > maxMarkdown {
				fmt.Fprintf(&out, "… and %s\n", report.Count(len(s.lines)-i, "more line"))
				break
			}
			out.WriteString(line + "\n")
		}
		out.WriteString("```\n")
	}
	return out.String()
}

func (r *Report) sections() []section {
	sections := []section{
		{"Networks", entryLines(" ", "", r.Networks)},
		{"Namespaces", entryLines(" ", "", r.Namespaces)},
		{"Settings", settingLines(" ", r.SpecSettings)},
		{"Components", entryLines(" ", "", r.Components)},
		{"On a device", impactLines(r.Impacts)},
	}
	if r.Sites != nil {
		// Displaced devices go first, where no cut reaches them.
		sections = slices.Concat(r.Sites.displacedSections(), sections, r.Sites.siteSections())
	}
	return slices.DeleteFunc(sections, func(s section) bool { return len(s.lines) == 0 })
}

var marks = map[Status]string{Added: "+", Removed: "-", Changed: "!"}

func entryLines(indent, kind string, entries []Entry) []string {
	var lines []string
	for _, entry := range entries {
		note, body := string(entry.Status), changeLines(indent+"  ", entry.Changes)
		if entry.WaitsFor != nil {
			note, body = "waits for a value of "+strings.Join(entry.WaitsFor, ", "), nil
		} else if entry.Reach != nil {
			note += "; affects " + entry.Reach.String()
		}
		lines = append(lines, report.Inert(marks[entry.Status]+indent+kind+entry.Name+" ("+note+")"))
		lines = append(lines, body...)
	}
	return lines
}

// plainValue is a value that a spec writes with no quotes.
var plainValue = lazy.Regexp(`^"(0|-?[1-9]\d*|true|false)"$`)

// settingLines prints values, which an image holds as text, as a spec writes them.
func settingLines(indent string, settings []Change) []string {
	settings = slices.Clone(settings)
	for i, setting := range settings {
		if topKey(setting) == valuesKey {
			for _, value := range []*json.RawMessage{&settings[i].Old, &settings[i].New} {
				if match := plainValue().FindSubmatch(*value); match != nil {
					*value = match[1]
				}
			}
		}
	}
	return changeLines(indent, settings)
}

func changeLines(indent string, changes []Change) []string {
	var lines []string
	for _, change := range changes {
		if change.SpecKey == "" {
			continue
		}
		if change.Old != nil {
			lines = append(lines, report.Inert(fmt.Sprintf("-%s%s: %s", indent, change.SpecKey, change.Old)))
		}
		if change.New != nil {
			lines = append(lines, report.Inert(fmt.Sprintf("+%s%s: %s", indent, change.SpecKey, change.New)))
		}
		if change.Reach != nil && topKey(change) == valuesKey {
			lines[len(lines)-1] += " (the default of " + change.Reach.String() + ")"
		} else if change.Reach != nil {
			lines[len(lines)-1] += " (affects " + change.Reach.String() + ")"
		}
	}
	return lines
}

func (r *Report) summary() string {
	var sentences []string
	if r.Sites != nil {
		sentences = r.siteSummary()
	}
	unchanged := len(r.Networks)+len(r.Namespaces)+len(r.SpecSettings)+len(r.Components) == 0
	if unchanged && (r.Sites == nil || r.Sites.Total == 0) {
		sentences = append(sentences, "No network, setting or component changes.")
	}
	return strings.Join(append(sentences, r.downloadSummary()), " ")
}

func (r *Report) downloadSummary() string {
	const unknown = "The download is unknown; to learn it, compare two images."
	subject := "A device"
	switch {
	case r.Download == nil && r.Sites != nil:
		return "Every device still gets a new image. " + unknown
	case r.Download == nil:
		return unknown
	case r.Sites != nil && len(r.Download.Layers) > 0:
		subject = "Every device still gets a new image, and"
	}
	sentence := subject + " downloads " + r.Download.amount()
	if !r.Download.Complete {
		sentence += ", plus whatever differs in the base image"
	}
	return sentence + "."
}

func (d *Download) amount() string {
	if len(d.Layers) == 0 {
		return "nothing"
	}
	size := func(bytes int64) string {
		return units.CustomSize("%.4g %s", float64(bytes), 1000, []string{"B", "kB", "MB", "GB", "TB"})
	}
	var parts []string
	var others int
	var otherBytes int64
	for _, layer := range d.Layers {
		switch layer.Group {
		case "multus", "plugins", "node", "networks": // an image can claim any text as a group
			parts = append(parts, layer.Group+" "+size(layer.Bytes))
		default:
			others, otherBytes = others+1, otherBytes+layer.Bytes
		}
	}
	if others > 0 {
		parts = append(parts, report.Count(others, "other layer")+" "+size(otherBytes))
	}
	return fmt.Sprintf("%s (%s)", size(d.Bytes), strings.Join(parts, ", "))
}
