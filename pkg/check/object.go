package check

import (
	"strings"

	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleName       = source.Rule{Name: "name-invalid", Doc: "The API server refuses a NAD's name or namespace."}
	ruleLabel      = source.Rule{Name: "label-invalid", Doc: "The API server refuses a label's key or value."}
	ruleAnnotation = source.Rule{
		Name: "annotation-invalid",
		Doc:  "The API server refuses an annotation's key, or their total size.",
	}
	ruleDuplicate = source.Rule{Name: "network-duplicate", Doc: "Two NADs have the same namespace and name."}

	objectRules = []source.Rule{ruleName, ruleLabel, ruleAnnotation, ruleDuplicate}
)

const (
	maxLabelLength     = 63
	maxSubdomainLength = 253
	maxAnnotationBytes = 256 << 10

	qualifiedNameForm = "use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
)

func checkObject(c *checker, n *network) {
	// The reader reports a name that is not a string.
	if written := n.Tree.Get("metadata", "name"); n.Name == "" &&
		(written == nil || written.Kind == source.String || written.Kind == source.Null) {
		c.errorf(ruleName, n.Tree.At("metadata", "name"),
			"the network has no name, so the API server refuses it; add one")
	} else if n.Name != "" && !isSubdomain(n.Name) {
		c.errorf(ruleName, n.Tree.At("metadata", "name"),
			"the API server refuses the name %q, so the network would never exist; %s", n.Name, nameCure(n.Name))
	}
	c.checkNamespace(n.Namespace, n.Tree.At("metadata", "namespace"))
	c.checkMetadata(&n.Object)
}

func checkNamespaces(c *checker) {
	for i := range c.set.Namespaces {
		namespace := &c.set.Namespaces[i]
		c.checkNamespace(namespace.Name, namespace.Tree.At("metadata", "name"))
		c.checkMetadata(namespace)
	}
}

func (c *checker) checkNamespace(name string, pos source.Position) {
	if !isDNSLabel(name) {
		c.errorf(ruleName, pos, "the API server refuses the namespace %q; %s", name, nameCure(name))
	}
}

func (c *checker) checkMetadata(object *nad.Object) {
	for key, value := range object.Labels {
		pos := object.Tree.At("metadata", "labels", key)
		if !isQualifiedKey(key) {
			c.errorf(ruleLabel, pos, "the API server refuses the label key %q; after an optional domain and slash, %s",
				key, qualifiedNameForm)
		}
		if value != "" && !isQualifiedName(value) {
			c.errorf(ruleLabel, pos, "the API server refuses the label value %q; %s, or make it an annotation",
				value, qualifiedNameForm)
		}
	}
	size := 0
	for key, value := range object.Annotations {
		size += len(key) + len(value)
		if !isQualifiedKey(strings.ToLower(key)) {
			c.errorf(ruleAnnotation, object.Tree.At("metadata", "annotations", key),
				"the API server refuses the annotation key %q; after an optional domain and slash, %s",
				key, qualifiedNameForm)
		}
	}
	if size > maxAnnotationBytes {
		c.errorf(ruleAnnotation, object.Tree.At("metadata", "annotations"),
			"the annotations take %d bytes and the API server refuses more than %d; shorten them",
			size, maxAnnotationBytes)
	}
}

func checkDuplicate(c *checker, n *network) {
	id, pos := networkID{n.Namespace, n.Name}, n.Tree.At("metadata", "name")
	earlier := c.nearestNetwork(id, pos.File)
	if earlier == nil || n.Name == "" {
		c.byID[scoped[networkID]{"", id}] = n
		return
	}
	other := earlier.Tree.At("metadata", "name")
	if n.isDuplicate = c.inOneCluster(pos, other); !n.isDuplicate {
		c.byID[scoped[networkID]{pos.File, id}] = n
	}
	c.clashf(ruleDuplicate, pos, other,
		"the network %q is also defined at %s, and a cluster keeps only one; rename or remove one", n.ID(), other)
}

// nameCure proposes a valid name where one is near.
func nameCure(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !isLowerOrDigit(r) })
	if near := strings.Join(words, "-"); isDNSLabel(near) {
		return suggest.DidYouMean(near)
	}
	return "use up to 63 lower-case letters, digits and hyphens"
}

func isDNSLabel(text string) bool {
	return len(text) <= maxLabelLength && isWord(text, isLowerOrDigit, "-")
}

func isSubdomain(text string) bool {
	for part := range strings.SplitSeq(text, ".") {
		if !isWord(part, isLowerOrDigit, "-") {
			return false
		}
	}
	return len(text) <= maxSubdomainLength
}

func isQualifiedName(text string) bool {
	return len(text) <= maxLabelLength && isWord(text, isLetterOrDigit, "-_.")
}

func isQualifiedKey(key string) bool {
	if domain, name, found := strings.Cut(key, "/"); found {
		return isSubdomain(domain) && isQualifiedName(name)
	}
	return isQualifiedName(key)
}

// isWord reports whether text is made of letters, with joiners anywhere but at its ends.
func isWord(text string, isLetter func(rune) bool, joiners string) bool {
	for i, r := range text {
		if !isLetter(r) && (i == 0 || i == len(text)-1 || !strings.ContainsRune(joiners, r)) {
			return false
		}
	}
	return text != ""
}

func isLowerOrDigit(r rune) bool { return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' }

func isLetterOrDigit(r rune) bool { return isLowerOrDigit(r) || 'A' <= r && r <= 'Z' }
