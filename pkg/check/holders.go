package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	// describingGroups have objects that say what pods may look like, and make none.
	describingGroups = []string{
		"apiextensions.k8s.io/", "admissionregistration.k8s.io/", "kyverno.io/", "gatekeeper.sh/",
	}
	// describingKeys hold what is observed, looked for or left out.
	describingKeys = []string{"status", "selector", "matchLabels", "match", "exclude", "ignoreDifferences"}
	// valuesKeys hold the input of a Helm chart.
	valuesKeys = []string{"values", "valuesObject", "valuesContent", "valuesInline"}
	// podSections hold a pod's annotations, while its other settings may be beside them.
	podSections = []string{"pod", "podMetadata", "inheritedMetadata", "podOptions", "podTemplate"}
	// podSettings are the keys of a pod's spec that charts and operators take under the same name.
	podSettings = []string{
		"hostNetwork", "dnsPolicy", "dnsConfig", "nodeName", "nodeSelector", "affinity", "topologySpreadConstraints",
	}
	// otherThings are what else a chart makes, in lower case, and may annotate.
	otherThings = []string{"deployment", "statefulset", "daemonset", "service", "serviceaccount", "ingress"}
)

func (p pod) makesNoPods() bool {
	return slices.ContainsFunc(describingGroups,
		func(group string) bool { return strings.Contains(p.object.APIVersion, group) })
}

// keepsAnnotations is for the custom resources that are known not to give their own annotations to pods.
func (p pod) keepsAnnotations() bool {
	return slices.Contains([]string{"HelmRelease", "HelmChart", "Rollout", "PodTemplate"}, p.object.Kind) ||
		strings.HasPrefix(p.object.APIVersion, "serving.knative.dev/")
}

// in gives the pod another namespace, which is unknown unless it is a valid one.
func (p pod) in(namespace string) pod {
	if !isDNSLabel(namespace) {
		namespace, p.unsure = "", true
	}
	if namespace != p.object.Namespace {
		object := *p.object
		object.Namespace, p.object = namespace, &object
	}
	return p
}

// holderSearch looks for pods' annotations in one object of a kind that is not known here.
type holderSearch struct {
	*checker
	// asks says that some pod has the networks annotation. misplaced are those that reach no pod.
	asks      bool
	misplaced []*source.Field
}

// trail is a value with the way to it. A list's item has the list's key.
type trail struct {
	*source.Node
	key    string
	parent *trail
}

// checkCustom takes a custom resource, a HelmRelease, or anything else that may hold the settings of pods.
func (c *checker) checkCustom(p pod) {
	if p.makesNoPods() {
		return
	}
	tree, search := p.object.Tree, holderSearch{checker: c}
	if slices.Contains([]string{"ConfigMap", "Secret", "HelmChartConfig", "Application"}, p.object.Kind) {
		p = p.in("")
	}
	for _, field := range tree.Fields {
		if field.Key != "metadata" {
			search.visit(p, &trail{field.Value, field.Key, &trail{Node: tree}})
		}
	}
	if search.asks {
		return
	}
	if field := tree.Get("metadata", "annotations").Field(device.NetworksAnnotation); field != nil &&
		p.keepsAnnotations() {
		c.warnf(ruleAnnotationIgnored, field.Pos,
			"a %s does not pass this annotation on, so its pods start without the networks; "+
				"move it to the annotations that it gives its pods", p.object.Kind)
	}
	for _, field := range search.misplaced {
		c.warnf(ruleAnnotationIgnored, field.Pos,
			"these are not a pod's annotations, so the pods start without the networks; "+
				"move this to those of the pod, such as podAnnotations or pod.annotations")
	}
}

func (h *holderSearch) visit(p pod, at *trail) {
	if at.Kind != source.Map && at.Kind != source.List || slices.Contains(describingKeys, at.key) {
		return
	}
	p.unsure = p.unsure || slices.Contains(valuesKeys, at.key)
	if enabled := at.Get("enabled"); p.unsure && enabled != nil && enabled.Text == "false" {
		return
	}
	if namespace := cmp.Or(at.Get("targetNamespace").Str(), at.Get("destination", "namespace").Str(),
		at.Get("namespaceOverride").Str(), at.Get("metadata", "namespace").Str()); namespace != "" {
		p = p.in(namespace)
	}
	isTemplate := at.Get("metadata", "annotations") != nil
	switch field := at.Field(device.NetworksAnnotation); {
	case isTemplate:
		h.checkTemplate(p, at.Node)
	case field != nil && at.isForOtherThing():
		h.misplaced = append(h.misplaced, field)
	case namesNetwork(at.Node) || at.Kind == source.Map && at.isAnnotations() && !at.isForOtherThing():
		p.unsure = true
		h.checkTemplate(p.countedBy(at.owner()), at.asTemplate())
	case at.key == "network" && at.Get("provider").Str() == "multus" && at.Get("selectors") != nil:
		h.checkRookSelectors(p, at.Get("selectors"))
	case at.key == "patches" && p.object.Kind == "HelmRelease":
		h.checkPatch(p, at.Get("patch"))
	}
	for _, item := range at.Items {
		h.visit(p, &trail{item, at.key, at.parent})
	}
	for _, field := range at.Fields {
		if !isTemplate || field.Key != "metadata" {
			h.visit(p, &trail{field.Value, field.Key, at})
		}
	}
}

