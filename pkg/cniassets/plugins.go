package cniassets

import "github.com/netlayer/netlayer/internal/device/cniconf"

// IsReference reports whether name is one of the CNI project's reference
// plugins, which a spec can use with no [assets] table.
func IsReference(name string) bool {
	return cniconf.Canonical(name) == name && cniconf.Lookup(name).Reference
}

// ReferencePlugins lists the reference plugins by name.
func ReferencePlugins() []string {
	return cniconf.Names(func(kind cniconf.Kind) bool { return kind.Reference })
}

// DefaultPlugins lists the reference plugins that every layer holds, by name.
func DefaultPlugins() []string {
	return cniconf.Names(func(kind cniconf.Kind) bool { return kind.Default })
}

// referencePackage is the main package of a reference plugin, within its module.
func referencePackage(name string) string {
	switch cniconf.Lookup(name).Role {
	case cniconf.Meta:
		return "plugins/meta/" + name
	case cniconf.Addresses:
		return "plugins/ipam/" + name
	default:
		return "plugins/main/" + name
	}
}
