package kustomize

import (
	"cmp"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/resmap"
	kustomize "sigs.k8s.io/kustomize/api/resource"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

// A value this long is no coincidence, under whatever key it is found.
const distinctiveLength = 24

// tracer places built objects. Kustomize tells only each one's file, so a value
// is placed where that file has it, or else where a patch has it.
type tracer struct {
	root *Kustomization
	// objects are the source documents by file, and settings the kustomizations.
	objects  map[string][]*source.Node
	settings map[string]*source.Node
	// setters are the places where each text could have come from. They go
	// by trimmed text, since kustomize trims an inline patch.
	setters map[string][]setter
}

type setter struct {
	holder source.Field
	value  *source.Node
	// owner is the name of the object that the document is, or patches.
	owner  string
	isEdit bool
}

func newTracer(root *Kustomization) *tracer {
	t := &tracer{root, map[string][]*source.Node{}, map[string]*source.Node{}, map[string][]setter{}}
	for _, k := range root.all() {
		t.settings[k.file.path] = k.tree()
		for _, m := range k.resources {
			t.objects[m.path] = flatten(m.documents)
			t.index(t.objects[m.path], false)
		}
		t.index(k.file.documents, true)
		for _, m := range k.edits {
			t.index(m.documents, true)
		}
	}
	return t
}

// flatten puts the items of each list in its place.
func flatten(documents []*source.Node) []*source.Node {
	var objects []*source.Node
	for _, document := range documents {
		if items := document.Get("items"); items != nil && strings.HasSuffix(document.Get("kind").Str(), "List") {
			objects = append(objects, flatten(items.Items)...)
		} else {
			objects = append(objects, document)
		}
	}
	return objects
}

func (t *tracer) index(documents []*source.Node, isEdit bool) {
	for _, document := range documents {
		owner := name(document)
		walk(document, source.Field{}, func(holder source.Field, value *source.Node) {
			if text := strings.TrimSpace(value.Text); text != "" && isEdit || len(text) >= distinctiveLength {
				t.setters[text] = append(t.setters[text], setter{holder, value, owner, isEdit})
			}
		})
	}
}

func name(object *source.Node) string { return object.Get("metadata", "name").Str() }

func (t *tracer) traceAll(built resmap.ResMap) ([]*source.Node, error) {
	var objects []*source.Node
	for _, resource := range built.Resources() {
		object, err := t.trace(resource)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func (t *tracer) trace(resource *kustomize.Resource) (*source.Node, error) {
	text, err := resource.MarshalJSON()
	if err != nil {
		return nil, err
	}
	values, fault := parse.JSON(resource.CurId().String(), string(text))
	if fault != nil {
		return nil, fault
	}
	object, fallback := values[0], t.root.start()
	var original *source.Node
	if origin, err := resource.GetOrigin(); err == nil && origin != nil && origin.Repo == "" {
		file := Canonical(filepath.Join(Canonical(t.root.dir), cmp.Or(origin.Path, origin.ConfiguredIn)))
		original = closestDocument(object, t.objects[file])
		if settings := t.settings[file]; settings != nil {
			fallback = settings.At(map[string]string{
				"Secret": "secretGenerator", "ConfigMap": "configMapGenerator",
			}[resource.GetKind()])
		}
	}
	t.place(&source.Field{Value: object}, &source.Field{Value: original}, name(object), fallback)
	return object, nil
}

// closestDocument picks the document that an object was made from, though it may have been renamed.
func closestDocument(object *source.Node, documents []*source.Node) *source.Node {
	var best *source.Node
	bestScore := -1
	for _, document := range documents {
		score := 0
		if strings.Contains(name(object), name(document)) {
			score += 4 * len(name(document))
		}
		if document.Get("spec", "config").Str() == object.Get("spec", "config").Str() {
			score += 2
		}
		if document.Get("metadata", "namespace").Str() == object.Get("metadata", "namespace").Str() {
			score++
		}
		if score > bestScore && document.Get("kind").Str() == object.Get("kind").Str() {
			best, bestScore = document, score
		}
	}
	return best
}

// place positions a built field and all below it. original is the same field in
// the source document, and may be nil or have no value.
func (t *tracer) place(built, original *source.Field, owner string, fallback source.Position) {
	var was *source.Node
	built.Pos, built.Value.Pos = fallback, fallback
	if original != nil && original.Value != nil {
		was = original.Value
		built.Pos, built.Value.Pos = cmp.Or(original.Pos, was.Pos), was.Pos
	}
	value := built.Value
	for i := range value.Fields {
		t.place(&value.Fields[i], was.Field(value.Fields[i].Key), owner, value.Pos)
	}
	for i, item := range value.Items {
		var earlier source.Field
		if i < len(was.Elements()) {
			earlier.Value = was.Items[i]
		}
		t.place(&source.Field{Key: built.Key, Value: item}, &earlier, owner, value.Pos)
	}
	if was == nil || was.Text != value.Text {
		if found := t.setterOf(built, owner); found != nil {
			built.Pos, value.Pos = cmp.Or(found.holder.Pos, found.value.Pos), found.value.Pos
		}
	}
}

// setterOf finds who set a value. Of equally likely places the last wins, as its patch does.
func (t *tracer) setterOf(built *source.Field, owner string) *setter {
	var best *setter
	bestScore := 0
	candidates := t.setters[strings.TrimSpace(built.Value.Text)]
	for i, candidate := range candidates {
		// A JSON patch keeps what it sets under "value".
		if candidate.holder.Key != built.Key && candidate.holder.Key != "value" &&
			len(built.Value.Text) < distinctiveLength {
			continue
		}
		score := 0
		if candidate.isEdit {
			score += 2
		}
		if candidate.owner != "" && strings.Contains(owner, candidate.owner) {
			score++
		}
		if score >= bestScore {
			best, bestScore = &candidates[i], score
		}
	}
	return best
}
