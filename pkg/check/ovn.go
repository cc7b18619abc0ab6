package check

import (
	"net/netip"
	"slices"

	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleOVNTopology = source.Rule{Name: "ovn-topology", Doc: "`topology` is missing or unknown."}
	ruleOVNName     = source.Rule{
		Name: "ovn-name",
		Doc:  "`name` is missing or reserved, or gives the same switch as another, as `a-b` and `a.b` do.",
	}
	ruleOVNNADName = source.Rule{Name: "ovn-nad-name", Doc: "`netAttachDefName` is not the NAD's `namespace/name`."}
	ruleOVNChain   = source.Rule{Name: "ovn-chain", Doc: "The plugin is chained with others."}
	ruleOVNIPAM    = source.Rule{Name: "ovn-ipam", Doc: "The network names an IPAM plugin instead of `subnets`."}
	ruleOVNValue   = source.Rule{Name: "ovn-value", Doc: "A value is refused, or does not belong to the topology."}
	ruleOVNSubnet  = source.Rule{
		Name: "ovn-subnet",
		Doc:  "A subnet is malformed, or an exclusion lies outside the subnets.",
	}
	ruleOVNDisagree = source.Rule{
		Name: "ovn-network-disagrees",
		Doc:  "Two NADs share a network `name` but describe it differently.",
	}
	ruleOVNOverlap = source.Rule{
		Name: "ovn-localnet-overlap",
		Doc:  "Two localnets on one physical network or bridge, and one VLAN, can assign the same address.",
	}
	ruleOVNMapping = source.Rule{
		Name: "ovn-mapping-invalid",
		Doc:  "Open vSwitch cannot hold a bridge mapping, or something else maps that name.",
	}
	ruleOVNUnmapped = source.Rule{
		Name: "ovn-localnet-unmapped",
		Doc:  "Neither the spec nor an nmstate policy among the manifests maps a localnet's physical network.",
	}
	ruleOVNPlatform = source.Rule{
		Name: "ovn-platform",
		Doc:  "The platform does not serve additional OVN-Kubernetes networks.",
	}

	ovnRules = []source.Rule{
		ruleOVNTopology, ruleOVNName, ruleOVNNADName, ruleOVNChain, ruleOVNIPAM, ruleOVNValue,
		ruleOVNSubnet, ruleOVNDisagree, ruleOVNOverlap, ruleOVNMapping, ruleOVNUnmapped, ruleOVNPlatform,
	}
)

const (
	ovnLayer2   = "layer2"
	ovnLayer3   = "layer3"
	ovnLocalnet = "localnet"
)

// ovnNetwork is a NAD of an additional OVN-Kubernetes network with a known topology.
type ovnNetwork struct {
	*network
	conf     config
	topology string
	// subnets and excluded are empty if either list is faulty.
	subnets, excluded []netip.Prefix
	// reserved are further addresses that a pod gets only by asking, if at all.
	reserved []netip.Prefix
}

func checkOVN(c *checker) {
	var networks []*ovnNetwork
	for _, n := range c.networks {
		i := slices.IndexFunc(n.plugins, func(p plugin) bool { return p.typ == ovnOverlay })
		if i < 0 {
			continue
		}
		conf := n.plugins[i].config
		if len(n.plugins) > 1 {
			c.errorf(ruleOVNChain, conf.at("type"),
				"OVN-Kubernetes does not set up a network that chains its plugin with others; make it the only plugin")
		}
		if ipam := conf.child("ipam").str("type"); ipam != "" {
			c.errorf(ruleOVNIPAM, conf.keyAt("ipam"),
				`OVN-Kubernetes refuses a network with an IPAM plugin (%q); `+
					`remove "ipam", and give "subnets" for it to assign addresses from`, ipam)
		}
		if !c.checkOVNTopology(n, conf) {
			continue
		}
		o := &ovnNetwork{network: n, conf: conf, topology: conf.str("topology")}
		c.checkOVNNames(o)
		c.readOVNSubnets(o)
		c.checkOVNValues(o)
		c.checkOVNSizes(o)
		c.checkOVNPlatform(o)
		networks = append(networks, o)
	}
	bridges := c.readOVNMappings()
	c.checkOVNMapped(networks, bridges)
	c.checkLocalnetOverlap(c.distinctOVNNetworks(networks), bridges)
}

func (c *checker) checkOVNTopology(n *network, conf config) (known bool) {
	topologies := []string{ovnLayer2, ovnLayer3, ovnLocalnet}
	const missing = `with no "topology", OVN-Kubernetes takes this for the cluster's default network; ` +
		`set it to layer2, layer3 or localnet`
	switch topology := conf.str("topology"); {
	case slices.Contains(topologies, topology):
		return true
	case topology != "":
		c.errorf(ruleOVNTopology, conf.at("topology"), "OVN-Kubernetes has no topology %q; %s",
			topology, suggest.Cure(topology, topologies))
	case slices.ContainsFunc([]string{"subnets", "vlanID", "physicalNetworkName"}, conf.has):
		c.errorf(ruleOVNTopology, conf.at("type"), missing)
	case !isOVNDefaultName(n.cniName):
		c.warnf(ruleOVNTopology, conf.at("type"), missing)
	}
	return false
}

