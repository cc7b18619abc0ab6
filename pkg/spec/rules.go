package spec

import "github.com/netlayer/netlayer/pkg/source"

var (
	ruleTOMLSyntax = source.Rule{Name: "toml-syntax", Doc: "A spec, lock file or blueprint is not valid TOML."}
	ruleTOMLLimit  = source.Rule{Name: "toml-limit", Doc: "A TOML file is larger than 1 MiB, or its values nest more than 32 deep."}
	ruleUnknownKey = source.Rule{Name: "spec-unknown-key", Doc: "The spec has a key that netlayer does not know. It would have no effect."}
	ruleMissingKey = source.Rule{Name: "spec-missing-key", Doc: "The spec lacks a required key."}
	ruleValueType  = source.Rule{Name: "spec-value-type", Doc: "A value in the spec has the wrong type, such as a string where a list belongs."}
	ruleValue      = source.Rule{Name: "spec-value", Doc: "A value in the spec is not one that its key allows."}
	ruleExtends    = source.Rule{Name: "spec-extends", Doc: "`extends` names a file that does not exist, or specs extend each other in a circle."}
)

// Rules lists the rules that reading a spec can report.
func Rules() []source.Rule {
	return []source.Rule{ruleTOMLSyntax, ruleTOMLLimit, ruleUnknownKey, ruleMissingKey, ruleValueType, ruleValue, ruleExtends, ruleLockInvalid}
}
