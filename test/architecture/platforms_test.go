package architecture

import (
	"go/ast"
	"go/token"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/layers"
)

// platformFacts are the units and paths that only the platforms' table may spell.
func platformFacts() []string {
	facts := []string{platform.DevicePluginDir}
	for _, p := range platform.All {
		facts = slices.Concat(facts, p.Units(), p.ServerSigns, []string{p.NodeKubeconfig, p.AdminKubeconfig})
	}
	return facts
}

func TestCodeSinglesOutNoPlatform(t *testing.T) {
	const home = "internal/device/platform"
	files, facts := productFiles(t), platformFacts()
	var variables []string
	ast.Inspect(files[home+"/platforms.go"], func(node ast.Node) bool {
		if declared, ok := node.(*ast.ValueSpec); ok && isPointer(declared.Values[0]) {
			variables = append(variables, declared.Names[0].Name)
		}
		return true
	})
	if len(variables) != len(platform.All) {
		t.Fatalf("platforms.go declares %q, and All lists %q", variables, platform.Names())
	}
	for name, file := range files {
		if path.Dir(name) == home {
			continue
		}
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.SelectorExpr:
				if from, ok := node.X.(*ast.Ident); ok && from.Name == "platform" &&
					slices.Contains(variables, node.Sel.Name) {
					t.Errorf("%s names platform.%s; give Platform a field for what sets it apart", name, node.Sel.Name)
				}
			case *ast.BasicLit:
				if node.Kind != token.STRING {
					continue
				}
				text := testenv.Value(strconv.Unquote(node.Value))
				spells := func(fact string) bool { return strings.Contains(text, fact) }
				if slices.Contains(platform.Names(), text) || slices.ContainsFunc(facts, spells) {
					t.Errorf("%s has %q; take it from the platform's value", name, text)
				}
			}
		}
	}
}

func TestStaticFilesNameNoPlatformsUnit(t *testing.T) {
	testenv.Must(t, fs.WalkDir(layers.FS, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text := name + "\n" + string(testenv.Value(layers.FS.ReadFile(name)))
		for _, fact := range platformFacts() {
			if strings.Contains(text, fact) {
				t.Errorf("layers/%s has %s; use a placeholder", name, fact)
			}
		}
		return nil
	}))
}

func isPointer(value ast.Expr) bool {
	unary, ok := value.(*ast.UnaryExpr)
	return ok && unary.Op == token.AND
}
