package project

import (
	"slices"

	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/nad"
)

// tally counts what a check has looked at. A file counts once, and an object once for each way in which it is applied.
type tally struct {
	report *Report
	// files are those of the specs.
	files fileSet
}

func (t tally) addSpec(path string, set *nad.Set) {
	for _, file := range append([]string{path}, set.Files...) {
		t.files[kustomize.Canonical(file)] = true
	}
	t.report.Specs++
	t.report.Files = len(t.files)
	t.report.Networks += len(set.Networks)
	t.report.Workloads += check.Workloads(set)
}

// addPaths comes last, and counts only what no spec has.
func (t tally) addPaths(set *nad.Set, baked fileSet) {
	unbaked := func(object nad.Object) bool { return !baked.has(object.Tree.Pos.File) }
	for _, network := range set.Networks {
		if unbaked(network.Object) {
			t.report.Networks++
		}
	}
	for i, object := range set.Others {
		if unbaked(object) {
			t.report.Workloads += check.Workloads(&nad.Set{Others: set.Others[i : i+1]})
		}
	}
	t.report.Files += len(slices.DeleteFunc(set.Files, t.files.has))
	t.report.PassedOver += len(slices.DeleteFunc(set.PassedOver, t.files.has))
}
