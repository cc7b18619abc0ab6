package nad

import (
	"cmp"
	"strings"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/repository"
	"github.com/netlayer/netlayer/pkg/source"
)

// reader gathers the objects and findings of one run.
type reader struct {
	Options
	files   *source.Files
	strings *parse.Strings
	// baking is set with a spec, when the objects are meant for an image.
	baking bool
	// isValue is set with a spec that has values. It tells a ${name} that the spec fills in.
	isValue func(name string) bool
	// resources are those as which a spec's pools offer VFs.
	resources map[string]bool
	// overlay is the kustomization whose output is being read.
	overlay string
	// hasPolicies says that the input may hold a MultiNetworkPolicy.
	hasPolicies bool
	// With no spec, step is the one being taken, and doubt and fluxFills hold for the document being read.
	step      repository.Step
	doubt     Doubt
	fluxFills bool
	// built holds what kustomizations have given so far, by kind and ID.
	built map[string]Network

	set      Set
	findings source.Findings
	checked  map[string]bool
	words    map[string]string
	// documents counts the objects and faults met, to notice an input with neither.
	documents int
}

func newReader(files *source.Files, options Options) *reader {
	return &reader{
		Options: options, files: files, strings: parse.NewStrings(files), built: map[string]Network{},
		checked: map[string]bool{}, words: map[string]string{},
	}
}

func (r *reader) report(findings ...source.Finding) {
	r.findings = append(r.findings, findings...)
}

func (r *reader) readInput(in input) {
	var text []byte
	var findings source.Findings
	if in.kind == stdinInput {
		text, findings = r.files.ReadStream(in.path, r.Stdin)
	} else {
		text, findings = r.files.Read(in.path)
	}
	if len(findings) > 0 {
		r.report(findings...)
		r.checked[in.path] = true
		return
	}
	before := r.documents
	r.readText(in, string(text))
	switch {
	case r.documents > before:
	case r.baking:
		r.reportEmptyFile(in.path)
	case in.named:
		r.report(ruleNothing.Warnf(source.Position{File: in.path},
			"there is no Kubernetes object here, so nothing was checked; is this the right input?"))
	}
}

func (r *reader) reportEmptyFile(path string) {
	r.report(ruleNothing.Warnf(source.Position{File: path},
		"there is no Kubernetes object here, so the image gets nothing from this file; write it again, or remove it"))
}

func (r *reader) reportEmptyDirectory(path string) {
	r.report(ruleNothing.Warnf(source.Position{File: path},
		"the directory holds no .yaml, .yml or .json file, so nothing was checked; is this the right path?"))
}

func (r *reader) readText(in input, text string) {
	mentionsNetworks := strings.Contains(text, "cni.cncf.io")
	disputed := func(d parse.MergeConflict) {
		if r.baking || mentionsNetworks {
			r.report(ruleMerge.Warnf(d.Kept.Pos,
				"netlayer takes this value of %q, but kubectl takes the one on line %d, as a << below overrides it; "+
					"write one << as the first key", d.Kept.Key, d.Kubectl.Pos.Line))
		}
	}
	isFound := !in.named && !r.baking
	if isFound && strings.Contains(text, "#@") && r.reportTemplate(in.path, text, yttLine()) {
		return
	}
	var faults source.Findings
	parsed, before := false, len(r.findings)
	for document, err := range parse.Manifests(in.path, text, disputed) {
		if err == nil {
			// netlayer init puts a schema beside the spec.
			if parsed = true; !in.named && document.Get("$schema") != nil {
				r.documents++
			}
			r.readApplied(document)
			continue
		}
		r.documents++
		finding := r.syntaxFinding(err)
		if r.lacksQuotes(in.path, text, err) {
			finding.Message = quotesMessage
		}
		faults = append(faults, finding)
	}
	if isFound {
		r.reportFound(text, faults)
	} else {
		r.report(faults...)
	}
	if parsed || r.findings[before:].Count(source.Error) > 0 {
		r.checked[in.path] = true
	}
}

func (r *reader) syntaxFinding(err *parse.Error) source.Finding {
	if parse.IsJSONFile(err.Pos.File) {
		return r.parseFinding(err, ruleJSON, "this is not JSON")
	}
	return r.parseFinding(err, ruleYAML, "this is not YAML")
}

// parseFinding reports err under rule, unless a limit or a template is its cause.
func (r *reader) parseFinding(err *parse.Error, rule source.Rule, effect string) source.Finding {
	if err.OverLimit {
		return ruleLimit.Errorf(err.Pos, "%s", err.Message)
	}
	// A template's line often parses, and the next one fails.
	lines := r.files.Lines(err.Pos.File)
	for line := min(err.Pos.Line, len(lines)); line > max(err.Pos.Line-2, 0) && !r.fluxFills; line-- {
		mark, offset := parse.Placeholder(r.maskValues(lines[line-1]))
		if before := lines[line-1][:offset]; mark != "" && (line == err.Pos.Line || strings.TrimSpace(before) == "") {
			return ruleTemplate.Errorf(source.Position{File: err.Pos.File, Line: line, Column: 1 + len([]rune(before))},
				"%s", r.unrendered(err.Pos.File, lines[line-1][offset:offset+len(mark)]))
		}
	}
	return rule.Errorf(err.Pos, "%s: %s", effect, err.Message)
}

// maskValues makes each ${name} of the spec's a number of the same length, which is JSON with or without quotes.
func (r *reader) maskValues(text string) string {
	if r.isValue == nil {
		return text
	}
	return site.Expand(text, func(name string) (string, bool) {
		return strings.Repeat("1", len("${}")+len(name)), r.isValue(name)
	})
}

// lacksQuotes reports whether a ${name} causes the error, as it does inside YAML's { } and [ ].
func (r *reader) lacksQuotes(path, text string, err *parse.Error) bool {
	masked := r.maskValues(text)
	if masked == text {
		return false
	}
	for _, other := range parse.Manifests(path, masked, func(parse.MergeConflict) {}) {
		if other != nil && other.Pos.Line == err.Pos.Line {
			return false
		}
	}
	return true
}

const quotesMessage = `a ${name} needs quotes here, as in "${name}"; its place still decides its type`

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
