package check

import (
	"slices"

	"github.com/netlayer/netlayer/pkg/source"
)

// RulesWithCases are those of testdata/rules.txtar. The node's side has tests of its own.
func RulesWithCases() []source.Rule {
	var rules []source.Rule
	for _, group := range ownGroups() {
		if !slices.Contains([]string{"OVN-Kubernetes", "Uplinks"}, group.title) {
			rules = append(rules, group.rules...)
		}
	}
	return rules
}
