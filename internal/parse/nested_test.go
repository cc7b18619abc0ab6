package parse

import (
	"testing"

	"github.com/netlayer/netlayer/pkg/source"
)

func TestStringsInStringsArePlacedExactly(t *testing.T) {
	const config = "{\"it's\": \"né {{ f \"日本\" }}\",\n\"vlan\": ${VLAN},\n\"mtu\": 7001}"
	// The other styles fold line breaks, which YAML needs.
	for _, outer := range []string{"literal", "double", "double, ASCII", "JSON"} {
		for _, middle := range []string{"literal", "double", "JSON"} {
			for inner, style := range styles {
				text := styles[middle]("ü: {{ x }}\nc: " + style(config) + "\n")
				text = "é: " + styles[outer]("a: 1\n---\nb: "+text+"\n")
				files, document := load(t, text)
				got := placeOfMTU(t, NewStrings(files), document.Get("é"), "b", "c")
				if want := placeOf(text, "7001"); got != want {
					t.Errorf("%s in %s in %s: got %s, want %s in\n%s", inner, middle, outer, got, want, text)
				}
			}
		}
	}
}

func placeOfMTU(t *testing.T, s *Strings, str *source.Node, keys ...string) source.Position {
	t.Helper()
	if len(keys) == 0 {
		tree, err := s.JSONWithGaps(str)
		if err != nil {
			t.Fatalf("%v in\n%s", err, str.Text)
		}
		return tree.At("mtu")
	}
	for document, err := range s.Within(str) {
		if err != nil {
			t.Fatalf("%v in\n%s", err, str.Text)
		}
		if value := document.Get(keys[0]); value != nil {
			return placeOfMTU(t, s, value, keys[1:]...)
		}
	}
	return source.Position{}
}
