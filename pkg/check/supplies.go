package check

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	rulePoolSmall = source.Rule{
		Name: "pool-too-small",
		Doc:  "A range has too few addresses for its pods, or none to spare for a rolling update.",
	}

	supplyRules = []source.Rule{rulePoolSmall}
)

// supply is a fixed number of things, of which each interface on a network takes one.
type supply struct {
	id   supplyID
	size int
	kind *supplyKind
}

// supplyID is equal where networks draw on the same things.
type supplyID struct {
	cluster, node, what string
	store               leaseStore
}

type supplyKind struct {
	rule         source.Rule
	things, cure string
}

var (
	virtualFunctions = supplyKind{ruleDeviceTaken, "VFs", "raise vfs"}
	poolAddresses    = supplyKind{rulePoolSmall, "addresses", "widen the range"}
)

// demand is what the pods of a workload take from a supply.
type demand struct {
	pod
	supply
	count podCount
	// each is how many one pod takes.
	each int
	// owner names the network or pool.
	owner string
	pos   source.Position
	// again says that a pod on another node would get the same things again.
	again bool
}

// addressSupplies are those from each of which an interface on n gets an address.
func (c *checker) addressSupplies(n *network) (supplies []supply) {
	add := func(store leaseStore, free []span) {
		if size := countAddresses(free); size > 0 {
			id := supplyID{cluster: c.clusterOf(n.Tree.Pos), what: fmt.Sprint(free), store: store}
			supplies = append(supplies, supply{id, size, &poolAddresses})
		}
	}
	switch a, first := n.addressing, n.plugins[0]; {
	case first.is(ovnOverlay) && first.str("topology") != ovnLayer3:
		o := &ovnNetwork{network: n, conf: first.config, topology: first.str("topology")}
		new(checker).readOVNSubnets(o) // Its faults are reported with the network.
		free := o.without(slices.Concat(o.excluded, o.reserved))
		for _, is4 := range []bool{true, false} {
			add(leaseStore{typ: ovnOverlay, name: n.cniName},
				slices.DeleteFunc(slices.Clone(free), func(s span) bool { return s.First.Is4() != is4 }))
		}
	case !a.whole || a.owner.has("runtimeConfig"):
	case a.typ == cniconf.Whereabouts && a.ipam.str("node_slice_size") == "":
		seen := map[supplyID]bool{}
		for _, s := range a.subnets {
			if !s.isStatic() {
				add(n.leaseStore(s), s.asRange().Usable())
			}
		}
		// A range that is written twice has a finding of its own.
		supplies = slices.DeleteFunc(supplies, func(s supply) bool {
			repeated := seen[s.id]
			seen[s.id] = true
			return repeated
		})
	case a.typ == "host-local":
		var free []span
		for i, s := range a.subnets {
			if free = append(free, s.free()...); i == len(a.subnets)-1 || a.subnets[i+1].set != s.set {
				add(n.leaseStore(s), free)
				free = nil
			}
		}
	}
	return supplies
}

// countAddresses stops at more than any cluster has pods.
func countAddresses(spans []span) int {
	var total uint64
	for _, s := range spans {
		first, last := s.First.As16(), s.Last.As16()
		distance := binary.BigEndian.Uint64(last[8:]) - binary.BigEndian.Uint64(first[8:])
		if [8]byte(first[:8]) != [8]byte(last[:8]) {
			return math.MaxInt32
		}
		total += min(distance, math.MaxInt32) + 1
	}
	return int(min(total, math.MaxInt32))
}

