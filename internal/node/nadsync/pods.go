package nadsync

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/node/kube"
)

// networksNeeded lists the NADs that a pod has or asks for, as namespace/name.
func networksNeeded(pod kube.Pod) []string {
	finished := pod.Status.Phase == "Succeeded" || pod.Status.Phase == "Failed"
	// A pod that the reboot ended is about to be replaced by one like it.
	if finished && pod.Status.Reason != "Terminated" && pod.Status.Reason != "NodeShutdown" {
		return nil
	}
	annotations, namespace := pod.Metadata.Annotations, pod.Metadata.Namespace
	ids := slices.Concat(
		networksIn(annotations["k8s.v1.cni.cncf.io/networks"], namespace),
		networksIn(annotations["k8s.v1.cni.cncf.io/network-status"], ""),
		networksIn(annotations["v1.multus-cni.io/default-network"], "kube-system"),
	)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// networksIn reads either form of the annotation. It is lenient, since finding too much only keeps a NAD.
func networksIn(annotation, namespace string) []string {
	type selection struct{ Namespace, Name string }
	var selections []selection
	if json.Unmarshal([]byte(annotation), &selections) != nil {
		for item := range strings.SplitSeq(annotation, ",") {
			name, _, _ := strings.Cut(item, "@")
			selections = append(selections, selection{Name: strings.Join(strings.Fields(name), "")})
		}
	}
	var ids []string
	for _, s := range selections {
		if strings.Contains(s.Name, "/") {
			ids = append(ids, s.Name)
		} else if namespace := cmp.Or(s.Namespace, namespace); namespace != "" && s.Name != "" {
			ids = append(ids, namespace+"/"+s.Name)
		}
	}
	return ids
}
