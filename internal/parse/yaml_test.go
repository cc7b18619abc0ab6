package parse

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/pkg/source"
)

func outcomes(name, text string) []string {
	var got []string
	for document, err := range Documents(name, text) {
		if err != nil {
			got = append(got, err.Pos.String())
		} else {
			got = append(got, string(document.JSON()))
		}
	}
	return got
}

func TestDocuments(t *testing.T) {
	for text, want := range map[string][]string{
		"---\n---\n# only a comment\n---\na: 1\n...\n--- # two\nb: 2\n---": {`{"a":1}`, `{"b":2}`},
		"%YAML 1.1\n---\na: 1\n":                                {`{"a":1}`},
		"a: |\n  ---\n  x\n":                                    {`{"a":"---\nx\n"}`},
		"a: 1\n---\nb: c: d\n---\ne: 3\n":                       {`{"a":1}`, "f:3:5", `{"e":3}`},
		"a: [0x10, 1.50, True, ~, '1', .inf, 2024-01-02]":       {`{"a":[16,1.50,true,null,"1",".inf","2024-01-02"]}`},
		"a: &x {p: 1, q: 2}\nb: {q: 3, <<: [*x, {p: 4, r: 5}]}": {`{"a":{"p":1,"q":2},"b":{"q":3,"p":1,"r":5}}`},
		"a: !!binary aGk=":                                      {`{"a":"hi"}`},
		"{\t\"a\": \"\\/\"}\n{\"b\": 2}":                        {`{"a":"/"}`, `{"b":2}`},
		"{a: 1}\n---\n{b: 2}":                                   {`{"a":1}`, `{"b":2}`},
	} {
		if diff := cmp.Diff(want, outcomes("f", text)); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
	}
}

func TestYAMLFaultsArePlacedExactly(t *testing.T) {
	for _, c := range []struct{ text, place, cure string }{
		{"a:\n  b: 1\n\tc: 2\n", "f:3:1", "indent with spaces"},
		{"a:\n\tb: 1\n", "f:2:1", "indent with spaces"},
		{"x: 0\na:\n  b: 1\n  c: 2\n d: 3\n", "f:5:2", "indentation"},
		{"a: 1\né: b: c\n", "f:2:5", "quote a value"},
		{"a: 1\nb: 'open\nc: 2\n", "f:2:4", "close the quotation mark"},
		{"a: 1\nb: *nowhere\n", "f:2:", "define it earlier"},
		{"a: &x 1\n---\nb: *x\n", "f:3:4", "another document"},
		{`a: "\n\n\n\n\n\n\q"`, "f:1:17", "backslash"},
		{"```yaml\na: 1\n```\n", "f:1:1", "Markdown"},
		{"a:\u00a01\nb: 2\n", "f:2:", "no-break space"},
		{"x: 1\na:\u00a01\nb: 2\n", "f:", "no-break space"},
		{"a: &x [*x]\n", "f:1:8", "its own anchor"},
		{"a: 1\nb: \x1b\n", "f:2:4", "remove the character"},
		{"a: 1\nb: {{ x }}\n", "f:2:5", "a key must be text"},
		{"a: 1\nb: {<<: 3}\n", "f:2:9", "merges"},
		{"a: 1\nb:\n  c: [1,\n    2\n  d: 3\n", "f:", "closing bracket"},
	} {
		var got *Error
		for _, got = range YAML("f", c.text) {
			continue
		}
		if got == nil || !strings.HasPrefix(got.Pos.String(), c.place) || !strings.Contains(got.Message, c.cure) {
			t.Errorf("%q: got %v, want %s: …%s…", c.text, got, c.place, c.cure)
		}
	}
}

func TestDepthLimitIsExact(t *testing.T) {
	for _, name := range []string{"f.yaml", "f.json"} {
		for depth, refused := range map[int]bool{MaxDepth: false, MaxDepth + 1: true} {
			for _, err := range Documents(name, strings.Repeat("[", depth)+strings.Repeat("]", depth)) {
				if (err != nil && err.OverLimit) != refused {
					t.Errorf("%s, %d deep: %v", name, depth, err)
				}
			}
		}
	}
}

const sampleYAML = `base: &base
  name: "né\u00e9 \
    x"
  list: [a, 'b''c', {d: 1}]
spec:
  <<: *base
  config: |
    {"a": [1, "x"]}
  other: '{"b":
    2}'
---
- >-
  k: v
`

// staysInside requires that every place, inside strings too, is in the file.
func staysInside(t *testing.T, raw string) {
	t.Helper()
	files := &source.Files{}
	text, _ := files.ReadStream("f", strings.NewReader(raw))
	// YAML counts these as line breaks, and editors do not.
	lines := len(files.Lines("f")) + strings.Count(raw, "\u0085") + strings.Count(raw, "\u2028") +
		strings.Count(raw, "\u2029")
	inside := func(pos source.Position) {
		if pos.File != "f" || pos.Line < 1 || pos.Line > lines+1 || pos.Column < 1 {
			t.Fatalf("%s is outside %q", pos, raw)
		}
	}
	strs := NewStrings(files)
	var visit func(*source.Node, *Error)
	visit = func(node *source.Node, err *Error) {
		if err != nil {
			inside(err.Pos)
			return
		}
		inside(node.Pos)
		for _, item := range node.Items {
			visit(item, nil)
		}
		for _, field := range node.Fields {
			visit(field.Value, nil)
		}
		if node.Kind == source.String {
			inside(strs.At(node, len(node.Text)/2))
			if _, err := strs.JSON(node); err != nil {
				inside(err.Pos)
			}
			if _, err := strs.YAML(node); err != nil {
				inside(err.Pos)
			}
		}
	}
	Documents("f", string(text))(func(node *source.Node, err *Error) bool {
		visit(node, err)
		return true
	})
}

func TestDamagedYAMLStaysInsideItsFile(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 2000 {
		staysInside(t, mutate(random, sampleYAML))
	}
}

func FuzzYAML(f *testing.F) {
	for _, seed := range []string{sampleYAML, sampleConfig, "\xff\xfea\x00", "a: &a", "? ", "a: \"\\", "--- !"} {
		f.Add(seed)
	}
	f.Fuzz(staysInside)
}

func TestLinesStayRightAcrossBatchesAndFaults(t *testing.T) {
	const good, bad = "---\n# a comment to fill the batch\na: 1\n", "---\n\n\ta: 1\n"
	text := strings.Repeat(strings.Repeat(good, 1500)+bad, 3)
	count := 0
	for document, err := range YAML("f", text) {
		count++
		pos := document.At()
		if err != nil {
			pos = err.Pos
		}
		if pos.Line != 3*count || (err != nil) != (count%1501 == 0) {
			t.Fatalf("document %d is at %s, with the error %v", count, pos, err)
		}
	}
	if count != 3*1501 {
		t.Errorf("got %d documents", count)
	}
}

func TestEndlessFaultsAreGivenUp(t *testing.T) {
	if got := len(outcomes("f", strings.Repeat("---\n\ta\n", 100*MaxFaults))); got != MaxFaults+1 {
		t.Errorf("got %d faults", got)
	}
}
