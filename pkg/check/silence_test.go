package check_test

import (
	"slices"
	"strings"
	"testing"
)

func TestSilencing(t *testing.T) {
	const (
		config = `{"cniVersion":"1.0.0","type":"bridge","site":1,"vlan":5000}`
		table  = "[[network]]\nname = \"N\"\ntype = \"bridge\"\nsite = 1\n[network.ipam]\ntype = \"dhcp\"\nzone = 2\n"
	)
	edit := func(text, old, mark string) string { return strings.Replace(text, old, mark, 1) }
	yaml := func(text string) map[string]string { return map[string]string{"a.yaml": text} }
	toml := func(text string) map[string]string {
		return map[string]string{"netlayer.toml": specHead + edit(text, `"N"`, `"a"`) + edit(table, `"N"`, `"b"`)}
	}
	for name, tc := range map[string]struct {
		files map[string]string
		want  []string
	}{
		"nothing": {yaml(nadText("a", config)), []string{"key-unknown", "value-range"}},
		"above the config": {
			yaml(edit(nadText("a", config), "  config", "  # netlayer:ignore key-unknown -- ours\n\n  config")),
			[]string{"value-range"},
		},
		"beside the config": {
			yaml(edit(nadText("a", config), "|", "| #netlayer:ignore key-unknown, value-range")), nil,
		},
		"only one NAD": {
			yaml(edit(nadText("a", config), "spec:", "spec: # netlayer:ignore key-unknown value-range") +
				nadText("b", config)), []string{"key-unknown", "value-range"},
		},
		"above something else": {
			yaml(edit(nadText("a", config), "metadata", "# netlayer:ignore key-unknown\nmetadata")),
			[]string{"key-unknown", "value-range"},
		},
		"one JSON object": {
			yaml(nadText("a", `{"cniVersion":"1.0.0","type":"bridge","site":1,`+
				`"ipam":{"netlayer:ignore":["key-unknown"],"type":"dhcp","zone":2}}`)),
			[]string{"key-unknown"},
		},
		"a pod's annotation": {expand(`pod [{"name":"a","site":1,"netlayer:ignore":"key-unknown"}]`), nil},
		"no rule": {
			yaml("# netlayer:ignore\n" + nadText("a", `{"cniVersion":"1.0.0","type":"bridge"}`)),
			[]string{"ignore-invalid"},
		},
		"a reader's warning": {
			yaml(nadText("a", `{"cniVersion":"1.0.0","type":"bridge"}`) +
				"colour: red # netlayer:ignore manifest-unknown-key\n"), nil,
		},
		"a reader's error": {
			yaml(edit(nadText("a", "{"), "|", "| # netlayer:ignore config-syntax")),
			[]string{"ignore-invalid", "config-syntax"},
		},
		"a TOML table": {
			toml("# netlayer:ignore key-unknown\n" + table), slices.Repeat([]string{"key-unknown"}, 2),
		},
		"a TOML key": {
			toml(edit(table, "site = 1", "site = 1 # netlayer:ignore key-unknown")),
			slices.Repeat([]string{"key-unknown"}, 3),
		},
		"a name to be baked": {
			toml("# netlayer:ignore key-unknown name-invalid\n" + edit(table, `"N"`, `"../a"`)),
			[]string{"ignore-invalid", "name-invalid", "key-unknown", "key-unknown"},
		},
		"a name that is read": {
			yaml(nadText("A # netlayer:ignore name-invalid", `{"cniVersion":"1.0.0","type":"bridge"}`)), nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			findings := run(t, tc.files)
			var got []string
			for _, f := range findings {
				got = append(got, f.Rule)
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("want %v, got:%s", tc.want, lines(findings))
			}
		})
	}
}
