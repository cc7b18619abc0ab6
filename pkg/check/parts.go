package check

import (
	"cmp"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

// hasParts reports whether a kustomization built, or another object holds, any of the networks or workloads.
func hasParts(set *nad.Set) bool {
	return slices.ContainsFunc(set.Networks, func(n nad.Network) bool { return partOf(&n.Object) != partID{} }) ||
		slices.ContainsFunc(set.Others, func(object nad.Object) bool { return partOf(&object) != partID{} })
}

type partID struct {
	overlay string
	within  source.Position
}

func partOf(object *nad.Object) partID { return partID{object.Overlay, object.Within} }

func (id partID) compare(other partID) int {
	return cmp.Or(cmp.Compare(id.overlay, other.overlay), id.within.Compare(other.within))
}

// byPart parts what different kustomizations build and different objects hold, as each may be for a site of its own.
func byPart(set *nad.Set) map[partID]*nad.Set {
	parts := map[partID]*nad.Set{}
	part := func(object nad.Object) *nad.Set {
		id := partOf(&object)
		if parts[id] == nil {
			parts[id] = &nad.Set{}
		}
		return parts[id]
	}
	for _, n := range set.Networks {
		part(n.Object).Networks = append(part(n.Object).Networks, n)
	}
	for _, object := range set.Namespaces {
		part(object).Namespaces = append(part(object).Namespaces, object)
	}
	for _, object := range set.Others {
		part(object).Others = append(part(object).Others, object)
	}
	return parts
}

// checkParts checks each part alone, but lends it the networks that it asks for and lacks.
func checkParts(set *nad.Set, newPart func(part *nad.Set, oneCluster bool) *checker) (findings source.Findings) {
	parts, whole := byPart(set), newWholeInput(set)
	for _, id := range slices.SortedFunc(maps.Keys(parts), partID.compare) {
		c := newPart(parts[id], id.overlay != "")
		c.whole, c.borrowed = whole, map[*nad.Network]*network{}
		c.run()
		if len(c.borrowed) > 0 && c.findings.Count(source.Error) > 0 {
			// The parts may never meet, so only what fails without the loan is certain.
			alone := newPart(parts[id], id.overlay != "")
			alone.run()
			demoteExcept(c.findings, alone.findings)
		}
		if id.within != (source.Position{}) {
			c.allowForHolder()
		}
		findings = append(findings, c.findings...)
	}
	return findings
}

func demoteExcept(findings, kept source.Findings) {
	isKept := map[source.Finding]bool{}
	for _, f := range kept {
		isKept[f] = true
	}
	for i, f := range findings {
		if !isKept[f] {
			findings[i].Severity = source.Warning
		}
	}
}

// wholeInput is what all parts know of each other.
type wholeInput struct {
	networks []nad.Network
	// byID has the networks that name a namespace, and those that do not under an empty one.
	byID   map[networkID]lent
	byName map[string]lent
	claims map[addressOn]addressClaim
	takers map[holding]taker
}

// lent is the first of some networks, any of which a pod may meet.
type lent struct {
	first  *nad.Network
	differ bool
}

func (l lent) with(n *nad.Network) lent {
	if l.first == nil {
		return lent{first: n, differ: isTemplate(n)}
	}
	l.differ = l.differ || l.first.Config != n.Config || !maps.Equal(l.first.Annotations, n.Annotations)
	return l
}

func newWholeInput(set *nad.Set) *wholeInput {
	w := &wholeInput{
		networks: set.Networks, byID: map[networkID]lent{}, byName: map[string]lent{},
		claims: map[addressOn]addressClaim{}, takers: map[holding]taker{},
	}
	for i := range set.Networks {
		n := &set.Networks[i]
		id := networkID{name: n.Name}
		if namesNamespace(n) {
			id.namespace = n.Namespace
		}
		w.byID[id], w.byName[n.Name] = w.byID[id].with(n), w.byName[n.Name].with(n)
	}
	return w
}

// borrow looks in the other parts. A network that exists there is nil if they disagree on it.
// An empty namespace is one that is given only when the workload is applied.
func (c *checker) borrow(id networkID) (n *network, exists bool) {
	if c.whole == nil {
		return nil, false
	}
	var found lent
	switch exact := c.whole.byID[id]; {
	case id.namespace != "" && exact.first != nil:
		found = exact
	case c.byName[id.name] != nil && isEmbedded(&c.byName[id.name].Object):
		// The holder may put the two in one namespace.
		if own := c.byName[id.name]; id.namespace == "" || namespaceIsOpen(&own.Object) || parse.HasGap(id.namespace) {
			return own, true
		}
	case c.byName[id.name] != nil:
		// The part's own is the one that is meant, though in the wrong namespace.
	case id.namespace == "" || parse.HasGap(id.namespace):
		found = c.whole.byName[id.name]
	default:
		found = c.whole.byID[networkID{name: id.name}]
	}
	if found.first == nil || found.differ {
		return nil, found.first != nil
	}
	if c.borrowed[found.first] == nil {
		c.borrowed[found.first] = newNetwork(found.first)
	}
	return c.borrowed[found.first], true
}

// addressOn is an IP or MAC address on the network with an ID.
type addressOn struct{ network, address string }

// addressClaim is a workload's request for an address.
type addressClaim struct {
	object   *nad.Object
	pos      source.Position
	borrowed bool
}

// checkClaimsAcrossParts finds the workloads of different parts that want one address on a network that they share.
func (c *checker) checkClaimsAcrossParts(p pod, s config, n *network) {
	if count := p.count(); c.whole == nil || p.object.Name == "" || count.pods == 0 || count.passing {
		return
	}
	for _, item := range requestedAddresses(s) {
		key := addressOn{n.ID(), plainAddress(item.Str())}
		if !isIPOrMAC(key.address) {
			continue
		}
		claim := addressClaim{p.object, item.Pos, c.borrowed[n.Network] != nil}
		if other, taken := c.whole.claims[key]; !taken {
			c.whole.claims[key] = claim
		} else if claim.clashesWith(other) {
			c.reportAskedTwice(item.Pos, other.pos, request{n, key.address})
		}
	}
}

// clashesWith allows for sites that each have the network, and for one workload that several overlays build.
func (a addressClaim) clashesWith(b addressClaim) bool {
	return a.object.Overlay != b.object.Overlay && (a.borrowed || b.borrowed) && a.pos != b.pos &&
		a.object.Name != b.object.Name && a.object.Tree.At("kind") != b.object.Tree.At("kind")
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
