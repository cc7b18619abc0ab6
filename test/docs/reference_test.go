// Package docs_test keeps the manual true: it generates the reference pages and
// runs what the other pages show.
package docs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/cli"
	"github.com/netlayer/netlayer/internal/schema"
	"github.com/netlayer/netlayer/internal/testenv"
)

// generated replaces what follows the mark in a page, so that its opening can be prose.
func generated(t *testing.T, page, text string) {
	t.Helper()
	const mark = "<!-- The rest of this page comes from the code: run make generate. -->\n"
	path := testenv.Repo(t, "docs", page)
	opening, _, _ := strings.Cut(testenv.ReadFile(t, path), mark)
	testenv.Golden(t, path, opening+mark+text)
}

func TestGeneratedCommandReference(t *testing.T) {
	var page strings.Builder
	for _, cmd := range cli.NewRoot().Commands() {
		about := cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		fmt.Fprintf(&page, "\n## %s\n\n```text\n%s\n```\n\n%s\n", cmd.CommandPath(), cmd.UseLine(), about)
		if cmd.HasLocalFlags() {
			fmt.Fprintf(&page, "\n```text\n%s```\n", cmd.LocalFlags().FlagUsagesWrapped(110))
		}
		if cmd.HasExample() {
			fmt.Fprintf(&page, "\n```sh\n%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")[1:])
		}
	}
	generated(t, "commands.md", page.String())
}

func TestGeneratedSpecReference(t *testing.T) {
	var page strings.Builder
	describeTable(&page, "Top-level keys", "", "", schema.Spec())
	generated(t, "spec.md", page.String())
}

func describeTable(page *strings.Builder, heading, prefix, about string, table *schema.Schema) {
	fmt.Fprintf(page, "\n## %s\n\n", heading)
	if about != "" {
		fmt.Fprintf(page, "%s\n\n", about)
	}
	page.WriteString("| key | type | meaning |\n|---|---|---|\n")
	var inner strings.Builder
	for _, key := range table.Keys {
		switch value, name := table.Properties[key], prefix+key; {
		case len(value.Keys) > 0:
			describeTable(&inner, "`["+name+"]`", name+".", value.Description, value)
		case value.Items != nil && len(value.Items.Keys) > 0:
			describeTable(&inner, "`[["+name+"]]`", name+".", value.Description, value.Items)
		case value.Additional != nil && len(value.Additional.Keys) > 0:
			describeTable(&inner, "`["+name+".NAME]`", name+".NAME.", value.Description, value.Additional)
		default:
			fmt.Fprintf(page, "| `%s` | %s | %s |\n", key, typeName(value), value.Description)
		}
	}
	page.WriteString(inner.String())
}

func typeName(value *schema.Schema) string {
	switch {
	case len(value.Enum) > 0:
		return "`" + strings.Join(value.Enum, "`, `") + "`"
	case value.Items != nil:
		return "list of " + typeName(value.Items) + "s"
	case value.Additional != nil:
		return "table of " + typeName(value.Additional) + "s"
	}
	return value.Type
}
