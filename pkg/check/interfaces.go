package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleDHCPUnreachable = source.Rule{Name: "dhcp-unreachable", Doc: "DHCP on an interface that offers seldom reach: ipvlan shares its master's MAC address, and ptp has no segment."}
	ruleDeviceMissing   = source.Rule{Name: "device-missing", Doc: "sriov or host-device has no way to know its device: no key names one, and the NAD has no `k8s.v1.cni.cncf.io/resourceName` annotation."}

	interfaceRules = []source.Rule{ruleDHCPUnreachable, ruleDeviceMissing}
)

var (
	aMasqBackend = oneOf("iptables", "nftables")
	nicName      = lazy.Regexp(`^(bond|eno|enp|ens|eth)[0-9]+((d|f|np|s)[0-9]+)*$`)
	pciAddress   = lazy.Regexp(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
)

func checkBridge(c *checker, _ *network, p plugin) {
	if name := p.value("bridge"); name != nil && name.Kind == source.String && name.Text == "" {
		c.errorf(ruleInterfaceName, name.Pos, "the bridge's name is empty, so pods would not start; name it")
	}
	if name := p.str("bridge"); nicName().MatchString(name) && len(name) <= maxLinkNameLength {
		c.warnf(ruleInterfaceName, p.at("bridge"), "%s is named like a NIC, and pods do not start if it is one; name a bridge, or use macvlan with it as master", name)
	}
	// The release that netlayer bakes takes both.
	if c.spec == nil && p.integer("vlan") != 0 && len(p.list("vlanTrunk")) > 0 {
		c.warnf(ruleKeyConflict, p.laterKey("vlan", "vlanTrunk"), "bridge 1.7 refuses vlan together with vlanTrunk, so pods start only on nodes with a release that takes both, such as 1.9; keep one")
	}
	if p.isTrue("hairpinMode") && p.isTrue("promiscMode") {
		c.reportConflict(p, "hairpinMode", "promiscMode")
	}
	if p.isTrue("disableContainerInterface") && p.ipamType() != "" {
		c.reportConflict(p, "ipam", "disableContainerInterface")
	}
	if vlan := p.integer("vlan"); vlan > 0 && p.isGateway() && len(p.bridgeName()) <= maxLinkNameLength {
		if name := fmt.Sprintf("%s.%d", p.bridgeName(), vlan); len(name) > maxLinkNameLength {
			c.errorf(ruleInterfaceName, p.at("bridge"), "the gateway of the VLAN needs an interface named %q and Linux allows %d bytes, so pods would not start; shorten the bridge's name", name, maxLinkNameLength)
		}
	}
	c.checkTrunk(p, "vlanTrunk", true)
	c.checkMasqBackend(p)
}

func (p plugin) bridgeName() string {
	if name := p.str("bridge"); name != "" {
		return name
	}
	return "cni0"
}

// isGateway reports whether p gives its bridge the gateway's address.
func (p plugin) isGateway() bool {
	return p.is("bridge") && p.ipamType() != "" && (p.isTrue("isGateway") || p.isTrue("isDefaultGateway"))
}

func (p plugin) laterKey(one, other string) source.Position {
	return slices.MaxFunc([]source.Position{p.keyAt(one), p.keyAt(other)}, source.Position.Compare)
}

func (c *checker) reportConflict(p plugin, one, other string) {
	c.errorf(ruleKeyConflict, p.laterKey(one, other), "%s refuses %s together with %s, so pods would not start; keep one", p.typ, one, other)
}

func (c *checker) checkTrunk(p plugin, key string, needsBothEnds bool) {
	for _, item := range p.list(key) {
		trunk := config{item}
		low, high := trunk.integer("minID"), trunk.integer("maxID")
		switch {
		case needsBothEnds && trunk.has("minID") != trunk.has("maxID"):
			c.errorf(ruleKeyRequired, item.Pos, "%s needs both minID and maxID, so pods would not start; add the other, or use id for one VLAN", p.typ)
		case high > 0 && low > high:
			c.errorf(ruleValueRange, trunk.at("minID"), "minID %d is above maxID %d, so pods would not start; swap them", low, high)
		}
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
		c.warnf(ruleDHCPUnreachable, p.child("ipam").at("type"), "ptp's link ends at the node, where no DHCP server answers, so pods would wait for a lease; use host-local")
	}
	if p.ipamType() != "static" {
		return
	}
	for _, s := range n.addressing.subnets {
		if !s.has("gateway") {
			c.errorf(ruleKeyRequired, s.Pos, "ptp routes everything through a gateway and this address has none, so pods would not start; add gateway")
		}
	}
}

func checkIPVLAN(c *checker, _ *network, p plugin) {
	if p.ipamType() == "dhcp" {
		c.warnf(ruleDHCPUnreachable, p.child("ipam").at("type"), "ipvlan interfaces share their master's MAC address, so DHCP offers seldom reach the pod and it waits for a lease; use macvlan, or host-local or static addresses")
	}
}

func checkVLANPlugin(c *checker, _ *network, p plugin) {
	c.require(p, "master", "the interface that carries the VLAN")
	if !p.has("vlanId") {
		c.warnf(ruleKeyRequired, p.at("type"), "without vlanId, the pod's frames are on VLAN 0; add it")
	}
}

func (c *checker) require(p plugin, key, meaning string) {
	if value := p.value(key); value == nil || value.Kind == source.String && value.Text == "" {
		c.errorf(ruleKeyRequired, p.placeOfMissing(key), "%s needs %s, so pods would not start; set it to %s", p.typ, key, meaning)
	}
}

func checkHostDevice(c *checker, n *network, p plugin) {
	selectors := slices.DeleteFunc([]string{"device", "hwaddr", "kernelpath", "pciBusID"}, func(key string) bool { return p.str(key) == "" })
	if len(selectors) == 0 {
		if !p.declares("deviceID") && !p.has("runtimeConfig") {
			c.requireResource(n, p, "device", "device, hwaddr, kernelpath or pciBusID")
		}
		return
	}
	for _, key := range selectors[1:] {
		c.warnf(ruleKeyIgnored, p.keyAt(key), "host-device finds the device by %s, not by %s; keep one", selectors[0], key)
	}
	switch key := selectors[0]; {
	case key == "hwaddr":
		c.checkShape(p.setting(key), aHardwareAddr)
	case key == "kernelpath" && !strings.HasPrefix(p.str(key), "/sys/devices/"):
		c.errorf(ruleValueChoice, p.at(key), "host-device refuses a kernelpath outside /sys/devices/, so pods would not start; give the device's real path")
	case key == "pciBusID":
		c.checkPCIAddress(n, p, key)
	}
}

func (c *checker) checkPCIAddress(n *network, p plugin, key string) {
	// Multus overwrites the key with the resource's device.
	if address := p.str(key); address != "" && !pciAddress().MatchString(address) && n.Annotations[resourceNameAnnotation] == "" {
		c.errorf(ruleValueChoice, p.at(key), "no device has the PCI address %q, so pods would not start; write it in full and in lower case, such as 0000:3b:02.0", address)
	}
}

func (c *checker) requireResource(n *network, p plugin, key, alternatives string) {
	if n.Annotations[resourceNameAnnotation] != "" {
		return
	}
	if annotations := n.Tree.Get("metadata", "annotations"); annotations != nil {
		for _, field := range annotations.Fields {
			if field.Key != resourceNameAnnotation && (strings.HasSuffix(field.Key, "resourceName") || suggest.Closest(field.Key, []string{resourceNameAnnotation}) != "") {
				c.errorf(ruleDeviceMissing, field.Pos, "Multus does not know this annotation, so %s gets no device and pods would not start; %s", p.typ, suggest.DidYouMean(resourceNameAnnotation))
				return
			}
		}
	}
	c.errorf(ruleDeviceMissing, p.placeOfMissing(key), "%s is given no device, so pods would not start; set %s, or annotate the NAD with %s", p.typ, alternatives, resourceNameAnnotation)
}

func checkSRIOV(c *checker, n *network, p plugin) {
	if p.str("deviceID") == "" {
		c.requireResource(n, p, "deviceID", "deviceID")
	}
	c.checkPCIAddress(n, p, "deviceID")
	proto := strings.ToLower(p.str("vlanProto"))
	if proto != "" && proto != "802.1q" && proto != "802.1ad" {
		c.errorf(ruleValueChoice, p.at("vlanProto"), "sriov has no vlanProto %q, so pods would not start; use 802.1q or 802.1ad", p.str("vlanProto"))
	}
	if p.integer("vlan") == 0 && p.str("vlan") == "" {
		if p.integer("vlanQoS") != 0 {
			c.errorf(ruleKeyRequired, p.keyAt("vlanQoS"), "sriov refuses vlanQoS without a VLAN, so pods would not start; set vlan, or remove vlanQoS")
		}
		if proto == "802.1ad" {
			c.errorf(ruleKeyRequired, p.keyAt("vlanProto"), "sriov refuses 802.1ad without a VLAN, so pods would not start; set vlan, or remove vlanProto")
		}
	}
	if low, high := p.integer("min_tx_rate"), p.integer("max_tx_rate"); high > 0 && low > high {
		c.errorf(ruleValueRange, p.at("min_tx_rate"), "min_tx_rate %d is above max_tx_rate %d, which drivers refuse, so pods would not start; swap them", low, high)
	}
}

func checkOVS(c *checker, n *network, p plugin) {
	c.checkTrunk(p, "trunk", false)
	if !p.has("bridge") && !p.has("deviceID") && !p.has("configuration_path") && n.Annotations[resourceNameAnnotation] == "" {
		c.warnf(ruleKeyRequired, p.placeOfMissing("bridge"), "ovs is given no bridge, so pods start only if they name an OVN port; set bridge")
	}
}

func checkBond(c *checker, _ *network, p plugin) {
	c.require(p, "mode", `a bonding mode, such as "active-backup"`)
	c.require(p, "miimon", `the milliseconds between link checks, such as "100"`)
	if _, err := strconv.Atoi(p.str("miimon")); err != nil && p.str("miimon") != "" {
		c.errorf(ruleValueChoice, p.at("miimon"), `bond cannot read %q as milliseconds, so pods would not start; write digits only, such as "100"`, p.str("miimon"))
	}
	c.require(p, "links", `the interfaces to join, such as [{"name": "net1"}, {"name": "net2"}]`)
	if links := p.value("links"); links != nil && links.Kind == source.List && len(links.Items) < 2 {
		c.errorf(ruleKeyRequired, links.Pos, "bond needs two links or more, so pods would not start; add another")
	}
	c.requireInEach(p.list("links"), "name", p.typ)
}
