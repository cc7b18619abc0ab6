package project

import (
	"io"
	"strings"

	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/source"
)

// Report is the result of a check.
type Report struct {
	// Findings are sorted by file and line.
	Findings source.Findings
	// Specs and Networks count what was checked.
	Specs, Networks int
	// After [Check], so do Files and Workloads. PassedOver counts the files in directories that were not checked.
	Files, Workloads, PassedOver int

	files  source.Files
	strict bool
}

// Err is a [*CheckError] if there is an error among the findings or, after a strict check, any finding.
func (r *Report) Err() error {
	if r.Findings.Count(source.Error) > 0 || r.strict && len(r.Findings) > 0 {
		return &CheckError{r}
	}
	return nil
}

// Write prints the findings as netlayer check --format does: "text", "json" or "github".
func (r *Report) Write(w io.Writer, format string) error {
	return report.Write(w, report.Format(format), &r.files, r.Findings)
}

// CheckError is a check that failed.
type CheckError struct {
	Report *Report
}

// Error gives each finding on a line.
func (e *CheckError) Error() string {
	var lines []string
	for _, finding := range e.Report.Findings {
		lines = append(lines, report.Inert(finding.String()))
	}
	return strings.Join(lines, "\n")
}
