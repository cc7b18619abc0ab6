package spec

import "github.com/netlayer/netlayer/pkg/source"

var (
	ruleTOMLSyntax = source.Rule{Name: "toml-syntax", Doc: "A spec, lock file or blueprint is not valid TOML."}
	ruleTOMLLimit  = source.Rule{Name: "toml-limit", Doc: "A TOML file is over 1 MiB, or nests more than 32 deep."}
	ruleUnknownKey = source.Rule{Name: "spec-unknown-key", Doc: "The spec has an unknown key."}
	ruleMissingKey = source.Rule{Name: "spec-missing-key", Doc: "The spec lacks a required key."}
	ruleValueType  = source.Rule{Name: "spec-value-type", Doc: "A value has the wrong type."}
	ruleValue      = source.Rule{Name: "spec-value", Doc: "A value is not one that its key allows."}
	ruleExtends    = source.Rule{Name: "spec-extends", Doc: "`extends` names a missing file, or forms a cycle."}
)

// Rules lists the rules that reading a spec can report.
func Rules() []source.Rule {
	return []source.Rule{
		ruleTOMLSyntax, ruleTOMLLimit, ruleUnknownKey, ruleMissingKey, ruleValueType, ruleValue, ruleExtends,
		ruleLockInvalid,
	}
}
