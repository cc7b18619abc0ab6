package check

import (
	"slices"
	"strconv"

	"github.com/netlayer/netlayer/pkg/source"
)

// offeredVFs counts the VFs that the spec's pools offer as each resource.
func (c *checker) offeredVFs() map[string]int {
	offered := map[string]int{}
	for _, pool := range c.spec.SRIOV {
		if pool.Resource != "" && pool.VFs > 0 {
			offered[pool.Resource] += pool.VFs
		}
	}
	return offered
}

// checkVFLimits judges what a pod asks of the kubelet, which it may do with no network.
func (c *checker) checkVFLimits(p pod, podSpec config) {
	if c.spec == nil {
		return
	}
	for resource, offered := range c.offeredVFs() {
		asked, pos := vfsAsked(podSpec, resource)
		if asked == 0 {
			continue
		}
		c.checkEnoughVFs(p, asked, offered, resource, pos)
		if p.object.Kind == "Pod" && p.object.Tree.Get("metadata", "ownerReferences") == nil {
			c.warnf(ruleSRIOVBarePod, pos,
				"after a reboot the kubelet may fail this pod before %s is offered again, and nothing would replace "+
					"it; make it a Deployment or a StatefulSet", resource)
		}
	}
}

// vfsAsked is the least that the pod holds, as its containers may reuse the devices of an init container.
func vfsAsked(podSpec config, resource string) (asked int, last source.Position) {
	running := podSpec.list("containers")
	for i, container := range slices.Concat(running, podSpec.list("initContainers")) {
		amount := container.Get("resources", "limits", resource)
		if amount == nil {
			continue
		}
		count, _ := strconv.Atoi(amount.Text) // Devices come in whole numbers.
		if i < len(running) {
			asked, last = asked+count, amount.Pos
		} else if count > asked {
			asked, last = count, amount.Pos
		}
	}
	return asked, last
}

// checkPoolAttachments counts the VFs that a pod takes from pools that have no resource.
func (c *checker) checkPoolAttachments(p pod, attachments []attachment) {
	byPool := map[string][]attachment{}
	for _, a := range attachments {
		if pool := a.network.pool; pool != nil && pool.Resource == "" && pool.VFs > 0 {
			name := a.network.plugins[0].poolName()
			byPool[name] = append(byPool[name], a)
		}
	}
	for name, taken := range byPool {
		last := taken[len(taken)-1]
		c.checkEnoughVFs(p, len(taken), last.network.pool.VFs, "the pool "+name, last.pos)
	}
}

func (c *checker) checkEnoughVFs(p pod, each, total int, pool string, pos source.Position) {
	switch {
	case each > total:
		c.errorf(ruleDeviceTaken, pos,
			"the pod needs %d VFs and %s has %d, so it would not start; ask for fewer, or raise vfs", each, pool, total)
	case c.hasOneNode():
		c.demands = append(c.demands, demand{
			pod: p, count: p.count(), each: each, pos: pos, owner: pool,
			supply: supply{id: supplyID{what: pool}, size: total, kind: &virtualFunctions},
		})
	}
}