func (h *holderSearch) checkTemplate(p pod, template *source.Node) {
	annotations := template.Get("metadata", "annotations")
	h.asks = h.asks || annotations.Field(device.NetworksAnnotation) != nil
	if !isFilledInLater(annotations.Get(device.NetworksAnnotation)) &&
		!isFilledInLater(annotations.Get(device.DefaultNetworkAnnotation)) {
		h.warnIf(p.unsure, func() { h.checkPod(p, template) })
	}
}

// isFilledInLater finds the templates that Helm, Argo and Tekton render themselves.
func isFilledInLater(value *source.Node) bool {
	return strings.Contains(value.Str(), "{{") || strings.Contains(value.Str(), "$(")
}

// warnIf makes warnings of the errors that check finds.
func (c *checker) warnIf(unsure bool, check func()) {
	start := len(c.findings)
	if check(); unsure {
		demoteExcept(c.findings[start:], nil)
	}
}

// checkRookSelectors looks up the networks that Rook puts in the annotation of Ceph's pods.
func (h *holderSearch) checkRookSelectors(p pod, selectors *source.Node) {
	p.unsure = true
	for _, field := range selectors.Fields {
		// Rook also takes JSON of a form of its own.
		if mark, _ := parse.Placeholder(field.Value.Str()); mark == "" && field.Value.Str() != "" &&
			!strings.ContainsAny(field.Value.Text, "[{") {
			field.Key = device.NetworksAnnotation
			h.checkTemplate(p, templateOf(mapOf(field), nil))
		}
	}
}

// checkPatch reads a patch of what a chart has rendered, in either of its forms.
func (h *holderSearch) checkPatch(p pod, patch *source.Node) {
	if !strings.Contains(patch.Str(), "k8s.v1.cni.cncf.io") {
		return
	}
	p.unsure = true
	documents, _ := h.strings.YAML(patch) // Flux reports what does not parse.
	for _, document := range documents {
		if spec := document.Get("spec"); spec != nil {
			h.visit(p, &trail{spec, "spec", &trail{Node: document}})
		}
		for _, step := range document.Items {
			path, value := step.Get("path").Str(), step.Field("value")
			_, below, isOnPods := strings.Cut(path, "/template/metadata/annotations")
			switch {
			case !isOnPods || value == nil || step.Get("op").Str() == "test":
			case below == "":
				h.checkTemplate(p, templateOf(value.Value, nil))
			default:
				key := strings.ReplaceAll(below[1:], "~1", "/")
				h.checkTemplate(p, templateOf(mapOf(source.Field{Key: key, Pos: step.At("path"), Value: value.Value}), nil))
			}
		}
	}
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
		(owner.parent.key == "controllers" && owner.Get("containers") != nil ||
			owner.parent.key == "service" && owner.Get("ports") != nil)
}

// owner is where the number of pods that get these annotations may be.
func (t *trail) owner() *source.Node {
	if slices.Contains(podSections, t.parent.key) {
		return t.parent.parent.Node
	}
	return t.parent.Node
}

// asTemplate puts annotations, and the settings beside them, where a pod has them.
func (t *trail) asTemplate() *source.Node {
	var settings []source.Field
	for _, key := range podSettings {
		if field := cmp.Or(t.parent.Field(key), t.owner().Field(key)); field != nil {
			settings = append(settings, *field)
		}
	}
	return templateOf(t.Node, settings)
}

// countedBy makes the pod's object say how many there are, as a controller does.
func (p pod) countedBy(owner *source.Node) pod {
	object, spec := *p.object, &source.Node{Kind: source.Map, Pos: owner.Pos}
	if field := cmp.Or(owner.Field("replicas"), owner.Field("replicaCount"), owner.Field("instances")); field != nil {
		spec.Fields = []source.Field{{Key: "replicas", Pos: field.Pos, Value: field.Value}}
	}
	object.Tree = &source.Node{Kind: source.Map, Pos: object.Tree.Pos, Fields: append(
		slices.Clip(object.Tree.Fields), source.Field{Key: "spec", Pos: spec.Pos, Value: spec})}
	p.object = &object
	return p
}

func templateOf(annotations *source.Node, settings []source.Field) *source.Node {
	pos := annotations.Pos
	return mapOf(
		source.Field{Key: "metadata", Pos: pos, Value: mapOf(source.Field{Key: "annotations", Pos: pos, Value: annotations})},
		source.Field{Key: "spec", Pos: pos, Value: &source.Node{Kind: source.Map, Pos: pos, Fields: settings}},
	)
}

func mapOf(fields ...source.Field) *source.Node {
	return &source.Node{Kind: source.Map, Pos: fields[0].Pos, Fields: fields}
}
