package diff

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

// Sites is what a comparison means for each site of a fleet.
type Sites struct {
	// Counted is false if an image does not hold its table. Total is then 0, and Changes is empty.
	Counted bool `json:"counted"`
	// Total counts the sites that are on either side.
	Total int `json:"total"`
	// Settings are the report's SpecSettings.
	Settings []Change `json:"settings"`
	Changes  []Site   `json:"changes"`
	// NoRow is what changes on a device that has no row and no site file, or nil if nothing does.
	NoRow *Site `json:"noRow"`
	// Displaced are the devices that do not keep a row of their site.
	Displaced []Displaced `json:"displaced"`
	// TableLeftOut says that the new spec keeps its table out of the image.
	TableLeftOut bool `json:"-"`
}

// Site is a site whose devices get something else than before, or are others.
type Site struct {
	Name   string `json:"name,omitempty"`
	Status Status `json:"status"`
	// Values include those that come from the defaults.
	Values  []Change       `json:"values"`
	Devices []DeviceChange `json:"devices"`
	Effects
	// OwnValues and OwnEffects are what the changes to the spec leave unsaid.
	OwnValues  []Change `json:"-"`
	OwnEffects Effects  `json:"-"`
}

// Reach says where a change to a fleet's spec makes a difference, or who takes a default. It counts no site that is
// added or removed.
type Reach struct {
	Sites int  `json:"sites"`
	NoRow bool `json:"noRow"`
}

// fleetComparison fills in a report's Sites.
type fleetComparison struct {
	before, after *Snapshot
	report        *Report
	sameTemplate  bool
	// impacts has the place of each key and text in the report's.
	impacts map[[2]string]int
}

func (r *Report) addSites(before, after *Snapshot) error {
	r.Sites = &Sites{
		Counted:  !before.mayHideTable && !after.mayHideTable,
		Settings: r.SpecSettings, Changes: []Site{},

		TableLeftOut: after.table != nil && !after.bakesTable,
	}
	c := &fleetComparison{before, after, r, reflect.DeepEqual(before.template, after.template), map[[2]string]int{}}
	var devices map[string][]DeviceChange
	devices, r.Sites.Displaced = compareDevices(before, after)
	was, is := sitesByName(before.table), sitesByName(after.table)
	var names []string
	if r.Sites.Counted {
		names = allKeys(was, is)
	}
	if r.Sites.Total = len(names); r.Sites.Total > 0 {
		r.startReach()
	}
	for _, name := range names {
		s, err := c.compareSite(was[name], is[name])
		if err != nil {
			return fmt.Errorf("site %q: %w", s.Name, err)
		}
		s.Devices = append(s.Devices, devices[name]...)
		if s.Status != Changed || len(s.Devices) > 0 || !s.isEmpty() {
			r.Sites.Changes = append(r.Sites.Changes, s)
		}
	}
	noRow, err := c.compareSite(site.Site{}, site.Site{})
	if err != nil {
		return fmt.Errorf("the defaults: %w", err)
	}
	if !noRow.isEmpty() {
		r.Sites.NoRow = &noRow
	}
	return nil
}

// foldName is the same for all spellings by which a device finds a site or a row.
func foldName(name string) string { return strings.ToLower(name) }

func sitesByName(table *site.Table) map[string]site.Site {
	sites := map[string]site.Site{}
	if table != nil {
		for _, s := range table.Sites {
			sites[foldName(s.Name)] = s
		}
	}
	return sites
}

// compareSite takes the zero Site for a side that has no such row. A side with no table serves every site.
func (c *fleetComparison) compareSite(was, is site.Site) (Site, error) {
	s := Site{Name: cmp.Or(is.Name, was.Name), Status: Changed, Values: []Change{}, Devices: []DeviceChange{}}
	hasRows := s.Name != "" && c.before.table != nil && c.after.table != nil
	if hasRows {
		s.Status = statusOf(was.Name != "", is.Name != "")
	}
	sameRow := was.Name == is.Name && maps.Equal(was.Values, is.Values)
	if sameRow && c.sameTemplate {
		return s, nil
	}
	before, oldValues, err := c.before.at(was, s.Status == Added)
	if err != nil {
		return s, err
	}
	after, newValues, err := c.after.at(is, s.Status == Removed)
	if err != nil {
		return s, err
	}
	s.Effects = compareViews(before, after)
	for _, name := range allKeys(oldValues, newValues) {
		if name == site.NameValue {
			continue
		}
		change := changes(path{}.key(valuesKey).key(name), valueOf(oldValues, name), valueOf(newValues, name))
		s.Values = append(s.Values, change...)
		if hasRows && was.Values[name] != is.Values[name] {
			s.OwnValues = append(s.OwnValues, change...)
		}
	}
	if s.Status != Changed {
		return s, nil
	}
	c.report.addReach(s, was, is, oldValues, newValues)
	if c.report.Sites.Total > 0 {
		c.addImpacts(s.Name, viewImpacts(before, after))
	}

	said := c.report.saidOfAll(oldValues, newValues)
	switch {
	case hasRows && sameRow:
		return s, nil
	case hasRows && !c.sameTemplate:
		// What the site would get with its old row is the spec's doing. That row may not fit the new spec.
		if withOldRow, _, err := c.after.at(was, false); err == nil {
			said.add(compareViews(before, withOldRow), nil)
		}
	}
	s.OwnEffects = said.takenFrom(s.Effects)
	return s, nil
}

