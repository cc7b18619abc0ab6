package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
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
	// head has the keys of the object that say which one it is.
	head []source.Field
	// asks says that some pod has the networks annotation. misplaced are those that reach no pod.
	asks      bool
	misplaced []*source.Field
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
	for _, key := range []string{"kind", "metadata"} {
		if field := tree.Field(key); field != nil {
			search.head = append(search.head, *field)
		}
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
		h.checkTemplate(h.countedBy(p, at), at.asTemplate())
	case at.key == "network" && rookSelectors(at.Node) != nil:
		h.checkRookSelectors(p, rookSelectors(at.Node))
	case at.key == "set":
		for _, field := range at.Fields {
			h.checkParameter(p, field.Key, field.Value)
		}
	case at.key == "parameters":
		h.checkParameter(p, at.Get("name").Str(), at.Get("value"))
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
	if !p.fillsIn(annotations.Get(device.NetworksAnnotation)) &&
		!p.fillsIn(annotations.Get(device.DefaultNetworkAnnotation)) {
		h.warnIf(p.unsure, func() { h.checkPod(p, template) })
	}
}

// fillsIn finds the templates that Helm, Flux, Argo and Tekton render themselves.
func (p pod) fillsIn(value *source.Node) bool {
	text := value.Str()
	return strings.Contains(text, "{{") || strings.Contains(text, "$(") ||
		p.unsure && !p.object.Doubt.Placeholders && strings.Contains(text, "${")
}

// warnIf makes warnings of the errors that check finds.
func (c *checker) warnIf(unsure bool, check func()) {
	start := len(c.findings)
	if check(); unsure {
		demoteExcept(c.findings[start:], nil)
	}
}

func rookSelectors(network *source.Node) *source.Node {
	if network.Get("provider").Str() != "multus" {
		return nil
	}
	return network.Get("selectors")
}

// checkRookSelectors looks up the networks that Rook puts in the annotation of Ceph's pods.
func (h *holderSearch) checkRookSelectors(p pod, selectors *source.Node) {
	p.unsure = true
	for _, field := range selectors.Fields {
		// Rook also takes JSON of a form of its own.
		if field.Value.Str() != "" && !strings.ContainsAny(field.Value.Text, "[{") {
			field.Key = device.NetworksAnnotation
			h.checkTemplate(p, templateOf(mapOf(field), nil))
		}
	}
}

// isNetworksParameter knows the path by which helm --set gives the annotation.
func isNetworksParameter(path string) bool {
	return strings.HasSuffix(path, `nnotations.k8s\.v1\.cni\.cncf\.io/networks`)
}

// checkParameter leaves alone a value with a backslash or a comma, which Helm takes apart.
func (h *holderSearch) checkParameter(p pod, path string, value *source.Node) {
	if isNetworksParameter(path) && value.Str() != "" && !strings.ContainsAny(value.Text, `\,`) {
		p.unsure = true
		field := source.Field{Key: device.NetworksAnnotation, Pos: value.Pos, Value: value}
		h.checkTemplate(p, templateOf(mapOf(field), nil))
	}
}

func patchesNetworks(patch *source.Node) bool {
	return strings.Contains(patch.Str(), "k8s.v1.cni.cncf.io")
}

// checkPatch reads a patch of what a chart has rendered, in either of its forms.
func (h *holderSearch) checkPatch(p pod, patch *source.Node) {
	if !patchesNetworks(patch) {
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
				added := source.Field{Key: key, Pos: step.At("path"), Value: value.Value}
				h.checkTemplate(p, templateOf(mapOf(added), nil))
			}
		}
	}
}
