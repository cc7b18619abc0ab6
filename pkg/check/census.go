package check

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

// Workloads counts the objects with a pod, a template or a virtual machine that asks for a network.
func Workloads(set *nad.Set) (count int) {
	if set == nil {
		return 0
	}
	for i := range set.Others {
		object := &set.Others[i]
		p := pod{object: object}
		if !p.makesNoPods() && slices.ContainsFunc(object.Tree.Fields, func(field source.Field) bool {
			return field.Key != "status" && (field.Key != "metadata" || object.Kind == "Pod") &&
				asksForNetwork(p, field.Value)
		}) || slices.ContainsFunc(findMachines(object), machine.asksForNAD) {
			count++
		}
	}
	return count
}

func asksForNetwork(p pod, node *source.Node) bool {
	return namesNetwork(node) || isNetworksParameter(node.Str()) || rookSelectors(node.Get("network")) != nil ||
		p.object.Kind == "HelmRelease" && patchesNetworks(node.Get("patch")) ||
		slices.ContainsFunc(node.Items, func(item *source.Node) bool { return asksForNetwork(p, item) }) ||
		slices.ContainsFunc(node.Fields, func(field source.Field) bool {
			return isNetworksParameter(field.Key) || asksForNetwork(p, field.Value)
		})
}

func namesNetwork(annotations *source.Node) bool {
	return strings.TrimSpace(annotations.Get(device.NetworksAnnotation).Str()) != "" ||
		strings.TrimSpace(annotations.Get(device.DefaultNetworkAnnotation).Str()) != ""
}
