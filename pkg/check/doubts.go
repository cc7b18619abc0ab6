package check

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

// isTemplate reports whether something else fills in some of what the network does.
func isTemplate(n *nad.Network) bool {
	return n.Doubt.Placeholders && (parse.HasGap(n.Config) || parse.HasGap(n.Annotations[resourceNameAnnotation]))
}

// places are exact, or whole lines if their column is 0.
type places map[source.Position]bool

func lineOf(pos source.Position) source.Position {
	return source.Position{File: pos.File, Line: pos.Line}
}

func (p places) has(pos source.Position) bool { return p[pos] || p[lineOf(pos)] }

// doubts are the places at which the files do not have the last word.
type doubts struct {
	strings *parse.Strings
	// gaps are filled in by a program and blanks by a person, and what is unsure may be changed.
	gaps, blanks, unsure places
	// nearGap are in a config that has a gap, and inWholeIPAM in its ipam if that has none.
	nearGap, inWholeIPAM places
	// withFindings are the only lines that need a look. filled goes by line too.
	withFindings places
	filled       map[source.Position][]nad.Variable
}

// allowForDoubts keeps the findings that hold whatever fills the gaps, and of those the errors that are certain.
func (c *checker) allowForDoubts() {
	if len(c.findings) == 0 || c.spec != nil {
		return
	}
	d := doubts{
		strings: c.strings, gaps: places{}, blanks: places{}, unsure: places{}, nearGap: places{},
		inWholeIPAM: places{}, withFindings: places{}, filled: map[source.Position][]nad.Variable{},
	}
	// Only a kustomization spreads an object over several files.
	inFindings := map[string]bool{}
	for _, f := range c.findings {
		inFindings[f.File], d.withFindings[lineOf(f.Position)] = true, true
	}
	matters := func(object *nad.Object) bool { return object.Overlay != "" || inFindings[object.Tree.Pos.File] }
	for _, objects := range [][]nad.Object{c.set.Namespaces, c.set.Others} {
		for i := range objects {
			if matters(&objects[i]) {
				d.add(objects[i].Doubt, objects[i].Tree)
			}
		}
	}
	for _, n := range c.networks {
		if matters(&n.Object) {
			d.addNetwork(n)
		}
	}
	for _, n := range c.borrowed {
		d.addNetwork(n)
	}
	ofOneValue := namesOf(valueRules, objectRules, []source.Rule{
		ruleKeyUnknown, ruleKeyRepeated, ruleValueType, ruleValueRange, ruleValueChoice, ruleTypeUnknown,
		ruleVersionUnknown,
	})
	ofIPAM := namesOf(addressRules)
	c.findings = slices.DeleteFunc(c.findings, func(f source.Finding) bool {
		return d.gaps.has(f.Position) ||
			d.nearGap[f.Position] && !ofOneValue[f.Rule] && (!ofIPAM[f.Rule] || !d.inWholeIPAM[f.Position])
	})
	// One blank tells as much about a file as all of them.
	hasBlank := map[string]bool{}
	c.findings = slices.DeleteFunc(c.findings.Sorted(), func(f source.Finding) bool {
		isRepeat := d.blanks.has(f.Position) && hasBlank[f.File]
		hasBlank[f.File] = hasBlank[f.File] || d.blanks.has(f.Position)
		return isRepeat
	})
	for i, f := range c.findings {
		if d.blanks.has(f.Position) || d.unsure.has(f.Position) {
			c.findings[i].Severity = source.Warning
		}
		for _, variable := range d.filled[lineOf(f.Position)] {
			variable.Apply(&c.findings[i])
		}
	}
}

func (d doubts) add(doubt nad.Doubt, tree *source.Node) {
	for _, variable := range doubt.Filled {
		if line := lineOf(variable.At); !slices.Contains(d.filled[line], variable) {
			d.filled[line] = append(d.filled[line], variable)
		}
	}
	if doubt.Placeholders || doubt.Draft {
		d.eachPlace(tree, func(pos source.Position, text string) {
			switch {
			case !d.withFindings.has(pos):
			case parse.HasGap(text):
				d.gaps[pos] = true
			case parse.HasBlank(text):
				d.blanks[pos] = true
			case doubt.Draft:
				d.unsure[pos] = true
			}
		})
	}
}

func (d doubts) addNetwork(n *network) {
	d.add(n.Doubt, n.Tree)
	d.add(n.Doubt, n.ConfigTree)
	if n.Name == "" && isEmbedded(&n.Object) {
		d.gaps[n.Tree.At("metadata", "name")] = true
	}
	for _, p := range n.plugins {
		if id := p.value("netAttachDefName"); id != nil && n.Doubt.Placeholders && mayBeCalled(n, id.Text) {
			d.gaps[id.Pos] = true
		}
		if ipam := p.value("ipam"); ipam != nil && isTemplate(n.Network) && !parse.HasGap(string(ipam.JSON())) {
			d.markAll(ipam, d.inWholeIPAM)
		}
	}
	if isTemplate(n.Network) {
		d.markAll(n.Tree, d.nearGap)
		d.markAll(n.ConfigTree, d.nearGap)
	}
}

// mayBeCalled reports whether the network can still get this namespace/name.
func mayBeCalled(n *network, id string) bool {
	namespace, name, qualified := strings.Cut(id, "/")
	// Argo CD and kubectl -n give one to an object that names none.
	return qualified && (namespace == n.Namespace || !namesNamespace(n.Network)) &&
		(name == n.Name || n.Name == "" || parse.HasGap(n.Name))
}

func (d doubts) markAll(node *source.Node, marked places) {
	d.eachPlace(node, func(pos source.Position, _ string) { marked[pos] = true })
}

// eachPlace visits each place that a finding can have, with the text that decides it: a key's and its value's.
func (d doubts) eachPlace(node *source.Node, visit func(source.Position, string)) {
	if node == nil {
		return
	}
	visit(node.Pos, node.Text)
	for _, item := range node.Items {
		d.eachPlace(item, visit)
	}
	for _, field := range node.Fields {
		visit(field.Pos, field.Key)
		visit(field.Value.Pos, field.Key)
		if strings.Contains(field.Key, "cni.cncf.io/") || strings.Contains(field.Key, "multus-cni.io/") {
			d.eachPlaceInAnnotation(field.Value, visit)
		} else if field.Value.Text != "" {
			visit(field.Pos, field.Value.Text)
		}
		d.eachPlace(field.Value, visit)
	}
}

func (d doubts) eachPlaceInAnnotation(value *source.Node, visit func(source.Position, string)) {
	if list, err := d.strings.JSONWithGaps(value); err == nil && list.Kind == source.List {
		d.eachPlace(list, visit)
		return
	}
	end := d.strings.At(value, max(0, len(strings.TrimSpace(value.Text))-1))
	for pos := lineOf(value.Pos); pos.Line <= end.Line; pos.Line++ {
		visit(pos, value.Text)
	}
}

func isEmbedded(object *nad.Object) bool { return object.Within != source.Position{} }

// namespaceIsOpen reports whether the object's holder, or a variable, may give it any namespace.
func namespaceIsOpen(object *nad.Object) bool {
	written := object.Tree.Get("metadata", "namespace").Str()
	return isEmbedded(object) && written == "" || object.Doubt.Placeholders && parse.HasGap(written)
}
