package check

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleKeyUnknown = source.Rule{
		Name: "key-unknown",
		Doc: "The plugin or Multus ignores this key. Case does not count, and `comment`, `description` and keys " +
			"that start with `_`, `#` or `//` pass.",
	}
	ruleKeyRepeated = source.Rule{Name: "key-repeated", Doc: "A config has a key twice, perhaps in another case."}
	ruleKeyRequired = source.Rule{Name: "key-required", Doc: "A key that the plugin needs is missing."}
	ruleKeyConflict = source.Rule{Name: "key-conflict", Doc: "Two settings exclude each other."}
	ruleKeyIgnored  = source.Rule{Name: "key-ignored", Doc: "A valid setting has no effect beside the others."}
	ruleValueType   = source.Rule{Name: "value-type", Doc: "A value has the wrong JSON type."}
	ruleValueRange  = source.Rule{Name: "value-range", Doc: "The plugin or the kernel refuses a number."}
	ruleValueChoice = source.Rule{Name: "value-unknown", Doc: "A value is not one of the key's choices."}

	shapeRules = []source.Rule{
		ruleKeyUnknown, ruleKeyRepeated, ruleKeyRequired, ruleKeyConflict, ruleKeyIgnored, ruleValueType,
		ruleValueRange, ruleValueChoice,
	}
)

// shape is what a JSON value must look like. Every Number is a whole one.
type shape struct {
	kind source.Kind
	// keys are those of a Map. Without them, any key is taken.
	keys keys
	// item is the shape of a List's items, or of the values of a Map without keys.
	item *shape
	// check judges a value of the right kind.
	check func(*checker, setting)
	// form is as much of that as a device can judge of a site file's value.
	form site.Form
}

// keys gives the shape of each key; nil takes any value.
type keys map[string]*shape

// setting is a value together with the key that it is under and the program that reads it.
type setting struct {
	*source.Node
	key    string
	reader string
}

var (
	aString     = &shape{kind: source.String}
	aBool       = &shape{kind: source.Bool, form: site.Form{Type: site.Boolean}}
	anInteger   = &shape{kind: source.Number, form: site.Form{Type: site.Number}}
	anyObject   = &shape{kind: source.Map}
	aUint32     = between(0, math.MaxUint32)
	aCount      = between(0, math.MaxInt64)
	someStrings = listOf(aString)
)

func objectOf(k keys) *shape { return &shape{kind: source.Map, keys: k} }

func listOf(item *shape) *shape { return &shape{kind: source.List, item: item} }

func stringThat(check func(*checker, setting)) *shape {
	return &shape{kind: source.String, check: check}
}

func (s *shape) withForm(form site.Form) *shape {
	s.form = form
	return s
}

func between(low, high int64) *shape {
	form := site.Form{Type: site.Number, Min: low, Max: high}
	return &shape{kind: source.Number, form: form, check: func(c *checker, s setting) {
		if number, _ := wholeNumber(s.Node); number < low || number > high {
			allowed := fmt.Sprintf("%d to %d", low, high)
			if high == math.MaxInt64 {
				allowed = fmt.Sprintf("%d or more", low)
			}
			c.errorf(ruleValueRange, s.Pos, "%s %s is out of range for %s, so pods would not start; use %s",
				s.key, s.Text, s.reader, allowed)
		}
	}}
}

// oneOf is a string that is empty or one of the choices.
func oneOf(choices ...string) *shape {
	return stringThat(func(c *checker, s setting) {
		if s.Text != "" && !slices.Contains(choices, s.Text) {
			c.errorf(ruleValueChoice, s.Pos, "%s has no %s %q, so pods would not start; %s",
				s.reader, s.key, s.Text, choiceCure(s.Text, choices))
		}
	}).withForm(site.Form{Choices: choices})
}

// oneOfOr is oneOf for a plugin that takes any other value as the fallback.
func oneOfOr(fallback string, choices ...string) *shape {
	return stringThat(func(c *checker, s setting) {
		if s.Text != "" && !slices.Contains(choices, s.Text) {
			c.warnf(ruleValueChoice, s.Pos, "%s has no %s %q and takes it as %s; %s",
				s.reader, s.key, s.Text, fallback, choiceCure(s.Text, choices))
		}
	})
}

// choiceCure always lists the choices, as a near one is often not the one meant.
func choiceCure(word string, choices []string) string {
	for _, choice := range choices {
		if strings.EqualFold(choice, strings.TrimSpace(word)) {
			return suggest.DidYouMean(choice)
		}
	}
	return "use one of " + strings.Join(choices, ", ")
}

