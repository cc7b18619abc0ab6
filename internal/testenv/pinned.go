package testenv

import (
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/mod/modfile"
)

// PinnedMultus is the Multus that netlayer builds by default, as PATH@VERSION.
func PinnedMultus(tb testing.TB) string {
	tb.Helper()
	return pinned(tb, "multus")
}

// PinnedPlugins is the module of reference plugins that netlayer builds by default, as PATH@VERSION.
func PinnedPlugins(tb testing.TB) string {
	tb.Helper()
	return pinned(tb, "plugins")
}

// PinnedWhereabouts is the whereabouts that netlayer builds on request, as PATH@VERSION.
func PinnedWhereabouts(tb testing.TB) string {
	tb.Helper()
	return pinned(tb, "whereabouts")
}

// pinned reads the source of pkg/cniassets, which does not export its pins.
func pinned(tb testing.TB, name string) string {
	tb.Helper()
	const recipe = "pkg/cniassets/recipe.go"
	lines := regexp.MustCompile(name + `Module += "(.+)"\s+` + name + `Version += "(.+)"`)
	match := lines.FindStringSubmatch(ReadFile(tb, Repo(tb, recipe)))
	if match == nil {
		tb.Fatalf("%s has no %sModule with %[2]sVersion on the next line", recipe, name)
	}
	return match[1] + "@" + match[2]
}

// Required is the version of a library that a module's go.mod names. The module and the result are PATH@VERSION.
func Required(tb testing.TB, module, library string) string {
	tb.Helper()
	path := filepath.Join(ModuleDir(tb, module), "go.mod")
	file, err := modfile.Parse(path, []byte(ReadFile(tb, path)), nil)
	Must(tb, err)
	for _, replace := range file.Replace {
		if replace.Old.Path == library {
			return replace.New.String()
		}
	}
	for _, require := range file.Require {
		if require.Mod.Path == library {
			return require.Mod.String()
		}
	}
	tb.Fatalf("%s does not require %s", module, library)
	return ""
}
