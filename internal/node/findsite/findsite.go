// Package findsite works out a device's site and values from the image's table, the credential and the site file.
package findsite

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
)

// Image is what a layer that is PerSite holds about sites.
type Image struct {
	Template *site.Template
	// Table is nil if the image holds none.
	Table     *site.Table
	Protected device.Interfaces
}

// ReadImage reads that of the layer under root.
func ReadImage(root string) (image Image, err error) {
	description, err := device.ReadDescription(filepath.Join(root, device.DescriptionPath))
	if err != nil {
		return image, err
	}
	image.Protected = description.Protected
	if image.Template, err = site.ReadTemplate(filepath.Join(root, device.TemplatePath)); err != nil {
		return image, err
	}
	if image.Table, err = site.ReadTable(filepath.Join(root, device.TablePath)); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return image, err
}

// Resolve gives a state with no Generation. What is wrong with the device's own inputs is its Site.Problem, and
// only a damaged image is an error.
func (image Image) Resolve(id site.Identity, credential, file host.SiteSource) (*host.SiteState, error) {
	given, problem := readSettings(image.Template, credential, file)
	unknown := host.Site{
		HasTable: image.Table != nil, Identity: id, Values: []host.SiteValue{}, Warnings: given.warnings,
	}
	state := &host.SiteState{Site: unknown, Credential: credential, File: file}
	var values site.Values
	if problem == nil {
		values, problem = image.findValues(&state.Site, given)
	}
	if problem != nil {
		unknown.Problem = problem
		state.Site, values = unknown, nil
	}
	var err error
	if state.Setup, err = image.Template.Render(values); err != nil {
		return nil, fmt.Errorf("render %s: %w", device.TemplatePath, err)
	}
	state.Site.Waiting = state.Setup.Waiting
	return state, nil
}

// findValues also tells s where they came from.
func (image Image) findValues(s *host.Site, given settings) (site.Values, *host.SiteProblem) {
	row, problem := image.findRow(s, given)
	if problem != nil {
		return nil, problem
	}
	s.Name = row.Name
	if s.InTable {
		// The name then counts as the table spells it, which the build has judged.
		delete(given.values, site.NameValue)
	}
	values := image.Template.ValuesOf(row)
	for name, value := range given.values {
		values[name] = value.text
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		from := host.FromDefault
		if value, found := given.values[name]; found {
			from = value.String()
		} else if _, found := row.Values[name]; found || name == site.NameValue {
			from = host.FromTable
		}
		if slices.Contains(image.Template.Names, name) {
			s.Values = append(s.Values, host.SiteValue{Name: name, Text: values[name], From: from})
		}
	}
	return values, judge{image.Template, image.Protected, values, given}.problem()
}

// findRow gives the zero Site for a device that has none.
func (image Image) findRow(s *host.Site, given settings) (site.Site, *host.SiteProblem) {
	if name, named := given.values[site.NameValue]; named {
		s.NamedBy = name.String()
		row := site.Site{Name: name.text}
		if image.Table == nil {
			return row, nil
		}
		if row, s.InTable = image.Table.Named(name.text); !s.InTable {
			problem := name.problem(host.UnknownSite, "this image's table has no site %q", name.text)
			problem.Cure += "; or add the site to the table"
			return row, problem
		}
		return row, nil
	}
	if image.Table == nil {
		return site.Site{}, nil
	}
	matches := image.Table.Matches(s.Identity)
	if len(matches) == 0 {
		return site.Site{}, nil
	}
	first := matches[0]
	if slices.ContainsFunc(matches, func(m site.Match) bool { return m.Site.Name != first.Site.Name }) {
		return site.Site{}, severalRows(matches)
	}
	s.InTable, s.NamedBy = true, first.Column+" "+first.Cell
	return first.Site, nil
}

func severalRows(matches []site.Match) *host.SiteProblem {
	var rows []string
	for _, m := range matches {
		rows = append(rows, fmt.Sprintf("%s by the %s %s", m.Site.Name, m.Column, m.Cell))
	}
	return &host.SiteProblem{
		Kind: host.SeveralRows, Message: "the device fits rows of several sites: " + strings.Join(rows, ", and "),
		Cure: "correct the table, or name the site in " + device.SiteFilePath + " and run netlayer-node apply",
	}
}