// at gives what a site gets, and the values from which it does.
func (s *Snapshot) at(row site.Site, absent bool) (view, site.Values, error) {
	switch {
	case absent:
		return view{}, nil, nil
	case s.template == nil:
		return s.written, nil, nil
	}
	values := s.template.ValuesOf(row)
	v, err := siteView(s.template, values)
	return v, values, err
}

func valueOf(values site.Values, name string) *source.Node {
	if value, has := values[name]; has {
		return text(value)
	}
	return nil
}

// startReach gives a Reach to each change that need not reach every site.
func (r *Report) startReach() {
	for _, list := range [][]Entry{r.Networks, r.Namespaces} {
		for i := range list {
			list[i].Reach = &Reach{}
		}
	}
	for i, setting := range r.SpecSettings {
		if isPerSite(setting) {
			r.SpecSettings[i].Reach = &Reach{}
		}
	}
}

func isPerSite(setting Change) bool {
	return slices.Contains([]string{uplinksKey, bridgesKey, poolsKey, valuesKey}, topKey(setting))
}

// addReach counts the site for each change to the spec that makes a difference to it.
func (r *Report) addReach(s Site, was, is site.Site, oldValues, newValues site.Values) {
	count := func(reach *Reach, reached bool) {
		switch {
		case reach == nil || !reached:
		case s.Name == "":
			reach.NoRow = true
		default:
			reach.Sites++
		}
	}
	countEntries := func(written, rendered []Entry) {
		differs := map[string]bool{}
		for _, entry := range rendered {
			differs[entry.Name] = true
		}
		for _, entry := range written {
			count(entry.Reach, differs[oldValues.Fill(entry.Name)] || differs[newValues.Fill(entry.Name)])
		}
	}
	countEntries(r.Networks, s.Networks)
	countEntries(r.Namespaces, s.Namespaces)

	differs := map[string]bool{}
	for _, setting := range s.Settings {
		differs[setting.Key] = true
	}
	for _, name := range allKeys(oldValues, newValues) {
		// A site takes a new default if its cell is empty, and misses one that goes if it was.
		key := path{}.key(valuesKey).key(name).json
		took, takes := was.Values[name] == "", is.Values[name] == ""
		_, has := newValues[name]
		differs[key] = takes && (has || took)
	}
	for _, setting := range r.SpecSettings {
		count(setting.Reach, differs[setting.Key])
	}
}

// said is a set of changes that need not be repeated.
type said map[saidChange]bool

type saidChange struct{ list, entry, key, old, new string }

// saidOfAll has the changes to the spec, under the names that they have at one site.
func (r *Report) saidOfAll(oldValues, newValues site.Values) said {
	set, written := said{}, Effects{r.Networks, r.Namespaces, r.SpecSettings}
	set.add(written, oldValues)
	set.add(written, newValues)
	return set
}

func (s said) add(e Effects, values site.Values) {
	e.filter(func(change saidChange) bool {
		change.entry = values.Fill(change.entry)
		s[change] = true
		return false
	})
}

func (s said) takenFrom(e Effects) Effects {
	return e.filter(func(change saidChange) bool { return !s[change] })
}

// filter counts the coming or going of an entry as a change with no key, and drops an entry that has none left.
func (e Effects) filter(keep func(saidChange) bool) Effects {
	changesOf := func(list, entry string, all []Change) (kept []Change) {
		for _, change := range all {
			if keep(saidChange{list, entry, change.Key, string(change.Old), string(change.New)}) {
				kept = append(kept, change)
			}
		}
		return kept
	}
	entriesOf := func(list string, all []Entry) (kept []Entry) {
		for _, entry := range all {
			comesOrGoes := entry.Status != Changed &&
				keep(saidChange{list: list, entry: entry.Name, new: string(entry.Status)})
			if entry.Changes = changesOf(list, entry.Name, entry.Changes); comesOrGoes || entry.Changes != nil {
				kept = append(kept, entry)
			}
		}
		return kept
	}
	return Effects{
		entriesOf("networks", e.Networks), entriesOf("namespaces", e.Namespaces), changesOf("settings", "", e.Settings),
	}
}
