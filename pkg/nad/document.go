package nad

import (
	"cmp"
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
	items := tree.Get("items")
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList && items != nil {
		// An empty list is a fair answer from a cluster, but nothing to bake.
		if !r.baking || items.Kind != source.List && items.Kind != source.Null {
			r.documents++
		}
		if r.expect(items, source.List, "items") {
			for _, item := range items.Items {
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
	object := r.newObject(tree)
	object.APIVersion, object.Kind = apiVersion, kind
	switch {
	case r.isNetwork(object):
		r.readNetwork(object)
	case kind == device.KindNamespace && (apiVersion == "v1" || apiVersion == ""):
		r.readNamespace(object)
	default:
		r.readOther(object)
	}
}

// newObject makes one of the document being read, or of a part of it.
func (r *reader) newObject(tree *source.Node) Object {
	return Object{
		APIVersion: tree.Get("apiVersion").Str(), Kind: tree.Get("kind").Str(),
		Name: tree.Get("metadata", "name").Str(), Namespace: tree.Get("metadata", "namespace").Str(),
		Tree: tree, Overlay: r.step.Overlay, Doubt: r.doubt,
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
		r.keepOther(r.newObject(mapAt(tree.Pos, source.Field{Key: "values", Pos: tree.Pos, Value: rest})))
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
