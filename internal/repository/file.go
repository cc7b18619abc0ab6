package repository

import (
	"io"
	"os"
	"strings"

	"github.com/netlayer/netlayer/internal/flux"
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

// file is what a first look at one showed.
type file struct {
	path           string
	named, outside bool
	showsNetworks  bool
	// hasActions says that it holds the {{ of a template.
	hasActions bool
	// isEdit says that a kustomization changes objects by it.
	isEdit, namesPostBuild bool
	// skipped says that it is excluded, unreadable, or a chart's template.
	skipped bool
	// listed says that a kustomization refers to it, and planned that a step reads it.
	listed, planned bool
}

func (r *Repository) fileAt(path string) *file {
	return r.fileWith(path, func(f *file) {
		if f.skipped = !f.named && r.options.IsExcluded(path); !f.skipped {
			r.scan(f)
		}
	})
}

func (r *Repository) fileWith(path string, firstLook func(*file)) *file {
	id := kustomize.Canonical(path)
	if r.files[id] == nil {
		r.files[id] = &file{path: path, named: r.named[id], outside: r.inContext}
		firstLook(r.files[id])
	}
	return r.files[id]
}

func (r *Repository) scan(f *file) {
	text, findings := readText(f.path)
	if len(findings) > 0 {
		// The step of any other reports the fault, as an error.
		f.showsNetworks = startShowsNetworks(f.path)
		if f.skipped = !f.showsNetworks && !f.named; f.skipped {
			r.reportUnread(findings, false)
		}
		return
	}
	f.showsNetworks, f.hasActions = textShowsNetworks(f.path, text), strings.Contains(text, "{{")
	r.HasPolicies = r.HasPolicies || f.showsNetworks && strings.Contains(text, "NetworkPolicy")
	if strings.Contains(text, "ConfigMap") || strings.Contains(text, "Secret") {
		r.valueFiles = append(r.valueFiles, f)
	}
	r.needsContext = r.needsContext ||
		f.showsNetworks && (strings.Contains(text, "${") || strings.Contains(text, "netAttachDefName"))
	mentions := strings.Count(text, "postBuild")
	f.namesPostBuild = mentions > 0
	if strings.Contains(text, flux.Group) {
		for document, err := range parse.Documents(f.path, text) {
			if k := flux.Read(document); err == nil && k != nil && k.Path != "" {
				r.kustomizations = append(r.kustomizations, k)
				if k.PostBuild != nil {
					mentions--
				}
			}
		}
	}
	r.patchesPostBuild = r.patchesPostBuild || mentions > 0
}

func readText(path string) (string, source.Findings) {
	text, findings := new(source.Files).Read(path)
	return string(text), findings
}

// startShowsNetworks is for a file that is too large, or in another encoding.
func startShowsNetworks(path string) bool {
	opened, err := os.Open(path)
	if err != nil {
		return false
	}
	defer opened.Close()
	start, _ := io.ReadAll(io.LimitReader(opened, 1<<20)) // The fault is reported either way.
	return hasSign(strings.ReplaceAll(string(start), "\x00", ""))
}
