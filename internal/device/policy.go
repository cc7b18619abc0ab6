package device

import (
	"net/netip"
	"slices"
)

// DefaultRouteAnnotation is the one by which a NAD keeps out of its pods' default routes.
// Its value is DefaultRouteNever, or empty for a network that may take them.
const (
	DefaultRouteAnnotation = "netlayer.github.io/default-route"
	DefaultRouteNever      = "never"
)

// EffectiveAnnotations are those of a NAD that change what its pods get.
func EffectiveAnnotations() []string { return []string{ResourceNameAnnotation, DefaultRouteAnnotation} }

// IsDefaultRoute also counts a half of all addresses, as two of those are the usual way to outrank a default route.
func IsDefaultRoute(destination netip.Prefix) bool {
	return destination.IsValid() && destination.Bits() <= 1
}

// Policy is what the spec asks of every pod's networks. The description and the shim's config both hold it.
type Policy struct {
	NamespaceIsolation bool `json:"namespaceIsolation,omitempty"`
	// GlobalNamespaces has its default filled in, so empty means none.
	GlobalNamespaces []string `json:"globalNamespaces,omitzero"`

	KeepClusterRoutes bool           `json:"keepClusterRoutes,omitempty"`
	ClusterRanges     []netip.Prefix `json:"clusterRanges,omitempty"`
}

// Allows reports whether a pod may use the NADs of a namespace, as its default network or as an extra one.
func (p Policy) Allows(podNamespace, namespace string, asDefault bool) bool {
	return !p.NamespaceIsolation || namespace == podNamespace || slices.Contains(p.GlobalNamespaces, namespace) ||
		asDefault && namespace == DefaultNetworkNamespace
}
