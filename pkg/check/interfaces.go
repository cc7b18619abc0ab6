package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleDHCPUnreachable = source.Rule{
		Name: "dhcp-unreachable",
		Doc:  "DHCP runs on vfio, or on ipvlan or ptp, which offers seldom reach.",
	}

	interfaceRules = []source.Rule{ruleDHCPUnreachable}
)

var (
	aMasqBackend = oneOf("iptables", "nftables")
	nicName      = lazy.Regexp(`^(bond|eno|enp|ens|eth)[0-9]+((d|f|np|s)[0-9]+)*$`)
)

func checkBridge(c *checker, _ *network, p plugin) {
	if p.has("bridge") && p.lacks("bridge") {
		c.errorf(ruleInterfaceName, p.at("bridge"), "the bridge's name is empty, so pods would not start; name it")
	}
	if name := p.str("bridge"); nicName().MatchString(name) && len(name) <= maxLinkNameLength {
		c.warnf(ruleInterfaceName, p.at("bridge"),
			"%s is named like a NIC, and pods do not start if it is one; "+
				"name a bridge, or use macvlan with it as master", name)
	}
	// The release that netlayer bakes takes both.
	if c.spec == nil && p.integer("vlan") != 0 && len(p.list("vlanTrunk")) > 0 {
		c.warnf(ruleKeyConflict, p.laterKey("vlan", "vlanTrunk"),
			"bridge 1.7 refuses vlan together with vlanTrunk, so pods start only on nodes with a release that takes "+
				"both, such as 1.9; keep one")
	}
	if p.isTrue("hairpinMode") && p.isTrue("promiscMode") {
		c.reportConflict(p, "hairpinMode", "promiscMode")
	}
	if p.isTrue("disableContainerInterface") && p.ipamType() != "" {
		c.reportConflict(p, "ipam", "disableContainerInterface")
	}
	if vlan := p.integer("vlan"); vlan > 0 && p.isGateway() && len(p.bridgeName()) <= maxLinkNameLength {
		if name := fmt.Sprintf("%s.%d", p.bridgeName(), vlan); len(name) > maxLinkNameLength {
			c.errorf(ruleInterfaceName, p.at("bridge"),
				"the gateway of the VLAN needs an interface named %q and Linux allows %d bytes, "+
					"so pods would not start; shorten the bridge's name", name, maxLinkNameLength)
		}
	}
	if p.ipamType() == "" && !p.child("ipam").has("subnet") {
		c.reportNeedsAddresses(p, "isGateway", "isDefaultGateway", "ipMasq")
	}
	c.checkBridgeTrunk(p)
	c.checkMasqBackend(p)
}

// reportNeedsAddresses warns of the first of the keys that is on.
func (c *checker) reportNeedsAddresses(p plugin, keys ...string) {
	if i := slices.IndexFunc(keys, p.isTrue); i >= 0 {
		c.warnf(ruleKeyIgnored, p.keyAt(keys[i]),
			"%s works on the addresses from ipam and there is none, so it has no effect; add ipam, or remove it",
			keys[i])
	}
}

func (p plugin) bridgeName() string {
	return cmp.Or(p.str("bridge"), cniconf.DefaultBridge)
}

// isGateway reports whether p gives its bridge the gateway's address.
func (p plugin) isGateway() bool {
	return p.is("bridge") && p.ipamType() != "" && (p.isTrue("isGateway") || p.isTrue("isDefaultGateway"))
}

func (p plugin) laterKey(one, other string) source.Position {
	return slices.MaxFunc([]source.Position{p.keyAt(one), p.keyAt(other)}, source.Position.Compare)
}

func (c *checker) reportConflict(p plugin, one, other string) {
	c.errorf(ruleKeyConflict, p.laterKey(one, other),
		"%s refuses %s together with %s, so pods would not start; keep one", p.typ, one, other)
}

func (c *checker) checkBridgeTrunk(p plugin) {
	for _, item := range p.list("vlanTrunk") {
		switch trunk := (config{item}); {
		case trunk.has("minID") != trunk.has("maxID"):
			c.errorf(ruleKeyRequired, item.Pos,
				"%s needs both minID and maxID, so pods would not start; add the other, or use id for one VLAN", p.typ)
		case trunk.integer("maxID") > 0:
			c.checkTrunkOrder(trunk)
		}
	}
}

func (c *checker) checkOVSTrunk(p plugin) {
	items := p.list("trunk")
	for _, item := range items {
		switch trunk := (config{item}); {
		case !trunk.has("minID") && !trunk.has("maxID"):
		case trunk.integer("minID") == 0 || !trunk.has("maxID"):
			isAll := len(items) == 1 && !trunk.has("id")
			c.reportf(isAll, ruleKeyRequired, item.Pos,
				"%s skips a range unless minID and maxID are both 1 or more, and refuses a trunk that is left empty; "+
					"give both, or use id for one VLAN", p.typ)
		case trunk.integer("maxID") >= 0:
			c.checkTrunkOrder(trunk)
		}
	}
}

func (c *checker) checkTrunkOrder(trunk config) {
	if low, high := trunk.integer("minID"), trunk.integer("maxID"); low > high {
		c.errorf(ruleValueRange, trunk.at("minID"), "minID %d is above maxID %d, so pods would not start; swap them",
			low, high)
	}
}

