package whereabouts

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// findNamespace returns the namespace of an earlier install, or else whereabouts' default.
func findNamespace(ctx context.Context, admin *kube.Client) (string, error) {
	pools, err := kube.ListAtOnce[Pool](ctx, admin, api+"/ippools", nil)
	if err != nil {
		return "", fmt.Errorf("list IPPools: %w", err)
	}
	inUse, err := heldByPods(ctx, admin, pools)
	if err != nil {
		return "", err
	}
	sets, err := EarlierDaemonSets(ctx, admin)
	if err != nil {
		return "", err
	}
	for _, set := range sets {
		inUse[set.Pools] = cmp.Or(inUse[set.Pools], "DaemonSet "+set.ID)
	}
	switch names := slices.Sorted(maps.Keys(inUse)); len(names) {
	case 0:
		return lastUsed(ctx, admin, pools)
	case 1:
		return names[0], nil
	default:
		for i, name := range names {
			names[i] += " (by " + inUse[name] + ")"
		}
		return "", fmt.Errorf("the pools of several namespaces are in use, and to choose one could give an address "+
			"out twice: %s; for all but one, delete the DaemonSet and end the pods", strings.Join(names, ", "))
	}
}

// lastUsed is for a cluster in which no pod has an address. A node may still have an earlier install's files.
func lastUsed(ctx context.Context, admin *kube.Client, pools []Pool) (string, error) {
	type lease struct {
		Metadata kube.Metadata
		Spec     struct{ RenewTime string }
	}
	leases, err := kube.ListAtOnce[lease](ctx, admin, "/apis/coordination.k8s.io/v1/leases",
		url.Values{"fieldSelector": {"metadata.name=whereabouts"}})
	if err != nil {
		return "", fmt.Errorf("list Leases: %w", err)
	}
	// That one is a node's of the same name.
	leases = slices.DeleteFunc(leases, func(l lease) bool { return l.Metadata.Namespace == "kube-node-lease" })
	switch {
	case len(leases) > 0:
		byRenewal := func(a, b lease) int { return cmp.Compare(a.Spec.RenewTime, b.Spec.RenewTime) }
		return slices.MaxFunc(leases, byRenewal).Metadata.Namespace, nil
	case len(pools) > 0:
		return pools[0].Metadata.Namespace, nil
	}
	return "kube-system", nil
}

// heldByPods names, for each namespace, a pod that holds an address from its pools.
func heldByPods(ctx context.Context, admin *kube.Client, pools []Pool) (map[string]string, error) {
	held := map[string]string{}
	if len(pools) == 0 {
		return held, nil
	}
	pods, err := admin.PodsByID(ctx)
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	for _, pool := range pools {
		namespace := pool.Metadata.Namespace
		for _, offset := range slices.Sorted(maps.Keys(pool.Spec.Allocations)) {
			id := pool.Spec.Allocations[offset].Pod
			address, _ := pool.AddressAt(offset) // No pod has the zero value.
			if pod, exists := pods[id]; exists && mayHave(pod, address) {
				held[namespace] = cmp.Or(held[namespace], "pod "+id)
			}
		}
	}
	return held, nil
}

// mayHave goes by the network-status if there is one, as an abandoned pool may list an earlier pod of the same name.
func mayHave(pod kube.Pod, address netip.Addr) bool {
	var attached []struct{ IPs []netip.Addr }
	if err := json.Unmarshal([]byte(pod.Metadata.Annotations[device.NetworkStatusAnnotation]), &attached); err != nil {
		return !pod.Finished()
	}
	for _, network := range attached {
		if slices.Contains(network.IPs, address) {
			return !pod.Finished()
		}
	}
	return false
}
