package spec

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/pkg/source"
)

// Load reads the spec at path, and those that it extends. It returns as much of the
// spec as is sound, so that one run can find every fault, and nil if a file is not TOML.
func Load(files *source.Files, path string) (*Spec, source.Findings) {
	chain := &extendsChain{files: files}
	tree, findings := chain.read(path)
	if tree == nil {
		if cure := wrongPathCure(path); cure != "" && len(findings) == 1 && findings[0].File == path {
			findings[0].Message += "; " + cure
		}
		return nil, findings
	}
	s := &Spec{File: path, Tree: tree}
	decoding := decode("", tree, reflect.ValueOf(s).Elem())
	s.fillDefaults()
	s.dropInheritedNamespaces(chain)
	findings = append(findings, s.readSites(files)...)
	findings = append(findings, s.refuseValuesInHost(s.allowValues(decoding))...)
	for i, n := range s.Networks {
		s.Networks[i].Overrides = tree.Get("manifests") != nil &&
			chain.extends(n.Tree.Pos.File, tree.At("manifests").File)
	}
	return s, append(findings, s.validate()...)
}

// wrongPathCure says what to do if path is not that of a spec at all.
func wrongPathCure(path string) string {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "name your spec with -f, or write one with netlayer init"
	case err == nil && info.IsDir():
		return "name the spec itself, such as " + filepath.Join(path, DefaultFile)
	case slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)):
		return "if this file holds NADs, list it under manifests in a " + DefaultFile
	}
	return ""
}

func (s *Spec) fillDefaults() {
	on := platform.Named(s.Platform)
	s.Platform, s.Runtime = on.Name, cmp.Or(s.Runtime, string(on.Runtimes[0]))
	s.Networks = slices.DeleteFunc(s.Networks, func(n Network) bool {
		return n.Tree.Get("name") == nil || n.Tree.Get("name").Kind != source.String
	})
	for i := range s.Networks {
		s.Networks[i].Namespace = cmp.Or(s.Networks[i].Namespace, device.DefaultNamespace)
	}
}
