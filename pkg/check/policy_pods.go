package check

import (
	"fmt"
	"slices"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

// maxMembers and maxLabels bound the comparisons for each policy, to keep the cost linear.
const maxMembers, maxLabels = 100, 32

// member is a pod on a network, as a policy sees it.
type member struct {
	pod
	labels *source.Node
}

func (c *checker) addMembers(p pod, template *source.Node, attachments []attachment) {
	if c.members == nil {
		c.members = map[*network][]member{}
	}
	for _, a := range attachments {
		c.members[a.network] = append(c.members[a.network], member{p, template.Get("metadata", "labels")})
	}
}

// checkPodSelector needs a pod that was plainly meant, as the input seldom has all of a cluster's pods.
func (c *checker) checkPodSelector(policy *nad.Object, n *network) {
	wanted, members := policy.Tree.Get("spec", "podSelector", "matchLabels"), c.members[n]
	if wanted == nil || len(wanted.Fields) == 0 || len(wanted.Fields) > maxLabels || len(members) > maxMembers {
		return
	}
	var reason string
	for _, m := range members {
		// A chart or an operator adds labels of its own.
		if m.unsure || !m.isBuiltIn() || m.labels != nil && len(m.labels.Fields) > maxLabels {
			return
		}
		at, namespace := m.object.Tree.At("metadata", "name"), m.object.Namespace
		isApart := isDNSLabel(namespace) && isDNSLabel(policy.Namespace) && namespace != policy.Namespace
		switch matches := hasLabels(m.labels, wanted, mayEqual); {
		case matches && !isApart:
			return
		case reason != "":
		case matches:
			reason = fmt.Sprintf("the one at %s is in %s, so put the policy in that namespace", at, namespace)
		case isApart:
		case hasLabels(m.object.Tree.Get("metadata", "labels"), wanted, mayEqual):
			reason = fmt.Sprintf("the %s at %s has the labels, so give them to its pod template too", m.object.Kind, at)
		case hasLabels(m.labels, wanted, isSlipFor):
			reason = fmt.Sprintf("spell the labels as at %s", m.labels.Pos)
		}
	}
	if reason != "" {
		c.warnf(rulePolicy, wanted.Fields[0].Pos,
			"this selects no pod here that is on %s, so the traffic stays open; %s", n.ID(), reason)
	}
}

func hasLabels(labels, wanted *source.Node, same func(a, b string) bool) bool {
	if labels == nil || len(labels.Fields) > maxLabels {
		return false
	}
	return !slices.ContainsFunc(wanted.Fields, func(want source.Field) bool {
		return !slices.ContainsFunc(labels.Fields, func(have source.Field) bool {
			return same(have.Key, want.Key) && same(have.Value.Text, want.Value.Text)
		})
	})
}

func mayEqual(a, b string) bool {
	mark, _ := parse.Placeholder(a + b)
	return a == b || mark != ""
}

// isSlipFor tells a typo from the name of a sibling, such as client-b beside client-a.
func isSlipFor(a, b string) bool {
	a, b = suggest.Fold(a), suggest.Fold(b)
	if a == b || len(a) < 4 || len(b) < 4 {
		return a == b
	}
	letters := func(word string) string { return string(slices.Sorted(slices.Values([]byte(word)))) }
	return a[0] == b[0] && a[len(a)-1] == b[len(b)-1] && withoutDigits(a) != withoutDigits(b) &&
		(max(len(a)-len(b), len(b)-len(a)) == 1 || letters(a) == letters(b)) && suggest.Closest(a, []string{b}) != ""
}
