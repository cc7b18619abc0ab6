package fault

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// behaviour is all that a kind's users depend on.
func (d *declaration) behaviour() string {
	words := []string{string(d.severity)}
	for word, applies := range map[string]bool{
		"or-error": d.errorIf != "", "transient": d.transient,
		"fails": d.failsHealth, "may-fail": d.failsHealthIf != "",
	} {
		if applies {
			words = append(words, word)
		}
	}
	slices.Sort(words[1:])
	return strings.Join(words, " ")
}

// Programs match these names, and fleets rely on which of them roll back.
func TestReleasedKindsKeepTheirNamesAndBehaviour(t *testing.T) {
	got := map[string]string{}
	for _, d := range declarations {
		if got[d.name] != "" {
			t.Errorf("%s is declared twice", d.name)
		}
		got[d.name] = d.behaviour()
	}
	for want, names := range map[string]string{
		"error fails":              "layer-broken module-missing",
		"error fails transient":    "runtime-down runtime-bypasses pods-bypassed dhcp-socket-missing",
		"error may-fail":           "platform-missing probe-failed",
		"error may-fail transient": "api-unreachable not-synced node-not-ready primary-missing",
		"error transient":          "ovs-unreachable mapping-missing mapping-bridge-missing",
		"error": `plugin-missing interface-missing interface-down interface-unplugged nad-missing nads-forbidden
			pod-lacks-network lease-lost uplink-no-match uplink-in-use uplink-incomplete uplink-no-carrier
			mapping-conflict`,
		"warning or-error": "run-full nad-in-manifests uplink-ambiguous",
		"warning": `no-pod-started drift dropped pod-without-api detach-failing leftover sync-unfinished unit-failed
			incomplete uplink-unknown`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got[name] != want {
				t.Errorf("%s is %q, want %q", name, got[name], want)
			}
		}
	}
}

func parse(t *testing.T, path string) *ast.File {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	testenv.Must(t, err)
	return file
}

// raised lists each X of a fault.X in the node's code, other than in a call of Is.
func raised(t *testing.T) map[string]bool {
	names := map[string]bool{}
	testenv.Must(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		ast.Inspect(parse(t, path), func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.CallExpr:
				method, ok := node.Fun.(*ast.SelectorExpr)
				return !ok || method.Sel.Name != "Is"
			case *ast.SelectorExpr:
				if pkg, ok := node.X.(*ast.Ident); ok && pkg.Name == "fault" {
					names[node.Sel.Name] = true
				}
			}
			return true
		})
		return nil
	}))
	return names
}

func TestEveryKindIsRaisedAndFitsItsDeclaration(t *testing.T) {
	used := raised(t)
	var variables []*ast.ValueSpec
	for node := range ast.Preorder(parse(t, "kinds.go")) {
		if variable, ok := node.(*ast.ValueSpec); ok {
			variables = append(variables, variable)
		}
	}
	if len(variables) != len(declarations) {
		t.Fatalf("kinds.go has %d variables, and there are %d declarations", len(variables), len(declarations))
	}
	for i, d := range declarations {
		if name := variables[i].Names[0].Name; !used[name] {
			t.Errorf("nothing raises fault.%s", name)
		}
		conditional := variables[i].Values[0].(*ast.CallExpr).Fun.(*ast.Ident).Name == "declareConditional"
		switch {
		case d.name == "" || d.severity == "" || d.meaning == "":
			t.Errorf("%+v lacks a name, a severity or a meaning", *d)
		case conditional != (d.errorIf != "" || d.failsHealthIf != ""):
			t.Errorf("%s: use declareConditional if and only if it has a condition", d.name)
		case d.errorIf != "" && d.severity == severityError, d.failsHealth && d.failsHealthIf != "":
			t.Errorf("%s: its condition changes nothing", d.name)
		case (d.failsHealth || d.failsHealthIf != "") && d.severity != severityError:
			t.Errorf("%s: only an error may fail health", d.name)
		}
	}
}

const introduction = `# Faults

<!-- Generated from internal/node/fault/kinds.go by make generate. -->

[` + "`status` and `health`" + `](troubleshooting.md) report these kinds. Pods suffer from an error, not from a warning.
Failing health rolls an update back. Health waits for a transient fault to clear before it decides.
`

func TestGeneratedPage(t *testing.T) {
	sections := []struct{ heading, columns, rows string }{
		{heading: "Errors that fail health", columns: "kind | meaning\n---|---"},
		{heading: "Errors that may fail health", columns: "kind | meaning | fails if\n---|---|---"},
		{heading: "Errors that never fail health", columns: "kind | meaning\n---|---"},
		{heading: "Warnings, which never fail health", columns: "kind | meaning\n---|---"},
	}
	for _, d := range declarations {
		row := "`" + d.name + "`"
		if d.transient {
			row += " (transient)"
		}
		row += " | " + d.meaning
		section := slices.Index([]bool{d.failsHealth, d.failsHealthIf != "", d.severity == severityError, true}, true)
		if d.errorIf != "" {
			row += "; an error if "
		} else if d.failsHealthIf != "" {
			row += " | "
		}
		sections[section].rows += row + cmp.Or(d.errorIf, d.failsHealthIf) + "\n"
	}
	page := introduction
	for _, section := range sections {
		page += fmt.Sprintf("\n## %s\n\n%s\n%s", section.heading, section.columns, section.rows)
	}
	testenv.Golden(t, testenv.Repo(t, "docs/faults.md"), page)
}
