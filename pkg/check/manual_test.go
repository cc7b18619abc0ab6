package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestGeneratedManualListsEveryRuleAndPlugin(t *testing.T) {
	var rules, plugins strings.Builder
	seen := map[string]bool{}
	for _, group := range ruleGroups() {
		fmt.Fprintf(&rules, "\n### %s\n\n", group.title)
		for _, rule := range group.rules {
			if seen[rule.Name] || !isDNSLabel(rule.Name) || !strings.HasSuffix(rule.Doc, ".") {
				t.Errorf("the rule %q needs a name of its own, in lower case, and a sentence", rule.Name)
			}
			seen[rule.Name] = true
			fmt.Fprintf(&rules, "- `%s`: %s\n", rule.Name, rule.Doc)
		}
	}
	places := map[cniconf.Role]string{
		cniconf.Main:       "first",
		cniconf.Meta:       "after the first",
		cniconf.Addresses:  "in `ipam`",
		cniconf.Standalone: "anywhere",
	}
	for _, name := range slices.Sorted(maps.Keys(pluginTypes)) {
		known := pluginTypes[name]
		var own []string
		for _, key := range slices.Sorted(maps.Keys(known.keys)) {
			if key != "type" && (known.Role == cniconf.Addresses || !commonKeys.has(key)) {
				own = append(own, "`"+key+"`")
			}
		}
		fmt.Fprintf(&plugins, "| %s | %s | %s |\n", name, places[known.Role], strings.Join(own, ", "))
	}
	page := strings.NewReplacer("RULES\n", rules.String(), "PLUGINS\n", plugins.String()).
		Replace(testenv.ReadFile(t, "testdata/rules.md.in"))
	testenv.Golden(t, testenv.Repo(t, "docs", "rules.md"), page)
}
