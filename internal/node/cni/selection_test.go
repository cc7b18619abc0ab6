package cni

import "testing"

func TestParseAndFormat(t *testing.T) {
	for text, want := range map[string]string{
		"": "",
		" a , other/b @ cam0,c": `[{"interface":"net1","name":"a","namespace":"own"},{"interface":"cam0","name":"b",` +
			`"namespace":"other"},` +
			`{"interface":"net3","name":"c","namespace":"own"}]`,
		`[{"name":"a","ips":["10.0.0.1/24"],"cni-args":{"n":1}}]`: `[{"cni-args":{"n":1},"interface":"net1",` +
			`"ips":["10.0.0.1/24"],"name":"a","namespace":"own"}]`,
		`[{"name":"a","interfaceRequest":"old"}]`: `[{"interface":"old","interfaceRequest":"old",` +
			`"name":"a","namespace":"own"}]`,
		`[null]`: `[{"interface":"net1","name":"","namespace":"own"}]`,
	} {
		selections, err := ParseSelections(text, "own")
		if err != nil {
			t.Fatal(err)
		}
		if got, err := FormatSelections(selections); err != nil || got != want {
			t.Errorf("%s\ngives %s, %v\nwant  %s", text, got, err, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{`[{`, `{"name":"a"}`, `["a"]`, `"a"`, `[{"name":1}]`} {
		if selections, err := ParseSelections(text, "own"); err == nil {
			t.Errorf("%s gives %v", text, selections)
		}
	}
}
