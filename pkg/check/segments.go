package check

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	rulePoolOverlap = source.Rule{
		Name: "pool-overlap",
		Doc:  "Two networks on one segment can assign the same address, and do not share their leases.",
	}
	ruleSharedName = source.Rule{
		Name: "host-local-name-shared",
		Doc: "Different networks have one config `name`, by which host-local keeps its leases, " +
			"whatever the namespace.",
	}

	segmentRules = []source.Rule{rulePoolOverlap, ruleSharedName}
)

// segment is a broadcast domain, as far as configs tell them apart.
type segment struct {
	link string
	vlan int64
}

// defaultLink stands for the master of a macvlan or ipvlan that names none.
const defaultLink = "the default route's interface"

func (s segment) String() string {
	if s.vlan == 0 {
		return s.link
	}
	return fmt.Sprintf("VLAN %d of %s", s.vlan, s.link)
}

// segment is the zero value if it cannot be told.
func (n *network) segment() segment {
	switch p := n.addressing.owner; {
	case p.isTrue("linkInContainer"):
	case p.is("bridge"):
		return segment{p.bridgeName(), p.integer("vlan")}
	case p.is("ovs"):
		return segment{p.str("bridge"), p.integer("vlan")}
	case p.is("vlan"):
		return segment{p.str("master"), p.integer("vlanId")}
	case p.poolName() != "":
		return n.poolSegment(p)
	case p.is("sriov"):
		return segment{n.resource(), p.integer("vlan")}
	case p.is("ptp"):
		return segment{link: "the node's routing table"}
	case p.is("macvlan", "ipvlan"):
		master := cmp.Or(p.str("master"), defaultLink)
		if parent, id, tagged := strings.Cut(master, "."); tagged {
			if vlan, err := strconv.ParseInt(id, 10, 64); err == nil {
				return segment{parent, vlan}
			}
		}
		return segment{link: master}
	}
	return segment{}
}

// wire follows a bridge that the spec joins to an uplink, whose segment it then is.
func (c *checker) wire(s segment) segment {
	if c.spec == nil {
		return s
	}
	if bridge := c.spec.Bridges[s.link]; bridge.Uplink != "" && (bridge.VLAN == 0 || s.vlan == 0) {
		return segment{bridge.Uplink, max(int64(bridge.VLAN), s.vlan)}
	}
	return s
}

// leavesNode reports whether other nodes may be on a network's segment.
func (c *checker) leavesNode(n *network) bool {
	p := n.plugins[0]
	if p.is("bridge") {
		return c.spec != nil && c.spec.Bridges[p.bridgeName()].Uplink != ""
	}
	return p.is("bond") || !p.isTrue("linkInContainer") &&
		p.is("macvlan", "ipvlan", "vlan", "host-device", "sriov", "ovs")
}

// leaseStore is equal for the subnets whose leases are kept together.
type leaseStore struct {
	typ, place, name string
	pool             netip.Prefix
}

func (n *network) leaseStore(s subnet) leaseStore {
	ipam := n.addressing.ipam
	switch {
	case s.isStatic():
		return leaseStore{typ: "static", place: n.Namespace, name: n.Name}
	case n.addressing.typ == "host-local":
		return leaseStore{typ: "host-local", place: dataDir(ipam), name: n.cniName}
	case ipam.has("enable_overlapping_ranges") && !ipam.isTrue("enable_overlapping_ranges"):
		return leaseStore{typ: cniconf.Whereabouts, name: ipam.str("network_name"), pool: s.prefix.Masked()}
	}
	return leaseStore{typ: cniconf.Whereabouts, name: ipam.str("network_name")}
}

func dataDir(ipam config) string {
	if dir := ipam.str("dataDir"); dir != "" {
		return path.Clean(dir)
	}
	return "/var/lib/cni/networks"
}

// leasePool is a run of addresses that a network can give out.
type leasePool struct {
	span
	network *network
	pos     source.Position
	store   leaseStore
	order   int
}

func gatherLeasePools(c *checker, n *network) {
	on := c.wire(n.segment())
	if on.link == "" || n.isDuplicate {
		return
	}
	for _, s := range n.addressing.subnets {
		for _, free := range s.free() {
			c.leasePools[on] = append(c.leasePools[on], &leasePool{free, n, s.pos(), n.leaseStore(s), len(c.networks)})
		}
	}
}

