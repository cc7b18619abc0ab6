// Package check finds the mistakes in NADs, and in the workloads that use them,
// that would otherwise first show as a pod that does not start.
package check

import (
	"slices"

	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Run checks a set, and returns its findings together with the earlier ones
// from reading it: sorted, and without those that the files silence. With no
// spec, s is nil and the rules that need to know the whole cluster hold back.
func Run(files *source.Files, set *nad.Set, s *spec.Spec, earlier source.Findings) source.Findings {
	c := newChecker(set, s)
	for _, check := range []func(*checker){
		checkObjects,
		checkDuplicates,
		checkInstalled,
		checkOVN,
	} {
		check(c)
	}
	return append(c.findings, earlier...).Sorted()
}

// Rules lists the rules that Run can report.
func Rules() []source.Rule {
	return slices.Concat(
		objectRules,
		imageRules,
		ovnRules,
	)
}

// checker is the input of one Run, and what has been found in it so far.
type checker struct {
	set *nad.Set
	// spec is nil when files are checked alone.
	spec     *spec.Spec
	networks []*network
	findings source.Findings
}

func newChecker(set *nad.Set, s *spec.Spec) *checker {
	if set == nil {
		set = &nad.Set{}
	}
	c := &checker{set: set, spec: s, networks: make([]*network, len(set.Networks))}
	for i := range set.Networks {
		c.networks[i] = newNetwork(&set.Networks[i])
	}
	return c
}

func (c *checker) errorf(rule source.Rule, pos source.Position, format string, args ...any) {
	c.findings = append(c.findings, rule.Errorf(pos, format, args...))
}

func (c *checker) warnf(rule source.Rule, pos source.Position, format string, args ...any) {
	c.findings = append(c.findings, rule.Warnf(pos, format, args...))
}

// clashf reports at pos what cannot be in one cluster with the thing at other.
// Without a spec, separate files may be meant for separate clusters.
func (c *checker) clashf(rule source.Rule, pos, other source.Position, format string, args ...any) {
	if c.spec == nil && pos.File != other.File {
		c.warnf(rule, pos, format, args...)
		return
	}
	c.errorf(rule, pos, format, args...)
}
