package nad

import (
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
)

const (
	lastAppliedKey = "kubectl.kubernetes.io/last-applied-configuration"
	managedByKey   = "app.kubernetes.io/managed-by"
	// instanceKey is how Argo CD 2 knows its own, and also a label that people write.
	instanceKey = "app.kubernetes.io/instance"
)

// ownerMarks are the labels and annotations by which a tool claims an object in
// a cluster. One that ends in a slash stands for all below it. What people write
// for those tools, such as a request not to prune, is not among them.
var ownerMarks = []string{
	"kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace",
	"helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace",
	"meta.helm.sh/",
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/installation-id", "argocd.argoproj.io/instance",
	"objectset.rio.cattle.io/", // k3s's add-ons and Rancher's Fleet
	"applyset.kubernetes.io/part-of",
	"netlayer.github.io/",
}

func isOwnerMark(key string) bool {
	return key != device.DefaultRouteAnnotation && slices.ContainsFunc(ownerMarks, func(mark string) bool {
		return key == mark || strings.HasSuffix(mark, "/") && strings.HasPrefix(key, mark)
	})
}

// dropOwnerMarks drops the marks with which a device's own Flux, Helm or Argo CD would
// take a baked object for its own, and change or prune it.
func dropOwnerMarks(object *Object) {
	metadata := object.Tree.Get("metadata")
	dumped := metadata.Get("uid").Str() != "" || metadata.Get("resourceVersion").Str() != "" ||
		metadata.Get("annotations", lastAppliedKey) != nil
	for _, entries := range []map[string]string{object.Labels, object.Annotations} {
		before := len(entries)
		maps.DeleteFunc(entries, func(key, _ string) bool { return isOwnerMark(key) })
		dumped = dumped || len(entries) < before
	}
	if dumped {
		delete(object.Labels, instanceKey)
	}
	if object.Labels[managedByKey] == "Helm" {
		delete(object.Labels, managedByKey)
	}
}
