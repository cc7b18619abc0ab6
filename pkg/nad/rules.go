package nad

import (
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleYAML       = source.Rule{Name: "yaml-syntax", Doc: "A manifest is not well-formed YAML."}
	ruleJSON       = source.Rule{Name: "json-syntax", Doc: "A `.json` manifest is not well-formed JSON."}
	ruleConfigJSON = source.Rule{Name: "config-syntax", Doc: "`spec.config` is not one JSON object."}
	ruleLimit      = source.Rule{Name: "input-limit", Doc: "A manifest passes a limit on size, nesting or aliases."}
	ruleTemplate   = source.Rule{
		Name: "template-unrendered",
		Doc: "A manifest holds a placeholder such as `${X}`, or a template such as `lan.yaml.j2` has " +
			"no rendered file.",
	}
	ruleShape = source.Rule{Name: "manifest-shape", Doc: "A field of a NAD, Namespace or List has the wrong type."}
	ruleKey   = source.Rule{
		Name: "manifest-unknown-key",
		Doc:  "A NAD or Namespace has a key that Kubernetes does not know.",
	}
	ruleRepeated = source.Rule{
		Name: "manifest-repeated-key",
		Doc:  "A key is written twice, perhaps for lack of a `---`.",
	}
	ruleMerge = source.Rule{
		Name: "manifest-merge-order",
		Doc:  "A `<<` stands below a key that it also sets, so kubectl and kustomize take different values.",
	}
	ruleKind    = source.Rule{Name: "manifest-kind", Doc: "A NAD's `kind` or `apiVersion` is missing or misspelt."}
	ruleLeftOut = source.Rule{
		Name: "manifest-left-out",
		Doc:  "A spec's manifests hold something other than NADs, Namespaces and workloads that ask for a network.",
	}
	ruleSecret = source.Rule{
		Name: "manifest-secret",
		Doc:  "A spec's manifests hold a Secret, which the image would expose.",
	}
	ruleNothing  = source.Rule{Name: "manifest-empty", Doc: "An input holds no Kubernetes object."}
	ruleMissing  = source.Rule{Name: "manifest-missing", Doc: "A path or link in a spec's `manifests` leads nowhere."}
	ruleOverlays = source.Rule{
		Name: "kustomize-overlays",
		Doc:  "Two of a spec's kustomizations define one object differently.",
	}
	ruleRequired = source.Rule{
		Name: "required-network-unknown",
		Doc:  "`health.required` names a network that is not baked.",
	}
)

// Rules lists the rules that reading manifests can report.
func Rules() []source.Rule {
	return append([]source.Rule{
		ruleYAML, ruleJSON, ruleConfigJSON, ruleLimit, ruleTemplate, ruleShape, ruleKey, ruleRepeated, ruleMerge,
		ruleKind, ruleLeftOut, ruleSecret, ruleNothing, ruleMissing, ruleRequired, ruleOverlays,
	}, kustomize.Rules()...)
}
