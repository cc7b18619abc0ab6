package fromcluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/netlayer/netlayer/internal/device"
)

// maxIndented is the longest config that is laid out anew. The result can grow by the square.
const maxIndented = 4 << 10

// asManifest writes a NAD as a YAML document, under a comment.
func asManifest(object device.Object, comment string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "---\n%sapiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  namespace: %s\n", comment,
		device.NADAPIVersion, device.KindNAD, quote(object.Metadata.Name), quote(object.Metadata.Namespace))
	writeMap(&out, "labels", object.Metadata.Labels)
	writeMap(&out, "annotations", object.Metadata.Annotations)
	if object.Spec.Config != "" {
		out.WriteString("spec:\n  config: " + scalar(readable(object.Spec.Config)) + "\n")
	}
	return out.String()
}

func writeMap(out *strings.Builder, name string, entries map[string]string) {
	if len(entries) > 0 {
		out.WriteString("  " + name + ":\n")
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(out, "    %s: %s\n", quote(key), quote(entries[key]))
	}
}

// readable gives each key a line, since YAML folds most configs into one on their way to the cluster.
func readable(config string) string {
	var indented bytes.Buffer
	if len(config) > maxIndented || json.Indent(&indented, []byte(config), "", "  ") != nil {
		return config
	}
	return strings.TrimSpace(indented.String())
}

// scalar is a block where that holds the text exactly.
func scalar(text string) string {
	header, lines := "|-", text
	if body, ends := strings.CutSuffix(text, "\n"); ends {
		header, lines = "|", body
	}
	isHidden := func(char rune) bool { return char != '\n' && !unicode.IsPrint(char) }
	if lines == "" || lines != strings.TrimSpace(lines) || strings.ContainsFunc(lines, isHidden) {
		return quote(text)
	}
	return header + strings.ReplaceAll("\n"+lines, "\n", "\n    ")
}
