package nad

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

const nadGroup = "k8s.cni.cncf.io"

// readDocument sorts a document, or each item of a list, by its kind.
func (r *reader) readDocument(tree *source.Node) {
	r.readObject(tree, "", "")
}

// readObject takes the type that the items of a typed list may leave out.
func (r *reader) readObject(tree *source.Node, apiVersion, kind string) {
	apiVersion, kind = cmp.Or(tree.Get("apiVersion").Str(), apiVersion), cmp.Or(tree.Get("kind").Str(), kind)
	r.checkSeparator(tree)
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList && tree.Get("items") != nil {
		// An empty list is a fair answer from a cluster, but nothing to bake.
		if items := tree.Get("items"); !r.baking || items.Kind != source.List && items.Kind != source.Null {
			r.documents++
		}
		if r.expect(tree.Get("items"), source.List, "items") {
			for _, item := range tree.Get("items").Items {
				r.readObject(item, apiVersion, itemKind)
			}
		}
		return
	}
	if kind == "" && !strings.HasPrefix(apiVersion, nadGroup) {
		r.readWithoutKind(tree)
		return
	}
	r.documents++
	object := Object{
		APIVersion: apiVersion, Kind: kind, Tree: tree, Overlay: r.overlay, Doubt: r.doubt,
		Name: tree.Get("metadata", "name").Str(), Namespace: tree.Get("metadata", "namespace").Str(),
	}
	switch {
	case r.isNetwork(object):
		r.readNetwork(object)
	case kind == device.KindNamespace && (apiVersion == "v1" || apiVersion == ""):
		r.readNamespace(object)
	default:
		r.readOther(object)
	}
}

// isNetwork reports whether the object is meant as a NAD, and any mistake in saying so.
func (r *reader) isNetwork(object Object) bool {
	if object.Kind != device.KindNAD {
		hasConfig := object.APIVersion == device.NADAPIVersion && object.Tree.Get("spec", "config") != nil
		if object.Kind != "" && !hasConfig && suggest.Closest(object.Kind, []string{device.KindNAD}) == "" {
			return false
		}
		r.report(ruleKind.Errorf(object.Tree.At("kind"),
			"the API server knows no kind %q and would refuse the object; write kind: %s", object.Kind, device.KindNAD))
	}
	if object.APIVersion != device.NADAPIVersion {
		r.report(ruleKind.Errorf(object.Tree.At("apiVersion"),
			"the API server has no NADs in apiVersion %q and would refuse the object; write apiVersion: %s",
			object.APIVersion, device.NADAPIVersion))
	}
	return true
}

func (r *reader) readNamespace(object Object) {
	if object.APIVersion == "" {
		r.report(ruleKind.Errorf(object.Tree.Pos,
			"the Namespace has no apiVersion, so the API server would refuse it; write apiVersion: v1"))
	}
	r.readMetadata(&object)
	object.Namespace = ""
	delete(object.Labels, "kubernetes.io/metadata.name")
	if r.isFirstBuild(Network{Object: object}) {
		r.set.Namespaces = append(r.set.Namespaces, object)
	}
}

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
			return namesNetworks(value.Text) || hasField(value, func(annotation source.Field) bool {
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

// workloadKinds are expected beside the NADs, to be checked against them.
var workloadKinds = []string{
	"Pod", "PodTemplate", "Deployment", "DeploymentConfig", "StatefulSet", "DaemonSet", "ReplicaSet",
	"ReplicationController", "Job", "CronJob", "Rollout", "VirtualMachine", "VirtualMachineInstance",
	"VirtualMachinePool", "VirtualMachineInstanceReplicaSet",
}

// readWithoutKind deals with a document that has no kind.
func (r *reader) readWithoutKind(tree *source.Node) {
	switch {
	case slices.ContainsFunc(tree.Items,
		func(item *source.Node) bool { return item.Get("kind") != nil && item.Get("metadata") != nil }):
		for _, item := range tree.Items {
			r.readDocument(item)
		}
	case r.readHolderWithoutKind(tree):
	case tree.Get("cniVersion") != nil:
		r.documents++
		r.report(ruleLeftOut.Warnf(tree.Pos,
			"this is a bare CNI config, which is neither checked nor baked; put it in the spec.config of a %s",
			device.KindNAD))
	case r.baking && tree.Get("$schema") == nil:
		r.documents++
		r.report(ruleLeftOut.Warnf(tree.Pos,
			"this document has no kind, so it is left out of the image; add apiVersion and kind, "+
				"or move it out of the manifests"))
	}
}

// readHolderWithoutKind reports whether a document such as a chart's values or a playbook holds NADs,
// workloads or the annotations of pods.
func (r *reader) readHolderWithoutKind(tree *source.Node) bool {
	others := len(r.set.Others)
	rest, held := r.readEmbedded(tree)
	if !r.baking && tree.Kind == source.Map && tree.Get("$schema") == nil && hasPodSettings(rest) {
		values := []source.Field{{Key: "values", Pos: tree.Pos, Value: rest}}
		r.keepOther(Object{Tree: &source.Node{Kind: source.Map, Pos: tree.Pos, Fields: values}, Overlay: r.overlay})
	}
	if held == 0 && len(r.set.Others) == others {
		return false
	}
	if r.documents++; r.baking {
		r.report(ruleLeftOut.Warnf(tree.Pos,
			"this document has no kind, so it is left out of the image, %s", heldCure(held)))
	}
	return true
}

// checkSeparator notices two objects that were joined into one document.
func (r *reader) checkSeparator(tree *source.Node) {
	last := tree.Field("kind")
	for i := range tree.Fields {
		if field := &tree.Fields[i]; field.Key == "kind" && field != last &&
			(r.baking || field.Value.Text == device.KindNAD) {
			r.report(ruleRepeated.Errorf(last.Pos,
				"kind is already set on line %d, so the object there is lost; put a line with --- between the objects",
				field.Pos.Line))
			return
		}
	}
}

// expect reports whether a value is there and of the kind. Null counts as absent.
func (r *reader) expect(value *source.Node, kind source.Kind, what string) bool {
	if value == nil || value.Kind == source.Null {
		return false
	}
	if value.Kind == kind {
		return true
	}
	cure := "check its indentation"
	if kind == source.String {
		cure = "put it in quotes"
	}
	r.report(ruleShape.Errorf(value.Pos, "%s must be %s, not %s, or the API server refuses the object; %s",
		what, kind, value.Kind, cure))
	return false
}
