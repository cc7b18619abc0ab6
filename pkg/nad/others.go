package nad

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/repository"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

// workloadKinds are expected beside the NADs, to be checked against them.
var workloadKinds = []string{
	"Pod", "PodTemplate", "Deployment", "DeploymentConfig", "StatefulSet", "DaemonSet", "ReplicaSet",
	"ReplicationController", "Job", "CronJob", "Rollout", "VirtualMachine", "VirtualMachineInstance",
	"VirtualMachinePool", "VirtualMachineInstanceReplicaSet",
}

// readOther takes an object that is not baked, and says so if it was meant to be.
func (r *reader) readOther(object Object) {
	var held int
	object.Tree, held = r.readEmbedded(object.Tree)
	r.keepOther(object)
	switch pos := object.Tree.At("kind"); {
	case !r.baking:
	case object.Kind == "Secret":
		r.report(ruleSecret.Errorf(pos,
			"Secret %q cannot be baked, as anyone who can pull the image could read it; "+
				"take it out of the manifests and deliver it another way", object.Name))
	case held > 0:
		r.report(ruleLeftOut.Warnf(pos, "%s %q is left out of the image, %s", object.Kind, object.Name, heldCure(held)))
	case !slices.Contains(workloadKinds, object.Kind):
		r.report(ruleLeftOut.Warnf(pos,
			"%s %q is left out of the image, which takes only NADs and Namespaces; apply it another way",
			object.Kind, object.Name))
	case !r.meansToAsk(object.Tree):
		r.report(ruleLeftOut.Warnf(pos,
			"%s %q is left out of the image, and asks for no network to be checked against; apply it another way",
			object.Kind, object.Name))
	}
}

func (r *reader) keepOther(object Object) {
	// The check reads these from the tree.
	if !r.OnlyNetworks {
		object.Labels = userEntries(object.Tree.Get("metadata", "labels"))
		object.Annotations = userEntries(object.Tree.Get("metadata", "annotations"))
	}
	r.set.Others = append(r.set.Others, object)
}

func heldCure(networks int) string {
	if networks == 1 {
		return "and so is the NAD inside it; to bake that, make it a document of its own"
	}
	return fmt.Sprintf("and so are the %d NADs inside it; to bake them, make each a document of its own", networks)
}

// meansToAsk reports whether a workload asks for a network or a pool's VFs, in however mistaken a way.
// The check has the better words for a mistake.
func (r *reader) meansToAsk(workload *source.Node) bool {
	return hasFieldBelow(workload, func(field source.Field) bool {
		key, value := strings.ToLower(field.Key), field.Value
		switch key {
		case device.NetworksAnnotation, device.DefaultNetworkAnnotation:
			return value.Kind != source.Null && (value.Kind != source.String || strings.TrimSpace(value.Text) != "")
		case "annotations", "annotation":
			return repository.MayEmbedNetworks(value.Text) || hasField(value, func(annotation source.Field) bool {
				return annotation.Key != device.NetworksAnnotation && isLikeNetworksKey(annotation.Key)
			})
		}
		return key == "multus" || key == device.DefaultRouteAnnotation || r.resources[field.Key] ||
			strings.Contains(key, "/") && isLikeNetworksKey(key) || strings.HasPrefix(value.Text, "k8s.v1.cni.cncf.io/")
	})
}

func isLikeNetworksKey(key string) bool {
	_, name := path.Split(key)
	return suggest.Closest(key, []string{device.NetworksAnnotation, device.DefaultNetworkAnnotation}) != "" ||
		suggest.Closest(name, []string{"networks", "default-network"}) != "" ||
		strings.HasSuffix(key, ".networks")
}