func (c *checker) addAddressDemands() {
	supplies := map[*network][]supply{}
	c.demands = slices.Grow(c.demands, len(c.workloads))
	for _, w := range c.workloads {
		at := map[supplyID]int{}
		for _, u := range w.uses {
			n := u.network
			if _, known := supplies[n]; !known {
				supplies[n] = c.addressSupplies(n)
			}
			// Only whereabouts gives an address from its range to a pod that asks for its own.
			if u.selection.has("cni-args") || u.selection.has("ips") && n.addressing.typ != cniconf.Whereabouts {
				continue
			}
			for _, s := range supplies[n] {
				d := demand{pod: w.pod, supply: s, count: w.count, owner: n.ID(), pos: u.pos}
				if n.addressing.typ == "host-local" {
					c.narrowToNode(&d, w, n)
				} else if w.count.onEachNode && w.where.spreads(w.count) && s.size == 1 {
					d.count.pods = 2
				}
				if written := d.count.written; written != nil && d.count.pods > 1 {
					d.pos = written.Pos
				}
				if _, seen := at[d.supply.id]; !seen {
					at[d.supply.id] = len(c.demands)
					c.demands = append(c.demands, d)
				}
				taken := &c.demands[at[d.supply.id]]
				if taken.each++; taken.each == s.size+1 {
					c.reportf(!w.unsure && c.inOneCluster(u.pos, n.Tree.Pos), rulePoolSmall, u.pos,
						"the range of %s has no address left for this interface of the pod, so it would not start; "+
							"widen the range", n.ID())
				}
			}
		}
	}
}

// narrowToNode allows for each node having all of a host-local range. Where the nodes are on one segment,
// they cannot both use an address, so the range counts once.
func (c *checker) narrowToNode(d *demand, w workload, n *network) {
	d.supply.id.node, d.again = w.where.node, w.where.node == ""
	if d.again && (!c.leavesNode(n) || w.where.spreads(w.count)) {
		d.count = podCount{}
	}
}

// tally is what the pods that stay have taken from a supply.
type tally struct {
	total      int
	byWorkload map[workloadID]int
	first      *demand
	exhausted  bool
}

func (c *checker) checkDemands() {
	slices.SortStableFunc(c.demands, func(a, b demand) int { return a.count.compare(b.count) })
	c.demands = slices.DeleteFunc(c.demands, func(d demand) bool { return d.count.pods == 0 || d.each > d.size })
	tallies, reported := map[supplyID]*tally{}, map[source.Position]bool{}
	for i := range c.demands {
		d := &c.demands[i]
		t := tallies[d.supply.id]
		if t == nil {
			t = &tally{byWorkload: map[workloadID]int{}, first: d}
			tallies[d.supply.id] = t
		}
		own, before := d.each*d.count.pods, t.byWorkload[d.pod.id()]
		others := t.total - before
		if own+others > d.size && (!t.exhausted || own > d.size) {
			if t.exhausted = true; !reported[d.pos] {
				c.reportShortage(d, own, others, t.first.pos)
			}
			reported[d.pos] = true
		}
		if !d.count.passing && own > before {
			t.byWorkload[d.pod.id()], t.total = own, others+own
		}
	}
	for _, d := range c.demands {
		t := tallies[d.supply.id]
		if more, cure := d.surge(); !t.exhausted && !d.again && !reported[d.pos] && t.total+more*d.each > d.size {
			reported[d.pos] = true
			c.warnf(d.kind.rule, d.pos,
				"%s has too few %s to spare, and an update keeps the old pod until the new one runs, "+
					"so it would never end; %s, or %s", d.owner, d.kind.things, d.kind.cure, cure)
		}
	}
}

func (c *checker) reportShortage(d *demand, own, others int, other source.Position) {
	needs, outcome := "needs", "some pods would not start"
	if own <= d.size {
		own, needs = own+others, fmt.Sprintf("and other workloads need, such as the one at %s", other)
	}
	if d.count.onEachNode && d.count.pods > 1 {
		needs += " with two nodes"
	}
	if d.again {
		outcome += ", or share an address across nodes"
	} else if d.count.passing && d.count.pods > 1 {
		outcome += " before others end"
	}
	c.warnf(d.kind.rule, d.pos, "%s has %d of the %d %s that this %s %s, so %s; %s",
		d.owner, d.size, own, d.kind.things, d.object.Kind, needs, outcome, d.kind.cure)
}
