package nad

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/outdir"
	"github.com/netlayer/netlayer/internal/overlay"
	"github.com/netlayer/netlayer/pkg/source"
)

type inputKind uint8

const (
	fileInput inputKind = iota
	stdinInput
	overlayInput
)

// input is one thing to read.
type input struct {
	kind inputKind
	path string
	// named is set for what the user named, as against what was found in a folder.
	named bool
}

// finder turns the user's paths into inputs, each once.
type finder struct {
	inputs   []input
	findings source.Findings
	seen     map[string]bool
	// nested also looks for kustomizations below one that was found. Flux keeps
	// them so, with nothing that lists them. They are worth checking, but not baking.
	nested bool
}

func (f *finder) add(path string, isStdin bool) {
	if isStdin {
		f.addOnce(input{stdinInput, stdinName, true})
		return
	}
	switch info, err := os.Stat(path); {
	case err == nil && info.Mode().IsRegular() && overlay.IsFile(path):
		f.addOnce(input{overlayInput, filepath.Dir(path), true})
	case err != nil || !info.IsDir():
		f.addOnce(input{fileInput, path, true})
	case overlay.FileIn(path) != "":
		f.addOnce(input{overlayInput, filepath.Clean(path), true})
	case !f.walk(path, true):
		f.findings = append(f.findings, ruleNothing.Warnf(source.Position{File: path}, "the folder holds no .yaml, .yml or .json file, so nothing was checked; is this the right path?"))
	}
}

func (f *finder) addOnce(in input) {
	if id := overlay.Canonical(in.path); !f.seen[id] {
		f.seen[id] = true
		f.inputs = append(f.inputs, in)
	}
}

// walk adds the manifests in and below dir, and reports whether there are any.
// Below a kustomization, which says itself which files count, loose is false.
func (f *finder) walk(dir string, loose bool) (found bool) {
	id := overlay.Canonical(dir) + string(filepath.Separator)
	if f.seen[id] {
		return true
	}
	f.seen[id] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		f.findings = append(f.findings, source.Unreadable(dir, err)...)
		return true
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case err == nil && info.IsDir() && overlay.FileIn(path) != "":
			f.addOnce(input{overlayInput, path, false})
			found = true
			if f.nested {
				f.walk(path, false)
			}
		case err == nil && info.IsDir():
			found = !isOutput(path) && f.walk(path, loose) || found
		case loose && isManifestName(path) && (err != nil || info.Mode().IsRegular()):
			f.addOnce(input{fileInput, path, false})
			found = true
		}
	}
	return found
}

func isManifestName(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// isOutput recognises a folder that netlayer build wrote, whose NADs are copies.
func isOutput(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, outdir.Marker))
	return err == nil
}
