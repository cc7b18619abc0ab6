package fleet

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// instance is the spec and the NADs as if the user had written the values in, each at the place of its ${name}.
// A value that is missing or of the wrong type is null.
func (f *Fleet) instance(values site.Values) (*spec.Spec, *nad.Set) {
	s := *f.spec
	s.Tree = &source.Node{Kind: source.Map, Pos: f.spec.Tree.Pos, Fields: slices.Clone(f.spec.Tree.Fields)}
	s.Uplinks = fillTables(f, s.Tree.Field("uplinks"), s.Uplinks, values)
	s.Bridges = fillTables(f, s.Tree.Field("bridges"), s.Bridges, values)
	s.SRIOV = fillTables(f, s.Tree.Field("sriov"), s.SRIOV, values)

	set := &nad.Set{
		Networks: slices.Clone(f.set.Networks), Namespaces: slices.Clone(f.set.Namespaces), Others: f.set.Others,
	}
	for i := range set.Namespaces {
		f.fillMetadata(&set.Namespaces[i], f.metadata[&f.set.Namespaces[i]], values)
	}
	for i := range set.Networks {
		n := &set.Networks[i]
		f.fillMetadata(&n.Object, f.metadata[&f.set.Networks[i].Object], values)
		if config := f.fill(n.ConfigTree, values); config != n.ConfigTree {
			n.ConfigTree, n.Config = config, string(config.JSON())
		}
	}
	if f.workloads != nil {
		set.Others = slices.Clone(set.Others)
	}
	for _, i := range f.workloads {
		object := &set.Others[i]
		object.Tree = f.fill(object.Tree, values)
		object.Name = object.Tree.Get("metadata", "name").Str()
		object.Namespace = object.Tree.Get("metadata", "namespace").Str()
	}
	return &s, set
}

// findInWorkloads lets the pods that are checked follow a network whose name or namespace holds a value. They are not
// baked, so their slots are not the template's, and they bring no value into use.
func (f *Fleet) findInWorkloads() {
	inUse := func(name string) bool { return f.names[site.Key(name)] != "" }
	var find func(*source.Node)
	find = func(node *source.Node) {
		if site.NamesIn(node.Text, inUse) != nil {
			f.slots[node] = &site.Slot{Text: site.Expand(node.Text, func(name string) (string, bool) {
				return "${" + f.names[site.Key(name)] + "}", inUse(name)
			})}
		}
		for _, item := range node.Items {
			find(item)
		}
		for _, field := range node.Fields {
			find(field.Value)
		}
	}
	for i, object := range f.set.Others {
		// An alias can give two objects one node, so the count of slots would not tell.
		if find(object.Tree); f.fill(object.Tree, nil) != object.Tree {
			f.workloads = append(f.workloads, i)
		}
	}
}

// withoutWaiting leaves in an instance only what a device would set up.
func withoutWaiting(s *spec.Spec, set *nad.Set, setup *site.Setup) {
	up := map[string]bool{}
	for _, object := range setup.Objects.Items {
		up[object.ID()] = true
	}
	set.Networks = slices.DeleteFunc(set.Networks, func(n nad.Network) bool { return !up[n.ID()] })
	set.Namespaces = slices.DeleteFunc(set.Namespaces, func(o nad.Object) bool { return !up["/"+o.Name] })
	// Their pods are meant to wait.
	set.Others = nil

	uplinks, bridges := map[string]spec.Uplink{}, map[string]spec.Bridge{}
	for _, u := range setup.Uplinks {
		uplinks[u.Name] = s.Uplinks[u.Name]
		for _, b := range u.Bridges {
			bridges[b.Name] = s.Bridges[b.Name]
		}
	}
	pools := map[string]spec.Pool{}
	for _, pool := range setup.Pools {
		pools[pool.Name] = s.SRIOV[pool.Name]
	}
	s.Uplinks, s.Bridges, s.SRIOV = uplinks, bridges, pools
}

// fillTables also puts the filled tree into written, which is nil if the spec has no such tables.
func fillTables[T spec.Uplink | spec.Bridge | spec.Pool](
	f *Fleet, written *source.Field, decoded map[string]T, values site.Values,
) map[string]T {
	if written == nil {
		return decoded
	}
	before := written.Value
	written.Value, decoded = f.fill(before, values), maps.Clone(decoded)
	for i, field := range written.Value.Fields {
		if field.Value != before.Fields[i].Value {
			var table T
			_ = json.Unmarshal(field.Value.JSON(), &table) // spec.Load has reported a key of the wrong type.
			decoded[field.Key] = table
		}
	}
	return decoded
}

func (f *Fleet) fillMetadata(object *nad.Object, written *source.Node, values site.Values) {
	if filled := f.fill(written, values); filled != written {
		var m device.Metadata
		_ = json.Unmarshal(filled.JSON(), &m) // It has only strings.
		object.Name, object.Namespace, object.Labels, object.Annotations = m.Name, m.Namespace, m.Labels, m.Annotations
	}
}

// fill returns the node itself if there is no slot in it, and else a copy.
func (f *Fleet) fill(node *source.Node, values site.Values) *source.Node {
	if node == nil {
		return nil
	}
	if slot := f.slots[node]; slot != nil {
		return filledSlot(slot, node.Pos, values)
	}
	filled := node
	own := func() {
		if filled == node {
			filled = &source.Node{
				Kind: node.Kind, Pos: node.Pos, Items: slices.Clone(node.Items), Fields: slices.Clone(node.Fields),
			}
		}
	}
	for i, item := range node.Items {
		if changed := f.fill(item, values); changed != item {
			own()
			filled.Items[i] = changed
		}
	}
	for i, field := range node.Fields {
		if changed := f.fill(field.Value, values); changed != field.Value {
			own()
			filled.Fields[i].Value = changed
		}
	}
	return filled
}

func filledSlot(slot *site.Slot, pos source.Position, values site.Values) *source.Node {
	node := &source.Node{Pos: pos}
	switch text, err := slot.JSON(values); {
	case err != nil || slot.Missing(values) != nil:
	case text == "true" || text == "false":
		node.Kind, node.Text = source.Bool, text
	case text[0] == '"':
		node.Kind = source.String
		_ = json.Unmarshal([]byte(text), &node.Text) // It was just encoded.
	default:
		node.Kind, node.Text = source.Number, text
	}
	return node
}
