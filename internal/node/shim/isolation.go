package shim

import (
	"fmt"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/node/cni"
)

// isolate refuses a pod that asks for a network of a namespace which it may not use. Multus's own check covers
// neither the default network, nor one that is left out while the API is away.
func (c *call) isolate(annotations map[string]string) error {
	if !c.NamespaceIsolation {
		return nil
	}
	for _, s := range cni.Requested(annotations, c.pod.Namespace) {
		if !c.Allows(c.pod.Namespace, s.Namespace, s.IsPrimary) {
			return refusal("namespace isolation keeps a pod in %s from using network %s; give %[1]s a network of "+
				"its own, or add %[3]q to global_namespaces in netlayer.toml", c.pod.Namespace, s.ID(), s.Namespace)
		}
	}
	return nil
}

func refusal(format string, args ...any) error {
	return types.NewError(types.ErrInvalidNetworkConfig, fmt.Sprintf(format, args...), "")
}