func (c *checker) checkMasqBackend(p plugin) {
	if p.isTrue("ipMasq") && p.ipamType() != "" && p.str("ipMasqBackend") != "" {
		c.checkShape(p.setting("ipMasqBackend"), aMasqBackend)
	}
}

func checkPTP(c *checker, n *network, p plugin) {
	c.checkMasqBackend(p)
	if p.ipamType() == "dhcp" {
		c.warnf(ruleDHCPUnreachable, p.child("ipam").at("type"),
			"ptp's link ends at the node, where no DHCP server answers, so pods would wait for a lease; use host-local")
	}
	if ipam := p.child("ipam"); p.ipamType() == cniconf.Whereabouts && !ipam.has("gateway") &&
		!ipam.has("configuration_path") {
		c.errorf(ruleKeyRequired, ipam.placeOfMissing("gateway"),
			"ptp routes everything through a gateway and whereabouts chooses none, so pods would not start; "+
				"add gateway")
	}
	if p.ipamType() != "static" {
		return
	}
	for _, s := range n.addressing.subnets {
		if !s.has("gateway") {
			c.errorf(ruleKeyRequired, s.Pos,
				"ptp routes everything through a gateway and this address has none, so pods would not start; "+
					"add gateway")
		}
	}
}

func checkIPVLAN(c *checker, _ *network, p plugin) {
	if p.ipamType() == "dhcp" {
		c.warnf(ruleDHCPUnreachable, p.child("ipam").at("type"),
			"ipvlan interfaces share their master's MAC address, so DHCP offers seldom reach the pod and it waits "+
				"for a lease; use macvlan, or host-local or static addresses")
	}
}

func checkVLANPlugin(c *checker, _ *network, p plugin) {
	c.require(p, "master", "the interface that carries the VLAN")
	if !p.has("vlanId") {
		c.warnf(ruleKeyRequired, p.at("type"), "without vlanId, the pod's frames are on VLAN 0; add it")
	}
}

func (c *checker) require(p plugin, key, meaning string) {
	if p.lacks(key) {
		c.errorf(ruleKeyRequired, p.placeOfMissing(key), "%s needs %s, so pods would not start; set it to %s",
			p.typ, key, meaning)
	}
}

func checkSRIOV(c *checker, n *network, p plugin) {
	switch {
	case p.poolName() != "":
		c.checkPoolPlugin(n, p)
	case p.str("deviceID") == "":
		c.requireResource(n, p, "deviceID", "pool or deviceID")
	default:
		c.checkPCIAddress(n, p, "deviceID")
	}
	proto := strings.ToLower(p.str("vlanProto"))
	if proto != "" && proto != "802.1q" && proto != "802.1ad" {
		c.errorf(ruleValueChoice, p.at("vlanProto"),
			"sriov has no vlanProto %q, so pods would not start; use 802.1q or 802.1ad", p.str("vlanProto"))
	}
	for key, isSet := range map[string]bool{"vlanQoS": p.integer("vlanQoS") != 0, "vlanProto": proto == "802.1ad"} {
		switch {
		case !p.has(key) || p.integer("vlan") != 0 || p.str("vlan") != "":
		case isSet:
			c.errorf(ruleKeyRequired, p.keyAt(key),
				"sriov refuses this %s without a VLAN, so pods would not start; set vlan, or remove %[1]s", key)
		case !p.has("vlan"):
			c.warnf(ruleKeyRequired, p.keyAt(key),
				"from 2.8 on, sriov refuses any %s without vlan, so pods would not start; set vlan, or remove %[1]s",
				key)
		}
	}
	if low, high := p.integer("min_tx_rate"), p.integer("max_tx_rate"); high > 0 && low > high {
		c.errorf(ruleValueRange, p.at("min_tx_rate"),
			"min_tx_rate %d is above max_tx_rate %d, which drivers refuse, so pods would not start; swap them",
			low, high)
	}
}

func checkOVS(c *checker, n *network, p plugin) {
	c.checkOVSTrunk(p)
	if p.integer("vlan") != 0 && len(p.list("trunk")) > 0 {
		c.warnf(ruleKeyIgnored, p.keyAt("vlan"),
			"beside trunk, ovs ignores vlan, so the pod's untagged frames are not put on it; keep one")
	}
	if !p.has("bridge") && !p.has("deviceID") && !p.has("configuration_path") && n.resource() == "" {
		c.warnf(ruleKeyRequired, p.placeOfMissing("bridge"),
			"ovs is given no bridge, so pods start only if they name an OVN port; set bridge")
	}
}

func checkBond(c *checker, _ *network, p plugin) {
	c.require(p, "mode", `a bonding mode, such as "active-backup"`)
	c.require(p, "miimon", `the milliseconds between link checks, such as "100"`)
	if _, err := strconv.Atoi(p.str("miimon")); err != nil && p.str("miimon") != "" {
		c.errorf(ruleValueChoice, p.at("miimon"),
			`bond cannot read %q as milliseconds, so pods would not start; write digits only, such as "100"`,
			p.str("miimon"))
	}
	c.require(p, "links", `the interfaces to join, such as [{"name": "net1"}, {"name": "net2"}]`)
	if links := p.value("links"); links != nil && links.Kind == source.List && len(links.Items) < 2 {
		c.errorf(ruleKeyRequired, links.Pos, "bond needs two links or more, so pods would not start; add another")
	}
	c.requireInEach(p.list("links"), "name", p.typ)
}
