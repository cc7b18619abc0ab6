package flux

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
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
	pos  source.Position
	// isGuess says that something outside the repository may set another.
	isGuess bool
}

func (v *Values) set(values map[string]value, isGuess bool) {
	for name, given := range values {
		given.isGuess = isGuess
		v.byName[name] = given
	}
}

// MayBeOverridden makes guesses of the values so far.
func (v *Values) MayBeOverridden() {
	v.complete = false
	v.set(v.byName, true)
}

// Under gives the values once the Kustomization that applies theirs has filled in its own.
func (v *Values) Under(parent *Values) *Values {
	filled := &Values{byName: maps.Clone(v.byName), complete: v.complete}
	for name, own := range v.byName {
		f := filler{values: parent}
		own.text = f.text(&source.Node{Text: own.text})
		for _, use := range f.uses {
			own.pos, own.isGuess = cmp.Or(use.From, own.pos), own.isGuess || use.IsGuess
		}
		filled.byName[name] = own
	}
	return filled
}

// String is the same for values that are the same.
func (v *Values) String() string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(v.complete, v.byName)
}

// Use is a variable that was filled in.
type Use struct {
	// In is the string as it was written, and Offset the variable's place in it.
	In     *source.Node
	Offset int
	// From is where the value is set, and zero for a default.
	From source.Position
	// IsGuess says that the cluster may have another.
	IsGuess bool
}

// IsExempt reports whether an object asks Flux to leave its variables alone.
func IsExempt(object *source.Node) bool {
	return slices.ContainsFunc([]string{"labels", "annotations"}, func(key string) bool {
		return object.Get("metadata", key, Group+"/substitute").Str() == "disabled"
	})
}

// Fill returns a copy of an object with the values in it. A variable that has none stays as it is.
func (v *Values) Fill(object *source.Node) (*source.Node, []Use) {
	f := filler{values: v}
	return f.fill(object, false), f.uses
}

type filler struct {
	values *Values
	uses   []Use
	growth int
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
		if found, known := f.values.evaluate(written); known {
			out.WriteString(node.Text[done:span[0]] + found.text)
			done, f.growth = span[1], f.growth+len(found.text)
			f.uses = append(f.uses, Use{node, span[0], found.pos, found.isGuess})
		}
	}
	return out.String() + node.Text[done:]
}

func (v *Values) evaluate(written string) (result value, known bool) {
	known = true
	text, err := envsubst.Eval(written, func(name string) (string, bool) {
		found, isSet := v.byName[name]
		result.pos, result.isGuess = found.pos, result.isGuess || found.isGuess || !isSet && !v.complete
		known = known && !strings.Contains(found.text, "${")
		return found.text, isSet
	})
	result.text = text
	return result, known && err == nil
}
