package architecture

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

const module = "github.com/netlayer/netlayer"

// A program is a list of stages. A package imports only from earlier ones, so not from its own.
var programs = map[string][]string{
	"netlayer": {
		". internal/device/platform internal/fsutil internal/imageref internal/lazy internal/suggest pkg/source",
		"internal/device internal/device/kargs internal/exclude internal/parse internal/report",
		"internal/device/podroute internal/splice pkg/internal/blueprintrule",
		"internal/carried internal/device/cniconf internal/flux internal/kustomize internal/progress",
		"internal/device/site internal/repository layers",
		"internal/sitetable",
		"pkg/spec",
		"internal/findspec internal/schema pkg/cniassets pkg/nad",
		"internal/fleet internal/fromcluster",
		"internal/sbom pkg/check pkg/layer",
		"pkg/blueprint pkg/containerfile pkg/image pkg/rpm",
		"internal/baked internal/inputs",
		"pkg/project",
		"internal/diff internal/show internal/try",
		"internal/workspace",
		"internal/cli",
		"cmd/netlayer hack/release hack/release/sh",
	},
	"netlayer-node": {
		"internal/device/platform internal/node/protobuf",
		"internal/device internal/device/kargs",
		"internal/device/cniconf internal/device/podroute",
		"internal/device/site",
		"internal/node/command internal/node/fault internal/node/host internal/node/kube internal/node/upstream",
		"internal/node/cni internal/node/findsite internal/node/ovn internal/node/uplink",
		"internal/node/sriov internal/node/whereabouts",
		"internal/node/boot internal/node/cri internal/node/dhcp internal/node/ippool internal/node/relay",
		"internal/node/nadsync internal/node/selftest internal/node/shim",
		"internal/node/apply internal/node/status",
		"internal/node/health",
		"internal/node",
		"cmd/netlayer-node",
	},
	"netlayer-device-plugin": {
		"internal/device/platform",
		"internal/device",
		"internal/deviceplugin",
		"cmd/netlayer-device-plugin",
	},
}

// productFiles parses the source that is not a test's, for every system and build tag, by its path in the checkout.
func productFiles(t *testing.T) map[string]*ast.File {
	t.Helper()
	files := map[string]*ast.File{}
	testenv.Must(t, fs.WalkDir(os.DirFS(testenv.Repo(t)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (name == "test" || name == "internal/testenv" || entry.Name() == "testdata"):
			return fs.SkipDir
		case entry.IsDir() && name != "." && entry.Name()[0] == '.':
			return fs.SkipDir
		case path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go"):
			files[name], err = parser.ParseFile(token.NewFileSet(), testenv.Repo(t, name), nil, 0)
		}
		return err
	}))
	if len(files) == 0 {
		t.Fatal("found no source")
	}
	return files
}

// owner counts a package's own internal packages as that package.
func owner(dir string) string {
	if parent, _, found := strings.Cut(dir, "/internal/"); found && parent != "pkg" {
		return parent
	}
	return dir
}

func stageOf(stages []string, dir string) int {
	return slices.IndexFunc(stages, func(stage string) bool { return slices.Contains(strings.Fields(stage), dir) })
}

func TestImportsFollowTheFlow(t *testing.T) {
	for name, file := range productFiles(t) {
		importer, listed := owner(path.Dir(name)), false
		for program, stages := range programs {
			stage := stageOf(stages, importer)
			if stage < 0 {
				continue
			}
			listed = true
			for _, spec := range file.Imports {
				dir, isOurs := strings.CutPrefix(testenv.Value(strconv.Unquote(spec.Path.Value)), module)
				if dir = owner(path.Clean("./" + dir)); !isOurs || dir == importer {
					continue
				}
				if imported := stageOf(stages, dir); imported < 0 || imported >= stage {
					t.Errorf("%s imports %s, which is in no earlier stage of %s", name, dir, program)
				}
			}
		}
		if !listed {
			t.Errorf("%s: give %s a stage in this test's list", name, importer)
		}
	}
}

func TestOnlyImageImportsTheContainersLibraries(t *testing.T) {
	for name, file := range productFiles(t) {
		for _, spec := range file.Imports {
			if strings.HasPrefix(spec.Path.Value, `"github.com/containers/`) && owner(path.Dir(name)) != "pkg/image" {
				t.Errorf("%s imports %s", name, spec.Path.Value)
			}
		}
	}
}
