package check

import (
	"fmt"
	"slices"

	"github.com/netlayer/netlayer/internal/fleet"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleIsolation = source.Rule{
		Name: "namespace-isolated",
		Doc:  "A workload asks for an isolated namespace's network, or `global_namespaces` has a typo.",
	}

	isolationRules = []source.Rule{ruleIsolation}
)

func (c *checker) allows(p pod, namespace string, asDefault bool) bool {
	return c.spec == nil || fleet.Policy(c.spec).Allows(p.object.Namespace, namespace, asDefault)
}

func isolationCure(namespace string) string {
	return fmt.Sprintf("give the pod's namespace a network of its own, or add %q to global_namespaces", namespace)
}

// checkGlobalNamespaces looks only for typos, as the cluster may have networks that are not baked.
func (c *checker) checkGlobalNamespaces() {
	if c.spec == nil || !c.spec.Multus.NamespaceIsolation {
		return
	}
	var used []string
	for _, n := range c.networks {
		used = append(used, n.Namespace)
	}
	global := c.spec.GlobalNamespaces()
	closed := slices.DeleteFunc(slices.Clone(used), func(name string) bool { return slices.Contains(global, name) })
	for _, item := range c.spec.Tree.Get("multus", "global_namespaces").Elements() {
		if near := suggest.Closest(item.Str(), closed); near != "" && !slices.Contains(used, item.Str()) {
			c.warnf(ruleIsolation, item.Pos, "no network here is in %q, and those of %s stay isolated; %s",
				item.Str(), near, suggest.DidYouMean(near))
		}
	}
}

// checkIsolation passes a selection with no namespace, which means one that the pod may use.
func (c *checker) checkIsolation(p pod, s config, asDefault bool) {
	namespace, own := s.str("namespace"), p.object.Namespace
	switch {
	case !isDNSLabel(namespace) || c.allows(p, namespace, asDefault):
	case !isDNSLabel(own):
		c.warnf(ruleIsolation, s.at("namespace"),
			"under namespace_isolation the pod starts only in the namespace %s, and this %s does not say that it is "+
				"there; give it that namespace, or add %[1]q to global_namespaces", namespace, p.object.Kind)
	default:
		// An operator may make its pods anywhere.
		certain := p.isBuiltIn() || p.isMachine()
		c.reportf(certain, ruleIsolation, s.at("namespace"),
			"namespace_isolation keeps a pod in %s from the networks of %s, so it would not start; %s",
			own, namespace, isolationCure(namespace))
	}
}
