package spec

import (
	"github.com/netlayer/netlayer/internal/exclude"
	"github.com/netlayer/netlayer/pkg/source"
)

func (s *Spec) validateExclude() (findings source.Findings) {
	for _, item := range s.Tree.Get("check", "exclude").Elements() {
		if err := exclude.Validate(item.Text); item.Kind == source.String && err != nil {
			findings = append(findings, ruleValue.Errorf(item.Pos, "%q is no pattern, as %v", item.Text, err))
		}
	}
	return findings
}
