package fleet

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// compile makes the template. It is sorted, so that moving a NAD between files changes nothing on a device.
func (f *Fleet) compile() {
	t := &site.Template{
		Uplinks: map[string]site.Document{}, Bridges: map[string]site.Document{}, Pools: map[string]site.Document{},
	}
	f.Template = t
	for _, i := range sortedIndexes(f.set.Namespaces, func(o nad.Object) string { return o.Name }) {
		t.Namespaces = append(t.Namespaces, f.compileMetadata(&f.set.Namespaces[i]))
	}
	for _, i := range sortedIndexes(f.set.Networks, nad.Network.ID) {
		t.Networks = append(t.Networks, f.compileNetwork(&f.set.Networks[i]))
	}
	for _, name := range slices.Sorted(maps.Keys(f.spec.Uplinks)) {
		t.Uplinks[name] = compileTable(f, "uplinks", name, f.spec.Uplinks[name])
	}
	for _, name := range slices.Sorted(maps.Keys(f.spec.Bridges)) {
		t.Bridges[name] = compileTable(f, "bridges", name, f.spec.Bridges[name])
	}
	for _, name := range slices.Sorted(maps.Keys(f.spec.SRIOV)) {
		t.Pools[name] = compileTable(f, "sriov", name, f.spec.SRIOV[name])
	}
	t.Names, t.Defaults = slices.Sorted(maps.Values(f.names)), site.Values{}
	for key, name := range f.names {
		if field := f.defaults[key]; field != nil {
			t.Defaults[name] = string(f.spec.Values[field.Key])
		}
	}
}

func sortedIndexes[T nad.Object | nad.Network](objects []T, id func(T) string) []int {
	ids, indexes := make([]string, len(objects)), make([]int, len(objects))
	for i, object := range objects {
		ids[i], indexes[i] = id(object), i
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(ids[a], ids[b]) })
	return indexes
}

func (f *Fleet) compileNetwork(n *nad.Network) site.Network {
	compiled := site.Network{
		Metadata: f.compileMetadata(&n.Object),
		ID:       f.respell(n.ID()),
		Required: site.Document{{JSON: strconv.FormatBool(n.Required)}},
		// With no slot, the user's own text is baked.
		Config: site.Document{{JSON: n.Config}},
	}
	if required := f.requiredOf(n); required != nil {
		f.addSlot(required, "required", site.Form{Type: site.Boolean})
		compiled.Required = f.document(required)
	}
	if n.ConfigTree != nil && f.spec.HasValues() {
		before := len(f.places)
		if f.findInConfig(n.ConfigTree); len(f.places) > before {
			compiled.Config = f.document(n.ConfigTree)
		}
	}
	return compiled
}

// requiredOf is a [[network]]'s required key, if a value decides it.
func (f *Fleet) requiredOf(n *nad.Network) *source.Node {
	if n.Required || !f.spec.HasValues() {
		return nil
	}
	for _, table := range f.spec.Networks {
		if required := table.Tree.Get("required"); table.Tree.At() == n.Tree.At() && f.holdsValue(required) {
			return required
		}
	}
	return nil
}

func (f *Fleet) compileMetadata(object *nad.Object) site.Document {
	text := func(content string, keys ...string) source.Field {
		pos := object.Tree.At(append([]string{"metadata"}, keys...)...)
		return source.Field{
			Key: keys[len(keys)-1], Pos: pos, Value: &source.Node{Kind: source.String, Text: content, Pos: pos},
		}
	}
	entries := func(key string, written map[string]string) source.Field {
		field := source.Field{Key: key, Value: &source.Node{Kind: source.Map}}
		for _, name := range slices.Sorted(maps.Keys(written)) {
			field.Value.Fields = append(field.Value.Fields, text(written[name], key, name))
		}
		return field
	}
	metadata := &source.Node{Kind: source.Map, Fields: []source.Field{
		text(object.Name, "name"), text(object.Namespace, "namespace"),
		entries("labels", object.Labels), entries("annotations", object.Annotations),
	}}
	f.metadata[object] = metadata
	f.eachValue(metadata, nil, func(node *source.Node, path []string) {
		key, form := strings.Join(path, "."), metadataForms[path[0]]
		if key == "annotations."+device.DefaultRouteAnnotation {
			form.Choices = []string{device.DefaultRouteNever}
		}
		f.addSlot(node, key, form)
	})
	return f.document(metadata)
}

