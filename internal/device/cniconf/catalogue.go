package cniconf

import (
	"cmp"
	"maps"
	"slices"
)

// Kind is what one type of plugin is, and what it needs.
type Kind struct {
	Role Role
	// Aliases are other names under which the same program is installed.
	Aliases []string
	// Reference plugins are the CNI project's, which need no [assets] table. Every layer holds the Default ones.
	Reference, Default bool
	// LinkKey is the key by which it names a link of the node.
	LinkKey string
	// Modules are the kernel modules that it always needs, and ModulesByKeys those that only some configs do.
	Modules       []string
	ModulesByKeys func(Plugin) []string
	// OldestVersion is the first cniVersion that it takes, if it does not take all.
	OldestVersion string
	NeedsIPAM     bool
	// NeedsAPI, if set, is a clause that says how it depends on the Kubernetes API.
	// Offline is what to use in its place.
	NeedsAPI, Offline string
	// Guarded plugins can give a pod a whole interface, so netlayer-node runs in front of them.
	Guarded bool
	// Probed plugins work with no pod, so selftest may run them.
	Probed bool
}

// Role is a plugin's place in a network.
type Role uint8

// The roles.
const (
	// Main plugins make the pod's interface, and come first in a list.
	Main Role = iota
	// Meta plugins adjust the result of an earlier one.
	Meta
	// Addresses plugins are named under ipam.
	Addresses
	// Standalone is loopback, which neither makes the pod's interface nor needs it.
	Standalone
)

// The values of LinkKey.
const (
	MasterKey = "master"
	BridgeKey = "bridge"
	DeviceKey = "device"
)

const (
	// OVNOverlay is the plugin of OVN-Kubernetes.
	OVNOverlay = "ovn-k8s-cni-overlay"
	// SRIOV is sriov-cni's type. With a pool, netlayer-node does its work.
	SRIOV = "sriov"
	// Whereabouts hands out addresses across a cluster. It is baked only if the spec's plugins names it.
	Whereabouts = "whereabouts"
	// HostDevice moves an interface into a pod.
	HostDevice = "host-device"
	// DefaultBridge is the bridge plugin's, if its config names none.
	DefaultBridge = "cni0"
	// DHCPSocket is where the dhcp plugin looks for its daemon, if its config names no other place.
	DHCPSocket = "/run/cni/dhcp.sock"
	// DefaultVersion is the cniVersion of a [[network]] that names none.
	DefaultVersion = "1.0.0"
)

// catalogue holds the reference plugins at the version that netlayer bakes, and others that Multus is often used with.
var catalogue = map[string]Kind{
	"bridge": {
		Reference: true, Default: true, LinkKey: BridgeKey, Modules: []string{"bridge", "veth"}, Probed: true,
		// OpenShift Virtualization installs it, and tuning, under its own names.
		Aliases: []string{"cnv-bridge"},
	},
	"dummy":    {Reference: true, Modules: []string{"dummy"}, NeedsIPAM: true, Probed: true},
	HostDevice: {Reference: true, Default: true, LinkKey: DeviceKey, Guarded: true, Probed: true},
	"ipvlan": {
		Reference: true, Default: true, LinkKey: MasterKey, Modules: []string{"ipvlan"}, NeedsIPAM: true, Probed: true,
	},
	"loopback": {Role: Standalone, Reference: true, Default: true},
	"macvlan": {
		Reference: true, Default: true, LinkKey: MasterKey, Modules: []string{"macvlan"}, Guarded: true, Probed: true,
	},
	"ptp":  {Reference: true, Modules: []string{"veth"}, NeedsIPAM: true, Probed: true},
	"tap":  {Reference: true, Modules: []string{"tun"}},
	"vlan": {Reference: true, LinkKey: MasterKey, Modules: []string{"8021q"}, Probed: true},

	"bandwidth": {Role: Meta, Reference: true, OldestVersion: "0.3.0", ModulesByKeys: bandwidthModules, Probed: true},
	"firewall":  {Role: Meta, Reference: true, OldestVersion: "0.4.0", Probed: true},
	"portmap":   {Role: Meta, Reference: true, Probed: true},
	"sbr":       {Role: Meta, Reference: true, Probed: true},
	"tuning":    {Role: Meta, Reference: true, Default: true, Aliases: []string{"cnv-tuning"}, Probed: true},
	"vrf":       {Role: Meta, Reference: true, OldestVersion: "0.3.1", Modules: []string{"vrf"}, Probed: true},

	"dhcp":       {Role: Addresses, Reference: true, Default: true, Probed: true},
	"host-local": {Role: Addresses, Reference: true, Default: true, Probed: true},
	"static":     {Role: Addresses, Reference: true, Default: true},

	Whereabouts: {
		Role: Addresses, NeedsAPI: "whereabouts keeps its leases in the API", Offline: "host-local, static or dhcp",
	},
	"bond":     {},
	"ovs":      {},
	SRIOV:      {},
	OVNOverlay: {NeedsAPI: "OVN-Kubernetes needs the API itself", Offline: "bridge or macvlan"},
}

func bandwidthModules(p Plugin) []string {
	switch {
	case p.EgressRate > 0:
		return []string{"sch_tbf", "ifb", "sch_ingress", "cls_u32", "act_mirred"}
	case p.IngressRate > 0:
		return []string{"sch_tbf"}
	}
	return nil
}

// Canonical is the plugin of which name is an alias, or else name.
func Canonical(name string) string {
	if _, known := catalogue[name]; known {
		return name
	}
	for canonical, kind := range catalogue {
		if slices.Contains(kind.Aliases, name) {
			return canonical
		}
	}
	return name
}

// Known reports whether the catalogue has the plugin, by its name or an alias.
func Known(name string) bool {
	_, known := catalogue[Canonical(name)]
	return known
}

// Lookup finds a plugin by its name or an alias. An unknown plugin needs nothing.
func Lookup(name string) Kind { return catalogue[Canonical(name)] }

// LinkKey is the key in which to look for a plugin's link. Most plugins of other projects call it master.
func LinkKey(name string) string { return cmp.Or(Lookup(name).LinkKey, MasterKey) }

// Names lists, sorted, the plugins for which wanted is true.
func Names(wanted func(Kind) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(catalogue)), func(name string) bool {
		return !wanted(catalogue[name])
	})
}

// IsPassthru reports whether a plugin in that mode gives one pod all the frames of its master.
func IsPassthru(plugin, mode string) bool { return plugin == "macvlan" && mode == "passthru" }

// MultusTypes are the types in the config of a thin and of a thick Multus.
func MultusTypes() []string { return []string{"multus", "multus-shim"} }

// Guarded lists the plugins that netlayer-node runs in front of.
func Guarded() []string { return Names(func(k Kind) bool { return k.Guarded }) }

// RunsWhereabouts reports whether a spec with those plugins and [assets] tables gets netlayer's own whereabouts.
// A network that only names it may rely on the cluster's own install, so that is not enough.
func RunsWhereabouts[Table any](plugins []string, assets map[string]Table) bool {
	_, usersOwn := assets[Whereabouts]
	return !usersOwn && slices.Contains(plugins, Whereabouts)
}
