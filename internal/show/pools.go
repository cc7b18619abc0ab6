package show

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/report"
)

func (v *View) poolSection() *section {
	pools := &section{heading: "Pools"}
	for _, pool := range v.setup.Pools {
		pools.add(pool.Name, join(", ", report.Count(pool.VFs, "VF")+" on "+pool.Uplink, handoverOf(pool)))
	}
	v.addWaiting(pools, v.source.template.Pools, "its uplink")
	return pools
}

// handoverOf says in the spec's keys how a pod gets a VF.
func handoverOf(pool device.Pool) string {
	return join(", ", labelled("driver", device.DriverName(pool.VFIO)), labelled("resource", pool.Resource))
}

// bondOf is empty for an uplink that is no bond.
func bondOf(u device.Uplink) string {
	b := u.Bond
	if b == nil {
		return ""
	}
	bond := b.Mode + " bond of " + strings.Join(b.Ports, " ")
	if len(b.Waiting) > 0 {
		bond += " (not yet of " + strings.Join(slices.Sorted(maps.Keys(b.Waiting)), " ") + ")"
	}
	return join(", ", bond, numbered("miimon", b.MIIMon), labelled("lacp_rate", b.LACPRate),
		labelled("xmit_hash_policy", b.XmitHashPolicy))
}

// portOf is empty for an uplink that no bond has.
func (v *View) portOf(name string) string {
	for _, u := range v.setup.Uplinks {
		if slices.Contains(cmp.Or(u.Bond, &device.Bond{}).Ports, name) {
			return "port of " + u.Name
		}
	}
	return ""
}

func (v *View) kernelSection() *section {
	args := &section{heading: "Kernel arguments"}
	for _, arch := range slices.Sorted(maps.Keys(v.source.kernelArgs)) {
		if text := strings.Join(v.source.kernelArgs[arch], " "); text != "" {
			args.add(arch, text)
		}
	}
	return args
}
