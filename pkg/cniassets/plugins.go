package cniassets

import (
	"maps"
	"slices"
)

// referencePackages gives the main package of each plugin of
// github.com/containernetworking/plugins that runs on Linux.
var referencePackages = map[string]string{
	"bandwidth":   "plugins/meta/bandwidth",
	"bridge":      "plugins/main/bridge",
	"dhcp":        "plugins/ipam/dhcp",
	"dummy":       "plugins/main/dummy",
	"firewall":    "plugins/meta/firewall",
	"host-device": "plugins/main/host-device",
	"host-local":  "plugins/ipam/host-local",
	"ipvlan":      "plugins/main/ipvlan",
	"loopback":    "plugins/main/loopback",
	"macvlan":     "plugins/main/macvlan",
	"portmap":     "plugins/meta/portmap",
	"ptp":         "plugins/main/ptp",
	"sbr":         "plugins/meta/sbr",
	"static":      "plugins/ipam/static",
	"tap":         "plugins/main/tap",
	"tuning":      "plugins/meta/tuning",
	"vlan":        "plugins/main/vlan",
	"vrf":         "plugins/meta/vrf",
}

// IsReference reports whether name is one of the CNI project's reference
// plugins, which a spec can use with no [assets] table.
func IsReference(name string) bool {
	_, known := referencePackages[name]
	return known
}

// ReferencePlugins lists the reference plugins by name.
func ReferencePlugins() []string {
	return slices.Sorted(maps.Keys(referencePackages))
}

// DefaultPlugins lists the reference plugins that every layer holds, by name.
func DefaultPlugins() []string {
	return []string{"bridge", "dhcp", "host-device", "host-local", "ipvlan", "loopback", "macvlan", "static", "tuning"}
}
