package show

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/report"
)

const (
	formatText     = "text"
	formatJSON     = "json"
	formatYAML     = "yaml"
	formatMermaid  = "mermaid"
	formatSiteFile = "site-file"
)

// Formats lists what Write takes, the default first.
func Formats() []string {
	return []string{formatText, formatJSON, formatYAML, formatMermaid, formatSiteFile}
}

// Write prints the view in one of Formats, whole or not at all.
func (v *View) Write(w io.Writer, format string) (err error) {
	var text string
	switch format {
	case formatJSON:
		return report.WriteJSON(w, v.setup.Objects)
	case formatYAML:
		text, err = asYAML(v.setup.Objects)
	case formatSiteFile:
		text, err = v.siteFile()
	case formatMermaid:
		text = v.mermaid()
	default:
		text = v.text()
	}
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}

// siteFile leaves out the defaults, so that a later image can still change them.
func (v *View) siteFile() (string, error) {
	if v.site.Name == "" && len(v.site.Values) == 0 {
		return "", report.Usagef("a site file needs a site or values; add --site NAME or --value NAME=VALUE")
	}
	var out strings.Builder
	encoder := toml.NewEncoder(&out)
	encoder.Indent = ""
	err := encoder.Encode(struct {
		Site   string      `toml:"site,omitempty"`
		Values site.Values `toml:"values,omitempty"`
	}{v.site.Name, v.site.Values})
	return escapeCommands(out.String()), err
}

// asYAML goes through JSON, whose tags name the keys.
func asYAML(objects device.ObjectList) (string, error) {
	data, err := json.Marshal(objects)
	if err != nil {
		return "", err
	}
	// JSON is YAML, but for the characters that YAML allows only as escapes.
	var escaped strings.Builder
	for _, char := range string(data) {
		escaped.WriteString(report.Inert(string(char)))
	}
	var tree yaml.Node
	if err := yaml.Unmarshal([]byte(escaped.String()), &tree); err != nil {
		return "", err
	}
	if err := restyle(&tree); err != nil {
		return "", err
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(&tree), encoder.Close())
	return escapeCommands(out.String()), err
}

// restyle drops JSON's braces and quotes. A text that report.Guard would alter keeps its quotes, for the escapes.
func restyle(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		node.Style = 0
	} else if node.Tag == "!!str" && isPlain(node.Value) {
		// Encode knows that kubectl reads a bare yes as true.
		return node.Encode(node.Value)
	}
	for _, child := range node.Content {
		if err := restyle(child); err != nil {
			return err
		}
	}
	return nil
}

// isPlain is false too of a text that starts with a space or a line break, or is the merge key, all of which the
// encoder writes wrongly.
func isPlain(text string) bool {
	return text != "<<" && strings.TrimLeft(text, " \n") == text &&
		!slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return report.Inert(line) != line })
}

// escapeCommands spells a CI's ##[ as YAML and TOML do between double quotes. report.Inert would break the string.
func escapeCommands(text string) string {
	return strings.NewReplacer("##[", `##\u005b`, "##vso[", `##vso\u005b`).Replace(text)
}
