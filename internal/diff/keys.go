package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

// path is a key as the JSON report spells it, and as a spec does.
type path struct{ json, spec string }

// key quotes a name that is not a plain word, as a label's or a sysctl's is not.
func (p path) key(name string) path {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	dotted := func(parent, name string) string { return strings.TrimPrefix(parent+"."+name, ".") }
	if name == "" || strings.Trim(name, plain) != "" {
		return path{fmt.Sprintf("%s[%q]", p.json, name), dotted(p.spec, strconv.Quote(name))}
	}
	return path{dotted(p.json, name), dotted(p.spec, name)}
}

func (p path) item(i int) path {
	return path{fmt.Sprintf("%s[%d]", p.json, i), fmt.Sprintf("%s[%d]", p.spec, i)}
}

// changes lists the keys that differ below a path. An absent value is nil.
func changes(at path, before, after *source.Node) []Change {
	switch {
	case before == nil && after == nil:
		return nil
	case comparedByMember(before, after, source.Map):
		var list []Change
		was, is := byKey(before), byKey(after)
		for _, key := range allKeys(was, is) {
			list = append(list, changes(at.key(key), was[key], is[key])...)
		}
		return list
	case comparedByMember(before, after, source.List):
		return itemChanges(at, before.Elements(), after.Elements())
	case before != nil && after != nil && before.Kind == after.Kind && before.Text == after.Text:
		return nil
	case at.json == "": // an empty map comes or goes with its entry
		return nil
	}
	change := Change{Key: at.json, SpecKey: at.spec}
	if before != nil {
		change.Old = before.JSON()
	}
	if after != nil {
		change.New = after.JSON()
	}
	return []Change{change}
}

func equal(a, b *source.Node) bool { return len(changes(path{json: "value"}, a, b)) == 0 }

// comparedByMember reports whether to descend into the values. An empty one
// that comes or goes has no member to show for it, and a new list of plain
// values reads better whole.
func comparedByMember(before, after *source.Node, kind source.Kind) bool {
	if before != nil && after != nil {
		return before.Kind == kind && after.Kind == kind
	}
	only := cmp.Or(before, after)
	return only.Kind == kind && (len(only.Fields) > 0 || len(only.Items) > 0 && only.Items[0].Kind >= source.List)
}

// itemChanges sets equal items at both ends aside, so that an insertion does not show as a change to all after it.
func itemChanges(at path, before, after []*source.Node) []Change {
	start := 0
	if len(before) != len(after) {
		for start < min(len(before), len(after)) && equal(before[start], after[start]) {
			start++
		}
		for start < min(len(before), len(after)) && equal(before[len(before)-1], after[len(after)-1]) {
			before, after = before[:len(before)-1], after[:len(after)-1]
		}
	}
	item := func(items []*source.Node, i int) *source.Node {
		if i < len(items) {
			return items[i]
		}
		return nil
	}
	var list []Change
	for i := start; i < max(len(before), len(after)); i++ {
		list = append(list, changes(at.item(i), item(before, i), item(after, i))...)
	}
	return list
}

func byKey(node *source.Node) map[string]*source.Node {
	values := map[string]*source.Node{}
	for _, field := range fields(node) {
		values[field.Key] = field.Value
	}
	return values
}

// allKeys returns the keys of both maps, sorted and each once.
func allKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
