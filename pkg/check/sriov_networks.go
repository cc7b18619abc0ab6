package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// A pool refuses a word that sriov-cni takes as off.
var (
	onlyOnOff = oneOf("on", "off")
	poolKeys  = keys{"spoofchk": onlyOnOff, "trust": onlyOnOff}
)

// poolName is empty unless p draws on a pool.
func (p plugin) poolName() string {
	if !p.is(cniconf.SRIOV) {
		return ""
	}
	return p.str("pool")
}

func findPool(c *checker, n *network) {
	if c.spec == nil || len(n.plugins) == 0 || n.plugins[0].poolName() == "" {
		return
	}
	if pool, found := c.spec.SRIOV[n.plugins[0].poolName()]; found {
		n.pool = &pool
	}
}

func (n *network) isVFIO() bool { return n.pool != nil && n.pool.Driver == device.VFIODriver }

// checkPoolPlugin is for an sriov plugin that has a pool.
func (c *checker) checkPoolPlugin(n *network, p plugin) {
	if p.str("deviceID") != "" {
		c.errorf(ruleKeyConflict, p.laterKey("pool", "deviceID"),
			"a pool chooses each pod's VF, so deviceID cannot; keep one")
	}
	for _, key := range []string{"logLevel", "logFile"} {
		if p.has(key) {
			c.warnf(ruleKeyIgnored, p.keyAt(key),
				"%s is for sriov-cni, which a network with a pool does not run; remove it", key)
		}
	}
	switch first := n.plugins[0]; {
	case first.Node != p.Node:
		// checkChain reports the other roles.
		if first.known == nil || first.known.Role == cniconf.Standalone {
			c.errorf(ruleChainOrder, p.keyAt("pool"),
				"only the first plugin of a list can draw on a pool; move this one to the front")
		}
	case n.pool != nil:
		c.checkFitsUplink(p.integer("mtu"), c.spec.Uplinks[n.pool.Uplink].MTU, n.pool.Uplink, p.at("mtu"))
		c.checkPoolAnnotation(n, p.poolName())
		if n.isVFIO() {
			c.checkOnVFIO(n)
		}
	case c.spec != nil:
		c.errorf(ruleSRIOVPool, p.at("pool"), "the spec has no pool %q, so pods would not start; %s",
			p.poolName(), poolCure(p.poolName(), c.spec.SRIOV))
	}
}

func poolCure(name string, pools map[string]spec.Pool) string {
	if len(pools) == 0 {
		return "declare it as [sriov.NAME], with an uplink and vfs"
	}
	return suggest.Cure(name, slices.Sorted(maps.Keys(pools)))
}

func (c *checker) checkPoolAnnotation(n *network, name string) {
	if written := n.Annotations[resourceNameAnnotation]; written != "" && written != n.pool.Resource {
		c.errorf(ruleKeyConflict, n.Tree.At("metadata", "annotations", resourceNameAnnotation),
			"the pool %q does not offer its VFs as %s; remove this annotation, "+
				"which netlayer writes from the resource under [sriov.%[1]s]", name, written)
	}
}

// checkOnVFIO finds what needs an interface, as the pod gets only a device.
func (c *checker) checkOnVFIO(n *network) {
	first := n.plugins[0]
	if first.ipamType() == "dhcp" {
		c.errorf(ruleDHCPUnreachable, first.child("ipam").at("type"),
			"a VF on vfio-pci has no interface to ask for a lease on, so pods would not start; "+
				"use host-local or static, or leave DHCP to the pod's program")
	}
	if first.integer("mtu") != 0 {
		c.warnf(ruleKeyIgnored, first.keyAt("mtu"),
			"a VF on vfio-pci has no interface to give an MTU; remove it, and set it in the pod's program")
	}
	for _, p := range n.plugins[1:] {
		if pos, needs := p.needsInterface(); needs && n.maker(p).known != nil {
			c.errorf(ruleChainNeeds, pos,
				"%s works on the pod's interface and a VF on vfio-pci has none, so pods would not start; "+
					"remove it, or use a pool of kernel VFs", p.typ)
		}
	}
}

// needsInterface leaves out bandwidth, which no VF can have.
func (p plugin) needsInterface() (at source.Position, needs bool) {
	if !p.is("tuning") {
		return p.at("type"), p.is("sbr") && !p.has("table") || p.is("vrf")
	}
	switch {
	case p.str("mac") != "":
		return p.keyAt("mac"), true
	case p.integer("mtu") != 0:
		return p.keyAt("mtu"), true
	case p.isTrue("promisc"):
		return p.keyAt("promisc"), true
	case p.has("allmulti"):
		return p.keyAt("allmulti"), true
	case p.has("txQLen"):
		return p.keyAt("txQLen"), true
	case p.has("sysctl"):
		for _, field := range p.value("sysctl").Fields {
			if strings.Contains(field.Key, "IFNAME") {
				return field.Pos, true
			}
		}
	}
	return at, false
}

// poolSegment is that of the PF, which the VFs share with all else on the uplink.
func (n *network) poolSegment(p plugin) segment {
	on := segment{"the pool " + p.poolName(), p.integer("vlan")}
	if n.pool != nil {
		on.link = n.pool.Uplink
	}
	if on.vlan != 0 && strings.EqualFold(p.str("vlanProto"), "802.1ad") {
		on.link += " (802.1ad)"
	}
	return on
}