func isOVNDefaultName(name string) bool { return name == "default" || name == "ovn-kubernetes" }

func (c *checker) checkOVNNames(o *ovnNetwork) {
	top := config{o.ConfigTree}
	if name := top.str("name"); name == "" {
		c.errorf(ruleOVNName, o.conf.at("type"),
			`OVN-Kubernetes reads the NAD itself and refuses a config with no "name"; add "name": %q`, o.Name)
	} else if isOVNDefaultName(name) {
		c.errorf(ruleOVNName, top.at("name"),
			"OVN-Kubernetes keeps the name %q for the cluster's default network; choose another", name)
	}
	if !o.conf.has("netAttachDefName") {
		c.errorf(ruleOVNNADName, o.conf.at("type"),
			`OVN-Kubernetes refuses a network with no "netAttachDefName"; add "netAttachDefName": %q`, o.ID())
	} else if written := o.conf.str("netAttachDefName"); written != o.ID() {
		c.errorf(ruleOVNNADName, o.conf.at("netAttachDefName"),
			"netAttachDefName is %q, which is not this NAD, so OVN-Kubernetes does not set the network up; write %q",
			written, o.ID())
	}
}

func (c *checker) checkOVNValues(o *ovnNetwork) {
	conf := o.conf
	c.checkOVNChoice(conf, "role", "primary", "secondary")
	c.checkOVNChoice(conf, "transport", "no-overlay", "evpn")
	c.checkOVNChoice(conf, "outboundSNAT", "enabled", "disabled")
	refuse := func(refused bool, key, cure string) {
		if refused {
			c.errorf(ruleOVNValue, conf.keyAt(key), "OVN-Kubernetes refuses %q on this %s network; %s",
				key, o.topology, cure)
		}
	}
	primary := conf.str("role") == "primary"
	refuse(primary && o.topology == ovnLocalnet, "role", "a localnet is always secondary, so remove it")
	refuse(primary && o.topology == ovnLayer2 && !conf.has("subnets"), "role", `a primary network needs "subnets"`)
	refuse(conf.isTrue("allowPersistentIPs") && o.topology == ovnLayer3, "allowPersistentIPs",
		"remove it, or use layer2")
	refuse(conf.str("joinSubnet") != "" && o.topology == ovnLocalnet, "joinSubnet", "remove it")
	refuse(conf.str("outboundSNAT") != "" && conf.str("transport") != "no-overlay", "outboundSNAT",
		`it needs "transport": "no-overlay"`)
	for _, key := range []string{"reservedSubnets", "infrastructureSubnets", "defaultGatewayIPs"} {
		refuse(conf.str(key) != "" && o.topology != ovnLayer2, key, "only layer2 takes it")
	}
	for _, key := range []string{"vlanID", "physicalNetworkName"} {
		if conf.has(key) && o.topology != ovnLocalnet {
			c.warnf(ruleOVNValue, conf.keyAt(key),
				"%q has no effect on a %s network, which never reaches a physical one; remove it, or use localnet",
				key, o.topology)
		}
	}
	if name := conf.str("physicalNetworkName"); name != "" && o.topology == ovnLocalnet && !fitsMapping(name) {
		c.errorf(ruleOVNValue, conf.at("physicalNetworkName"), "no bridge mapping can hold the name %q; %s",
			name, mappingNameCure)
	}
}

func (c *checker) checkOVNChoice(conf config, key string, choices ...string) {
	if value := conf.str(key); value != "" && !slices.Contains(choices, value) {
		c.errorf(ruleOVNValue, conf.at(key), "OVN-Kubernetes refuses the %s %q; %s",
			key, value, suggest.Cure(value, choices))
	}
}

// checkOVNSizes applies the ranges of OVN-Kubernetes's CRDs, which it does not apply to a NAD.
func (c *checker) checkOVNSizes(o *ovnNetwork) {
	if vlan := o.conf.integer("vlanID"); o.topology == ovnLocalnet && (vlan < 0 || vlan > maxVLANID) {
		c.errorf(ruleOVNValue, o.conf.at("vlanID"),
			"there is no VLAN %d; use 1 to 4094, or leave vlanID out for untagged frames", vlan)
	}
	switch mtu := o.conf.integer("mtu"); {
	case mtu == 0:
	case mtu < minLinkMTU || mtu > 65536:
		c.errorf(ruleOVNValue, o.conf.at("mtu"), "no interface takes an MTU of %d; use 576 to 65536", mtu)
	case mtu < minIPv6MTU && slices.ContainsFunc(o.subnets, func(p netip.Prefix) bool { return p.Addr().Is6() }):
		c.errorf(ruleOVNValue, o.conf.at("mtu"),
			"an interface with an MTU of %d cannot have an IPv6 address; use 1280 or more", mtu)
	case mtu < 576:
		c.warnf(ruleOVNValue, o.conf.at("mtu"), "an MTU of %d is below what IPv4 hosts must accept; use 576 or more",
			mtu)
	}
}

func (c *checker) checkOVNPlatform(o *ovnNetwork) {
	if c.spec == nil {
		return
	}
	if why := c.platform().Primary.WithoutOVN; why != "" {
		c.warnf(ruleOVNPlatform, o.conf.at("topology"), why, o.topology)
	}
}
