package parse

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/netlayer/netlayer/pkg/source"
)

const sampleConfig = `{"cniVersion": "1.0.0", "it's": "né \"日本\" \\ \u00e9 #x", "plugins": [{"mtu": 1500, "on": ` +
	`true}, null, -1.5e3], "ipam": {}}`

func TestJSONNamesTheMistake(t *testing.T) {
	for _, c := range []struct{ text, place, cure string }{
		{`{"a": 1,}`, "f:1:8", "no comma before }"},
		{"[1,\n]", "f:1:3", "no comma before ]"},
		{"{\"a\": 1\n \"b\": 2}", "f:2:2", "expected a comma"},
		{`{"é": “x”}`, "f:1:7", "quotation mark"},
		{`{"a": "x”}`, "f:1:7", "typographic"},
		{`{'a': 1}`, "f:1:2", "quotation mark"},
		{`'{"a": 1}'`, "f:1:1", "remove them"},
		{`{a: 1}`, "f:1:2", "key in double quotes"},
		{`{"a" = 1}`, "f:1:6", "colon"},
		{`{"a": True}`, "f:1:7", "lower case"},
		{`{"a": 010}`, "f:1:7", "leading zeros"},
		{"{ // vlan\n}", "f:1:3", "no comments"},
		{"{\"a\": [\n1}", "f:2:2", "] that closes the bracket on line 1"},
		{"{\"a\": 1\n\n", "f:1:7", "the text ends here"},
		{`{"a": "C:\x"}`, "f:1:7", "escape"},
		{"{\"a\": \"x\ty\"}", "f:1:7", "U+0009"},
		{"{\u00a0}", "f:1:2", `\u00a0`},
	} {
		_, err := JSON("f", c.text)
		if err == nil || err.Pos.String() != c.place || !strings.Contains(err.Message, c.cure) {
			t.Errorf("%s: got %v, want %s: …%s…", c.text, err, c.place, c.cure)
		}
	}
}

// agreeWithStandard holds the parser to encoding/json, which Multus uses.
func agreeWithStandard(t *testing.T, text string) {
	t.Helper()
	tree, err := NewStrings(&source.Files{}).JSON(&source.Node{Kind: source.String, Text: text})
	if err != nil && err.OverLimit {
		return
	}
	if valid := json.Valid([]byte(text)); valid != (err == nil) {
		t.Fatalf("%q: encoding/json says valid = %t, but the error is %v", text, valid, err)
	}
	if err == nil && !reflect.DeepEqual(decoded(t, []byte(text)), decoded(t, tree.JSON())) {
		t.Fatalf("%q became %s", text, tree.JSON())
	}
}

func decoded(t *testing.T, text []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func mutate(random *rand.Rand, text string) string {
	chars, marks := []rune(text), []rune("{}[]\",:\\ \n\t-+.0eEu/'#&*|>!?é")
	for range 1 + random.IntN(3) {
		at := random.IntN(len(chars))
		if random.IntN(3) == 0 {
			chars = append(chars[:at], chars[at+1:]...)
		} else {
			chars[at] = marks[random.IntN(len(marks))]
		}
	}
	return string(chars)
}

func TestJSONAgreesWithStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20000 {
		agreeWithStandard(t, mutate(random, sampleConfig))
	}
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{sampleConfig, "", `"\`, `"\ud800"`, "-", "[[[", "1 2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if utf8.ValidString(text) {
			agreeWithStandard(t, text)
		}
	})
}
