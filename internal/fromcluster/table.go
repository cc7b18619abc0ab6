package fromcluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// lineWidth is where a value is broken up.
const lineWidth = 100

var bareKey = lazy.Regexp(`^[A-Za-z0-9_-]+$`)

// asTable writes a NAD as a [[network]], or says why none would give exactly that NAD.
func asTable(ctx context.Context, object device.Object) (table, whyNot string) {
	config := parseConfig(object.Spec.Config)
	switch {
	case object.Spec.Config == "":
		return "", "it has no config"
	case config == nil:
		return "", "its config is not a JSON object"
	case config.Get("name") == nil:
		return "", "its config has no name, and a [[network]] would add one"
	case config.Get("name").Str() != object.Metadata.Name:
		return "", "its config has another name than the NAD"
	case config.Get("cniVersion") == nil:
		return "", "its config has no cniVersion, and a [[network]] would add one"
	case hasText(config, "\ufffd"):
		// That is also what half of a surrogate pair is read as.
		return "", "its config has a broken character"
	}
	table = writeTable(object.Metadata, config)
	if strings.Contains(table, "${") {
		return "", "a spec would take its ${…} for a site's value"
	}
	if !givesBack(ctx, table, object.Metadata, config) {
		return "", "a [[network]] would refuse, change or add a key or value"
	}
	return table, ""
}

// parseConfig is nil for anything but one JSON object.
func parseConfig(text string) *source.Node {
	values, err := parse.JSON("config", text)
	if err != nil || len(values) != 1 || values[0].Kind != source.Map || !json.Valid([]byte(text)) {
		return nil
	}
	return values[0]
}

func hasText(node *source.Node, text string) bool { return bytes.Contains(node.JSON(), []byte(text)) }

// givesBack asks the spec's own reader, so that what a [[network]] cannot say is not listed a second time here.
func givesBack(ctx context.Context, table string, metadata device.Metadata, config *source.Node) bool {
	var files source.Files
	if _, findings := files.ReadStream(spec.DefaultFile, strings.NewReader("name = 'a'\n"+table)); findings != nil {
		return false
	}
	s, findings := spec.Load(&files, spec.DefaultFile)
	if len(findings) > 0 {
		return false
	}
	set, findings := nad.FromSpec(ctx, &files, s)
	if len(findings) > 0 || len(set.Networks) != 1 {
		return false
	}
	got := set.Networks[0]
	return got.Name == metadata.Name && got.Namespace == metadata.Namespace &&
		maps.Equal(got.Labels, metadata.Labels) && maps.Equal(got.Annotations, metadata.Annotations) &&
		bytes.Equal(inOrder(got.ConfigTree), inOrder(config))
}

// inOrder sorts the top keys, which a table moves. Those that differ only in case keep their order, as the last wins.
func inOrder(config *source.Node) []byte {
	sorted := &source.Node{Kind: source.Map, Fields: slices.Clone(config.Fields)}
	slices.SortStableFunc(sorted.Fields, func(a, b source.Field) int {
		return cmp.Compare(strings.ToLower(a.Key), strings.ToLower(b.Key))
	})
	return sorted.JSON()
}

func writeTable(metadata device.Metadata, config *source.Node) string {
	var out strings.Builder
	fmt.Fprintf(&out, "[[network]]\nname = %s\n", quote(metadata.Name))
	if metadata.Namespace != device.DefaultNamespace {
		fmt.Fprintf(&out, "namespace = %s\n", quote(metadata.Namespace))
	}
	writeEntries(&out, "labels", metadata.Labels)
	writeEntries(&out, "annotations", metadata.Annotations)
	var chain []*source.Node
	for _, field := range config.Fields {
		switch items := field.Value.Items; {
		case field.Key == "name":
		case field.Key == "plugins" && len(items) > 0 && !slices.ContainsFunc(items, isNoTable):
			chain = items
		default:
			writeKey(&out, tomlKey(field.Key), field.Value)
		}
	}
	for _, plugin := range chain {
		out.WriteString("\n[[network.plugins]]\n")
		for _, field := range plugin.Fields {
			writeKey(&out, tomlKey(field.Key), field.Value)
		}
	}
	return out.String()
}

func isNoTable(node *source.Node) bool { return node.Kind != source.Map }

func writeEntries(out *strings.Builder, table string, entries map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(out, "%s.%s = %s\n", table, tomlKey(key), quote(entries[key]))
	}
}

// writeKey breaks a long table into dotted keys, and a long list into lines.
func writeKey(out *strings.Builder, key string, value *source.Node) {
	switch line := key + " = " + inline(value); {
	case len(line) <= lineWidth || len(key) > lineWidth || len(value.Fields)+len(value.Items) == 0:
		out.WriteString(line + "\n")
	case value.Kind == source.Map:
		for _, field := range value.Fields {
			writeKey(out, key+"."+tomlKey(field.Key), field.Value)
		}
	default:
		out.WriteString(key + " = [\n")
		for _, item := range value.Items {
			out.WriteString("  " + inline(item) + ",\n")
		}
		out.WriteString("]\n")
	}
}

func inline(value *source.Node) string {
	var parts []string
	for _, item := range value.Items {
		parts = append(parts, inline(item))
	}
	for _, field := range value.Fields {
		parts = append(parts, tomlKey(field.Key)+" = "+inline(field.Value))
	}
	switch {
	case value.Kind == source.String:
		return quote(value.Text)
	case value.Kind == source.List:
		return "[" + strings.Join(parts, ", ") + "]"
	case len(parts) > 0:
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return string(value.JSON())
}

func tomlKey(key string) string {
	if bareKey().MatchString(key) {
		return key
	}
	return quote(key)
}
