package nad

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/repository"
	"github.com/netlayer/netlayer/pkg/source"
)

const maxSharedWords = 2000

// No rule reads these keys, which make up most of a workload.
var (
	bulkyKeys          = []string{"volumeClaimTemplates", "managedFields", "openAPIV3Schema"}
	bulkyPodKeys       = []string{"volumes", "tolerations"}
	bulkyContainerKeys = []string{
		"image", "command", "args", "env", "envFrom", "ports", "volumeMounts", "lifecycle",
		"livenessProbe", "readinessProbe", "startupProbe", "resources",
	}
	bulkyBelow = map[string][]string{
		"containers": bulkyContainerKeys, "initContainers": bulkyContainerKeys, "selector": {"matchLabels"},
	}
)

func limitsDevices(field source.Field) bool {
	return field.Key == "limits" &&
		hasField(field.Value, func(limit source.Field) bool { return strings.ContainsAny(limit.Key, "/${") })
}

// trimmed copies what the check needs of a value, less the bulky keys that its place adds.
// The parser's nodes come in blocks, which any one of them would keep alive.
func (r *reader) trimmed(node *source.Node, bulky []string) *source.Node {
	kept := &source.Node{Kind: node.Kind, Text: r.shared(node.Text), Pos: node.Pos, Items: slices.Clone(node.Items)}
	for i, item := range node.Items {
		kept.Items[i] = r.trimmed(item, bulky)
	}
	if node.Get("containers") != nil {
		bulky = bulkyPodKeys
	}
	kept.Fields = slices.Clone(slices.DeleteFunc(slices.Clone(node.Fields), func(field source.Field) bool {
		return (slices.Contains(bulky, field.Key) || slices.Contains(bulkyKeys, field.Key)) &&
			!repository.FieldShowsNetworks(field) && !hasField(field.Value, limitsDevices)
	}))
	for i, field := range kept.Fields {
		below := bulkyBelow[field.Key]
		// Only a policy goes by the labels of a workload.
		if field.Key == "metadata" && !r.hasPolicies &&
			(node.Get("spec", "containers") != nil || node.Get("spec", "template") != nil) {
			below = []string{"labels"}
		}
		kept.Fields[i].Key, kept.Fields[i].Value = r.shared(field.Key), r.trimmed(field.Value, below)
	}
	return kept
}

// shared gives one copy of the keys and words that every manifest has.
func (r *reader) shared(text string) string {
	if first, known := r.words[text]; known {
		return first
	}
	if len(r.words) < maxSharedWords {
		r.words[text] = text
	}
	return text
}
