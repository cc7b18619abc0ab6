package nadsync

import (
	"encoding/json"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// networksNeeded lists the NADs that a pod has or asks for, as namespace/name.
func networksNeeded(pod kube.Pod) []string {
	// A pod that the reboot ended is about to be replaced by one like it.
	if pod.Finished() && pod.Status.Reason != "Terminated" && pod.Status.Reason != "NodeShutdown" {
		return nil
	}
	// An annotation that cannot be read gets the pod no network.
	annotations := pod.Metadata.Annotations
	extra, _ := cni.ParseSelections(annotations[device.NetworksAnnotation], pod.Metadata.Namespace)
	primary, _ := cni.ParseSelections(annotations[device.DefaultNetworkAnnotation], device.DefaultNetworkNamespace)
	var attached []struct{ Name string }
	_ = json.Unmarshal([]byte(annotations[device.NetworkStatusAnnotation]), &attached)

	var ids []string
	for _, element := range slices.Concat(extra, primary) {
		ids = append(ids, element.ID())
	}
	for _, network := range attached {
		ids = append(ids, network.Name)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
