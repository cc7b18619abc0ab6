package spec

import (
	"net/netip"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

// GlobalNamespaces are those whose networks any pod may use under isolation: the spec's, or else Multus's default.
func (s *Spec) GlobalNamespaces() []string {
	if s.Multus.GlobalNamespaces == nil {
		return []string{device.DefaultNamespace}
	}
	return append([]string{}, *s.Multus.GlobalNamespaces...)
}

// ClusterRanges are the cluster's pod and service ranges: the spec's, or else those that the platform has by default.
func (s *Spec) ClusterRanges() []netip.Prefix {
	if s.Multus.ClusterRanges == nil {
		return platform.Named(s.Platform).Primary.Ranges()
	}
	var ranges []netip.Prefix
	for _, text := range *s.Multus.ClusterRanges {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// dropInheritedNamespaces lets a spec switch off the isolation of one that it extends.
func (s *Spec) dropInheritedNamespaces(chain *extendsChain) {
	isolation, list := s.Tree.Get("multus", "namespace_isolation"), s.Tree.Get("multus", "global_namespaces")
	if !s.Multus.NamespaceIsolation && isolation != nil && list != nil &&
		chain.extends(isolation.Pos.File, list.Pos.File) {
		s.Multus.GlobalNamespaces = nil
	}
}

func (s *Spec) validateIsolation() (findings source.Findings) {
	if s.Multus.GlobalNamespaces == nil {
		return nil
	}
	isolation, list := s.Tree.Get("multus", "namespace_isolation"), s.Tree.Get("multus", "global_namespaces")
	// A value of another kind has its own finding.
	if !s.Multus.NamespaceIsolation && (isolation == nil || isolation.Kind == source.Bool) {
		findings = append(findings, ruleValue.Errorf(list.Pos,
			"without isolation any pod may use the networks of every namespace; "+
				"set namespace_isolation = true, or remove global_namespaces"))
	}
	for _, item := range list.Items {
		// A namespace's name has the same form as a spec's.
		if item.Kind == source.String && !validName().MatchString(item.Text) {
			findings = append(findings, ruleValue.Errorf(item.Pos,
				"no namespace can have the name %q; give each its own string, "+
					"of up to 63 lower-case letters, digits and inner hyphens", item.Text))
		}
	}
	return findings
}

func (s *Spec) validateClusterRanges() (findings source.Findings) {
	const example = `as in cluster_ranges = ["10.244.0.0/16", "10.96.0.0/12"]`
	list, on := s.Tree.Get("multus", "cluster_ranges"), platform.Named(s.Platform)
	switch {
	case list == nil && s.Multus.KeepClusterRoutes && (!on.Primary.Pods.IsValid() || !on.Primary.Services.IsValid()):
		return source.Findings{ruleMissingKey.Errorf(s.Tree.At("multus", "keep_cluster_routes"),
			"%s leaves the cluster's ranges to you, so they are not known here; list those of pods and services, %s",
			on.Title, example)}
	case list != nil && list.Kind == source.List && len(list.Items) == 0:
		return source.Findings{ruleValue.Errorf(list.Pos,
			"every cluster has ranges; list those of pods and services, %s, or remove the key", example)}
	}
	for _, item := range list.Elements() {
		if fault := rangeFault(item.Text); item.Kind == source.String && fault != "" {
			findings = append(findings, ruleValue.Errorf(item.Pos, "%q %s", item.Text, fault))
		}
	}
	return findings
}

func rangeFault(text string) string {
	switch prefix, err := netip.ParsePrefix(text); {
	case strings.Contains(text, ","):
		return "is more than one range; give each its own string"
	case err != nil || prefix.Addr().Is4In6():
		return `is not a range; write it like "10.43.0.0/16" or "fd00:43::/112"`
	case device.IsDefaultRoute(prefix):
		return "is a default route; list only the ranges of pods and services"
	case prefix != prefix.Masked():
		return "has bits set beyond its prefix; " + suggest.DidYouMean(prefix.Masked().String())
	}
	return ""
}
