// Package blueprintrule declares the rules of pkg/blueprint. pkg/check must know their names for a user to
// silence them, and may not import an output.
package blueprintrule

import "github.com/netlayer/netlayer/pkg/source"

// The rules.
var (
	Invalid  = source.Rule{Name: "blueprint-invalid", Doc: "osbuild cannot read the blueprint that the spec names."}
	Conflict = source.Rule{
		Name: "blueprint-conflict",
		Doc:  "The blueprint installs `microshift-multus`, or a fixed version of netlayer's own RPM.",
	}
	NoKubernetes = source.Rule{
		Name: "blueprint-no-kubernetes",
		Doc: "The blueprint lists no package that installs the platform, so its commit may hold the layer " +
			"and no Kubernetes.",
	}
	Relative = source.Rule{
		Name: "blueprint-relative-uri",
		Doc: "A file in the blueprint has a relative `uri`, which points elsewhere from the merged copy in the " +
			"output directory.",
	}
)

// All lists the rules.
func All() []source.Rule { return []source.Rule{Invalid, Conflict, NoKubernetes, Relative} }
