package sitetable

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleFormat = source.Rule{
		Name: "table-format",
		Doc:  "The site table is a workbook, has no `site` column, or has a quote that is not closed.",
	}
	ruleTooLarge = source.Rule{
		Name: "table-too-large",
		Doc:  "The site table has over 100,000 rows, 256 columns or 2,000,000 values, or a row of over 1 MiB.",
	}
	ruleHeader = source.Rule{
		Name: "table-header",
		Doc:  "A column is repeated, a filled cell has no header, or a second header differs from the first.",
	}
	ruleSkipped = source.Rule{
		Name: "table-row-skipped",
		Doc:  "A line looks like a row, but is skipped as it is above the header or starts with `#` and no space.",
	}
	ruleCell = source.Rule{
		Name: "table-cell",
		Doc:  "A cell holds a line break, a control character, a spreadsheet's error or over 1,024 bytes.",
	}
	ruleEmpty = source.Rule{Name: "table-empty", Doc: "The site table has no rows."}
	ruleName  = source.Rule{
		Name: "site-name",
		Doc:  "A row has no site, or its site's name is too long or is another spelling of an earlier one.",
	}
	ruleIdentity = source.Rule{
		Name: "site-identity",
		Doc:  "A `hostname`, `serial` or `mac` is malformed, or is one that many devices have.",
	}
	ruleNoIdentity = source.Rule{
		Name: "site-no-identity",
		Doc:  "A row has no `hostname`, `serial` or `mac` while others do, so only a site file can select it.",
	}
	ruleDeviceTwice = source.Rule{Name: "site-device-twice", Doc: "Two rows of the site table fit one device."}
	ruleDisagree    = source.Rule{Name: "site-rows-disagree", Doc: "Two rows of one site give it different values."}
	ruleUnique      = source.Rule{Name: "site-unique", Doc: "Two sites share a value that `unique` names."}
)

// Rules lists the rules that reading and checking a table can report.
func Rules() []source.Rule {
	return []source.Rule{
		ruleFormat, ruleTooLarge, ruleHeader, ruleSkipped, ruleCell, ruleEmpty,
		ruleName, ruleIdentity, ruleNoIdentity, ruleDeviceTwice, ruleDisagree, ruleUnique,
	}
}

// maxPerRule bounds the findings for a hopeless file. It is by rule, so that warnings crowd out no error.
const maxPerRule = 50

// report gathers findings.
type report struct {
	findings source.Findings
	counts   map[string]int
	// last is the index of each rule's last finding.
	last map[string]int
}

func (r *report) errorf(rule source.Rule, pos source.Position, format string, args ...any) {
	if r.admit(rule) {
		r.findings = append(r.findings, rule.Errorf(pos, format, args...))
	}
}

func (r *report) warnf(rule source.Rule, pos source.Position, format string, args ...any) {
	if r.admit(rule) {
		r.findings = append(r.findings, rule.Warnf(pos, format, args...))
	}
}

func (r *report) admit(rule source.Rule) bool {
	if r.counts == nil {
		r.counts, r.last = map[string]int{}, map[string]int{}
	}
	if r.counts[rule.Name]++; r.counts[rule.Name] > maxPerRule {
		return false
	}
	r.last[rule.Name] = len(r.findings)
	return true
}

// result says in a rule's last finding how many were left out.
func (r *report) result() source.Findings {
	findings := slices.Clone(r.findings)
	for rule, count := range r.counts {
		if count > maxPerRule {
			findings[r.last[rule]].Message += fmt.Sprintf(" (and %d more of this kind below)", count-maxPerRule)
		}
	}
	return findings
}

// quoted is a cell in a message: escaped, and cut short if it is long.
type quoted string

func (q quoted) String() string {
	const most = 70
	count := 0
	for i := range q {
		if count++; count > most {
			return strconv.Quote(string(q[:i]) + "…")
		}
	}
	return strconv.Quote(string(q))
}
