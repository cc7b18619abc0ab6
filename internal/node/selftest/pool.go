package selftest

import (
	"context"
	"fmt"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/sriov"
)

// spareVF finds a VF to try, if the network draws on a pool. With a result, there is nothing to attach.
func spareVF(ctx context.Context, layer *host.Layer, nad device.Object) (sriov.Spare, *Result) {
	config, err := cniconf.ParseNAD(nad)
	if err != nil || config.Main().Pool == "" {
		return sriov.Spare{}, nil
	}
	spare, err := sriov.SpareOf(ctx, layer.Root, config.Main().Pool)
	result := &Result{Network: nad.ID(), Outcome: Failed}
	switch {
	case cni.IsTryAgain(err):
		result.Outcome, result.Detail = Skipped, "pods have all of its pool's VFs"
	case err != nil:
		result.Detail = err.Error()
	case spare.PCIAddress != "":
		return spare, nil
	case spare.Unplugged:
		result.Detail, result.Unplugged = "the PF has no carrier, so check the cable", true
	default:
		result.Outcome = Passed
		result.Detail = fmt.Sprintf("%d VFs are on %s; only a pod's program can send through one",
			spare.Ready, device.VFIODriver)
	}
	return spare, result
}
