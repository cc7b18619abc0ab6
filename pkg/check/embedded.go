package check

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

func isEmbedded(object *nad.Object) bool { return object.Within != source.Position{} }

// isTemplate reports whether the network's holder fills in some of what it does.
func isTemplate(n *nad.Network) bool {
	return isEmbedded(&n.Object) && (parse.HasGap(n.Config) || parse.HasGap(n.Annotations[resourceNameAnnotation]))
}

// namespaceIsOpen reports whether the object's holder may give it any namespace.
func namespaceIsOpen(object *nad.Object) bool {
	written := object.Tree.Get("metadata", "namespace").Str()
	return isEmbedded(object) && (written == "" || parse.HasGap(written))
}

func namesOf(groups ...[]source.Rule) map[string]bool {
	names := map[string]bool{}
	for _, rule := range slices.Concat(groups...) {
		names[rule.Name] = true
	}
	return names
}

// doubts are the places in embedded objects at which their holder has the last word.
type doubts struct {
	// gaps are filled in by the holder.
	gaps map[source.Position]bool
	// nearGap are in a config that has a gap, and inWholeIPAM in its ipam if that has none.
	nearGap, inWholeIPAM map[source.Position]bool
}

// allowForHolder keeps of the findings in embedded objects those that hold whatever the holder does with them.
func (c *checker) allowForHolder() {
	if len(c.findings) == 0 {
		return
	}
	d := doubts{map[source.Position]bool{}, map[source.Position]bool{}, map[source.Position]bool{}}
	for i := range c.set.Others {
		d.findGaps(c.set.Others[i].Tree)
	}
	for _, n := range c.networks {
		d.addNetwork(n)
	}
	ofOneValue := namesOf(valueRules, objectRules, []source.Rule{
		ruleKeyUnknown, ruleKeyRepeated, ruleValueType, ruleValueRange, ruleValueChoice, ruleTypeUnknown,
		ruleVersionUnknown,
	})
	ofIPAM := namesOf(addressRules)
	c.findings = slices.DeleteFunc(c.findings, func(f source.Finding) bool {
		return d.gaps[f.Position] ||
			d.nearGap[f.Position] && !ofOneValue[f.Rule] && (!ofIPAM[f.Rule] || !d.inWholeIPAM[f.Position])
	})
	// The holder may add an annotation, and may send its networks to different places.
	uncertain := namesOf([]source.Rule{ruleDeviceMissing})
	if len(c.networks) > 1 {
		uncertain = namesOf(linkRules, segmentRules,
			[]source.Rule{ruleDeviceMissing, ruleDuplicate, ruleOVNName, ruleOVNDisagree, ruleOVNOverlap})
	}
	for i, f := range c.findings {
		if uncertain[f.Rule] {
			c.findings[i].Severity = source.Warning
		}
	}
}

func (d doubts) addNetwork(n *network) {
	d.findGaps(n.Tree)
	d.findGaps(n.ConfigTree)
	if n.Name == "" {
		d.gaps[n.Tree.At("metadata", "name")] = true
	}
	for _, p := range n.plugins {
		if id := p.value("netAttachDefName"); id != nil && mayBeCalled(n, id.Text) {
			d.gaps[id.Pos] = true
		}
		if ipam := p.value("ipam"); ipam != nil && isTemplate(n.Network) && !parse.HasGap(string(ipam.JSON())) {
			markAll(ipam, d.inWholeIPAM)
		}
	}
	if isTemplate(n.Network) {
		markAll(n.Tree, d.nearGap)
		markAll(n.ConfigTree, d.nearGap)
	}
}

// mayBeCalled reports whether the holder can give the network this namespace/name.
func mayBeCalled(n *network, id string) bool {
	namespace, name, qualified := strings.Cut(id, "/")
	return qualified && (namespace == n.Namespace || namespaceIsOpen(&n.Object)) &&
		(name == n.Name || n.Name == "" || parse.HasGap(n.Name))
}

func (d doubts) findGaps(node *source.Node) {
	if node == nil {
		return
	}
	if parse.HasGap(node.Text) {
		d.gaps[node.Pos] = true
	}
	for _, item := range node.Items {
		d.findGaps(item)
	}
	for _, field := range node.Fields {
		if parse.HasGap(field.Key) {
			d.gaps[field.Pos], d.gaps[field.Value.Pos] = true, true
		}
		d.findGaps(field.Value)
	}
}

func markAll(node *source.Node, places map[source.Position]bool) {
	if node == nil {
		return
	}
	places[node.Pos] = true
	for _, item := range node.Items {
		markAll(item, places)
	}
	for _, field := range node.Fields {
		places[field.Pos] = true
		markAll(field.Value, places)
	}
}
