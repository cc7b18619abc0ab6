package spec_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	burntsushi "github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

func readTOML(text string) (*source.Node, source.Findings) {
	var files source.Files
	if _, findings := files.ReadStream("f", strings.NewReader(text)); len(findings) > 0 {
		return nil, findings
	}
	return spec.ReadTOML(&files, "f")
}

func TestNoDottedKeyIsLost(t *testing.T) {
	tree, findings := readTOML("[[n]]\nargs.cni = ['x']\n[[n]]\nargs.cni.mac = 'm'\nargs.cni.mtu = 1400\n")
	if want := `{"n":[{"args":{"cni":["x"]}},{"args":{"cni":{"mac":"m","mtu":1400}}}]}`; len(findings) > 0 ||
		string(tree.JSON()) != want {
		t.Errorf("got %s and %v", tree.JSON(), findings)
	}
	for _, text := range []string{
		"a.b = 1\na = 2", "a.b = 1\na = [2]", "a.b = 1\na = {c = 2}", "a = 1\na.b = 2", "a = [{}]\na.b = 2",
		"x = {a.b = 1,\na = 2}",
	} {
		if _, findings := readTOML(text); len(findings) != 1 || findings[0].Position.String() != "f:2:1" ||
			!strings.Contains(findings[0].Message, "on line 1") {
			t.Errorf("%q: got %v", text, findings)
		}
	}
}

// TOML forbids these, but they lose nothing, and osbuild and our earlier releases take them.
func TestATableMayBeAddedTo(t *testing.T) {
	for _, text := range []string{"a = {b = 1}\na.c = 2", "a.b = 1\n[a]\nc = 2"} {
		testenv.Must(t, burntsushi.Unmarshal([]byte(text), new(map[string]any)))
		if tree, findings := readTOML(text); len(findings) > 0 || string(tree.JSON()) != `{"a":{"b":1,"c":2}}` {
			t.Errorf("%q: got %v", text, findings)
		}
	}
}

// Valid documents are read as go-toml's decoder reads them, and no document that passes loses a value.
func TestTablesAgreeWithAStrictDecoder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	key := func() string { return []string{"a", "b", "a.a", "a.b", "b.a", `"a".b.a`}[random.IntN(6)] }
	valid := 0
	for range 5000 {
		var text string
		for range 1 + random.IntN(6) {
			forms := []string{"[K]", "[[K]]", "K = V", "K = [V, V]", "K = {K = V, K = V}", "K = [{K = V}]"}
			text += forms[random.IntN(len(forms))] + "\n"
		}
		for strings.Contains(text, "K") {
			text = strings.Replace(text, "K", key(), 1)
		}
		text = strings.ReplaceAll(text, "V", "7")
		tree, findings := readTOML(text)
		if tree != nil && strings.Count(string(tree.JSON()), "7") != strings.Count(text, "7") {
			t.Fatalf("a value is lost from\n%sin %s", text, tree.JSON())
		}
		var strict, want, got map[string]any
		if toml.Unmarshal([]byte(text), &strict) != nil {
			continue
		}
		if valid++; tree == nil {
			t.Fatalf("%s%v", text, findings)
		}
		testenv.Must(t, json.Unmarshal(testenv.Value(json.Marshal(strict)), &want))
		testenv.Must(t, json.Unmarshal(tree.JSON(), &got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%s%s", text, diff)
		}
	}
	if valid < 500 {
		t.Errorf("only %d documents were valid", valid)
	}
}

func TestColumnsOnALongLine(t *testing.T) {
	tree, _ := readTOML("# é\na = [" + strings.Repeat(`"é€", `, 1000) + "]")
	for i, item := range tree.Get("a").Items {
		if want := (source.Position{File: "f", Line: 2, Column: 6 + 6*i}); item.Pos != want {
			t.Fatalf("got %s, want %s", item.Pos, want)
		}
	}
}

func BenchmarkOneLongLine(b *testing.B) {
	var keys strings.Builder
	for i := 0; keys.Len() < 400_000; i++ {
		fmt.Fprintf(&keys, "k%d=1,", i)
	}
	for name, text := range map[string]string{
		"list": "a = [" + strings.Repeat("1,", 200_000) + "]", "table": "a = {" + keys.String() + "z=1}",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, findings := readTOML(text); len(findings) > 0 {
					b.Fatal(findings)
				}
			}
		})
	}
}
