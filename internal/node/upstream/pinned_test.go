package upstream

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// pinnedDirs gives the source directories of a project, by MODULE@VERSION.
func pinnedDirs(t *testing.T, p project) map[string]string {
	multusPin, pluginsPin := testenv.PinnedMultus(t), testenv.PinnedPlugins(t)
	var modules []string
	switch p {
	case multus:
		modules = []string{multusPin}
	case plugins:
		modules = []string{pluginsPin}
	case whereabouts:
		modules = []string{testenv.PinnedWhereabouts(t)}
	case netlink:
		modules = []string{testenv.Required(t, pluginsPin, "github.com/vishvananda/netlink")}
	case libcni:
		const path = "github.com/containernetworking/cni"
		modules = []string{testenv.Required(t, multusPin, path), testenv.Required(t, pluginsPin, path)}
	case apimachinery:
		modules = []string{testenv.Required(t, multusPin, "k8s.io/apimachinery")}
	case kubernetes:
		// client-go v0.X.Y is part of Kubernetes v1.X.Y.
		client := testenv.Required(t, multusPin, "k8s.io/client-go")
		modules = []string{strings.Replace(client, "client-go@v0.", "kubernetes@v1.", 1)}
	case rateLimiter:
		modules = []string{testenv.Required(t, multusPin, "golang.org/x/time")}
	case standardLibrary:
		// The Go at hand is the one that builds Multus.
		return map[string]string{"Go": filepath.Join(strings.TrimSpace(testenv.Run(t, "go", "env", "GOROOT")), "src")}
	default:
		t.Fatalf("project %d has no pinned source", p)
	}
	dirs := map[string]string{}
	for _, module := range modules {
		dirs[module] = testenv.ModuleDir(t, module)
	}
	return dirs
}

// literals lists the strings under a node, but for imports and what is in the calls that skip picks by name.
func literals(root ast.Node, skip func(function string) bool) (texts []string) {
	ast.Inspect(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec:
			return false
		case *ast.CallExpr:
			return !skip(types.ExprString(node.Fun))
		case *ast.BasicLit:
			if node.Kind == token.STRING {
				texts = append(texts, testenv.Value(strconv.Unquote(node.Value)))
			}
		}
		return true
	})
	return texts
}

func parse(path string) (*ast.File, error) {
	return parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
}

func TestEachMessageIsInThePinnedSource(t *testing.T) {
	// Multus starts its debug lines as it does its errors.
	isDebug := func(function string) bool { return function == "logging.Debugf" }
	dirs := map[project]map[string]string{}
	for _, m := range declared {
		if dirs[m.project] == nil {
			dirs[m.project] = pinnedDirs(t, m.project)
		}
		want := m.before + m.text
		for module, dir := range dirs[m.project] {
			file, err := parse(filepath.Join(dir, m.file))
			if err != nil {
				t.Errorf("%s: look for the message %q in %s: %v", module, want, m.file, err)
				continue
			}
			if !slices.ContainsFunc(literals(file, isDebug), func(s string) bool { return strings.Contains(s, want) }) {
				t.Errorf("%s: %s does not have the message %q", module, m.file, want)
			}
		}
	}
}

// eachFile visits the Go files under dir, but for tests.
func eachFile(t *testing.T, dir string, visit func(path string, file *ast.File)) {
	testenv.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			visit(path, testenv.Value(parse(path)))
		}
		return err
	}))
}

func TestEveryTextIsDeclared(t *testing.T) {
	declares := regexp.MustCompile(`\.(declare|then)$`).MatchString
	eachFile(t, ".", func(path string, file *ast.File) {
		for _, declaration := range file.Decls {
			// Only the declarations of package variables have run by the time of the test above.
			_, inFunction := declaration.(*ast.FuncDecl)
			isTested := func(name string) bool { return !inFunction && declares(name) }
			for _, text := range literals(declaration, isTested) {
				if text != "" {
					t.Errorf("%s: %q is not tested; declare it in a package variable", path, text)
				}
			}
		}
	})
}

// This knows a message by its look: a search of an error's text, or for several words.
func TestNoOtherPackageMatchesAMessage(t *testing.T) {
	searches := regexp.MustCompile(`^regexp\.|^(strings|bytes)\.(Contains|Has|Cut|Index|Trim(Prefix|Suffix))`)
	looksLikeMessage := regexp.MustCompile(`\.Error\(\)|\.(Message|Msg)\b|"[^",]*[A-Za-z] [A-Za-z][^",]*"`)
	eachFile(t, "..", func(path string, file *ast.File) {
		for node := range ast.Preorder(file) {
			call, ok := node.(*ast.CallExpr)
			if !ok || !searches.MatchString(types.ExprString(call.Fun)) {
				continue
			}
			if text := types.ExprString(call); looksLikeMessage.MatchString(text) {
				t.Errorf("%s: %s matches a message; give it a predicate in this package", path, text)
			}
		}
	})
}
