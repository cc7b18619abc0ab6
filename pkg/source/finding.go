package source

import (
	"cmp"
	"fmt"
	"slices"
)

// Severity says whether a finding stops a build.
type Severity string

const (
	// Error means that the real software certainly fails or misbehaves.
	Error Severity = "error"
	// Warning is everything else that is worth reading.
	Warning Severity = "warning"
)

// Rule is one kind of finding. Users silence rules by Name, so it never changes.
type Rule struct {
	Name string
	// Doc is the rule's entry in the manual, in Markdown.
	Doc string
}

// Errorf reports an error under the rule.
func (r Rule) Errorf(pos Position, format string, args ...any) Finding {
	return Finding{pos, Error, r.Name, fmt.Sprintf(format, args...)}
}

// Warnf reports a warning under the rule.
func (r Rule) Warnf(pos Position, format string, args ...any) Finding {
	return Finding{pos, Warning, r.Name, fmt.Sprintf(format, args...)}
}

// Finding is one mistake. Its Message says what is wrong, what would follow, and how to fix it.
type Finding struct {
	Position
	Severity Severity `json:"severity"`
	Rule     string   `json:"rule"`
	Message  string   `json:"message"`
}

// String gives the finding on one line.
func (f Finding) String() string {
	return fmt.Sprintf("%s: %s: %s [%s]", f.Position, f.Severity, f.Message, f.Rule)
}

// Findings is the result of reading or checking.
type Findings []Finding

// Count says how many findings have the severity.
func (fs Findings) Count(severity Severity) int {
	count := 0
	for _, f := range fs {
		if f.Severity == severity {
			count++
		}
	}
	return count
}

// Sorted returns the findings in the order of the files, each once.
func (fs Findings) Sorted() Findings {
	sorted := slices.Clone(fs)
	slices.SortFunc(sorted, func(a, b Finding) int {
		return cmp.Or(a.Compare(b.Position), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(sorted)
}
