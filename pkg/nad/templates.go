package nad

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/repository"
	"github.com/netlayer/netlayer/pkg/source"
)

// reportChart points at the chart's first key, where a comment can silence it.
func (r *reader) reportChart(chart string) {
	pos := source.Position{File: filepath.Join(chart, repository.ChartFile)}
	text, _ := r.files.Read(pos.File) // Helm reports its faults.
	for document, err := range parse.Documents(pos.File, string(text)) {
		if err == nil && pos.Line == 0 {
			pos = document.Pos
		}
	}
	r.report(ruleTemplate.Warnf(pos,
		"the chart's templates are not checked; to check them, run: %s", helmCommand(chart)))
}

func helmCommand(chart string) string {
	if strings.HasPrefix(chart, "-") {
		chart = "./" + chart
	}
	return "helm template " + shellescape.Quote(chart) + " | netlayer check -"
}

var (
	// templateLine is one that YAML cannot have: it starts with, or has as a value, an action of a template.
	templateLine = lazy.Regexp(`(?m)^[ \t]*(?:- +|[\w./-]+: +)*(\{[{%#]|<%|%\{|#[{%].*[}%]#|\$\w+$)`)
	// ytt writes its code as comments.
	yttLine    = lazy.Regexp(`(?m)^.*?(?:^| )(#@)(?: |overlay/|data/|yaml/)`)
	jsonString = lazy.Regexp(`"(?:[^"\\\n]|\\.)*"`)
)

// reportFound judges the syntax faults of a file that merely lies in a directory.
func (r *reader) reportFound(text string, faults source.Findings) {
	if len(faults) == 0 {
		return
	}
	if !repository.DeclaresNetworks(text) {
		// A limit ends the reading, so it is the last fault.
		if last := faults[len(faults)-1]; last.Rule == ruleLimit.Name {
			r.report(ruleLimit.Warnf(last.Position, "%s", last.Message))
		}
		return
	}
	isTemplate := func(f source.Finding) bool { return f.Rule == ruleTemplate.Name }
	if i := slices.IndexFunc(faults, isTemplate); i >= 0 {
		r.report(ruleTemplate.Warnf(faults[i].Position, "%s", faults[i].Message))
		faults = slices.DeleteFunc(faults, isTemplate)
	} else {
		r.reportTemplate(faults[0].File, text, templateLine())
	}
	if templateLine().MatchString(text) {
		return
	}
	for _, fault := range faults {
		if lines := r.files.Lines(fault.File); fault.Line > 0 && fault.Line <= len(lines) &&
			parse.HasBlank(jsonString().ReplaceAllString(lines[fault.Line-1], "")) {
			fault.Severity = source.Warning
		}
		r.report(fault)
	}
}

// reportTemplate warns at the first line that has a template's mark, and reports whether there is one.
func (r *reader) reportTemplate(file, text string, line *regexp.Regexp) bool {
	at := line.FindStringSubmatchIndex(text)
	if at != nil && repository.DeclaresNetworks(text) {
		pos := source.Position{
			File: file, Line: 1 + strings.Count(text[:at[2]], "\n"), Column: 1 + len([]rune(text[at[0]:at[2]])),
		}
		r.report(ruleTemplate.Warnf(pos, "%s", r.unrendered(file, text[at[2]:at[3]])))
	}
	return at != nil
}

// hasBare reports whether JSON has a placeholder outside its strings, where it may be what keeps the JSON from parsing.
func hasBare(text string, has func(string) bool) bool {
	// A template's action may have quotes of its own.
	return has(jsonString().ReplaceAllString(text, "")) || has(text) && strings.Contains(text, "{{")
}

// parseTemplate reads a config that something else completes. It is nil if too little of it can be read.
func (r *reader) parseTemplate(config *source.Node, announce bool) *source.Node {
	if mark, offset := parse.Placeholder(config.Text); announce && mark != "" {
		pos := r.strings.At(config, offset)
		r.report(ruleTemplate.Warnf(pos, "%s", r.unrendered(pos.File, mark)))
	}
	tree, err := r.strings.JSONWithGaps(config)
	if err != nil && !hasBare(config.Text, parse.HasGap) {
		r.report(ruleConfigJSON.Errorf(err.Pos, "%s: %s", unparsedEffect, err.Message))
	}
	if err != nil || tree.Kind != source.Map {
		return nil
	}
	return tree
}

// unrendered is the message for a placeholder.
func (r *reader) unrendered(file, mark string) string {
	if r.isValue != nil && strings.HasPrefix(mark, "${") {
		return mark + " is not filled in, as neither the table nor [values] has that value; " +
			"correct the name, add the value, or render the template first"
	}
	const message = " is a placeholder of a template that was not rendered; render it first"
	chart := repository.ChartOf(file)
	if chart == "" && !r.step.Named && !r.baking {
		return mark + message + ", and check the result"
	}
	return mark + message + ", as in: " + helmCommand(cmp.Or(chart, "."))
}
