package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/testenv"
)

// selfEvident has the rules whose sentence would tell a reader no more than their name.
var selfEvident = strings.Fields(`
	file-unreadable file-encoding file-too-large yaml-syntax json-syntax input-limit manifest-unknown-key manifest-empty
	manifest-missing required-network-unknown kustomize-build kustomize-remote kustomize-plugin
	toml-syntax spec-unknown-key spec-missing-key spec-value-type spec-value lock-invalid lock-stale blueprint-invalid
	asset-unavailable table-empty site-rows-disagree site-device-twice site-unique site-value-missing site-value-unused
	name-invalid label-invalid annotation-invalid network-duplicate
	type-missing config-name-invalid cni-version-unknown cni-version-too-old
	key-required key-conflict value-type value-range value-unknown mac-invalid
	ipam-missing range-empty range-outside-subnet gateway-outside-subnet
	bridge-mtu-conflict bond-mtu-above-link networks-annotation-invalid interface-name-taken`)

func TestGeneratedManualListsEveryRuleAndPlugin(t *testing.T) {
	var rules, plugins strings.Builder
	seen := map[string]bool{}
	for _, group := range ruleGroups() {
		fmt.Fprintf(&rules, "\n### %s\n\n", group.title)
		var bare []string
		for _, rule := range group.rules {
			if seen[rule.Name] || !isDNSLabel(rule.Name) || !strings.HasSuffix(rule.Doc, ".") {
				t.Errorf("the rule %q needs a name of its own, in lower case, and a sentence", rule.Name)
			}
			seen[rule.Name] = true
			if slices.Contains(selfEvident, rule.Name) {
				bare = append(bare, "`"+rule.Name+"`")
			} else {
				fmt.Fprintf(&rules, "- `%s`: %s\n", rule.Name, rule.Doc)
			}
		}
		if len(bare) > 0 {
			fmt.Fprintf(&rules, "- %s\n", strings.Join(bare, ", "))
		}
	}
	for _, name := range selfEvident {
		if !seen[name] {
			t.Errorf("there is no rule %q", name)
		}
	}
	for _, place := range []struct {
		role  cniconf.Role
		title string
	}{
		{cniconf.Main, "First in a list"},
		{cniconf.Meta, "After the first"},
		{cniconf.Addresses, "In `ipam`"},
		{cniconf.Standalone, "Anywhere"},
	} {
		fmt.Fprintf(&plugins, "\n### %s\n\n", place.title)
		for _, name := range slices.Sorted(maps.Keys(pluginTypes)) {
			if known := pluginTypes[name]; known.Role == place.role {
				var own []string
				for _, key := range slices.Sorted(maps.Keys(known.keys)) {
					if key != "type" && (known.Role == cniconf.Addresses || !commonKeys.has(key)) {
						own = append(own, "`"+key+"`")
					}
				}
				fmt.Fprintf(&plugins, "- %s: %s\n", name, cmp.Or(strings.Join(own, ", "), "none"))
			}
		}
	}
	page := strings.NewReplacer("RULES\n", rules.String(), "PLUGINS\n", plugins.String()).
		Replace(testenv.ReadFile(t, "testdata/rules.md.in"))
	testenv.Golden(t, testenv.Repo(t, "docs", "rules.md"), page)
}