func checkLeasePools(c *checker) {
	for on, all := range c.leasePools {
		slices.SortFunc(all, func(a, b *leasePool) int {
			return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.order, b.order))
		})
		reported := map[*network]bool{}
		// Overlaps within a file are errors, so they must not hide behind those between files.
		if !c.oneCluster {
			byFile := map[string][]*leasePool{}
			for _, p := range all {
				byFile[p.pos.File] = append(byFile[p.pos.File], p)
			}
			for _, some := range byFile {
				c.sweepLeasePools(on, some, reported)
			}
		}
		c.sweepLeasePools(on, all, reported)
	}
}

// sweepLeasePools reports each network once at most. Of the pools so far, only two
// can matter: the one that reaches furthest, and the furthest of another store.
func (c *checker) sweepLeasePools(on segment, sorted []*leasePool, reported map[*network]bool) {
	var furthest, second *leasePool
	for _, p := range sorted {
		other := furthest
		if other != nil && other.store == p.store {
			other = second
		}
		if other != nil && other.network != p.network && other.Holds(p.First) {
			c.reportOverlap(on, other, p, reported)
		}
		switch {
		case furthest == nil || furthest.Last.Less(p.Last):
			if furthest != nil && furthest.store != p.store {
				second = furthest
			}
			furthest = p
		case furthest.store != p.store && (second == nil || second.Last.Less(p.Last)):
			second = p
		}
	}
}

func (c *checker) reportOverlap(on segment, earlier, later *leasePool, reported map[*network]bool) {
	common := span{First: later.First, Last: slices.MinFunc([]netip.Addr{earlier.Last, later.Last}, netip.Addr.Compare)}
	if later.order < earlier.order {
		earlier, later = later, earlier
	}
	if reported[later.network] || !c.mayMeet(later.pos, earlier.pos) {
		return
	}
	reported[later.network] = true
	cure := "keep the addresses apart"
	if earlier.store.typ == "host-local" && later.store.typ == "host-local" {
		cure += ", or share the leases by giving both configs the same name and dataDir"
	}
	if c.spec != nil && !c.hasOneNode() && c.leavesNode(later.network) &&
		(earlier.store.typ == "host-local" || later.store.typ == "host-local") {
		cure += "; with several nodes use whereabouts for both, as host-local gives each node the same addresses"
	}
	// Where a pod may choose its own address, the written one may never be used.
	certain := c.inOneCluster(later.pos, earlier.pos) && earlier.network.addressing.certain &&
		later.network.addressing.certain
	c.reportf(certain, rulePoolOverlap, later.pos,
		"%s (%s) also gives out %s on %s, so two pods can get the same address; %s",
		earlier.network.ID(), earlier.pos, common, on, cure)
}

// leaseDir is where host-local keeps a network's leases.
type leaseDir struct{ dataDir, name string }

func checkSharedName(c *checker, n *network) {
	a := n.addressing
	if a.typ != "host-local" || !a.whole || n.isDuplicate {
		return
	}
	directory := leaseDir{dataDir(a.ipam), n.cniName}
	earlier, taken := c.leaseDirs[directory]
	if !taken {
		c.leaseDirs[directory] = n
		return
	}
	onPurpose := c.wire(earlier.segment()) == c.wire(n.segment()) &&
		slices.ContainsFunc(a.subnets, func(s subnet) bool { return earlier.addressing.reaches(s.prefix.Addr()) })
	if !onPurpose && c.mayMeet(n.cniNamePos(), earlier.cniNamePos()) {
		c.warnf(ruleSharedName, n.cniNamePos(),
			"%s (%s) is another network with the config name %q, so host-local keeps the leases of both in one "+
				"directory, where each can use up or free the other's; give each config its own name",
			earlier.ID(), earlier.cniNamePos(), n.cniName)
	}
}

func (n *network) cniNamePos() source.Position {
	if name := n.ConfigTree.Get("name"); name.Str() != "" {
		return name.Pos
	}
	return n.Tree.At("metadata", "name")
}
