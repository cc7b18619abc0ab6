package check

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleVersionMissing = source.Rule{
		Name: "cni-version-missing",
		Doc: "There is no top-level `cniVersion`, so plugins assume 0.1.0 and a deleted pod may leak its " +
			"interface or address.",
	}
	ruleVersionUnknown = source.Rule{
		Name: "cni-version-unknown",
		Doc:  "`cniVersion` is not a version of the CNI specification.",
	}
	ruleVersionTooOld = source.Rule{
		Name: "cni-version-too-old",
		Doc:  "A plugin or its result needs a later `cniVersion`.",
	}

	versionRules = []source.Rule{ruleVersionMissing, ruleVersionUnknown, ruleVersionTooOld}
)

// cniVersions are in order, also as strings.
var cniVersions = []string{"0.1.0", "0.2.0", "0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"}

func (c *checker) checkVersion(n *network) {
	top := config{n.ConfigTree}
	written := top.value("cniVersion")
	if n.isList {
		written = top.Get("cniVersion")
	}
	if len(n.plugins) == 0 || written != nil && written.Kind != source.String && written.Kind != source.Null {
		return
	}
	version, pos := written.Str(), top.at("cniVersion")
	if n.isList {
		version = highestVersion(version, top.Get("cniVersions").Elements())
	}
	if version != "" && !slices.Contains(cniVersions, version) {
		c.errorf(ruleVersionUnknown, pos, "no plugin speaks cniVersion %q, so pods would not start; %s",
			version, versionCure(version))
		return
	}
	if reason := whyTooOld(n, max(version, cniVersions[0])); reason != "" {
		if version == "" {
			version = "0.1.0, the default"
		}
		c.errorf(ruleVersionTooOld, pos, `%s with cniVersion %s, so pods would not start; write "cniVersion": "1.0.0"`,
			reason, version)
	} else if written.Str() == "" {
		c.warnf(ruleVersionMissing, pos,
			`the config has no cniVersion at its top, so a pod that goes may leave its interface or address behind; `+
				`add "cniVersion": "1.0.0"`)
	}
}

// highestVersion chooses as libcni does, which drops the versions later than its own.
func highestVersion(version string, offered []*source.Node) string {
	best := ""
	for _, item := range offered {
		if slices.Contains(cniVersions, item.Str()) {
			best = max(best, item.Str())
		}
	}
	if best == "" || slices.Contains(cniVersions, version) {
		return max(best, version)
	}
	return best
}

func versionCure(version string) string {
	if tidy := strings.TrimLeft(strings.TrimSpace(version), "vV"); tidy != "" {
		for _, known := range slices.Backward(cniVersions) {
			if known == tidy || known == tidy+".0" || known == tidy+".0.0" {
				return suggest.DidYouMean(known)
			}
		}
	}
	return "it is the version of the specification, not of the plugin: use one of " +
		strings.Join(cniVersions[2:], ", ")
}

func whyTooOld(n *network, version string) string {
	for _, p := range n.plugins {
		if p.known != nil && version < p.known.OldestVersion {
			return p.typ + " does not work"
		}
	}
	first := n.plugins[0]
	switch {
	case version >= "0.3.0":
		return ""
	case n.addressing.hasSeveralInAFamily():
		return "a pod cannot have two addresses of one family"
	case first.known != nil && first.known.Reference && first.known.Role == cniconf.Main && !first.known.NeedsIPAM &&
		first.givesNoAddress():
		return "an interface without ipam cannot be reported"
	}
	return ""
}
