package shim

import (
	"context"

	"github.com/containernetworking/cni/pkg/types"
)

// status is the primary network's. Neither the API nor sync counts, since pods that bring those up must start.
func (c *call) status(ctx context.Context) error {
	network, err := c.settings.PrimaryNetwork()
	if err != nil {
		return types.NewError(types.ErrPluginNotAvailable, "the primary network is not ready: "+err.Error(), "")
	}
	return c.libcni(multusDir).GetStatusNetworkList(ctx, network)
}
