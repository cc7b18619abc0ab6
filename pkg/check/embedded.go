package check

import (
	"slices"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

func isEmbedded(object *nad.Object) bool { return object.Within != source.Position{} }

// namespaceIsOpen reports whether the object's holder, or a variable, may give it any namespace.
func namespaceIsOpen(object *nad.Object) bool {
	written := object.Tree.Get("metadata", "namespace").Str()
	return isEmbedded(object) && written == "" || object.Doubt.Placeholders && parse.HasGap(written)
}

func namesOf(groups ...[]source.Rule) map[string]bool {
	names := map[string]bool{}
	for _, rule := range slices.Concat(groups...) {
		names[rule.Name] = true
	}
	return names
}

// allowForHolder makes warnings of the errors in embedded objects that their holder may avert.
func (c *checker) allowForHolder() {
	if len(c.findings) == 0 {
		return
	}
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
