// Package check finds the mistakes in NADs, and in the workloads that use them,
// that would otherwise first show as a pod that does not start.
package check

import (
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/netlayer/netlayer/internal/fleet"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Run checks a set, and returns its findings together with the earlier ones
// from reading it: sorted, and without those that the files silence. With no
// spec, s is nil and the rules that need to know the whole cluster hold back.
func Run(files *source.Files, set *nad.Set, s *spec.Spec, earlier source.Findings) source.Findings {
	if set == nil {
		set = &nad.Set{}
	}
	silenced := newSilencer(s != nil)
	var written *source.Node
	if s != nil {
		written = s.Tree
	}
	prepare := func(s *spec.Spec, set *nad.Set, oneCluster bool) *checker {
		c := newChecker(set, s)
		c.written, c.oneCluster, c.strings, c.silenced = written, oneCluster, parse.NewStrings(files), silenced
		return c
	}
	check := func(s *spec.Spec, set *nad.Set, oneCluster bool) source.Findings {
		c := prepare(s, set, oneCluster)
		c.run()
		return c.findings
	}
	silenced.readObjects(files, set, s)
	findings := slices.Clone(earlier)
	switch {
	case s != nil && s.HasValues():
		findings = fleet.New(s, set).Check(earlier, fleet.Checker{
			// A mark in the network holds for every site, so it acts before a finding moves to its cell.
			Run: func(s *spec.Spec, set *nad.Set) source.Findings {
				return silenced.without(files, check(s, set, true))
			},
			Silenced: func(f source.Finding) bool { return len(silenced.without(files, source.Findings{f})) == 0 },
		})
	case s == nil && hasParts(set):
		findings = append(findings, checkParts(set, func(part *nad.Set, oneCluster bool) *checker {
			return prepare(nil, part, oneCluster)
		})...)
	default:
		findings = append(findings, check(s, set, s != nil)...)
	}
	return silenced.apply(files, findings).Sorted()
}

func (c *checker) run() {
	// One pass does all that needs a network's config, which is then read from memory only once.
	for i := range c.set.Networks {
		n := newNetwork(&c.set.Networks[i])
		c.networks = append(c.networks, n)
		for _, check := range []func(*checker, *network){
			findPool,
			checkObject,
			checkNeverDefault,
			checkDuplicate,
			checkConfig,
			checkAddresses,
			checkSharedName,
			checkLinks,
			gatherLeasePools,
		} {
			check(c, n)
		}
	}
	for _, check := range []func(*checker){
		checkNamespaces,
		checkLeasePools,
		checkWorkloads,
		checkPolicies,
		checkMachines,
		checkInstalled,
		checkPlatform,
		checkWithoutAPI,
		checkOVN,
		checkCapacity,
		checkUplinks,
		checkProtected,
	} {
		check(c)
	}
	c.allowForDoubts()
}

// checker holds objects that may meet in a cluster, and what has been found in them so far.
type checker struct {
	set *nad.Set
	// spec is nil when files are checked alone.
	spec *spec.Spec
	// written is the spec's tree before a site's values were filled in.
	written *source.Node
	// oneCluster says that all objects do meet, whatever file they are in.
	oneCluster bool
	// hasNamed says that the user named some network's file.
	hasNamed bool
	networks []*network
	findings source.Findings
	// whole is nil unless the set is one part of the input. borrowed are the other parts' networks that it uses.
	whole    *wholeInput
	borrowed map[*nad.Network]*network

	strings    *parse.Strings
	silenced   *silencer
	meantTypes map[string]string
	// sharedNames are those of networks in more than one namespace.
	sharedNames map[string]bool
	members     map[*network][]member

	// These hold what earlier networks and pods have taken.
	byID       map[scoped[networkID]]*network
	byName     map[string]*network
	leaseDirs  map[leaseDir]*network
	leasePools map[segment][]*leasePool
	masters    claims[string, string]
	mtus       claims[string, int64]
	gateways   claims[segment, netip.Prefix]
	requests   map[request]source.Position
	onSegments map[segmentAddress]taker
	workloads  []workload
	demands    []demand
}

type networkID struct{ namespace, name string }

// scoped is a thing within one file, or within all if file is empty.
type scoped[K comparable] struct {
	file  string
	thing K
}

func newChecker(set *nad.Set, s *spec.Spec) *checker {
	count := len(set.Networks)
	return &checker{
		hasNamed: slices.ContainsFunc(set.Networks, func(n nad.Network) bool { return !n.Doubt.Placeholders }),
		set:      set, spec: s, networks: make([]*network, 0, count), meantTypes: map[string]string{},
		sharedNames: map[string]bool{},
		byID:        make(map[scoped[networkID]]*network, count), byName: map[string]*network{},
		leaseDirs: make(map[leaseDir]*network, count), leasePools: map[segment][]*leasePool{},
		masters: claims[string, string]{}, mtus: claims[string, int64]{}, gateways: claims[segment, netip.Prefix]{},
		requests: map[request]source.Position{},
	}
}

func (c *checker) errorf(rule source.Rule, pos source.Position, format string, args ...any) {
	c.findings = append(c.findings, rule.Errorf(pos, format, args...))
}

func (c *checker) warnf(rule source.Rule, pos source.Position, format string, args ...any) {
	c.findings = append(c.findings, rule.Warnf(pos, format, args...))
}

// reportf gives an error if the harm is certain, and otherwise a warning.
func (c *checker) reportf(certain bool, rule source.Rule, pos source.Position, format string, args ...any) {
	if certain {
		c.errorf(rule, pos, format, args...)
	} else {
		c.warnf(rule, pos, format, args...)
	}
}

// clashf reports at pos what cannot be in one cluster with the thing at other.
func (c *checker) clashf(rule source.Rule, pos, other source.Position, format string, args ...any) {
	if c.mayMeet(pos, other) {
		c.reportf(c.inOneCluster(pos, other), rule, pos, format, args...)
	}
}

// mayMeet takes the networks in a repository's different directories for those of different sites or examples.
func (c *checker) mayMeet(one, other source.Position) bool {
	return c.oneCluster || c.hasNamed || filepath.Dir(one.File) == filepath.Dir(other.File)
}

// inOneCluster allows for separate files being meant for separate clusters.
func (c *checker) inOneCluster(one, other source.Position) bool {
	return c.oneCluster || one.File == other.File
}
