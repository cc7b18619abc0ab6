package nad

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

type inputKind uint8

const (
	fileInput inputKind = iota
	stdinInput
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
}

func (f *finder) add(path string, isStdin bool) {
	if isStdin {
		f.addOnce(input{stdinInput, stdinName, true})
		return
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		f.addOnce(input{fileInput, path, true})
		return
	}
	if !f.walk(path) {
		f.findings = append(f.findings, ruleNothing.Warnf(source.Position{File: path}, "the folder holds no .yaml, .yml or .json file, so nothing was checked; is this the right path?"))
	}
}

func (f *finder) addOnce(in input) {
	if id := canonical(in.path); !f.seen[id] {
		f.seen[id] = true
		f.inputs = append(f.inputs, in)
	}
}

// walk adds the manifests in and below dir, and reports whether there are any.
func (f *finder) walk(dir string) (found bool) {
	id := canonical(dir)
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
		case err == nil && info.IsDir():
			found = !isOutput(path) && f.walk(path) || found
		case isManifestName(path) && (err != nil || info.Mode().IsRegular()):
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
	return exists(filepath.Join(dir, "Containerfile.fragment")) && exists(filepath.Join(dir, "rootfs"))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
