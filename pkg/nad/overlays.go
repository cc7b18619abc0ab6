package nad

import (
	"context"
	"maps"

	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

// surveyOverlays learns what the kustomizations use, so that a base or a patch
// is not also read on its own.
func (r *reader) surveyOverlays(inputs []input) *kustomize.Builder {
	builder := &kustomize.Builder{
		Files: r.files, AllowRemote: r.AllowRemote,
		Malformed: func(err *parse.Error) { r.report(r.syntaxFinding(err)) },
		Report:    r.report,
	}
	for _, in := range inputs {
		if in.kind == overlayInput {
			builder.Survey(in.path)
		}
	}
	return builder
}

func (r *reader) readOverlay(ctx context.Context, builder *kustomize.Builder, in input) {
	kustomization := builder.Survey(in.path)
	if !in.named && (builder.Uses(in.path) || kustomization.IsComponent()) {
		return
	}
	objects, ok := builder.Build(ctx, kustomization)
	if ok {
		for _, file := range kustomization.Manifests() {
			r.checked[file] = true
		}
		for _, file := range kustomization.EmptyFiles() {
			r.reportEmptyFile(file)
		}
		for _, file := range kustomization.EmptyParts() {
			r.report(ruleNothing.Warnf(source.Position{File: file},
				"the kustomization builds no object, so the image gets nothing from it; "+
					"list the files under resources, or stop including it"))
		}
	}
	if ok && len(objects) == 0 {
		r.reportEmptyBuild(in.path)
	}
	r.step.Overlay = in.path
	for _, object := range objects {
		r.readDocument(object)
	}
	r.step.Overlay = ""
}

func (r *reader) reportEmptyBuild(dir string) {
	r.report(ruleNothing.Warnf(source.Position{File: kustomize.FileIn(dir)},
		"the kustomization builds no object, so nothing was checked; list the files under resources"))
}

// isFirstBuild reports whether an object is new to the image. Overlays that
// share a base each give its objects, and an image can hold only one of each.
func (r *reader) isFirstBuild(object Network) bool {
	if r.step.Overlay == "" || !r.baking {
		return true
	}
	key := object.Kind + " " + object.ID()
	first, repeated := r.built[key]
	if !repeated {
		r.built[key] = object
		return true
	}
	if first.Config != object.Config || !maps.Equal(first.Labels, object.Labels) ||
		!maps.Equal(first.Annotations, object.Annotations) {
		r.report(ruleOverlays.Errorf(object.Tree.At("metadata", "name"),
			"the kustomizations %s and %s build %s %q differently, and an image can hold only one; "+
				"name one of them in manifests", first.Overlay, object.Overlay, object.Kind, object.Name))
	}
	return false
}
