package findsite

import (
	"fmt"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
)

func (j judge) checkPools() *host.SiteProblem {
	byUplink := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(j.template.Pools)) {
		pool, filled := fill[site.Pool](j.template.Pools[name], j.values)
		if !filled {
			continue
		}
		u, _ := fill[site.Uplink](j.template.Uplinks[pool.Uplink], j.values)
		var message string
		var other site.Document
		switch first, vfio := byUplink[pool.Uplink], pool.Driver == device.VFIODriver; {
		case u.Bond != nil:
			message = fmt.Sprintf("is on the bond %s, which has no VFs; give it an uplink of its own", pool.Uplink)
		case first != "":
			message = fmt.Sprintf("and the pool %s both take %s; give each its own uplink", first, pool.Uplink)
			other = j.template.Pools[first]
		case vfio && pool.Resource == "":
			message = "is on " + device.VFIODriver + " and has no resource, so no pod could open a VF"
		case vfio:
			if other = j.leaseOn(name); other != nil {
				message = "is on " + device.VFIODriver + ", where a network cannot get a DHCP lease"
			}
		}
		if byUplink[pool.Uplink] = name; message == "" {
			continue
		}
		if problem := j.blame("the pool "+name+" "+message, j.template.Pools[name], other); problem != nil {
			return problem
		}
	}
	return nil
}

// leaseOn is the config of a network that uses DHCP on the pool, or nil.
func (j judge) leaseOn(pool string) site.Document {
	for _, n := range j.template.Networks {
		if slices.ContainsFunc(j.pluginsOf(n), func(p cniconf.Plugin) bool {
			return p.Pool == pool && p.IPAM.Type == "dhcp"
		}) {
			return n.Config
		}
	}
	return nil
}
