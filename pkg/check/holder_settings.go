package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

var (
	// podSections hold a pod's annotations, while its other settings may be beside them.
	podSections = []string{"pod", "podMetadata", "inheritedMetadata", "podOptions", "podTemplate"}
	// podSettings are the keys of a pod's spec that charts and operators take under the same name.
	podSettings = []string{
		"hostNetwork", "dnsPolicy", "dnsConfig", "nodeName", "nodeSelector", "affinity", "topologySpreadConstraints",
	}
	// otherThings are what else a chart makes, in lower case, and may annotate.
	otherThings = []string{"deployment", "statefulset", "daemonset", "service", "serviceaccount", "ingress"}
)

// trail is a value with the way to it. A list's item has the list's key.
type trail struct {
	*source.Node
	key    string
	parent *trail
}

func (t *trail) isAnnotations() bool { return strings.HasSuffix(strings.ToLower(t.key), "annotations") }

// isForOtherThing reports whether the keys here certainly do not become a pod's annotations.
func (t *trail) isForOtherThing() bool {
	key := strings.ToLower(t.key)
	if key != "annotations" {
		thing, isAnnotations := strings.CutSuffix(key, "annotations")
		return isAnnotations && slices.Contains(otherThings, thing) || strings.HasSuffix(key, "labels") ||
			key == "metadata" || key == "podmetadata"
	}
	owner := t.parent
	// The app-template chart has controllers.NAME.annotations and service.NAME.annotations.
	return owner.key == "service" || owner.key == "serviceAccount" || owner.parent != nil &&
		(owner.parent.key == "controllers" && fieldBeside(owner.Node, "containers") != nil ||
			owner.parent.key == "service" && fieldBeside(owner.Node, "ports") != nil)
}

// owner is where the number of pods that get these annotations may be.
func (t *trail) owner() *source.Node {
	if slices.Contains(podSections, t.parent.key) {
		return t.parent.parent.Node
	}
	if t.parent.key == "defaultPodOptions" {
		if all := fieldBeside(t.parent.parent.Node, "controllers"); all != nil && len(all.Value.Fields) == 1 {
			return all.Value.Fields[0].Value
		}
	}
	return t.parent.Node
}

// fieldBeside gives up on a huge section, which would be searched again for each of its keys.
func fieldBeside(section *source.Node, key string) *source.Field {
	if len(section.Fields) > maxSuggestions {
		return nil
	}
	return section.Field(key)
}

// asTemplate puts annotations, and the settings beside them, where a pod has them.
func (t *trail) asTemplate() *source.Node {
	var settings []source.Field
	for _, key := range podSettings {
		if field := cmp.Or(fieldBeside(t.parent.Node, key), fieldBeside(t.owner(), key)); field != nil {
			settings = append(settings, *field)
		}
	}
	return templateOf(t.Node, settings)
}

// countedBy makes the pod's object say how many pods get the annotations, as a controller does.
func (h *holderSearch) countedBy(p pod, annotations *trail) pod {
	owner, pos := annotations.owner(), annotations.Pos
	spec := &source.Node{Kind: source.Map, Pos: pos}
	count := cmp.Or(fieldBeside(owner, "replicas"), fieldBeside(owner, "replicaCount"), fieldBeside(owner, "instances"))
	if count != nil {
		spec.Fields = []source.Field{{Key: "replicas", Pos: count.Pos, Value: count.Value}}
	}
	object := *p.object
	object.Tree = mapOf(append(slices.Clip(h.head), source.Field{Key: "spec", Pos: pos, Value: spec})...)
	p.object, p.isJob = &object, annotations.isForJob()
	return p
}

func (t *trail) isForJob() bool {
	words := t.key + " " + t.parent.key
	if typ := fieldBeside(t.owner(), "type"); typ != nil {
		words += typ.Value.Str()
	}
	return strings.Contains(strings.ToLower(words), "job") || fieldBeside(t.owner(), "schedule") != nil
}

func templateOf(annotations *source.Node, settings []source.Field) *source.Node {
	pos := annotations.Pos
	metadata := mapOf(source.Field{Key: "annotations", Pos: pos, Value: annotations})
	return mapOf(
		source.Field{Key: "metadata", Pos: pos, Value: metadata},
		source.Field{Key: "spec", Pos: pos, Value: &source.Node{Kind: source.Map, Pos: pos, Fields: settings}},
	)
}

func mapOf(fields ...source.Field) *source.Node {
	return &source.Node{Kind: source.Map, Pos: fields[0].Pos, Fields: fields}
}
