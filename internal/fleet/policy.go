package fleet

import (
	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Policy is the same at every site. It holds only what a device acts on.
func Policy(s *spec.Spec) device.Policy {
	p := device.Policy{NamespaceIsolation: s.Multus.NamespaceIsolation, KeepClusterRoutes: s.Multus.KeepClusterRoutes}
	if p.NamespaceIsolation {
		p.GlobalNamespaces = s.GlobalNamespaces()
	}
	if p.KeepClusterRoutes {
		p.ClusterRanges = s.ClusterRanges()
	}
	return p
}
