package status

import (
	"context"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/ovn"
	"github.com/netlayer/netlayer/internal/node/uplink"
)

// hostFaults are those of the node's side of the networks: its uplinks and bridge mappings.
func hostFaults(ctx context.Context, layer *host.Layer) []fault.Fault {
	return append(
		uplink.Faults(ctx, layer.Host, layer.Path(device.RunDir)),
		ovn.Faults(ctx, layer.Path(ovn.Socket), layer.BridgeMappings)...,
	)
}
