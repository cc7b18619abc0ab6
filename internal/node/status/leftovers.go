package status

import (
	"context"
	"fmt"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
)

func (r *inspection) addLeftover(layer *host.Layer, what, manualCure string) {
	cure := "set remove_leftovers = true under [multus] in a later image, or " + manualCure
	if layer.RemoveLeftovers {
		cure = "see in journalctl -b -u netlayer-sync why sync kept it, or " + manualCure
	}
	r.add(fault.Leftover.New(what+" is left from an earlier Multus", cure))
}

func (r *inspection) inspectLeftoverFiles(layer *host.Layer) {
	for _, path := range nadsync.MultusInstallers(layer) {
		r.add(fault.Leftover.New(
			path+" has "+layer.Platform.Title+" deploy its own Multus",
			layer.Platform.OwnMultus.Cure,
		))
	}
	for _, path := range nadsync.LeftoverFiles(layer) {
		r.addLeftover(layer, path, "delete it once that Multus's pods are gone")
	}
}

// inspectLeftoverWorkloads names the DaemonSets. With no admin, it names their pods on this node.
func (r *inspection) inspectLeftoverWorkloads(ctx context.Context, layer *host.Layer, node, admin *kube.Client) {
	if admin == nil {
		pods, err := nadsync.LeftoverPods(ctx, node, r.Node)
		r.addIncomplete(err)
		for _, pod := range pods {
			r.addLeftover(layer, "pod "+pod, "delete its DaemonSet once every node runs netlayer; "+platform.KeepCRD)
		}
		return
	}
	sets, err := nadsync.LeftoverDaemonSets(ctx, admin)
	r.addIncomplete(err)
	for _, set := range sets {
		r.addLeftover(layer, "DaemonSet "+set.ID(),
			fmt.Sprintf("run kubectl delete daemonset -n %s %s once every node runs netlayer; %s",
				set.Namespace, set.Name, platform.KeepCRD))
	}
}
