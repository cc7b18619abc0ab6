package repository

import (
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

// Three tests tell a text about networks, from the widest to the narrowest: ShowsNetworks decides what is read at all,
// MayEmbedNetworks what is searched for objects, and DeclaresNetworks whose syntax faults are reported.

var (
	// signs show, in lower case, that a text has to do with additional networks, or patches something that has.
	signs = []string{
		"cni.cncf.io/", "cni.cncf.io~", "networkattach", "cniversion", "kubevirt.io/v", "virtualmachine",
		"netlayer.github.io/", "multinetworkpolic", "/spec/config", "rawcniconfig", "multus-cni.io", `cni\.cncf`,
		"io/networks",
	}
	// hints are signs only in the key of an annotation, where they may be a misspelling.
	hints      = []string{"network", "multus", "cni"}
	shortHints = []string{"net", "nets", "nad", "nads"}
)

func holdsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

func hasSign(text string) bool { return holdsAny(strings.ToLower(text), signs) }

// textShowsNetworks parses only the texts that leave a doubt.
func textShowsNetworks(name, text string) bool {
	lowered := strings.ToLower(text)
	if holdsAny(lowered, signs) {
		return true
	}
	if strings.Contains(lowered, "multus") ||
		strings.Contains(lowered, "annotation") && (holdsAny(lowered, hints) || holdsAny(lowered, shortHints)) {
		for document, err := range parse.Documents(name, text) {
			if err == nil && ShowsNetworks(document) {
				return true
			}
		}
	}
	return false
}

// ShowsNetworks reports whether anything in a value has to do with additional networks.
func ShowsNetworks(node *source.Node) bool {
	return hasSign(node.Text) || slices.ContainsFunc(node.Items, ShowsNetworks) ||
		slices.ContainsFunc(node.Fields, FieldShowsNetworks)
}

// FieldShowsNetworks is ShowsNetworks for a key and its value.
func FieldShowsNetworks(field source.Field) bool {
	// Rook has a provider.
	if hasSign(field.Key) || field.Key == "provider" && field.Value.Text == "multus" || ShowsNetworks(field.Value) {
		return true
	}
	return strings.Contains(strings.ToLower(field.Key), "annotation") &&
		slices.ContainsFunc(field.Value.Fields, func(annotation source.Field) bool {
			prefix, name := path.Split(strings.ToLower(annotation.Key))
			// Much other software has a prefix such as networking.example.com.
			return holdsAny(name, hints) || slices.Contains(shortHints, name) ||
				holdsAny(prefix, hints) && !strings.Contains(prefix, "networking.")
		})
}

// MayEmbedNetworks reports whether a key or a string may be part of a NAD, or of a workload that asks for one.
func MayEmbedNetworks(text string) bool {
	return holdsAny(text, []string{"cni.cncf.io", "multus", device.KindNAD, "rawCNIConfig", "kubevirt.io/"})
}

// DeclaresNetworks reports whether a line that is no comment starts a NAD or asks for one. The text need not parse.
func DeclaresNetworks(text string) bool {
	isDefinition := strings.Contains(text, "CustomResourceDefinition")
	for line := range strings.Lines(text) {
		code, _, _ := strings.Cut(" "+line, " #")
		if strings.Contains(code, "cni.cncf.io/") || strings.Contains(code, "networkName") ||
			!isDefinition && strings.Contains(code, "kind") && strings.Contains(code, device.KindNAD) {
			return true
		}
	}
	return false
}

// IsTurnedOff reports whether a chart does not make what a value holds, Ansible removes it, or a Policy of Open
// Cluster Management forbids it.
func IsTurnedOff(node *source.Node) bool {
	enabled := node.Get("enabled")
	return enabled != nil && enabled.Text == "false" || node.Get("state").Str() == "absent" ||
		strings.EqualFold(node.Get("complianceType").Str(), "mustnothave")
}
