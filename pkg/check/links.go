package check

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleMasterConflict = source.Rule{
		Name: "master-conflict",
		Doc:  "Two networks use one interface in ways that exclude each other, such as macvlan and ipvlan.",
	}
	ruleBridgeMTU     = source.Rule{Name: "bridge-mtu-conflict", Doc: "Networks on one bridge have different MTUs."}
	ruleBridgeGateway = source.Rule{
		Name: "bridge-gateway-conflict",
		Doc:  "A bridge is the gateway of two IPv4 subnets on one VLAN.",
	}

	linkRules = []source.Rule{ruleMasterConflict, ruleBridgeMTU, ruleBridgeGateway}
)

// claim is a network's demand on something that other networks may also use.
type claim[V comparable] struct {
	value   V
	network *network
	pos     source.Position
}

// claims remembers the first claim on each thing, overall and in each file.
type claims[K, V comparable] map[scoped[K]]claim[V]

// conflict records a claim, and returns an earlier one with another value, from the same file if it can.
func (all claims[K, V]) conflict(thing K, mine claim[V]) (conflict claim[V], found bool) {
	for _, key := range []scoped[K]{{"", thing}, {mine.pos.File, thing}} {
		if first, taken := all[key]; !taken {
			all[key] = mine
		} else if first.value != mine.value {
			conflict, found = first, true
		}
	}
	return conflict, found
}

func checkLinks(c *checker, n *network) {
	if len(n.plugins) == 0 || n.isDuplicate {
		return
	}
	if p := n.plugins[0]; p.is("bridge") {
		c.claimMTU(n, p)
		c.claimGateways(n, p)
	} else {
		c.claimMaster(n, p)
	}
}

func (c *checker) claimMaster(n *network, p plugin) {
	key, use, suffix := "master", p.typ, ""
	switch {
	case p.isTrue("linkInContainer"):
		return
	case p.isPassthru():
		use = "macvlan in passthru mode"
	case p.is("macvlan"):
	case p.is("ipvlan"):
		use = "ipvlan in " + cmp.Or(p.str("mode"), "l2") + " mode"
	case p.is("host-device") && p.str("device") != "":
		key = "device"
	case p.is("vlan") && p.str("master") != "" && p.has("vlanId") && !c.isUplink(p.str("master")):
		// The kernel allows a link one interface for each VLAN, wherever that is.
		use, suffix = "the vlan plugin", fmt.Sprintf(".%d", p.integer("vlanId"))
	default:
		return
	}
	link, pos := cmp.Or(p.str(key), defaultLink)+suffix, p.placeOfMissing(key)
	if other, found := c.masters.conflict(link, claim[string]{use, n, pos}); found && c.mayMeet(pos, other.pos) {
		c.reportf(c.spec != nil, ruleMasterConflict, pos,
			"%s cannot serve %s here and %s for %s (%s), so on one node the two networks break each other; "+
				"give each its own interface or VLAN, or make them alike",
			link, use, other.value, other.network.ID(), other.pos)
	}
}

func (c *checker) claimMTU(n *network, p plugin) {
	mtu, pos := cmp.Or(p.integer("mtu"), ethernetMTU), p.at("bridge")
	if p.has("mtu") {
		pos = p.at("mtu")
	}
	other, found := c.mtus.conflict(p.bridgeName(), claim[int64]{mtu, n, pos})
	if !found || !c.mayMeet(pos, other.pos) {
		return
	}
	peer := other.network.plugins[0]
	certain := c.inOneCluster(pos, other.pos) && p.integer("vlan") == peer.integer("vlan") && p.integer("mtu") != 0 &&
		peer.integer("mtu") != 0
	c.reportf(certain, ruleBridgeMTU, pos,
		"the bridge %s has MTU %d here and %d for %s (%s), so frames too large for the smaller are dropped; "+
			"give both the same mtu", p.bridgeName(), mtu, other.value, other.network.ID(), other.pos)
}

func (c *checker) claimGateways(n *network, p plugin) {
	if !p.isGateway() {
		return
	}
	for _, s := range n.addressing.subnets {
		address := s.bridgeAddress()
		if !address.Addr().Is4() {
			continue
		}
		other, found := c.gateways.conflict(n.segment(), claim[netip.Prefix]{address, n, s.pos()})
		if !found || !c.mayMeet(s.pos(), other.pos) {
			continue
		}
		outcome := "pods that need the second would not start"
		if p.isTrue("forceAddress") {
			outcome = "each new pod takes the gateway from the others"
		}
		// Within one range set, the second subnet is used only once the first is full.
		certain := c.inOneCluster(s.pos(), other.pos) && n.addressing.certain &&
			(other.network != n || n.addressing.hasSeveralInAFamily() && !p.isTrue("forceAddress"))
		c.reportf(certain, ruleBridgeGateway, s.pos(),
			"%s cannot be the gateway %s and also %s (%s), so %s; use another bridge or VLAN",
			n.segment(), address, other.value, other.pos, outcome)
	}
}
