package project

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/spec"
)

// target is a project, and the options with its name and version filled in.
type target struct {
	project *Project
	PublishOptions
}

func newTargets(projects []*Project, options PublishOptions) ([]target, error) {
	var targets []target
	for _, p := range projects {
		if p.spec.Base == "" && !options.LayerOnly {
			return nil, fmt.Errorf(`%s: the spec has no base to append the layer to; `+
				`add base = "registry.example.com/edge/os:1" above the first [table], or give --layer-only`,
				p.spec.File)
		}
		t := target{p, options}
		var err error
		for _, text := range []*string{&t.Destination, &t.Identity, &t.DigestFile, &t.SBOMFile} {
			if *text, err = expand(*text, p.spec); err != nil {
				return nil, err
			}
		}
		err = cmp.Or(inputs.CheckOutputFile("--digestfile", t.DigestFile), inputs.CheckOutputFile("--sbom", t.SBOMFile))
		if err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	return targets, checkDistinct(targets)
}

func expand(text string, s *spec.Spec) (string, error) {
	if s.Version == "" && strings.Contains(text, "{version}") {
		return "", fmt.Errorf("%s has no version to put in the place of {version}", s.File)
	}
	text = strings.NewReplacer("{name}", s.Name, "{version}", s.Version).Replace(text)
	if strings.ContainsAny(text, "{}") {
		return "", report.Usagef("only {name} and {version} can stand in braces")
	}
	return text, nil
}

// checkDistinct keeps one site's devices from getting another's networks.
func checkDistinct(targets []target) error {
	owners := map[string]*Project{}
	for _, t := range targets {
		destination, err := t.Images.CheckDestination(t.Destination)
		if err != nil {
			return err
		}
		for _, place := range []string{destination, t.DigestFile, t.SBOMFile} {
			if other := owners[place]; other != nil && place != "" {
				return report.Usagef(
					"%s and %s would both be written to %s; put {name} in it, and give each spec its own name",
					other.spec.File, t.project.spec.File, place)
			}
			owners[place] = t.project
		}
	}
	return nil
}
