package check

import (
	"slices"

	"github.com/netlayer/netlayer/internal/findspec"
	"github.com/netlayer/netlayer/internal/fleet"
	"github.com/netlayer/netlayer/internal/sitetable"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/internal/blueprintrule"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// ruleGroup is one section of the manual's list of rules.
type ruleGroup struct {
	title string
	rules []source.Rule
}

// Rules lists the rules that Run can report.
func Rules() []source.Rule { return rulesIn(ownGroups()) }

func rulesIn(groups []ruleGroup) (rules []source.Rule) {
	for _, group := range groups {
		rules = append(rules, group.rules...)
	}
	return rules
}

func ownGroups() []ruleGroup {
	return []ruleGroup{
		{"Objects", objectRules},
		{"Configs", slices.Concat(configRules, versionRules, chainRules)},
		{"Keys and values", slices.Concat(shapeRules, valueRules, interfaceRules, deviceRules, adjusterRules)},
		{"Addresses and routes", slices.Concat(ipamRules, addressRules, routeRules, defaultRouteRules, podRouteRules)},
		{"Between networks", slices.Concat(segmentRules, linkRules)},
		{"Workloads", slices.Concat(
			workloadRules, selectionRules, podLinkRules, requestRules, supplyRules, isolationRules,
		)},
		{"Policies", policyRules},
		{"Virtual machines", machineRules},
		{"The image and the platform", slices.Concat(imageRules, platformRules)},
		{"OVN-Kubernetes", ovnRules},
		{"Uplinks", slices.Concat(uplinkRules, bondRules, sriovRules, protectedRules)},
		{"Silencing", silenceRules},
	}
}

// ruleGroups adds the rules of the readers, whose findings pass through Run.
func ruleGroups() []ruleGroup {
	return slices.Concat([]ruleGroup{
		{"Files and manifests", slices.Concat(source.Rules(), nad.Rules())},
		{"The spec", slices.Concat(spec.Rules(), findspec.Rules(), cniassets.Rules(), blueprintrule.All())},
		{"Sites", slices.Concat(sitetable.Rules(), fleet.Rules())},
	}, ownGroups())
}

func namesOf(groups ...[]source.Rule) map[string]bool {
	names := map[string]bool{}
	for _, rule := range slices.Concat(groups...) {
		names[rule.Name] = true
	}
	return names
}
