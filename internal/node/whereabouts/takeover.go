package whereabouts

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// findNamespace returns the namespace of an earlier install, or else whereabouts' default.
func findNamespace(ctx context.Context, admin *kube.Client) (string, error) {
	pools, err := kube.ListAtOnce[storedPool](ctx, admin, api+"/ippools", nil)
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
func lastUsed(ctx context.Context, admin *kube.Client, pools []storedPool) (string, error) {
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
func heldByPods(ctx context.Context, admin *kube.Client, pools []storedPool) (map[string]string, error) {
	held := map[string]string{}
	if len(pools) == 0 {
		return held, nil
	}
	listed, err := kube.List[kube.Pod](ctx, admin, kube.Pods, nil)
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	pods := map[string]kube.Pod{}
	for _, pod := range listed {
		pods[pod.Metadata.ID()] = pod
	}
	for _, pool := range pools {
		namespace := pool.Metadata.Namespace
		for _, offset := range slices.Sorted(maps.Keys(pool.Spec.Allocations)) {
			id := pool.Spec.Allocations[offset].PodRef
			address, _ := AddressAt(pool.subnet().Addr(), offset) // No pod has the zero value.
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

// DaemonSet is one that installs or reconciles whereabouts.
type DaemonSet struct {
	// ID is its namespace/name, and Pools the namespace that it has nodes use.
	ID, Pools string
	// Alone says that it installs nothing else.
	Alone bool
}

type container struct {
	Image string
	Env   []struct{ Name, Value string }
}

// EarlierDaemonSets lists those of other installs.
func EarlierDaemonSets(ctx context.Context, admin *kube.Client) ([]DaemonSet, error) {
	type podSpec struct{ InitContainers, Containers []container }
	sets, err := kube.List[struct {
		Metadata kube.Metadata
		Spec     struct{ Template struct{ Spec podSpec } }
	}](ctx, admin, kube.DaemonSets, nil)
	if err != nil {
		return nil, fmt.Errorf("list DaemonSets: %w", err)
	}
	var found []DaemonSet
	for _, set := range sets {
		pools, alone := "", true
		for _, c := range slices.Concat(set.Spec.Template.Spec.InitContainers, set.Spec.Template.Spec.Containers) {
			namespace := c.poolsNamespace(set.Metadata.Namespace)
			pools, alone = cmp.Or(pools, namespace), alone && namespace != ""
		}
		if pools != "" {
			found = append(found, DaemonSet{set.Metadata.ID(), pools, alone})
		}
	}
	return found, nil
}

// poolsNamespace is empty unless the container is whereabouts'. own is the pod's namespace.
func (c container) poolsNamespace(own string) string {
	for _, variable := range c.Env {
		// It has no value of its own when it refers to the pod's namespace, as it does upstream.
		if variable.Name == "WHEREABOUTS_NAMESPACE" {
			return cmp.Or(variable.Value, own)
		}
	}
	image, _, _ := strings.Cut(c.Image, "@")
	if name, _, _ := strings.Cut(path.Base(image), ":"); name == "whereabouts" || name == "hardened-whereabouts" {
		return own
	}
	return ""
}
