package nad

import (
	"cmp"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

// maxStringDepth is how many strings deep objects are looked for. Each level parses its text again.
const maxStringDepth = 4

var (
	// descriptiveKeys hold what is, was or should be in a cluster, and nothing that is applied.
	descriptiveKeys = []string{
		"status", "metadata", "openAPIV3Schema", "example", "examples", "description",
		"validate", "match", "exclude", "assert", "asserts", "error",
	}
	// Under such a key an object is only a part, though what that part holds in turn may be whole.
	patchKey = lazy.Regexp(`(^|[^a-zA-Z])[pP]atch|[a-z]Patch`)
	// A script or a text may quote a NAD, and need not be YAML.
	manifestStart = lazy.Regexp(`\A(?:\s*(?:#.*|---)\n)*\s*(?:- )?(?:apiVersion|kind): `)
)

// holder looks through one object or document for the objects that it holds.
type holder struct {
	*reader
	// seen maps a value to what is left of it, as an alias leads to one value many times.
	seen map[*source.Node]*source.Node
	// networks counts the NADs found.
	networks int
}

// spot says where in its holder a value is.
type spot struct {
	// within is the list or string of which the value is a member, if it is one.
	within  source.Position
	strings int
	isPatch bool
	// partial says that objects here may name only some of their fields.
	partial bool
}

// readEmbedded reads the NADs and workloads that a tree holds, and returns the rest of the tree, in which
// text about networks is parsed. With a spec it only counts the NADs, as none of them is baked.
func (r *reader) readEmbedded(tree *source.Node) (rest *source.Node, networks int) {
	if tree.Get("$schema") != nil || isNotApplied(tree) || !mayHoldNetworks(tree) {
		return tree, 0
	}
	h := holder{reader: r, seen: map[*source.Node]*source.Node{}}
	if rest = h.searchBelow(tree, spot{}); r.baking {
		rest = tree
	}
	return rest, h.networks
}

// mayHoldNetworks spares most objects the search.
func mayHoldNetworks(node *source.Node) bool {
	return namesNetworks(node.Text) || slices.ContainsFunc(node.Items, mayHoldNetworks) ||
		slices.ContainsFunc(node.Fields, func(field source.Field) bool {
			return namesNetworks(field.Key) || mayHoldNetworks(field.Value)
		})
}

func namesNetworks(text string) bool {
	return strings.Contains(text, "cni.cncf.io") || strings.Contains(text, "multus") ||
		strings.Contains(text, device.KindNAD) || strings.Contains(text, "rawCNIConfig") ||
		strings.Contains(text, "kubevirt.io/")
}

// search returns what is left of a value once the objects in it are read.
func (h *holder) search(node *source.Node, at spot) *source.Node {
	if node.Kind != source.Map && node.Kind != source.List && !namesNetworks(node.Text) {
		return node
	}
	rest, seen := h.seen[node]
	switch {
	case seen:
		return rest
	case node.Kind == source.String:
		rest = h.searchText(node, at)
	case isNotApplied(node):
		rest = node
	case at.isPatch && node.Get("kind").Str() == device.KindNAD, h.take(node, at):
		rest = &source.Node{Pos: node.Pos}
	default:
		rest = h.searchBelow(node, at)
	}
	h.seen[node] = rest
	return rest
}

func (h *holder) searchBelow(node *source.Node, at spot) *source.Node {
	rest := *node
	rest.Items, rest.Fields = slices.Clone(node.Items), slices.Clone(node.Fields)
	at.within = cmp.Or(at.within, node.Pos)
	for i, item := range node.Items {
		rest.Items[i] = h.search(item, at)
	}
	partial := at.partial || strings.EqualFold(node.Get("complianceType").Str(), "musthave")
	for i, field := range node.Fields {
		if !slices.Contains(descriptiveKeys, field.Key) && !isPodAnnotation(field.Key) {
			isPatch := strings.Contains(field.Key, "atch") && patchKey().MatchString(field.Key)
			rest.Fields[i].Value = h.search(field.Value, spot{strings: at.strings, isPatch: isPatch, partial: partial})
		}
	}
	if slices.Equal(rest.Items, node.Items) && slices.Equal(rest.Fields, node.Fields) {
		return node
	}
	return &rest
}

// isNotApplied reports whether the objects in a value are turned off, to be removed, or yet to be changed.
func isNotApplied(node *source.Node) bool {
	if enabled := node.Get("enabled"); enabled != nil && enabled.Text == "false" {
		return true
	}
	state := node.Get("state").Str() // Ansible's
	return node.Get("kind").Str() == "CustomResourceDefinition" || state == "absent" || state == "patched" ||
		strings.EqualFold(node.Get("complianceType").Str(), "mustnothave") || // Open Cluster Management's
		slices.ContainsFunc(node.Get("patches").Elements(), func(patch *source.Node) bool { // Crossplane's
			return strings.HasSuffix(patch.Get("toFieldPath").Str(), "spec.config")
		})
}

func (h *holder) searchText(str *source.Node, at spot) *source.Node {
	if !strings.Contains(str.Text, ": ") && !strings.Contains(str.Text, `":`) {
		return str
	}
	if at.strings == maxStringDepth {
		h.warn(ruleLimit.Warnf(str.Pos,
			"strings nest more than %d deep, so this one is not checked; flatten them", maxStringDepth))
		return str
	}
	at.strings, at.within = at.strings+1, str.Pos
	rest := &source.Node{Kind: source.List, Pos: str.Pos}
	for document, err := range h.strings.Within(str) {
		switch {
		case err == nil && document.Kind != source.String:
			if left := h.search(document, at); !at.isPatch && hasPodSettings(left) {
				rest.Items = append(rest.Items, left)
			}
		case err == nil || !strings.Contains(str.Text, device.KindNAD):
		case err.OverLimit:
			h.warn(ruleLimit.Warnf(err.Pos, "%s", err.Message))
		case !at.isPatch && !parse.HasGap(str.Text) && manifestStart().MatchString(str.Text):
			h.warn(ruleYAML.Warnf(err.Pos, "this string holds a NAD but is not YAML: %s", err.Message))
		}
	}
	switch len(rest.Items) {
	case 0:
		return str
	case 1:
		return rest.Items[0]
	}
	return rest
}

func (h *holder) warn(finding source.Finding) {
	if !h.baking {
		h.report(finding)
	}
}

// take reads a value that is a NAD or a workload, and reports whether it is one.
func (h *holder) take(node *source.Node, at spot) bool {
	object := Object{
		APIVersion: node.Get("apiVersion").Str(), Kind: node.Get("kind").Str(), Tree: node, Overlay: h.overlay,
		Within: cmp.Or(at.within, node.Pos), Doubt: h.doubt,
	}
	object.Doubt.Placeholders = true
	if tree := asNetwork(node); tree != nil {
		if h.networks++; !h.baking {
			object.Tree = tree
			h.checkSeparator(node)
			h.readHeldNetwork(named(object))
		}
		return true
	}
	if at.isPatch || at.partial || h.baking || object.APIVersion == "" || node.Get("metadata") == nil ||
		node.Get("spec") == nil || !slices.Contains(workloadKinds, object.Kind) && object.Kind != "MultiNetworkPolicy" {
		return false
	}
	h.keepOther(named(object))
	return true
}

func named(object Object) Object {
	metadata := object.Tree.Get("metadata")
	object.Name, object.Namespace = metadata.Get("name").Str(), metadata.Get("namespace").Str()
	return object
}

// asNetwork returns the NAD that a value defines, or nil. A reference to a NAD has no spec.
func asNetwork(node *source.Node) *source.Node {
	kind := node.Get("kind").Str()
	if raw := node.Field("rawCNIConfig"); raw != nil && raw.Value.Str() != "" && node.Get("type").Str() == "Raw" {
		// One of the additionalNetworks of OpenShift's cluster Network.
		config := source.Field{Key: "config", Pos: raw.Pos, Value: raw.Value}
		return assemble(&source.Node{Kind: source.Map, Pos: raw.Pos, Fields: []source.Field{config}}, node)
	}
	hasConfig := node.Get("spec", "config") != nil
	if kind != device.KindNAD {
		if hasConfig && node.Get("apiVersion").Str() == device.NADAPIVersion && !parse.HasGap(kind) &&
			suggest.Closest(kind, []string{device.KindNAD}) != "" {
			return node
		}
		return nil
	}
	// Kyverno, Ansible and some charts write the kind beside the rest.
	for _, field := range node.Fields {
		if body := field.Value; !hasConfig && body.Get("spec", "config").Str() != "" && body.Get("kind") == nil &&
			slices.Contains([]string{"data", "definition", "resource_definition", "spec"}, field.Key) {
			return assemble(body.Get("spec"), node, body)
		}
	}
	switch apiVersion, nadSpec := node.Get("apiVersion").Str(), node.Get("spec"); {
	case apiVersion != "" && !parse.HasGap(apiVersion) && node.Get("metadata") != nil && nadSpec != nil &&
		len(nadSpec.Fields) > 0 && !parse.HasGap(nadSpec.Fields[0].Key):
		return node
	case nadSpec.Get("config").Str() != "":
		return assemble(nadSpec, node)
	}
	return nil
}

// assemble makes a NAD of a spec and the metadata that is written around it.
func assemble(nadSpec *source.Node, around ...*source.Node) *source.Node {
	node := around[0]
	metadata := &source.Node{Kind: source.Map, Pos: node.Pos}
	for _, key := range []string{"name", "namespace", "annotations"} {
		var field *source.Field
		for _, near := range around {
			field = cmp.Or(field, near.Get("metadata").Field(key), near.Field(key))
		}
		if field != nil {
			metadata.Fields = append(metadata.Fields, *field)
		}
	}
	return &source.Node{Kind: source.Map, Pos: node.Pos, Fields: []source.Field{
		stringField("apiVersion", device.NADAPIVersion, node.Pos),
		stringField("kind", device.KindNAD, node.Pos),
		{Key: "metadata", Pos: node.Pos, Value: metadata},
		{Key: "spec", Pos: nadSpec.Pos, Value: nadSpec},
	}}
}

// readHeldNetwork leaves alone what the holder may fill in. The check does the same.
func (r *reader) readHeldNetwork(object Object) {
	object.APIVersion, object.Kind = object.Tree.Get("apiVersion").Str(), object.Tree.Get("kind").Str()
	r.isNetwork(object)
	config := object.Tree.Get("spec", "config")
	if !hasGaps(object.Tree) {
		r.readNetwork(object)
		return
	}
	object.Namespace = cmp.Or(object.Namespace, device.DefaultNamespace)
	object.Labels = userEntries(object.Tree.Get("metadata", "labels"))
	object.Annotations = userEntries(object.Tree.Get("metadata", "annotations"))
	network := Network{Object: object}
	if !parse.HasGap(config.Str()) && r.findConfig(object.Tree) == nil {
		return
	}
	r.readConfig(&network, config)
	if parse.HasGap(config.Text) || parse.HasGap(object.Annotations[device.ResourceNameAnnotation]) {
		network.Within = config.Pos // Nobody can tell how it gets on with its neighbours.
	}
	r.set.Networks = append(r.set.Networks, network)
}

func hasGaps(node *source.Node) bool {
	return parse.HasGap(node.Text) || slices.ContainsFunc(node.Items, hasGaps) || hasField(node,
		func(field source.Field) bool { return parse.HasGap(field.Key) || hasGaps(field.Value) })
}

func hasPodSettings(node *source.Node) bool {
	return hasFieldBelow(node, func(field source.Field) bool { return isPodAnnotation(field.Key) })
}

func isPodAnnotation(key string) bool {
	return strings.Contains(key, "cni.cncf.io") || strings.Contains(key, "multus-cni.io")
}

func hasField(node *source.Node, wanted func(source.Field) bool) bool {
	return slices.ContainsFunc(node.Fields, wanted)
}

func hasFieldBelow(node *source.Node, wanted func(source.Field) bool) bool {
	return slices.ContainsFunc(node.Items, func(item *source.Node) bool { return hasFieldBelow(item, wanted) }) ||
		hasField(node, func(field source.Field) bool { return wanted(field) || hasFieldBelow(field.Value, wanted) })
}
