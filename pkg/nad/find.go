package nad

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/kustomize"
	"github.com/netlayer/netlayer/internal/repository"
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
	// named is set for what the user named, as against what was found in a directory.
	named bool
}

// finder turns a spec's manifests into inputs, each once. Nothing of them may go missing unseen.
type finder struct {
	*reader
	inputs []input
	seen   map[string]bool
}

func (f *finder) add(path string) {
	switch info, err := os.Stat(path); {
	case err == nil && info.Mode().IsRegular() && kustomize.IsFile(path):
		f.addOnce(input{overlayInput, fsutil.Beside(path, "."), true})
	case err != nil || !info.IsDir():
		f.addOnce(input{fileInput, path, true})
	case kustomize.FileIn(fsutil.CleanPath(path)) != "":
		f.addOnce(input{overlayInput, fsutil.CleanPath(path), true})
	case !f.walk(fsutil.CleanPath(path)):
		f.reportEmptyDirectory(path)
	}
}

func (f *finder) addOnce(in input) {
	if id := kustomize.Canonical(in.path); !f.seen[id] {
		f.seen[id] = true
		f.inputs = append(f.inputs, in)
	}
}

// walk adds the manifests in and below dir, and reports whether there are any.
// A kustomization says itself which of the files below it count.
func (f *finder) walk(dir string) (found bool) {
	id := kustomize.Canonical(dir) + string(filepath.Separator)
	if f.seen[id] {
		return true
	}
	f.seen[id] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		f.report(source.Unreadable(dir, err)...)
		return true
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case isHidden(entry):
		case err == nil && info.IsDir() && kustomize.FileIn(path) != "":
			f.addOnce(input{overlayInput, path, false})
			found = true
		case err == nil && info.IsDir() && isEmptyDir(path):
			f.report(ruleNothing.Warnf(source.Position{File: path},
				"the directory is empty, so the image gets nothing from it; "+
					"fill it, as with git submodule update --init, or remove it"))
		case err == nil && info.IsDir():
			found = !fsutil.IsOutput(path) && f.walk(path) || found
		case repository.IsManifestName(path) && (err != nil || info.Mode().IsRegular()):
			f.addOnce(input{fileInput, path, false})
			found = true
		case err != nil:
			f.report(unreadableEntry(path, err)...)
		case repository.IsManifestName(path):
			f.report(ruleLeftOut.Warnf(source.Position{File: path},
				"this is not a plain file, so it is left out of the image; save its content in one"))
		case isUnrenderedTemplate(path):
			f.report(ruleTemplate.Warnf(source.Position{File: path},
				"this is a template with no rendered file beside it, so the image gets nothing from it; "+
					"render it first, or move it out of the manifests"))
		}
	}
	return found
}

// unreadableEntry reports an entry that may have been a directory of manifests.
func unreadableEntry(path string, err error) source.Findings {
	target, linkErr := os.Readlink(path)
	if linkErr != nil || !errors.Is(err, fs.ErrNotExist) {
		return source.Unreadable(path, err)
	}
	finding := ruleMissing.Errorf(source.Position{File: path},
		"this is a link to %q, which does not exist, so any manifests there would be missing from the image; "+
			"restore it, or remove the link", target)
	// A name like README.md is hardly a directory's.
	if filepath.Ext(path) != "" {
		finding.Severity = source.Warning
	}
	return source.Findings{finding}
}

func isHidden(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

func isEmptyDir(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && !fsutil.IsOutput(dir) && len(slices.DeleteFunc(entries, isHidden)) == 0
}

// isUnrenderedTemplate recognises a lan.yaml.j2 that has no lan.yaml.
func isUnrenderedTemplate(path string) bool {
	extension := filepath.Ext(path)
	rendered := strings.TrimSuffix(path, extension)
	if !repository.IsManifestName(rendered) ||
		!slices.Contains([]string{".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".gotmpl", ".template", ".erb", ".in"},
			strings.ToLower(extension)) {
		return false
	}
	_, err := os.Lstat(rendered)
	return err != nil
}
