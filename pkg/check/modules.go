package check

import (
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/nad"
)

// KernelModules lists, sorted, the kernel modules without which the network cannot attach.
func KernelModules(n nad.Network) []string {
	config, _ := cniconf.Parse(n.Config) // What does not parse needs none.
	return config.Modules()
}
