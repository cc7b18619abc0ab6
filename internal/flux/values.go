package flux

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"

	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/pkg/source"
)

// maxGrowth is how many bytes the values may add to one object. An API server takes no larger one.
const maxGrowth = 3 << 20

// expression matches an escaped dollar, or a variable with at most one level of others inside.
var expression = lazy.Regexp(`\$\$|\$\{(?:[^{}]|\$\{[^{}]*\})*\}`)

// Values are a Kustomization's variables, as far as the repository shows them. The zero value knows none.
type Values struct {
	byName map[string]value
	// complete says that there are no others, so that a default certainly holds.
	complete bool
}

type value struct {
	text string
	// isGuess says that something outside the repository may set another.
	isGuess bool
}

func (v *Values) set(texts map[string]string, isGuess bool) {
	for name, text := range texts {
		v.byName[name] = value{strings.ReplaceAll(text, "\n", ""), isGuess}
	}
}

func (v *Values) mayBeOverridden() {
	v.complete = false
	for name, known := range v.byName {
		v.byName[name] = value{known.text, true}
	}
}

// String is the same for values that are the same.
func (v *Values) String() string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(v.complete, v.byName)
}

// Guess is a variable that was filled with a value that may not be the cluster's.
type Guess struct {
	// In is the string as it was written, and Offset the variable's place in it.
	In     *source.Node
	Offset int
}

// IsExempt reports whether an object asks Flux to leave its variables alone.
func IsExempt(object *source.Node) bool {
	return slices.ContainsFunc([]string{"labels", "annotations"}, func(key string) bool {
		return object.Get("metadata", key, Group+"/substitute").Str() == "disabled"
	})
}

// Fill returns a copy of an object with the values in it. A variable that has none stays as it is.
func (v *Values) Fill(object *source.Node) (*source.Node, []Guess) {
	f := filler{values: v}
	return f.fill(object, false), f.guesses
}

type filler struct {
	values  *Values
	guesses []Guess
	growth  int
}

func (f *filler) fill(node *source.Node, inMetadata bool) *source.Node {
	filled := *node
	filled.Items, filled.Fields = slices.Clone(node.Items), slices.Clone(node.Fields)
	for i, item := range node.Items {
		filled.Items[i] = f.fill(item, inMetadata)
	}
	for i, field := range node.Fields {
		filled.Fields[i].Key = f.text(&source.Node{Kind: source.String, Text: field.Key, Pos: field.Pos})
		filled.Fields[i].Value = f.fill(field.Value, inMetadata || field.Key == "metadata")
	}
	// Flux fills in the YAML text, so the value decides its type. Labels are left as the text that was meant.
	if filled.Text = f.text(node); filled.Text != node.Text && !inMetadata {
		if filled.Text == "true" || filled.Text == "false" {
			filled.Kind = source.Bool
		} else if json.Unmarshal([]byte(filled.Text), new(float64)) == nil && filled.Text != "null" {
			filled.Kind = source.Number
		}
	}
	return &filled
}

func (f *filler) text(node *source.Node) string {
	if !strings.Contains(node.Text, "${") {
		return node.Text
	}
	var out strings.Builder
	done := 0
	for _, span := range expression().FindAllStringIndex(node.Text, -1) {
		written := node.Text[span[0]:span[1]]
		if written == "$$" || f.growth > maxGrowth {
			continue
		}
		if text, isGuess, known := f.values.evaluate(written); known {
			out.WriteString(node.Text[done:span[0]] + text)
			done, f.growth = span[1], f.growth+len(text)
			if isGuess {
				f.guesses = append(f.guesses, Guess{node, span[0]})
			}
		}
	}
	return out.String() + node.Text[done:]
}

func (v *Values) evaluate(written string) (text string, isGuess, known bool) {
	known = true
	text, err := envsubst.Eval(written, func(name string) (string, bool) {
		found, isSet := v.byName[name]
		isGuess = isGuess || found.isGuess || !isSet && !v.complete
		known = known && !strings.Contains(found.text, "${")
		return found.text, isSet
	})
	return text, isGuess, known && err == nil
}