func compileTable[T spec.Uplink | spec.Bridge | spec.Pool](f *Fleet, kind, name string, decoded T) site.Document {
	tree, before := f.spec.Tree.Get(kind, name), len(f.places)
	f.eachValue(tree, nil, func(node *source.Node, path []string) {
		key := strings.Join(path, ".")
		f.addSlot(node, kind+"."+name+"."+key, f.hostForm(key))
		f.places[len(f.places)-1].unchecked = choicesOf(key) != nil
	})
	if len(f.places) > before {
		return f.document(tree)
	}
	text, _ := json.Marshal(decoded) // It has only strings and numbers.
	return site.Document{{JSON: string(text)}}
}

// eachValue visits the nodes that hold a value, with the keys that lead to them. It refuses a value in a key.
func (f *Fleet) eachValue(node *source.Node, path []string, visit func(*source.Node, []string)) {
	if node == nil || !f.spec.HasValues() {
		return
	}
	f.checkUndeclared(node)
	f.checkDollars(node)
	if f.holdsValue(node) {
		visit(node, path)
	}
	for _, item := range node.Items {
		f.eachValue(item, path, visit)
	}
	for _, field := range node.Fields {
		f.refuseInKey(field)
		f.eachValue(field.Value, append(path, field.Key), visit)
	}
}

func (f *Fleet) holdsValue(node *source.Node) bool {
	return node != nil && site.NamesIn(node.Text, f.spec.Declares) != nil
}

func (f *Fleet) addSlot(node *source.Node, key string, form site.Form) {
	slot := &site.Slot{Key: key, Text: f.respell(node.Text), Form: form}
	for _, spelling := range site.NamesIn(node.Text, f.spec.Declares) {
		slot.Names = append(slot.Names, f.nameOf(spelling))
	}
	f.slots[node], f.places = slot, append(f.places, place{Slot: slot, pos: node.Pos})
}

// nameOf picks one spelling for each value, and never the header's, which a spreadsheet may change.
func (f *Fleet) nameOf(spelling string) string {
	key := site.Key(spelling)
	switch _, picked := f.names[key]; {
	case picked:
	case key == site.NameValue:
		f.names[key] = key
	case f.defaults[key] != nil:
		f.names[key] = f.defaults[key].Key
	default:
		f.names[key] = strings.TrimSpace(spelling)
	}
	return f.names[key]
}

func (f *Fleet) respell(text string) string {
	return site.Expand(text, func(spelling string) (string, bool) {
		if !f.spec.Declares(spelling) {
			return "", false
		}
		return "${" + f.nameOf(spelling) + "}", true
	})
}

// document writes a node as JSON, in pieces around its slots.
func (f *Fleet) document(node *source.Node) site.Document {
	var document site.Document
	var text []byte
	var write func(*source.Node)
	separate := func(i int) {
		if i > 0 {
			text = append(text, ',')
		}
	}
	write = func(node *source.Node) {
		switch {
		case f.slots[node] != nil:
			document, text = append(document, site.Piece{JSON: string(text), Slot: f.slots[node]}), text[:0]
		case node.Kind == source.List:
			text = append(text, '[')
			for i, item := range node.Items {
				separate(i)
				write(item)
			}
			text = append(text, ']')
		case node.Kind == source.Map:
			text = append(text, '{')
			for i, field := range node.Fields {
				separate(i)
				write(&source.Node{Kind: source.String, Text: field.Key})
				text = append(text, ':')
				write(field.Value)
			}
			text = append(text, '}')
		default:
			text = append(text, node.JSON()...)
		}
	}
	write(node)
	return append(document, site.Piece{JSON: string(text)})
}
