package nad

import (
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleYAML       = source.Rule{Name: "yaml-syntax", Doc: "A manifest is not well-formed YAML."}
	ruleJSON       = source.Rule{Name: "json-syntax", Doc: "A `.json` manifest is not well-formed JSON."}
	ruleConfigJSON = source.Rule{Name: "config-syntax", Doc: "`spec.config` is not one JSON object. The API server stores it unread, and every pod that asks for the network hangs in ContainerCreating."}
	ruleLimit      = source.Rule{Name: "input-limit", Doc: "A manifest passes a limit on values, nesting or alias expansion."}
	ruleTemplate   = source.Rule{Name: "template-unrendered", Doc: "A manifest holds a placeholder such as `{{ .Values.x }}` or `${X}`, or a spec's manifests hold a file such as `lan.yaml.j2` and no `lan.yaml`. Render it first: `helm template . | netlayer check -`."}
	ruleShape      = source.Rule{Name: "manifest-shape", Doc: "A field of a NAD, a Namespace or a List has the wrong type, such as `spec.config` written as YAML keys instead of one string."}
	ruleKey        = source.Rule{Name: "manifest-unknown-key", Doc: "A NAD or Namespace has a key that Kubernetes does not know. It is an error where the NAD is left without its config."}
	ruleRepeated   = source.Rule{Name: "manifest-repeated-key", Doc: "A key is written twice, so the first value is lost. It is an error where a missing `---` loses a whole object."}
	ruleMerge      = source.Rule{Name: "manifest-merge-order", Doc: "A `<<` stands below a key that it also sets. YAML, kustomize and netlayer keep that key, while `kubectl apply -f` takes the merged value."}
	ruleKind       = source.Rule{Name: "manifest-kind", Doc: "A NAD's `kind` or `apiVersion` is missing or misspelt."}
	ruleLeftOut    = source.Rule{Name: "manifest-left-out", Doc: "A spec's manifests hold something other than NADs and Namespaces. It is not baked, so apply it some other way."}
	ruleSecret     = source.Rule{Name: "manifest-secret", Doc: "A spec's manifests hold a Secret. Anyone who can pull an image can read it, so none is baked."}
	ruleNothing    = source.Rule{Name: "manifest-empty", Doc: "A file, a folder, a kustomization or standard input holds no Kubernetes object, which usually means a wrong path or a command that failed to write it."}
	ruleMissing    = source.Rule{Name: "manifest-missing", Doc: "A path in a spec's `manifests` does not exist, or a link in one of its folders leads nowhere."}
	ruleOverlays   = source.Rule{Name: "kustomize-overlays", Doc: "Two kustomizations among a spec's manifests define one object differently. Name one overlay in `manifests`, not the folder that holds them all."}
	ruleRequired   = source.Rule{Name: "required-network-unknown", Doc: "`health.required` names a network that the spec does not bake."}
)

// Rules lists the rules that reading manifests can report.
func Rules() []source.Rule {
	return append([]source.Rule{
		ruleYAML, ruleJSON, ruleConfigJSON, ruleLimit, ruleTemplate, ruleShape, ruleKey, ruleRepeated, ruleMerge,
		ruleKind, ruleLeftOut, ruleSecret, ruleNothing, ruleMissing, ruleRequired, ruleOverlays,
	}, kustomize.Rules()...)
}
