package fleet

import (
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/sitetable"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Checker is what Check needs of pkg/check.
type Checker struct {
	// Run applies every rule to a spec and NADs that hold no ${name} of ours.
	Run func(*spec.Spec, *nad.Set) source.Findings
	// Silenced reports whether a netlayer:ignore covers a finding.
	Silenced func(source.Finding) bool
}

// trial is the check of one site, or of a device with no row.
type trial struct {
	// row is nil for the defaults alone.
	row    *sitetable.Site
	values site.Values
	faults []fault
	// complete says that no value was missing, so every rule had its say.
	complete bool
}

// fault is a finding at its place in the template.
type fault struct {
	source.Finding
	// names are the values that stand at that place.
	names []string
}

// trials holds what Check works with.
type trials struct {
	*Fleet
	rules   Checker
	namesAt map[source.Position][]string
	// all ends with the trial of the defaults.
	all []*trial
	// probes counts the checks spent on finding which value is to blame.
	probes int
}

// Check runs the checker for each site and for a device with no row. A finding about a value is at its cell, and one
// that the sites share is given once. The result includes the earlier findings, from reading the spec and the NADs.
func (f *Fleet) Check(earlier source.Findings, rules Checker) source.Findings {
	f.refuseElsewhere()
	f.refuseInCells()
	if misplaced := placesOf(f.findings, ruleMisplaced); len(misplaced) > 0 {
		// The rules would only say more about a ${name} that is left in its place, as the readers have.
		return append(slices.DeleteFunc(slices.Clone(earlier), func(found source.Finding) bool {
			return misplaced[found.Position]
		}), f.findings...)
	}
	// A manifest that could not be read may use any value.
	if len(placesOf(earlier, nad.Rules()...)) == 0 {
		f.checkUnused()
	}
	f.findInWorkloads()
	t := &trials{Fleet: f, rules: rules, namesAt: map[source.Position][]string{}}
	for _, p := range f.places {
		t.namesAt[p.pos] = append(t.namesAt[p.pos], p.Names...)
	}
	done := map[string]trial{}
	add := func(row *sitetable.Site, s site.Site) {
		values := f.Template.ValuesOf(s)
		key := f.fingerprint(values)
		result, known := done[key]
		if !known {
			result = t.run(values)
			done[key] = result
		}
		result.row, result.values = row, values
		if s.Name != "" {
			result.faults = append(f.missing(values), result.faults...)
		}
		t.all = append(t.all, &result)
	}
	for i := range f.rows() {
		add(&f.rows()[i], f.siteOf(&f.rows()[i]))
	}
	add(nil, site.Site{})
	findings := t.place()
	refused := placesOf(earlier, spec.Rules()...)
	findings = slices.DeleteFunc(append(findings, t.checkSpareDefaults(findings)...), func(found source.Finding) bool {
		return found.Rule == ruleUnfit.Name && refused[found.Position]
	})
	return slices.Concat(earlier, f.findings, findings)
}

// placesOf has the places at which one of the rules found an error.
func placesOf(findings source.Findings, rules ...source.Rule) map[source.Position]bool {
	places := map[source.Position]bool{}
	for _, found := range findings {
		if found.Severity == source.Error &&
			slices.ContainsFunc(rules, func(rule source.Rule) bool { return rule.Name == found.Rule }) {
			places[found.Position] = true
		}
	}
	return places
}

// fingerprint is the same for sites that get the same.
func (f *Fleet) fingerprint(values site.Values) string {
	var out strings.Builder
	for _, name := range f.Template.Names {
		if text, known := values[name]; known {
			out.WriteString("=" + text)
		}
		out.WriteByte('\n')
	}
	return out.String()
}

func (f *Fleet) missing(values site.Values) (faults []fault) {
	for _, name := range f.Template.Names {
		if _, known := values[name]; !known {
			header := f.spec.Sites.Rows.Columns[f.columns[site.Key(name)]].Pos
			faults = append(faults, fault{ruleMissing.Errorf(header,
				"%s is empty and has no default, so pods that need it would wait; fill it in, or add it to [values]",
				name), []string{name}})
		}
	}
	return faults
}

func (t *trials) run(values site.Values) trial {
	result, fit := trial{complete: true}, maps.Clone(values)
	unfit := map[source.Position]bool{}
	for _, p := range t.places {
		if p.Missing(values) != nil {
			result.complete = false
			continue
		}
		_, err := p.JSON(values)
		if p.unchecked {
			err = p.Check(values)
		}
		if err != nil {
			unfit[p.pos] = true
			result.faults = append(result.faults, fault{Unfit(p.pos, err), p.Names})
			maps.DeleteFunc(fit, func(name, _ string) bool { return slices.Contains(p.Names, name) })
		}
	}
	s, set := t.instance(values)
	if !result.complete {
		setup, err := t.Template.Render(fit)
		if err != nil {
			return result // spec.Load has reported an uplink, a bridge or a pool of the wrong shape.
		}
		withoutWaiting(s, set, setup)
	}
	for _, found := range t.rules.Run(s, set) {
		names := t.namesAt[found.Position]
		// With some networks left out, the rest may look unused.
		if !unfit[found.Position] && (result.complete || names != nil || found.Severity == source.Error) {
			result.faults = append(result.faults, fault{found, names})
		}
	}
	if t.Table != nil && !t.BakesTable() {
		result.faults = append(result.faults, t.refusedInSiteFile(values, result.faults)...)
	}
	return result
}

// refusedInSiteFile finds what the rules let pass, or were told to, and a device would still refuse in a site file.
func (t *trials) refusedInSiteFile(values site.Values, earlier []fault) (faults []fault) {
	for _, p := range t.places {
		if err := p.Check(values); err != nil && !slices.ContainsFunc(earlier, func(found fault) bool {
			return found.Position == p.pos && found.Severity == source.Error
		}) {
			faults = append(faults, fault{ruleUnfit.Errorf(p.pos, "in a site file, %v", err), p.Names})
		}
	}
	return faults
}

// checkSpareDefaults judges by their form the defaults that no rule has seen: every site has a value of its own, and a
// device with no row lacks another. A site file can still bring them into use.
func (t *trials) checkSpareDefaults(earlier source.Findings) (findings source.Findings) {
	if t.all[len(t.all)-1].complete {
		return nil
	}
	for _, p := range t.places {
		err := p.Check(t.Template.Defaults)
		if err == nil || slices.ContainsFunc(t.all[:len(t.all)-1], func(one *trial) bool {
			return t.ownCells(one, p.Names) == nil
		}) {
			continue
		}
		pos := t.defaultAt(p.Names[0])
		if !slices.ContainsFunc(earlier, func(found source.Finding) bool { return found.Position == pos }) {
			findings = append(findings, Unfit(pos, err))
		}
	}
	return findings
}
