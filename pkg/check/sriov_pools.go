package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleSRIOVPool = source.Rule{
		Name: "sriov-pool",
		Doc:  "A pool is unknown, or its name, `vfs` or `resource` is invalid.",
	}
	ruleSRIOVIOMMU   = source.Rule{Name: "sriov-iommu", Doc: "A vfio pool lacks `[host] iommu`."}
	ruleSRIOVBarePod = source.Rule{
		Name: "sriov-bare-pod",
		Doc:  "A Pod with no controller requests a pool's resource, and may not survive a reboot.",
	}

	sriovRules = []source.Rule{ruleSRIOVPool, ruleSRIOVIOMMU, ruleSRIOVBarePod}
)

// checkSRIOVPools checks the [sriov.NAME] tables, and returns their uses of uplinks.
func (c *checker) checkSRIOVPools() (uses []linkUse) {
	drawnOn, firstWith := map[string]bool{}, map[string]string{}
	for _, n := range c.networks {
		for _, p := range n.plugins {
			drawnOn[p.poolName()] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.spec.SRIOV)) {
		pool, pos := c.spec.SRIOV[name], c.tableAt("sriov", name)
		if len(name) > maxLabelLength || !isWord(name, isLetterOrDigit, "-_") {
			c.errorf(ruleSRIOVPool, pos, "%q cannot name a pool; use up to 63 letters, digits, and inner '-' and '_'",
				name)
		} else if !drawnOn[name] && pool.Resource == "" && pool.Driver != device.VFIODriver {
			c.warnf(ruleUplinkUnused, pos,
				`no network here draws on the pool %q, yet the device makes its VFs; `+
					`give a network type = "sriov" and pool = %[1]q`, name)
		}
		c.checkVFCount(name)
		c.checkPoolResource(name, firstWith)
		uses = append(uses, c.checkPF(name)...)
	}
	return uses
}

func (c *checker) checkVFCount(name string) {
	switch count, written := c.spec.SRIOV[name].VFs, c.spec.Tree.Get("sriov", name, "vfs"); {
	case written == nil:
		c.errorf(ruleSRIOVPool, c.tableAt("sriov", name),
			"the pool %q does not say how many VFs to make; add a count, such as vfs = 4", name)
	case wasDecoded(written, count) && (count < 1 || count > site.MaxVFs):
		c.errorf(ruleSRIOVPool, written.Pos,
			"a pool cannot have %d VFs; use a number from 1 to the card's sriov_totalvfs, and at most %d",
			count, site.MaxVFs)
	}
}

// checkPoolResource is given the first pool of each resource so far.
func (c *checker) checkPoolResource(name string, firstWith map[string]string) {
	pool, table := c.spec.SRIOV[name], c.spec.Tree.Get("sriov", name)
	isVFIO := pool.Driver == device.VFIODriver
	if isVFIO && !c.spec.Host.IOMMU {
		c.warnf(ruleSRIOVIOMMU, table.At("driver"),
			"vfio-pci takes no VF without an IOMMU, which many kernels leave off; add iommu = true under [host]")
	}
	switch first, shared := firstWith[pool.Resource]; {
	case pool.Resource == "":
		if written := table.Get("resource"); isVFIO && (written == nil || written.Kind == source.String) {
			c.errorf(ruleSRIOVPool, table.At("driver"),
				`only the kubelet can give a pod a vfio device, and the pool %q is not offered to it; `+
					`add a name such as resource = "example.com/%[1]s"`, name)
		}
	case !site.IsResourceName(pool.Resource):
		c.errorf(ruleSRIOVPool, table.At("resource"), "the kubelet refuses the resource %q; write %s",
			pool.Resource, site.ResourceNameForm)
	case !shared:
		firstWith[pool.Resource] = name
	case isVFIO != (c.spec.SRIOV[first].Driver == device.VFIODriver):
		c.errorf(ruleSRIOVPool, table.At("resource"),
			"the pool %q offers %s with another driver, so a pod could get either kind of VF; "+
				"give each its own resource", first, pool.Resource)
	}
}

// checkPF returns the pool's use of its uplink, if it can have that one.
func (c *checker) checkPF(name string) []linkUse {
	uplink, written := c.spec.SRIOV[name].Uplink, c.spec.Tree.Get("sriov", name, "uplink")
	parent, _ := device.SplitVLANLink(uplink)
	switch u, known := c.spec.Uplinks[uplink]; {
	case written == nil:
		c.errorf(ruleUplinkUnknown, c.tableAt("sriov", name),
			`the pool %q names no uplink; add uplink = "NAME", for the [uplinks.NAME] that matches its card`, name)
	case written.Kind != source.String:
	case !known && c.isUplink(parent):
		c.errorf(ruleUplinkUnknown, written.Pos, "a VLAN has no VFs; write %q, and set vlan in the pool's networks",
			parent)
	case !known:
		c.errorf(ruleUplinkUnknown, written.Pos, "the pool %q is on the uplink %q, which the spec does not have; %s",
			name, uplink, c.interfaceUplinkCure(uplink))
	case u.Bond != nil:
		c.errorf(ruleUplinkConflict, written.Pos,
			"%q is a bond, which has no VFs; put the pool on an uplink that is outside the bond", uplink)
	default:
		return []linkUse{{uplink: uplink, kind: asPF, by: "the pool " + name, pos: written.Pos}}
	}
	return nil
}

// interfaceUplinkCure is for a name that should be that of an uplink with a match.
func (c *checker) interfaceUplinkCure(name string) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(c.spec.Uplinks)), func(name string) bool {
		return c.spec.Uplinks[name].Bond != nil
	})
	if near := suggest.Closest(name, names); near != "" {
		return suggest.DidYouMean(near)
	}
	if len(names) == 0 {
		return "declare it as [uplinks.NAME], with a match"
	}
	return "declare it as [uplinks.NAME], with a match, or use one of " + strings.Join(names, ", ")
}
