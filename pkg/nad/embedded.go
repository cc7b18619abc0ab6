package nad

import (
	"cmp"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/repository"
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
	within source.Position
	// depth counts the strings that the value is inside.
	depth   int
	isPatch bool
	// partial says that objects here may name only some of their fields.
	partial bool
}

// readEmbedded reads the NADs and workloads that a tree holds, and returns the rest of the tree, in which
// text about networks is parsed. With a spec it only counts the NADs, as none of them is baked.
func (r *reader) readEmbedded(tree *source.Node) (rest *source.Node, networks int) {
	if tree.Get("$schema") != nil || isNotApplied(tree) || !hasText(tree, repository.MayEmbedNetworks) {
		return tree, 0
	}
	h := holder{reader: r, seen: map[*source.Node]*source.Node{}}
	if rest = h.searchBelow(tree, spot{}); r.baking {
		rest = tree
	}
	return rest, h.networks
}

// search returns what is left of a value once the objects in it are read.
func (h *holder) search(node *source.Node, at spot) *source.Node {
	if node.Kind != source.Map && node.Kind != source.List && !repository.MayEmbedNetworks(node.Text) {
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
			rest.Fields[i].Value = h.search(field.Value, spot{depth: at.depth, isPatch: isPatch, partial: partial})
		}
	}
	if slices.Equal(rest.Items, node.Items) && slices.Equal(rest.Fields, node.Fields) {
		return node
	}
	return &rest
}

// isNotApplied reports whether the objects in a value are turned off, to be removed, or yet to be changed.
func isNotApplied(node *source.Node) bool {
	return repository.IsTurnedOff(node) || node.Get("kind").Str() == "CustomResourceDefinition" ||
		node.Get("state").Str() == "patched" || // Ansible's
		slices.ContainsFunc(node.Get("patches").Elements(), func(patch *source.Node) bool { // Crossplane's
			return strings.HasSuffix(patch.Get("toFieldPath").Str(), "spec.config")
		})
}

func (h *holder) searchText(str *source.Node, at spot) *source.Node {
	if !strings.Contains(str.Text, ": ") && !strings.Contains(str.Text, `":`) {
		return str
	}
	if at.depth == maxStringDepth {
		h.warn(ruleLimit.Warnf(str.Pos,
			"strings nest more than %d deep, so this one is not checked; flatten them", maxStringDepth))
		return str
	}
	at.depth, at.within = at.depth+1, str.Pos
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
	network := asNetwork(node)
	object := h.newObject(cmp.Or(network, node))
	object.Within, object.Doubt.Placeholders = cmp.Or(at.within, node.Pos), true
	if network != nil {
		if h.networks++; !h.baking {
			h.checkSeparator(node)
			h.readHeldNetwork(object)
		}
		return true
	}
	if at.isPatch || at.partial || h.baking || object.APIVersion == "" || node.Get("metadata") == nil ||
		node.Get("spec") == nil || !slices.Contains(workloadKinds, object.Kind) && object.Kind != "MultiNetworkPolicy" {
		return false
	}
	h.keepOther(object)
	return true
}

// asNetwork returns the NAD that a value defines, or nil. A reference to a NAD has no spec.
func asNetwork(node *source.Node) *source.Node {
	kind := node.Get("kind").Str()
	if raw := node.Field("rawCNIConfig"); raw != nil && raw.Value.Str() != "" && node.Get("type").Str() == "Raw" {
		// One of the additionalNetworks of OpenShift's cluster Network.
		return assemble(mapAt(raw.Pos, source.Field{Key: "config", Pos: raw.Pos, Value: raw.Value}), node)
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
	metadata := mapAt(around[0].Pos)
	for _, key := range []string{"name", "namespace", "annotations"} {
		var field *source.Field
		for _, near := range around {
			field = cmp.Or(field, near.Get("metadata").Field(key), near.Field(key))
		}
		if field != nil {
			metadata.Fields = append(metadata.Fields, *field)
		}
	}
	return nadTree(metadata, nadSpec)
}

// readHeldNetwork leaves alone what the holder may fill in. The check does the same.
func (r *reader) readHeldNetwork(object Object) {
	r.isNetwork(object)
	config := object.Tree.Get("spec", "config")
	if !hasText(object.Tree, parse.HasGap) {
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

func hasPodSettings(node *source.Node) bool {
	return hasFieldBelow(node, func(field source.Field) bool { return isPodAnnotation(field.Key) })
}

func isPodAnnotation(key string) bool {
	return strings.Contains(key, "cni.cncf.io") || strings.Contains(key, "multus-cni.io")
}
