//go:build linux

package differential

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The mutations know JSON and typos, and nothing of plugins or rules.

// slot is a place in a JSON tree: a key of an object, or an item of a list.
type slot struct {
	value any
	set   func(any)
	// parent is nil for an item.
	parent object
	key    string
}

func slots(value any) []slot {
	var all []slot
	switch value := value.(type) {
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			all = append(all, slot{value[key], func(v any) { value[key] = v }, value, key})
			all = append(all, slots(value[key])...)
		}
	case list:
		for i, item := range value {
			all = append(all, slot{value: item, set: func(v any) { value[i] = v }})
			all = append(all, slots(item)...)
		}
	}
	return all
}

func (s sample) slots() []slot { return append(slots(s.config), slots(s.selection)...) }

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func clone[T any](value T) (copied T) {
	if err := json.Unmarshal([]byte(encode(value)), &copied); err != nil {
		panic(err)
	}
	return copied
}

// mutate returns a copy of s with one change, or with none if the random choice does not apply.
func (g generator) mutate(s sample) sample {
	s = sample{clone(s.config), clone(s.selection)}
	all := s.slots()
	at, other, foreign := pick(g, all...), pick(g, all...), pick(g, g.sample().slots()...)
	switch draw := g.IntN(12); {
	case draw < 5:
		at.set(g.alter(at.value))
	case draw == 5:
		at.set(g.retype(at.value))
	case draw == 6:
		at.set(clone(pick(g, other, foreign).value))
	case at.parent == nil:
	case draw == 7:
		delete(at.parent, at.key)
	case draw == 8:
		delete(at.parent, at.key)
		at.parent[g.mistype(at.key)] = at.value
	case draw == 9 && other.parent != nil:
		moved := clone(at.value)
		delete(at.parent, at.key)
		other.parent[at.key] = moved
	case foreign.parent != nil:
		at.parent[foreign.key] = foreign.value
	}
	return s
}

func (g generator) alter(value any) any {
	switch value := value.(type) {
	case string:
		return g.mistype(value)
	case bool:
		return !value
	case float64:
		return pick(g, 0, 1, -value, value/10, value*10, value*1000, value+0.5, float64(g.IntN(5000)))
	case list:
		if len(value) > 0 {
			i := g.IntN(len(value))
			reversed := slices.Clone(value)
			slices.Reverse(reversed)
			return pick(g, reversed, slices.Concat(value[:i], value[i+1:]),
				append(slices.Clone(value), clone(value[i])))
		}
	}
	return pick[any](g, object{}, nil)
}

func (g generator) retype(value any) any {
	if items, isList := value.(list); isList && len(items) > 0 {
		return items[0]
	}
	var parsed any
	if text, isString := value.(string); isString && json.Unmarshal([]byte(text), &parsed) == nil {
		return parsed
	}
	return pick[any](g, list{value}, encode(value), encode(value), 1, true)
}

func (g generator) mistype(text string) string {
	if text == "" {
		return "x"
	}
	i := g.IntN(len(text))
	digit := fmt.Sprint(g.IntN(10))
	if last := strings.LastIndexAny(text[:i+1], "0123456789"); last >= 0 && g.oneIn(2) {
		return text[:last] + pick(g, digit, digit, text[last:last+1]+digit) + text[last+1:]
	}
	return pick(g,
		text[:i]+text[i+1:],
		text[:i]+text[i:i+1]+text[i:],
		text[:i]+pick(g, "_", "-", " ", "e", "s")+text[i:],
		text[:max(0, strings.LastIndexAny(text, "/.:-"))],
		text+pick(g, "/24", "s", " ", "-second-floor"),
		strings.ToUpper(text),
	)
}
