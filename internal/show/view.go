package show

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

// View is what one site gets.
type View struct {
	source *Source
	// site has no name for a device with no row. Its values are the table's, with the tried ones in their place.
	site  site.Site
	tried site.Values
	setup *site.Setup
}

// View works out what the named site gets, or with no name a device that has no row. Each assignment is NAME=VALUE.
// The findings are those that the assignments cause. With an error among them, the view is nil.
func (s *Source) View(siteName string, assignments []string) (*View, source.Findings, error) {
	tried, err := s.parseValues(assignments)
	if err != nil {
		return nil, nil, err
	}
	row, err := s.find(siteName, len(tried) > 0)
	if err != nil {
		return nil, nil, err
	}
	v := &View{source: s, site: row, tried: tried, setup: s.fixed}
	v.site.Values = site.Values{}
	maps.Copy(v.site.Values, row.Values)
	maps.Copy(v.site.Values, tried)
	// An empty value takes the default, as an empty cell does.
	maps.DeleteFunc(v.site.Values, func(_, text string) bool { return text == "" })

	findings := v.judge()
	if findings.Count(source.Error) > 0 {
		return nil, findings, nil
	}
	if v.setup == nil {
		if v.setup, err = s.template.Render(v.values()); err != nil {
			return nil, findings, fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return v, findings, nil
}

// Setup is what the site's devices make of the layer.
func (v *View) Setup() *site.Setup { return v.setup }

// Site is the site's name as the table spells it, and empty for a device with no row.
func (v *View) Site() string { return v.site.Name }

// Sites names the table's sites, if there is one.
func (s *Source) Sites() []string {
	if s.table == nil {
		return nil
	}
	return s.siteNames()
}

func (v *View) values() site.Values { return v.source.template.ValuesOf(v.site) }

// find takes any name where there is no table, as a site file may give one, unless that would show only the defaults.
func (s *Source) find(name string, hasValues bool) (site.Site, error) {
	switch {
	case name == "":
		return site.Site{}, nil
	case s.table != nil:
	case hasValues || slices.Equal(s.template.Names, []string{site.NameValue}):
		return site.Site{Name: name}, checkText("--site", name)
	case s.project == nil && s.fixed == nil:
		return site.Site{}, fmt.Errorf("%s holds no table of sites; name its spec with -f, or give the site's values "+
			"with --value", s.name)
	default:
		return site.Site{}, fmt.Errorf("%s has no sites; leave out --site", s.name)
	}
	if row, found := s.table.Named(strings.TrimSpace(name)); found {
		return row, nil
	}
	cure := "it has " + s.someSites()
	if closest := suggest.Closest(name, s.siteNames()); closest != "" {
		cure = suggest.DidYouMean(closest)
	}
	for _, row := range s.table.Sites {
		for _, device := range row.Devices {
			if slices.ContainsFunc(device.Cells(), func(cell string) bool { return strings.EqualFold(cell, name) }) {
				cure = fmt.Sprintf("that is a device of the site %q", row.Name)
			}
		}
	}
	return site.Site{}, fmt.Errorf("%s has no site %q; %s", s.name, name, cure)
}

func (s *Source) siteNames() (names []string) {
	for _, row := range s.table.Sites {
		names = append(names, row.Name)
	}
	return names
}

// someSites counts the sites, and names the first few.
func (s *Source) someSites() string {
	const most = 5
	names := s.siteNames()
	count := report.Count(len(names), "site")
	if len(names) > most {
		names = append(names[:most], "…")
	}
	return count + " (" + strings.Join(names, ", ") + ")"
}

// valueNames leaves out the site's own name, which --site gives.
func (s *Source) valueNames() []string {
	return slices.DeleteFunc(slices.Clone(s.template.Names), func(name string) bool { return name == site.NameValue })
}

func (s *Source) parseValues(assignments []string) (site.Values, error) {
	values := site.Values{}
	for _, assignment := range assignments {
		spelling, text, hasValue := strings.Cut(assignment, "=")
		name, found := s.template.Find(spelling)
		_, repeated := values[name]
		switch {
		case !hasValue || spelling == "":
			return nil, report.Usagef("--value takes NAME=VALUE, such as vlan=120, and not %q", assignment)
		case site.Key(spelling) == site.NameValue:
			return nil, report.Usagef("name the site with --site, not with --value")
		case repeated:
			return nil, report.Usagef("--value gives %s twice; keep one", name)
		case len(s.valueNames()) == 0:
			return nil, errors.New(s.name + " uses no values; leave out --value")
		case !found:
			return nil, fmt.Errorf("%s uses no value %q; %s", s.name, spelling, suggest.Cure(spelling, s.valueNames()))
		}
		values[name] = strings.TrimSpace(text)
		if err := checkText("--value "+name, values[name]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Notes say what a format other than text leaves unsaid.
func (v *View) Notes(format string) (notes []string) {
	if format == formatText {
		return nil
	}
	if v.site.Name == "" && v.source.table != nil {
		notes = append(notes, "This is for a device with no row. "+v.howToPick())
	}
	for _, waiting := range v.setup.Waiting {
		notes = append(notes, "The network "+waiting.Network+" "+waitsFor(waiting.Missing)+".")
	}
	if format == formatSiteFile && v.source.bakesTable && len(v.site.Values) > 0 {
		notes = append(notes, "A device with these [values] ignores later changes to them in the image's table.")
	}
	for i, note := range notes {
		notes[i] = report.Inert(note)
	}
	return notes
}

func (v *View) howToPick() string {
	return "The table has " + v.source.someSites() + "; pick one with --site NAME."
}

func waitsFor(missing []string) string { return "waits for a value of " + strings.Join(missing, ", ") }
