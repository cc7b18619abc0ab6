package show

import (
	"slices"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/fleet"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/internal/sitetable"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// checkText refuses what no cell could hold.
func checkText(flag, text string) error {
	if problem := sitetable.Unfit(text); problem != "" {
		return report.Usagef("%s %s", flag, problem)
	}
	return nil
}

// judge has nothing to say of the table's own values, which the check has passed.
func (v *View) judge() source.Findings {
	if len(v.tried) == 0 && (v.source.table != nil || v.site.Name == "") {
		return nil
	}
	p := v.source.project
	if p == nil {
		return v.judgeByForm()
	}
	var files source.Files
	tried := fleet.Trying(p.Spec(), v.site.Name, v.tried)
	findings := append(check.Run(&files, p.Networks(), tried, nil), v.judgeUnique(p.Spec(), tried.Sites.Rows)...)
	if findings.Count(source.Error) == 0 {
		// No rule sees a network that waits for another value.
		findings = append(findings, v.judgeByForm()...)
	}
	// The spec's own warnings are printed already, though with one site they may be worded otherwise.
	warned := map[string]bool{}
	for _, earlier := range p.Report().Findings {
		warned[earlier.Rule] = true
	}
	return slices.DeleteFunc(findings, func(found source.Finding) bool {
		return found.Severity == source.Warning && found.File != fleet.TriedFile && warned[found.Rule]
	}).Sorted()
}

// judgeByForm is what a device does with its site file. An image has lost the places that the rules need.
func (v *View) judgeByForm() (findings source.Findings) {
	values := v.values()
	for _, slot := range v.source.template.Slots() {
		if err := slot.Check(values); err != nil && slices.ContainsFunc(slot.Names, v.isTried) {
			findings = append(findings, fleet.Unfit(source.Position{File: fleet.TriedFile}, err))
		}
	}
	return findings.Sorted()
}

func (v *View) isTried(name string) bool {
	_, tried := v.tried[name]
	return tried || name == site.NameValue && v.source.table == nil
}

// judgeUnique puts the tried site after the others, so that it is the one to clash.
func (v *View) judgeUnique(s *spec.Spec, tried *sitetable.Table) (findings source.Findings) {
	if v.site.Name == "" || s.Sites.Rows == nil {
		return nil
	}
	all := *s.Sites.Rows
	all.Sites = append(slices.DeleteFunc(slices.Clone(all.Sites), func(other sitetable.Site) bool {
		return other.Name == v.site.Name
	}), tried.Sites...)
	for i, column := range all.Columns {
		name, used := v.source.template.Find(column.Name)
		key := site.Key(name)
		isUnique := slices.ContainsFunc(s.Sites.Unique, func(unique string) bool { return site.Key(unique) == key })
		if used && isUnique && v.isTried(name) {
			findings = append(findings, all.CheckUnique(i, map[string]string{key: v.source.template.Defaults[name]})...)
		}
	}
	return findings
}
