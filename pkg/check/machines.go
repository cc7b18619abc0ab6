package check

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/repository"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleMachine = source.Rule{
		Name: "machine-invalid",
		Doc: "KubeVirt refuses a virtual machine's networks or interfaces, or cannot start it. " +
			"Errors hold from 1.1 to 1.9.",
	}

	machineRules = []source.Rule{ruleMachine}
)

// machine is the spec of a KubeVirt virtual machine instance, or of a template for some.
type machine struct {
	pod
	spec                 entry
	networks, interfaces []entry
	// whole says that this is not a patch or a part, so that what is not written is really missing.
	whole bool
	// inside says that another object holds the machine, and may give it any namespace.
	inside bool
	// hasPreference says that a preference may give the pod network's interface its binding.
	hasPreference bool
}

// entry reads a set of keys as the API server does: case counts, and null is the same as absent.
type entry struct{ *source.Node }

func (e entry) value(keys ...string) *source.Node {
	if value := e.Get(keys...); value != nil && value.Kind != source.Null {
		return value
	}
	return nil
}

func (e entry) has(keys ...string) bool { return e.value(keys...) != nil }

// text is empty for a value that is yet to be filled in.
func (e entry) text(keys ...string) string {
	if value := e.value(keys...); !isUnfilled(value) {
		return value.Str()
	}
	return ""
}

func (e entry) lacks(keys ...string) bool { return isUnset(e.Get(keys...)) }

func (e entry) number(keys ...string) (int64, bool) {
	if value := e.value(keys...); value != nil && value.Kind == source.Number {
		return wholeNumber(value)
	}
	return 0, false
}

func (e entry) isTrue(keys ...string) bool {
	value := e.value(keys...)
	return value != nil && (value.Kind == source.Bool && value.Text == "true" || slices.Contains(oldTrue, value.Str()))
}

// kubectl reads YAML 1.1, in which these are true and false.
var (
	oldTrue  = strings.Fields("y Y yes Yes YES on On ON")
	oldFalse = strings.Fields("n N no No NO off Off OFF")
)

// keysOf returns those of the keys that are set, in the order in which they are written.
func (e entry) keysOf(keys ...string) (fields []*source.Field) {
	for _, key := range keys {
		if e.has(key) {
			fields = append(fields, e.Field(key))
		}
	}
	slices.SortFunc(fields, func(a, b *source.Field) int { return a.Pos.Compare(b.Pos) })
	return fields
}

func (e entry) list(keys ...string) (entries []entry) {
	for _, item := range e.Get(keys...).Elements() {
		if item.Kind == source.Map && !isUnfilled(item) {
			entries = append(entries, entry{item})
		}
	}
	return entries
}

// isUnfilled reports whether a template, a variable or a patch's directive stands in the place of a value.
func isUnfilled(value *source.Node) bool {
	isMark := func(text string) bool { return parse.HasGap(text) || strings.Contains(text, "<") }
	return value != nil &&
		(isMark(value.Str()) || slices.ContainsFunc(value.Fields, func(f source.Field) bool { return isMark(f.Key) }))
}

func checkMachines(c *checker) {
	for i := range c.set.Others {
		for _, m := range findMachines(&c.set.Others[i]) {
			c.checkAdmission(m)
			c.checkMachineNetworks(m)
		}
	}
}

// findMachines looks at any depth, as a Template, a Policy or a chart's values may hold one.
func findMachines(object *nad.Object) (machines []machine) {
	var walk func(owner *nad.Object, node *source.Node)
	walk = func(owner *nad.Object, node *source.Node) {
		if len(node.Fields) == 0 {
			for _, item := range node.Items {
				walk(owner, item)
			}
			return
		}
		if repository.IsTurnedOff(node) {
			return
		}
		e := entry{node}
		if version := e.Get("apiVersion").Str(); node != object.Tree && version != "" && e.has("kind") {
			owner = &nad.Object{
				APIVersion: version, Kind: e.text("kind"), Namespace: e.Get("metadata", "namespace").Str(),
				Name: e.text("metadata", "name"), Tree: node, Overlay: object.Overlay,
			}
		}
		if (pod{object: owner}).isMachine() && (e.has("networks") || e.has("domain", "devices")) {
			machines = append(machines, newMachine(owner, e, owner != object || isEmbedded(object)))
		}
		for _, field := range node.Fields {
			if field.Key != "metadata" && field.Key != "validate" && !slices.Contains(describingKeys, field.Key) {
				walk(owner, field.Value)
			}
		}
	}
	walk(object, object.Tree)
	return machines
}

// asksForNAD reports whether one of the networks is a NAD.
func (m machine) asksForNAD() bool {
	return slices.ContainsFunc(m.networks, func(network entry) bool { return !network.lacks("multus", "networkName") })
}

func newMachine(owner *nad.Object, spec entry, inside bool) machine {
	top := entry{owner.Tree.Get("spec")}
	m := machine{
		pod: pod{object: owner}, spec: spec, inside: inside,
		networks: spec.list("networks"), interfaces: spec.list("domain", "devices", "interfaces"),
	}
	// parent holds the template, and is the spec of a VirtualMachine or of a replica set.
	parent := top
	if owner.Kind == "VirtualMachinePool" {
		parent = entry{top.Get("virtualMachineTemplate", "spec")}
	}
	m.hasPreference = parent.has("preference")
	isInstance := owner.Kind == "VirtualMachineInstance" && spec == top
	if !isInstance && spec.Node != parent.Get("template", "spec") ||
		!isReadable(spec.value("networks"), m.networks) ||
		!isReadable(spec.value("domain", "devices", "interfaces"), m.interfaces) {
		return m
	}
	// A patch leaves out what KubeVirt requires. But it replaces a list whole, as a Policy does not.
	runs := isInstance || parent.has("runStrategy") || parent.has("running") || top.has("selector")
	hasMemory := spec.has("domain", "memory") || spec.has("domain", "resources") || parent.has("instancetype")
	hasRequired := runs && hasMemory && spec.has("domain", "devices")
	m.whole = hasRequired || !inside && len(m.networks) > 0 && len(m.interfaces) > 0
	return m
}

func isReadable(list *source.Node, entries []entry) bool {
	return list == nil || list.Kind == source.List && len(list.Items) == len(entries)
}
