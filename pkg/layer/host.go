package layer

import (
	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/spec"
)

func describeHost(s *spec.Spec) device.Host {
	return device.Host{BridgeMappings: s.OVN.BridgeMappings}
}

// hostFeatures names the folders of layers.FS that the node's side needs.
func hostFeatures(s *spec.Spec) []string {
	if len(s.OVN.BridgeMappings) > 0 {
		return []string{"ovn"}
	}
	return []string{"no-ovn"}
}

// hostModules names the kernel modules that the node's side needs.
func hostModules(s *spec.Spec) []string {
	if len(s.OVN.BridgeMappings) > 0 {
		return []string{"openvswitch"}
	}
	return nil
}
