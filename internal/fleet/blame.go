package fleet

import (
	"fmt"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

const (
	// manySites is how many sites must share a finding about their values for it to be given once.
	manySites = 5
	// maxProbes bounds the search for the cell behind findings. Past it, they name the row.
	maxProbes = 2000
)

// symptom is what makes the faults of different sites one.
type symptom struct {
	rule string
	pos  source.Position
	// severity keeps a warning at most sites from standing for an error at one.
	severity source.Severity
}

// sighting is a symptom at one site.
type sighting struct {
	*trial
	shown []fault
}

// place turns the faults of all trials into findings where the user can mend them.
func (t *trials) place() (findings source.Findings) {
	sightings := map[symptom][]sighting{}
	var order []symptom
	for _, one := range t.all {
		for _, found := range one.faults {
			key := symptom{found.Rule, found.Position, found.Severity}
			seen := sightings[key]
			if seen == nil {
				order = append(order, key)
			}
			if seen == nil || seen[len(seen)-1].trial != one {
				seen = append(seen, sighting{trial: one})
			}
			seen[len(seen)-1].shown = append(seen[len(seen)-1].shown, found)
			sightings[key] = seen
		}
	}
	for _, key := range order {
		findings = append(findings, t.placeSymptom(key, sightings[key])...)
	}
	// A value that is not even of the right type upsets other rules too.
	unfit := map[source.Position]bool{}
	for _, found := range findings {
		unfit[found.Position] = unfit[found.Position] || found.Rule == ruleUnfit.Name
	}
	return slices.DeleteFunc(findings, func(found source.Finding) bool {
		return unfit[found.Position] && found.Rule != ruleUnfit.Name
	})
}

func (t *trials) placeSymptom(key symptom, seen []sighting) (findings source.Findings) {
	first, spared, names := seen[0], t.spared(seen), seen[0].shown[0].names
	sites := len(seen)
	if seen[sites-1].row == nil {
		sites--
	}
	// A site with a fault of its own may hide one that the others share.
	shared := spared == nil || sites >= manySites && len(spared) <= sites/10
	valuesDiffer := slices.ContainsFunc(seen, func(s sighting) bool {
		return slices.ContainsFunc(names, func(name string) bool { return s.values[name] != first.values[name] })
	})
	switch own := t.ownCells(first.trial, names); {
	case shared && alike(seen) && (names == nil || valuesDiffer):
		return findingsOf(first.shown)
	case shared && names == nil:
		return t.forMany(first, key.pos, sites)
	case shared && sites >= manySites && key.rule == ruleMissing.Name:
		return t.forMany(first, t.cellAt(first.trial, names[0]), sites)
	case shared && sites >= manySites && own != nil:
		// A mark in the row that stands for all must not silence the others.
		heard := slices.DeleteFunc(slices.Clone(seen[:sites]), func(s sighting) bool {
			found := s.shown[0].Finding
			found.Position = t.cellAt(s.trial, own[0])
			return t.rules.Silenced(found)
		})
		if len(heard) == 0 {
			return nil
		}
		return t.forMany(heard[0], t.cellAt(heard[0].trial, own[0]), len(heard))
	}
	blameDefault := key.rule != ruleMissing.Name && t.defaultIsToBlame(key, seen, spared)
	for _, s := range seen {
		for _, found := range s.shown {
			if names != nil && t.ownCells(s.trial, names) == nil && (blameDefault || s.row == nil) {
				found.Position = t.defaultAt(names[0])
			} else {
				found.Finding = t.atCell(s.trial, found, spared)
			}
			findings = append(findings, found.Finding)
		}
	}
	return findings
}

// alike reports whether all sites get the same message.
func alike(seen []sighting) bool {
	return !slices.ContainsFunc(seen, func(s sighting) bool { return s.shown[0].Message != seen[0].shown[0].Message })
}

// defaultIsToBlame tells a bad default from a sound one that does not fit a site's other values.
func (t *trials) defaultIsToBlame(key symptom, seen []sighting, spared []*trial) bool {
	hasOwn := func(one *trial) bool { return t.ownCells(one, seen[0].shown[0].names) != nil }
	takers := slices.DeleteFunc(slices.Clone(seen), func(s sighting) bool { return hasOwn(s.trial) })
	if len(takers) > 1 && alike(takers) && !slices.ContainsFunc(spared, func(one *trial) bool { return !hasOwn(one) }) {
		return true
	}
	return slices.ContainsFunc(t.places, func(p place) bool {
		return p.pos == key.pos && p.Check(t.Template.Defaults) != nil
	})
}

// spared are the sites that could have shown a symptom and do not.
func (t *trials) spared(seen []sighting) (spared []*trial) {
	for _, one := range t.all {
		if len(seen) > 0 && seen[0].trial == one {
			seen = seen[1:]
		} else if one.complete && one.row != nil {
			spared = append(spared, one)
		}
	}
	return spared
}

func findingsOf(faults []fault) (findings source.Findings) {
	for _, found := range faults {
		findings = append(findings, found.Finding)
	}
	return findings
}

// forMany gives one site's findings for all that have the symptom.
func (t *trials) forMany(first sighting, pos source.Position, sites int) source.Findings {
	findings := findingsOf(first.shown)
	for i, found := range findings {
		findings[i].Position = pos
		findings[i].Message = fmt.Sprintf("%d of %d sites, such as %q: %s",
			sites, len(t.rows()), first.row.Name, found.Message)
		if pos != found.Position && found.Rule != ruleMissing.Name {
			findings[i].Message += fmt.Sprintf(" (the value is used at %s)", found.Position)
		}
	}
	return findings
}

// atCell puts a fault at the cell that caused it.
func (t *trials) atCell(one *trial, found fault, spared []*trial) source.Finding {
	own := t.ownCells(one, found.names)
	if one.row == nil {
		found.Message = "with the defaults: " + found.Message
		return found.Finding
	}
	suspects := own
	if own == nil && found.Rule != ruleMissing.Name {
		suspects = t.ownCells(one, t.Template.Names)
	}
	culprit := ""
	if len(own) != 1 && spared != nil {
		culprit = t.probe(one, found, suspects, spared[0])
	}
	if candidates := slices.Concat(own, found.names); culprit == "" && len(candidates) > 0 {
		culprit = candidates[0]
	}
	found.Position = t.cellAt(one, culprit)
	switch i, isColumn := t.columns[site.Key(culprit)]; {
	case one.row.Name == "":
	case isColumn && found.File != TriedFile:
		found.Message = fmt.Sprintf("site %q, column %q: %s",
			one.row.Name, t.spec.Sites.Rows.Columns[i].Name, found.Message)
	default:
		found.Message = fmt.Sprintf("site %q: %s", one.row.Name, found.Message)
	}
	return found.Finding
}

// probe finds the value that ends a fault when a sound site's takes its place.
func (t *trials) probe(one *trial, found fault, suspects []string, sound *trial) string {
	for _, name := range suspects {
		if one.values[name] == sound.values[name] || t.probes == maxProbes {
			continue
		}
		t.probes++
		values := maps.Clone(one.values)
		values[name] = sound.values[name]
		if !slices.ContainsFunc(t.run(values).faults, func(other fault) bool {
			return other.Rule == found.Rule && other.Position == found.Position
		}) {
			return name
		}
	}
	return ""
}

// ownCells are those of the names for which the site does not take the default.
func (t *trials) ownCells(one *trial, names []string) (own []string) {
	for _, name := range names {
		i, isColumn := t.columns[site.Key(name)]
		if one.row != nil && (isColumn && one.row.Cells[i].Text != "" || name == site.NameValue) &&
			!slices.Contains(own, name) {
			own = append(own, name)
		}
	}
	return own
}

// cellAt is the place of a site's value, or of its name if no column has that value.
func (t *trials) cellAt(one *trial, name string) source.Position {
	if i, isColumn := t.columns[site.Key(name)]; isColumn && one.row.Cells[i].Pos.File != "" {
		return one.row.Cells[i].Pos
	}
	return one.row.Pos
}

func (t *trials) defaultAt(name string) source.Position {
	if field := t.defaults[site.Key(name)]; field != nil {
		return field.Value.Pos
	}
	return t.spec.Tree.At("values")
}
