package status

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
)

// inspectEarlierWhereabouts looks at what the baked one has taken over from. admin is nil on a worker.
func (r *inspection) inspectEarlierWhereabouts(ctx context.Context, layer *host.Layer, admin *kube.Client) {
	if !layer.Whereabouts {
		return
	}
	path, keys, err := whereabouts.SharedSettings(layer.Root)
	r.addIncomplete(err)
	if len(keys) > 0 {
		r.add(fault.WhereaboutsSplit.New(
			fmt.Sprintf("%s sets %s, which a node without that file does not keep to", path, strings.Join(keys, ", ")),
			"move those settings into each NAD that uses whereabouts",
		))
	}
	if admin != nil {
		r.addIncomplete(r.inspectWhereaboutsDaemonSets(ctx, admin))
	}
}

func (r *inspection) inspectWhereaboutsDaemonSets(ctx context.Context, admin *kube.Client) error {
	namespace, err := whereabouts.Namespace(ctx, admin)
	if errors.Is(err, whereabouts.ErrNotGranted) {
		return nil // Every node still needs them.
	} else if err != nil {
		return err
	}
	sets, err := whereabouts.EarlierDaemonSets(ctx, admin)
	if len(sets) == 0 {
		return err
	}
	unneeded, err := nadsync.AllRunWhereabouts(ctx, admin)
	for _, set := range sets {
		switch {
		case !unneeded && set.Pools != namespace:
			r.add(fault.WhereaboutsSplit.New(
				fmt.Sprintf("DaemonSet %s has nodes use the pools in namespace %s, and netlayer uses those in %s",
					set.ID, set.Pools, namespace),
				"set its WHEREABOUTS_NAMESPACE to "+namespace+", or update every node to an image with whereabouts",
			))
		case unneeded && set.Alone:
			r.add(fault.Leftover.New(
				"DaemonSet "+set.ID+" is left from an earlier whereabouts",
				"once no node will roll back to it, run kubectl delete daemonset -n "+
					strings.Replace(set.ID, "/", " ", 1)+"; keep its CRDs and namespace "+namespace+
					", which hold the pools",
			))
		}
	}
	return err
}
