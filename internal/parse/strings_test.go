package parse

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/pkg/source"
)

// styles spell text, in which each \n may become any white space, as a YAML scalar.
var styles = map[string]func(string) string{
	"literal":        func(s string) string { return "|\n    " + indent(s) },
	"literal, extra": func(s string) string { return "&a !!str |2+ # a \"note\"\n\n    " + indent(s) + "\n\n" },
	"folded":         func(s string) string { return ">-\n    " + indent(s) },
	"single":         func(s string) string { return "'" + indent(strings.ReplaceAll(s, "'", "''")) + "'" },
	"single, below": func(s string) string {
		return "&a # note\n    ' " + indent(strings.ReplaceAll(s, "'", "''")) + "'"
	},
	"double":         strconv.Quote,
	"double, ASCII":  strconv.QuoteToASCII,
	"double, folded": func(s string) string { return indent(strings.ReplaceAll(strconv.Quote(s), `\n`, "\n")) },
	"double, joined": func(s string) string { return indent(strings.ReplaceAll(strconv.Quote(s), `\n`, "\\\n\\ ")) },
	"JSON": func(s string) string {
		quoted, _ := json.Marshal(s)
		return string(quoted)
	},
}

func indent(text string) string { return strings.ReplaceAll(text, "\n", "\n    ") }

// load parses text as the one document of a file.
func load(t *testing.T, text string) (*source.Files, *source.Node) {
	t.Helper()
	files := &source.Files{}
	if _, findings := files.ReadStream("f", strings.NewReader(text)); len(findings) > 0 {
		t.Fatal(findings)
	}
	for document, err := range Documents("f", text) {
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		return files, document
	}
	t.Fatal("no document")
	return nil, nil
}

// placeOf finds a marker by plain search, independently of the cursors.
func placeOf(text, marker string) source.Position {
	before, _, _ := strings.Cut(text, marker)
	lines := strings.Split(before, "\n")
	return source.Position{File: "f", Line: len(lines), Column: 1 + len([]rune(lines[len(lines)-1]))}
}

func TestJSONIsPlacedExactlyInEveryScalarStyle(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	tokens := []string{
		`{`, `"it's"`, `:`, `"né 日本 😀 \" \\ \n / #x"`, `,`, `"list"`, `:`, `[`, `7001`, `,`, `{`, `"k"`, `:`, `7002`,
		`}`, `]`, `,`, `"z"`, `:`, `7003`, `}`,
	}
	for name, style := range styles {
		for range 100 {
			config := ""
			for _, token := range tokens {
				if strings.HasPrefix(name, "double, ") {
					token = strings.ReplaceAll(token, `\n`, "")
				}
				config += token + []string{"", " ", "\n", "\n\n", "\n   ", " \t"}[random.IntN(6)]
			}
			text := "é: 1\nspec:\n  cönfig: " + style(config) + "\nafter: 1\n"
			files, document := load(t, text)
			tree, err := NewStrings(files).JSON(document.Get("spec", "cönfig"))
			if err != nil {
				t.Fatalf("%s: %v in\n%s", name, err, text)
			}
			list := tree.Get("list").Items
			for _, number := range []*source.Node{list[0], list[1].Get("k"), tree.Get("z")} {
				if want := placeOf(text, number.Text); number.Pos != want {
					t.Fatalf("%s: %s is at %s, want %s in\n%s", name, number.Text, number.Pos, want, text)
				}
			}
		}
	}
}

func TestAtPlacesPlainScalarsAndFallsBack(t *testing.T) {
	const text = "networks: first,\n  lab/second@eth9\n"
	files, document := load(t, text)
	value, strs := document.Get("networks"), NewStrings(files)
	if got, want := strs.At(value, strings.Index(value.Text, "eth9")), placeOf(text, "eth9"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	changed := &source.Node{Kind: source.String, Text: "other, text", Pos: value.Pos}
	if got := strs.At(changed, 7); got != value.Pos {
		t.Errorf("text that the file does not hold is at %s, want the string's own place %s", got, value.Pos)
	}
}

func TestJSONInsideYAMLInsideYAML(t *testing.T) {
	const text = "patch: |-\n  - op: replace\n    value: |\n      {\"é\": 1,\n        \"mtu\": 7001}\n"
	files, document := load(t, text)
	strs := NewStrings(files)
	patches, err := strs.YAML(document.Get("patch"))
	if err != nil {
		t.Fatal(err)
	}
	tree, err := strs.JSON(patches[0].Items[0].Get("value"))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := tree.At("mtu"), placeOf(text, "7001"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
