package status

import (
	"context"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/installed"
)

// hostFaults are those of the node's side of the networks: its uplinks and bridge mappings.
func hostFaults(context.Context, *installed.Layer) []fault.Fault {
	return nil
}
