package nad

import (
	"strings"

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
	// hasPolicies says that the input may hold a MultiNetworkPolicy.
	hasPolicies bool
	// step is the one being taken. With a spec it has only an Overlay, while a kustomization's output is read.
	step repository.Step
	// With no spec, doubt and fluxFills hold for the document being read.
	doubt     Doubt
	fluxFills bool
	// built holds what kustomizations have given so far, by kind and ID.
	built map[string]Network

	set      Set
	findings source.Findings
	// checked becomes the set's Files.
	checked map[string]bool
	// words has the one copy of each text that trimmed trees share.
	words map[string]string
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
