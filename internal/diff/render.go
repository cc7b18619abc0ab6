package diff

import (
	"fmt"
	"strings"

	"github.com/docker/go-units"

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
	var sections []section
	for _, s := range []section{
		{"Networks", entryLines(r.Networks)},
		{"Namespaces", entryLines(r.Namespaces)},
		{"Settings", changeLines(" ", r.Settings)},
		{"Components", entryLines(r.Components)},
	} {
		if len(s.lines) > 0 {
			sections = append(sections, s)
		}
	}
	return sections
}

func entryLines(entries []Entry) []string {
	var lines []string
	for _, entry := range entries {
		mark := map[Status]string{Added: "+", Removed: "-", Changed: "!"}[entry.Status]
		lines = append(lines, fmt.Sprintf("%s %s (%s)", mark, report.Inert(entry.Name), entry.Status))
		lines = append(lines, changeLines("   ", entry.Changes)...)
	}
	return lines
}

func changeLines(indent string, changes []Change) []string {
	var lines []string
	for _, change := range changes {
		if change.Old != nil {
			lines = append(lines, report.Inert(fmt.Sprintf("-%s%s: %s", indent, change.Key, change.Old)))
		}
		if change.New != nil {
			lines = append(lines, report.Inert(fmt.Sprintf("+%s%s: %s", indent, change.Key, change.New)))
		}
	}
	return lines
}

func (r *Report) summary() string {
	text := ""
	if len(r.Networks)+len(r.Namespaces)+len(r.Settings)+len(r.Components) == 0 {
		text = "No network, setting or component changes. "
	}
	if r.Download == nil {
		return text + "The download is unknown; to learn it, compare two images."
	}
	text += "A device downloads " + r.Download.amount()
	if !r.Download.Complete {
		text += ", plus whatever differs in the base image"
	}
	return text + "."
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
