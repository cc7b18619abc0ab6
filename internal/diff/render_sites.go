package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/report"
)

// How much of a fleet text and markdown show.
const (
	maxGroups    = 20 // for each status, so that a few removed sites are not lost among many that change
	maxSiteLines = 40
	maxDisplaced = 20 // for each fate
	maxNames     = 8
)

// fate is what becomes of a displaced device.
type fate int

const (
	losesRow fate = iota
	matchesSeveral
	moves
)

const rollsBack = ": each fails its health check and rolls back, unless its site file names a site"

// fates has the title of each fate's section, and the summary's words for one device and for more.
var fates = [...]struct{ title, one, many string }{
	losesRow: {
		"Devices that lose their row" + rollsBack,
		"loses its row and will roll back", "lose their rows and will roll back",
	},
	matchesSeveral: {
		"Devices that match several rows" + rollsBack,
		"matches several rows and will roll back", "match several rows and will roll back",
	},
	moves: {"Devices that move to another site", "moves to another site", "move to another site"},
}

func (s *Sites) displacedByFate() (lists [len(fates)][]Displaced) {
	for _, d := range s.Displaced {
		f := matchesSeveral
		switch len(d.To) {
		case 0:
			f = losesRow
		case 1:
			f = moves
		}
		lists[f] = append(lists[f], d)
	}
	return lists
}

func (s *Sites) displacedSections() (sections []section) {
	for f, list := range s.displacedByFate() {
		var lines []string
		for _, d := range list {
			line := fmt.Sprintf("- %s: was at %s", describeDevice(d.Device), d.From)
			if len(d.To) > 0 {
				line = fmt.Sprintf("! %s: %s -> %s", describeDevice(d.Device), d.From, strings.Join(d.To, " and "))
			}
			lines = append(lines, report.Inert(line))
		}
		sections = append(sections, section{fates[f].title, cut(lines, maxDisplaced, "", "more device")})
	}
	return sections
}

func (s *Sites) siteSections() []section {
	var lines, noRow []string
	for _, status := range []Status{Removed, Added, Changed} {
		lines = append(lines, s.groupLines(status)...)
	}
	if s.NoRow != nil {
		noRow = s.NoRow.lines(" ")
	}
	return []section{{"Sites", lines}, {"A device with no row", noRow}}
}

// group is the sites of which the same is to be said.
type group struct{ names, lines []string }

// groupLines shows the largest groups first.
func (s *Sites) groupLines(status Status) (lines []string) {
	var groups []*group
	byText := map[string]*group{}
	for _, each := range s.Changes {
		if each.Status != status {
			continue
		}
		body := each.lines("   ")
		key := strings.Join(body, "\n")
		if byText[key] == nil {
			byText[key] = &group{lines: body}
			groups = append(groups, byText[key])
		}
		byText[key].names = append(byText[key].names, each.Name)
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return len(b.names) - len(a.names) })
	if len(groups) == 1 && len(groups[0].lines) == 0 && status == Changed && len(groups[0].names) == s.Total {
		return nil // The count beside the spec's change says it all.
	}
	var rest []string
	for i, g := range groups {
		if i >= maxGroups {
			rest = append(rest, g.names...)
			continue
		}
		note := string(status)
		if len(g.names) > 1 {
			note = report.Count(len(g.names), "site") + " " + note
		}
		if status == Changed && len(g.lines) == 0 {
			note += ", only as above"
		}
		lines = append(lines, fmt.Sprintf("%s %s (%s)", marks[status], listNames(g.names), note))
		lines = append(lines, cut(g.lines, maxSiteLines, "    ", "more line")...)
	}
	if rest != nil {
		lines = append(lines, fmt.Sprintf("… and %s %s; %s", report.Count(len(rest), "more site"), status, seeJSON))
	}
	return lines
}

const seeJSON = "--format json lists all"

func cut(lines []string, limit int, indent, noun string) []string {
	if len(lines) <= limit {
		return lines
	}
	more := report.Count(len(lines)-limit, noun)
	return append(lines[:limit:limit], fmt.Sprintf("%s… and %s; %s", indent, more, seeJSON))
}

func listNames(names []string) string {
	if len(names) > maxNames {
		return fmt.Sprintf("%s and %d more", listNames(names[:maxNames]), len(names)-maxNames)
	}
	return report.Inert(strings.Join(names, ", "))
}

func (s *Site) lines(indent string) []string {
	lines := settingLines(indent, s.OwnValues)
	for _, change := range s.Devices {
		if change.Old != nil {
			lines = append(lines, report.Inert("-"+indent+"device: "+describeDevice(*change.Old)))
		}
		if change.New != nil {
			lines = append(lines, report.Inert("+"+indent+"device: "+describeDevice(*change.New)))
		}
	}
	return slices.Concat(lines, settingLines(indent, s.OwnEffects.Settings),
		entryLines(indent, "network ", s.OwnEffects.Networks),
		entryLines(indent, "Namespace ", s.OwnEffects.Namespaces))
}

func describeDevice(d site.Device) string {
	var parts []string
	for i, text := range d.Cells() {
		if text != "" {
			parts = append(parts, site.DeviceColumns()[i]+" "+text)
		}
	}
	return strings.Join(parts, ", ")
}

func (r *Reach) String() string {
	switch {
	case r.NoRow && r.Sites == 0:
		return "only a device with no row"
	case r.NoRow:
		return report.Count(r.Sites, "site") + " and any device with no row"
	case r.Sites == 0:
		return "no site"
	}
	return report.Count(r.Sites, "site")
}

// siteSummary holds no text of the user's.
func (r *Report) siteSummary() (sentences []string) {
	s := r.Sites
	if !s.Counted {
		sentences = append(sentences,
			"Sites cannot be counted, as an image holds no table; networks are compared as they are written.")
	} else if s.Total > 0 {
		sentences = append(sentences, r.siteCount())
	}
	for f, list := range s.displacedByFate() {
		if len(list) == 1 {
			sentences = append(sentences, "1 device "+fates[f].one+".")
		} else if len(list) > 1 {
			sentences = append(sentences, fmt.Sprintf("%d devices %s.", len(list), fates[f].many))
		}
	}
	if s.TableLeftOut && len(s.Changes) > 0 {
		sentences = append(sentences,
			"The image leaves the table out, so a row reaches a device only by its site file.")
	}
	return sentences
}

func (r *Report) siteCount() string {
	verb := "change"
	if len(r.Sites.Changes) == 1 {
		verb = "changes"
	}
	sentence := fmt.Sprintf("%d of %s %s", len(r.Sites.Changes), report.Count(r.Sites.Total, "site"), verb)
	counts := map[Status]int{}
	for _, s := range r.Sites.Changes {
		counts[s.Status]++
	}
	var parts []string
	for _, status := range []Status{Added, Removed} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	if parts != nil {
		sentence += " (" + strings.Join(parts, ", ") + ")"
	}
	if len(r.Components) > 0 || slices.ContainsFunc(r.SpecSettings, func(c Change) bool { return !isPerSite(c) }) {
		sentence += ", not counting the settings and components that all share"
	}
	return sentence + "."
}
