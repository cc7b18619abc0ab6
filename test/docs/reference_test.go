// Package docs_test keeps the manual true: it generates the reference pages and
// runs what the other pages show.
package docs_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

// sharedFlags returns the flags that more than two commands take with one meaning.
func sharedFlags(commands []*cobra.Command) *pflag.FlagSet {
	shared, uses := pflag.NewFlagSet("shared", pflag.ContinueOnError), map[string]int{}
	for _, cmd := range commands {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			key := describeFlag(flag)
			if uses[key]++; uses[key] > 2 && shared.Lookup(flag.Name) == nil {
				shared.AddFlag(flag)
			}
		})
	}
	return shared
}

func describeFlag(flag *pflag.Flag) string {
	alone := pflag.NewFlagSet(flag.Name, pflag.ContinueOnError)
	alone.AddFlag(flag)
	return alone.FlagUsages()
}

// topics names the page that describes a command, so that the reference need not repeat its long help and examples.
var topics = map[string]string{
	"build":   "containerfile.md",
	"bundle":  "air-gap.md#building-with-no-network",
	"check":   "checking.md",
	"diff":    "diff.md",
	"lock":    "lock.md",
	"publish": "publishing.md",
	"show":    "fleets.md#showing-what-a-site-gets",
	"try":     "try.md",
}

func TestGeneratedCommandReference(t *testing.T) {
	const width = 110
	var page, sections strings.Builder
	commands := cli.NewRoot().Commands()
	shared, takers := sharedFlags(commands), map[string][]string{}
	for _, cmd := range commands {
		own := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if other := shared.Lookup(flag.Name); other != nil && describeFlag(other) == describeFlag(flag) {
				takers[flag.Name] = append(takers[flag.Name], "`"+cmd.Name()+"`")
			} else {
				own.AddFlag(flag)
			}
		})
		about := cmp.Or(cmd.Long, cmd.Short+".")
		if topic, found := topics[cmd.Name()]; found {
			about = fmt.Sprintf("[%s](%s).", cmd.Short, topic)
		}
		fmt.Fprintf(&sections, "\n## %s\n\n%s\n", cmd.CommandPath(), about)
		usage := own.FlagUsagesWrapped(width)
		if line := strings.TrimSuffix(cmd.UseLine(), " [flags]"); line != cmd.CommandPath() {
			usage = line + "\n" + usage
		}
		if usage != "" {
			fmt.Fprintf(&sections, "\n```text\n%s```\n", usage)
		}
	}
	groups := map[string]*pflag.FlagSet{}
	shared.VisitAll(func(flag *pflag.Flag) {
		names := strings.Join(takers[flag.Name], ", ")
		if groups[names] == nil {
			groups[names] = pflag.NewFlagSet(names, pflag.ContinueOnError)
		}
		groups[names].AddFlag(flag)
	})
	page.WriteString("\n## Shared flags\n")
	for _, names := range slices.Sorted(maps.Keys(groups)) {
		fmt.Fprintf(&page, "\nFor %s:\n\n```text\n%s```\n", names, groups[names].FlagUsagesWrapped(width))
	}
	generated(t, "commands.md", page.String()+sections.String())
}

func TestGeneratedSpecReference(t *testing.T) {
	var page strings.Builder
	describeTable(&page, map[string]string{}, "Top-level keys", "", "", schema.Spec())
	generated(t, "spec.md", page.String())
}

// describeTable writes a table and those inside it. In headings, it notes where each list of keys first stood.
func describeTable(page io.Writer, headings map[string]string, heading, prefix, about string, table *schema.Schema) {
	fmt.Fprintf(page, "\n## %s\n\n", heading)
	if about != "" {
		fmt.Fprintf(page, "%s\n\n", about)
	}
	var keys, inner strings.Builder
	for _, key := range table.Keys {
		switch value, name := table.Properties[key], prefix+key; {
		case len(value.Keys) > 0:
			describeTable(&inner, headings, "`["+name+"]`", name+".", value.Description, value)
		case value.Items != nil && len(value.Items.Keys) > 0:
			describeTable(&inner, headings, "`[["+name+"]]`", name+".", value.Description, value.Items)
		case value.Additional != nil && len(value.Additional.Keys) > 0:
			describeTable(&inner, headings, "`["+name+".NAME]`", name+".NAME.", value.Description, value.Additional)
		case typeName(value) == "string":
			fmt.Fprintf(&keys, "- `%s`: %s\n", key, value.Description)
		default:
			fmt.Fprintf(&keys, "- `%s` (%s): %s\n", key, typeName(value), value.Description)
		}
	}
	if first, ok := headings[keys.String()]; ok && keys.Len() > 0 {
		fmt.Fprintf(page, "It has the keys of %s.\n%s", first, &inner)
		return
	}
	headings[keys.String()] = heading
	fmt.Fprint(page, keys.String()+inner.String())
}

func typeName(value *schema.Schema) string {
	switch {
	case len(value.Enum) > 0:
		return "`" + strings.Join(value.Enum, "`, `") + "`"
	case value.Items != nil && typeName(value.Items) == "string":
		return "list"
	case value.Items != nil:
		return "list of " + typeName(value.Items) + "s"
	case value.Additional != nil && value.Additional.AnyOf != nil:
		return "table"
	case value.Additional != nil:
		return "table of " + typeName(value.Additional) + "s"
	}
	return value.Type
}
