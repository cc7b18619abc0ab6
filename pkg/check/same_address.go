package check

import (
	"fmt"
	"net"
	"slices"

	"github.com/netlayer/netlayer/pkg/source"
)

// request is an IP or MAC address that a pod wants on a network.
type request struct {
	network *network
	address string
}

// requestedAddresses are the IP addresses and the MAC address that a pod asks for on one network.
func requestedAddresses(s config) []*source.Node {
	if s.str("mac") == "" {
		return s.list("ips")
	}
	return append(slices.Clip(s.list("ips")), s.value("mac"))
}

// plainAddress gives an IP address one spelling, with no prefix length. Any other text stays as it is.
func plainAddress(text string) string {
	if prefix := parseIPOrCIDR(text); prefix.IsValid() {
		return prefix.Addr().String()
	}
	return text
}

func isIPOrMAC(text string) bool { return parseIP(text).IsValid() || isMAC(text) }

func (c *checker) reportAskedTwice(pos, other source.Position, r request) {
	c.warnf(ruleRequestTwice, pos,
		"%s on %s is also asked for at %s, and only one interface can have it at a time; give each its own",
		r.address, r.network.ID(), other)
}

func (c *checker) checkRepeatedRequests(w workload, u use) {
	if w.count.pods == 0 {
		return
	}
	n := u.network
	for _, item := range requestedAddresses(u.selection) {
		key := request{n, plainAddress(item.Text)}
		other, taken := c.requests[key]
		if !taken {
			other, taken = c.claimOnSegment(w, n, key.address, item.Pos)
		}
		if taken && other != item.Pos {
			c.reportAskedTwice(item.Pos, other, key)
		} else if w.count.pods > 1 || w.where.spreads(w.count) {
			c.warnf(ruleRequestTwice, item.Pos,
				"every pod of this %s asks for %s, and only one can have it on a segment; "+
					"leave the address to the network", w.object.Kind, key.address)
		} else {
			c.checkAddressInUpdate(w, n, key.address, item.Pos)
		}
		c.requests[key] = item.Pos
	}
}

// segmentAddress is an IP or MAC address on a segment, which several networks may lead to.
type segmentAddress struct {
	cluster, address string
	on               segment
}

// claimOnSegment finds another workload that asks for the address, through any network of n's segment.
func (c *checker) claimOnSegment(w workload, n *network, address string, pos source.Position) (source.Position, bool) {
	key := segmentAddress{c.clusterOf(n.Tree.Pos), address, c.wire(n.segment())}
	if key.on.link == "" || !c.leavesNode(n) || !isIPOrMAC(address) {
		return source.Position{}, false
	}
	first, taken := c.onSegments[key]
	if !taken {
		c.onSegments[key] = taker{w.id(), pos}
	}
	return first.pos, taken && first.id != w.id()
}

// fixedAddresses are the IP and MAC address that the network gives to every pod that asks as s does, if any.
func (n *network) fixedAddresses(s config) (addresses []string) {
	if a := n.addressing; a.typ == "static" && a.whole && !s.has("ips") {
		addresses = append(addresses, a.subnets[0].First.String())
	}
	if i := slices.IndexFunc(n.plugins,
		func(p plugin) bool { return p.known != nil && p.known.keys["mac"] == aMAC && p.str("mac") != "" }); i >= 0 &&
		!s.has("mac") {
		addresses = append(addresses, n.plugins[i].str("mac"))
	}
	return addresses
}

func (c *checker) checkFixedAddress(w workload, u use) {
	const cure = "let each pod ask for its own, or leave the address to IPAM and the kernel"
	n := u.network
	addresses := n.fixedAddresses(u.selection)
	if len(addresses) == 0 || u.selection.has("cni-args") || w.count.pods == 0 {
		return
	}
	// No node has two of these pods, so they meet only on a segment between nodes.
	onePerNode := w.count.onEachNode || len(n.soleDevices()) > 0
	meetsOthers := len(n.soleDevices()) == 0 && (!w.count.onEachNode || w.where.node != "" || c.leavesNode(n))
	key := request{n, addresses[0]}
	switch other, taken := c.requests[key]; {
	case meetsOthers && taken && other != u.pos && c.inOneCluster(u.pos, other):
		c.warnf(ruleRequestTwice, u.pos, "%s gives the address %s both to this pod and to the one at %s; %s",
			n.ID(), key.address, other, cure)
	case !onePerNode && w.count.pods > 1 || w.where.spreads(w.count) && c.leavesNode(n):
		c.warnf(ruleRequestTwice, u.pos, "%s gives every pod of this %s the address %s; %s",
			n.ID(), w.object.Kind, key.address, cure)
	default:
		for _, address := range addresses {
			c.checkAddressInUpdate(w, n, address, u.pos)
		}
	}
	if meetsOthers {
		c.requests[key] = u.pos
	}
}

// checkAddressInUpdate knows the address by which the kernel tells a master's interfaces apart, and so refuses twice.
func (c *checker) checkAddressInUpdate(w workload, n *network, address string, pos source.Position) {
	p := n.plugins[0]
	refused := p.is("macvlan") && !p.isPassthru() && isMAC(address) ||
		p.is("ipvlan") && n.addressing.typ == "static" && parseIP(address).IsValid()
	if more, cure := w.surge(); more > 0 && refused && w.where.node != "" && !p.isTrue("linkInContainer") {
		c.warnf(ruleRequestTwice, pos,
			"%s lets one pod on a node have %s, and an update keeps the old pod until the new one runs, "+
				"so it would never end; %s", p.typ, address, cure)
	}
}

func isMAC(text string) bool {
	_, err := net.ParseMAC(text)
	return err == nil
}

// checkLeasesAcrossNodes reports each host-local network once, if its pods are on several nodes of one segment.
func (c *checker) checkLeasesAcrossNodes() {
	type pinned struct {
		taker
		node string
	}
	firstPinned, reported := map[*network]pinned{}, map[*network]bool{}
	for _, w := range c.workloads {
		for _, u := range w.uses {
			n := u.network
			if n.addressing.typ != "host-local" || reported[n] || w.count.pods == 0 || !c.leavesNode(n) ||
				u.selection.has("ips") || u.selection.has("cni-args") {
				continue
			}
			var who string
			switch first, seen := firstPinned[n]; {
			case w.where.spreads(w.count):
				who = fmt.Sprintf("the pods of the %s at %s", w.object.Kind, u.pos)
			case w.where.node == "":
				continue
			case !seen:
				firstPinned[n] = pinned{taker{w.id(), u.pos}, w.where.node}
				continue
			case first.node == w.where.node || first.id == w.id():
				continue
			default:
				who = fmt.Sprintf("the pods at %s and %s", first.pos, u.pos)
			}
			reported[n] = true
			c.warnf(ruleRequestTwice, n.addressing.ipam.at("type"),
				"host-local gives out the same addresses on each node, so on different nodes of one segment %s "+
					"get the same; use whereabouts or dhcp", who)
		}
	}
}
