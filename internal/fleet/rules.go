package fleet

import (
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleMissing = source.Rule{Name: "site-value-missing", Doc: "A site's cell is empty, and the value has no default."}
	ruleUnfit   = source.Rule{
		Name: "site-value-unfit",
		Doc:  "A value is not the number, boolean or choice that its place needs.",
	}
	ruleMisplaced = source.Rule{
		Name: "site-value-misplaced",
		Doc: "A `${name}` stands in a key, a cell or a default, decides what is baked, names a column that " +
			"identifies devices, or is written as `${name:=default}` or `$${name}`.",
	}
	ruleUnused   = source.Rule{Name: "site-value-unused", Doc: "Nothing uses a column or an entry of `[values]`."}
	ruleMisspelt = source.Rule{
		Name: "site-value-misspelt",
		Doc:  "A `${name}` is close to a value's name, or a value is written as `$name` or `$(name)`.",
	}
	ruleUntyped = source.Rule{
		Name: "site-value-untyped",
		Doc:  "A column of numbers or booleans goes as text into a key whose type netlayer does not know.",
	}
)

// Rules lists the rules that Check can report, beside those of the function that it is given.
func Rules() []source.Rule {
	return []source.Rule{ruleMissing, ruleUnfit, ruleMisplaced, ruleUnused, ruleMisspelt, ruleUntyped}
}

// Unfit reports a value that its place cannot take.
func Unfit(pos source.Position, err *site.ValueError) source.Finding {
	return ruleUnfit.Errorf(pos, "%v", err)
}
