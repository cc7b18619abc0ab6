package layers

import (
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/platform"
)

// Feature is what one directory of FS adds to a device.
type Feature struct {
	// Dir holds its files, laid out as on the device. sync applies those in device.ClusterDir.
	Dir string
	// Used reports whether a layer needs it.
	Used func(*device.Description) bool
	// Wraps are the plugins that netlayer-node runs in front of.
	Wraps []string
	// Provides are the plugins that netlayer-node is, whether or not another of that name is baked.
	Provides []string
	// Modules, if set, names the kernel modules that it needs.
	Modules func(*device.Description) []string
}

// Features lists every feature.
var Features = []Feature{
	{Dir: "common", Used: func(*device.Description) bool { return true }},
	{Dir: "crio", Used: hasUnitOf(platform.CRIO)},
	{Dir: "containerd", Used: hasUnitOf(platform.Containerd)},
	{Dir: "embedded-containerd", Used: embedsRuntime},
	{Dir: "device-plugin", Used: bakes(device.DevicePluginName)},
	{Dir: "dhcp", Used: bakes("dhcp"), Wraps: []string{"dhcp"}},
	{Dir: "ovn", Used: mapsBridges, Modules: func(*device.Description) []string { return []string{"openvswitch"} }},
	{Dir: "no-ovn", Used: func(d *device.Description) bool { return !mapsBridges(d) }},
	{Dir: "sites", Used: func(d *device.Description) bool { return d.PerSite }},
	{Dir: "sriov", Used: hasPools, Provides: []string{cniconf.SRIOV}, Modules: poolModules},
	{Dir: "uplinks", Used: followsLinks, Modules: uplinkModules},
	{Dir: "whereabouts", Used: runsWhereabouts, Wraps: []string{cniconf.Whereabouts}},
}

// UsedBy lists the features of a layer.
func UsedBy(d *device.Description) []Feature {
	return slices.DeleteFunc(slices.Clone(Features), func(f Feature) bool { return !f.Used(d) })
}

func embedsRuntime(d *device.Description) bool { return platform.Named(d.Platform).Embedded != nil }

func hasUnitOf(runtime platform.Runtime) func(*device.Description) bool {
	return func(d *device.Description) bool { return d.Runtime == runtime && !embedsRuntime(d) }
}

func bakes(plugin string) func(*device.Description) bool {
	return func(d *device.Description) bool { return d.Bakes(plugin) }
}

func runsWhereabouts(d *device.Description) bool { return d.Whereabouts }

func mapsBridges(d *device.Description) bool { return len(d.BridgeMappings) > 0 }

func hasPools(d *device.Description) bool { return len(d.Pools) > 0 }

func poolModules(d *device.Description) []string {
	if slices.ContainsFunc(d.Pools, func(pool device.Pool) bool { return pool.VFIO }) {
		return []string{"vfio_pci", "vfio_iommu_type1"}
	}
	return nil
}

// followsLinks is also true for the bridge plugin's own bridges, if values can change them within a boot.
func followsLinks(d *device.Description) bool {
	return len(d.Uplinks) > 0 || d.PerSite && slices.ContainsFunc(d.Networks, func(n device.Network) bool {
		return slices.Contains(n.Modules, "bridge")
	})
}

func uplinkModules(d *device.Description) (modules []string) {
	for _, u := range d.Uplinks {
		if len(u.VLANs) > 0 {
			modules = append(modules, "8021q")
		}
		if len(u.Bridges) > 0 {
			modules = append(modules, "bridge")
		}
		// systemd's own modprobe.d file keeps it from making a bond0.
		if u.Bond != nil {
			modules = append(modules, "bonding")
		}
	}
	return modules
}
