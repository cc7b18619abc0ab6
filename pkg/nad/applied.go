package nad

import (
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/flux"
	"github.com/netlayer/netlayer/internal/repository"
	"github.com/netlayer/netlayer/pkg/source"
)

// readApplied reads a document as the cluster gets it, as far as that can be told.
func (r *reader) readApplied(document *source.Node) {
	step := r.step
	if r.baking || step.Named && step.Overlay == "" {
		r.readDocument(document)
		return
	}
	if isPlainList(document) {
		r.documents++
		for _, item := range document.Get("items").Items {
			r.readApplied(item)
		}
		return
	}
	isUnrelated := !step.Named && !repository.ShowsNetworks(document)
	if isUnrelated && r.OnlyNetworks {
		return
	}
	if !step.Named {
		if document = asApplied(document); document == nil {
			return
		}
	}
	document = inNamespace(document, step.Namespace)
	r.doubt = Doubt{Placeholders: !step.Named, Draft: step.Draft || isUnrelated}
	if r.fluxFills = step.Values != nil && !flux.IsExempt(document); r.fluxFills {
		var uses []flux.Use
		document, uses = step.Values.Fill(document)
		r.doubt.Placeholders = true
		for _, use := range uses {
			r.doubt.Filled = append(r.doubt.Filled, Variable{r.strings.At(use.In, use.Offset), use.From, use.IsGuess})
		}
	}
	if r.OnlyNetworks && !step.Named {
		document = r.trimmed(document, nil)
	}
	before := len(r.findings)
	r.readDocument(document)
	for i := before; i < len(r.findings); i++ {
		if r.doubt.Draft {
			r.findings[i].Severity = source.Warning
		}
		for _, variable := range r.doubt.Filled {
			variable.Apply(&r.findings[i])
		}
	}
	r.doubt, r.fluxFills = Doubt{}, false
}

// isPlainList is true of a List whose items each say what they are, and so are applied one by one.
// readObject takes any other list, and reports its faults.
func isPlainList(document *source.Node) bool {
	items := document.Get("items")
	return document.Get("kind").Str() == "List" && items != nil && items.Kind == source.List &&
		!slices.ContainsFunc(items.Items, func(item *source.Node) bool { return item.Get("apiVersion") == nil })
}

// inNamespace does what a kustomization's namespace does to any object that the check looks at.
func inNamespace(object, namespace *source.Node) *source.Node {
	metadata := object.Field("metadata")
	if namespace == nil || metadata == nil || metadata.Value.Kind != source.Map ||
		object.Get("kind").Str() == device.KindNamespace {
		return object
	}
	return withField(object, "metadata", withField(metadata.Value, "namespace", namespace))
}

// asApplied takes from a document that was found what never reaches a cluster as it is. A patch gives nil.
func asApplied(document *source.Node) *source.Node {
	if document.Get("$patch") != nil {
		return nil
	}
	if document.Get("sops") != nil {
		isSOPS := func(f source.Field) bool { return f.Key == "sops" }
		document = mapAt(document.Pos, slices.DeleteFunc(slices.Clone(document.Fields), isSOPS)...)
	}
	// YAML takes {name} for a set of keys, and [[ name ]] for a list.
	for _, key := range []string{"name", "namespace"} {
		if value := document.Get("metadata", key); value != nil && len(value.Fields)+len(value.Items) == 1 &&
			(len(value.Items) == 1 && value.Items[0].Kind == source.List || isBareKey(value)) {
			blank := &source.Node{Kind: source.String, Text: "<" + key + ">", Pos: value.Pos}
			document = withField(document, "metadata", withField(document.Get("metadata"), key, blank))
		}
	}
	return document
}

func isBareKey(value *source.Node) bool {
	return len(value.Fields) == 1 && value.Fields[0].Value.Kind == source.Null
}