func wholeNumber(n *source.Node) (int64, bool) { return cniconf.ParseInt(n.Text) }

// with returns the keys of both; those of more win.
func (k keys) with(more keys) keys {
	all := maps.Clone(k)
	maps.Copy(all, more)
	return all
}

func (k keys) find(key string) (*shape, bool) {
	if found, known := k[key]; known {
		return found, true
	}
	for name, found := range k {
		if strings.EqualFold(name, key) {
			return found, true
		}
	}
	return nil, false
}

func (k keys) has(key string) bool {
	_, known := k.find(key)
	return known
}

func (c *checker) checkShape(s setting, want *shape) {
	if want == nil || s.Kind == source.Null || !c.checkKind(s, want) {
		return
	}
	for _, item := range s.Items {
		if item.Kind == source.Null && want.item.kind != source.String {
			c.errorf(ruleValueType, item.Pos,
				"%s holds a null, which %s cannot use, so pods would not start; remove it", s.key, s.reader)
		}
		c.checkShape(setting{item, s.key, s.reader}, want.item)
	}
	if want.keys != nil {
		c.checkKeys(config{s.Node}, s.reader, want.keys, nil)
	} else {
		for _, field := range s.Fields {
			c.checkShape(setting{field.Value, field.Key, s.reader}, want.item)
		}
	}
	if want.check != nil {
		want.check(c, s)
	}
}

func (c *checker) checkKind(s setting, want *shape) bool {
	wanted, got := want.kind.String(), s.Kind.String()
	if want.kind == source.Number {
		wanted = "a whole number"
	}
	if s.Kind == want.kind {
		if s.Kind != source.Number {
			return true
		}
		if _, whole := wholeNumber(s.Node); whole {
			return true
		}
		got = s.Text
	}
	c.errorf(ruleValueType, s.Pos,
		"%s wants %s in %q, not %s, and refuses the whole config, so pods would not start; %s",
		s.reader, wanted, s.key, got, kindCure(s.Node, want))
	return false
}

func kindCure(got *source.Node, want *shape) string {
	_, isNumber := wholeNumber(got)
	switch {
	case got.Kind == source.String &&
		(want.kind == source.Number && isNumber ||
			want.kind == source.Bool && (got.Text == "true" || got.Text == "false")):
		return "write " + got.Text + " without quotes"
	case (want == anOnOff || want == onlyOnOff) && got.Kind == source.Bool:
		return `write "on" or "off"`
	case want.kind == source.String && (got.Kind == source.Number || got.Kind == source.Bool):
		return "write a string in quotes"
	case want.kind == source.List && got.Kind == want.item.kind:
		return "put it inside [ ]"
	case got.Kind == source.List && len(got.Items) == 1 && got.Items[0].Kind == want.kind:
		return "remove the [ ] around it"
	case want.kind == source.String && got.Kind == source.List:
		return "write one string"
	case want.kind == source.List:
		return "write a list in which each item is " + want.item.describe()
	case want.kind == source.Number:
		return "write digits only"
	}
	return "write " + want.describe()
}

func (s *shape) describe() string {
	if s.keys == nil {
		return s.kind.String()
	}
	return fmt.Sprintf("%s (%s)", s.kind, strings.Join(slices.Sorted(maps.Keys(s.keys)), ", "))
}

// checkKeys checks an object's keys and values. If a key is unknown, elsewhere
// may know where it belongs.
func (c *checker) checkKeys(object config, reader string, known keys, elsewhere func(key string) string) {
	// Cures cost a search each, and after so many nobody reads them.
	const maxKeys = 200
	if len(object.Fields) > maxKeys {
		c.warnf(ruleKeyUnknown, object.Fields[maxKeys].Pos,
			"%s has nowhere near %d keys, and these are not checked; remove those that are not its own",
			reader, len(object.Fields))
		return
	}
	for i := range object.Fields {
		field := &object.Fields[i]
		want, isKnown := known.find(field.Key)
		if !isKnown {
			c.reportUnknownKey(field, reader, known, elsewhere)
			continue
		}
		switch last := object.field(field.Key); {
		case last == field:
			c.checkShape(setting{field.Value, field.Key, reader}, want)
		case last != nil:
			c.warnf(ruleKeyRepeated, last.Pos, "%q is also set at %s, and %s keeps only one value; remove the other",
				field.Key, field.Pos, reader)
		}
	}
}
