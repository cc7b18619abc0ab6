package nad_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

// pastLimits returns directories, each past one limit, in which the directory k is to be read.
func pastLimits() map[string]map[string]string {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	merges := "a0: &a0 {x: 1}\n"
	diamond := map[string]string{"k/kustomization.yaml": "resources: [../0]", "30/kustomization.yaml": "namespace: x"}
	for i := range 30 {
		aliases := strings.Repeat(fmt.Sprintf("*a%d, ", i), 9)
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, aliases)
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [%s]}\n", i+1, aliases)
		diamond[fmt.Sprintf("%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../%d, ../%[1]d]", i+1)
	}
	chain := "a0: &a0 []\n"
	for i := range 300 {
		chain += fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i+1, i)
	}
	inline := "|\n    " + strings.ReplaceAll(laughs, "\n", "\n    ")
	directories := map[string]map[string]string{
		"inclusions":         diamond,
		"JSON nesting":       {"k/f.json": strings.Repeat("[", 900_000)},
		"config nesting":     {"k/f.yaml": strings.Replace(manifest("lan"), config, strings.Repeat("[", 900_000), 1)},
		"kustomization":      {"k/kustomization.yaml": laughs},
		"inline patch":       {"k/kustomization.yaml": "patches:\n- patch: " + inline},
		"inline transformer": {"k/kustomization.yaml": "transformers:\n- " + inline},
		"patch in a built-in": {
			"k/kustomization.yaml": "transformers: [t.yaml]",
			"k/t.yaml":             "apiVersion: builtin\nkind: PatchTransformer\npatch: " + inline,
		},
	}
	for name, text := range map[string]string{
		"size":          strings.Repeat("#", source.MaxFileSize+1),
		"values":        "a: [" + strings.Repeat("1,", 2*parse.MaxSeparators) + "]",
		"flow nesting":  "a: " + strings.Repeat("[", 900_000),
		"block nesting": strings.Repeat("- ", 900_000),
		"aliases":       laughs,
		"merges":        merges,
		"alias nesting": chain,
		"aliased text":  "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 1000) + "]",
	} {
		directories[name] = map[string]string{"k/f.yaml": text}
		directories[name+" in a resource"] = map[string]string{
			"k/f.yaml": text, "k/kustomization.yaml": "resources: [f.yaml]",
		}
	}
	return directories
}

func TestInputPastALimitIsRefusedCheaply(t *testing.T) {
	for name, files := range pastLimits() {
		t.Run(name, func(t *testing.T) {
			dir := testenv.WriteFiles(t, files)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, findings := nad.FromPaths(t.Context(), &source.Files{}, []string{dir + "/k"}, nad.Options{})
			runtime.ReadMemStats(&after)
			if len(findings) != 1 || findings[0].Rule != "input-limit" && findings[0].Rule != "file-too-large" {
				t.Errorf("got %.300v", findings)
			}
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 150<<20 {
				t.Errorf("allocated %d MiB", allocated>>20)
			}
		})
	}
}

func BenchmarkRefusal(b *testing.B) {
	for name, files := range pastLimits() {
		b.Run(name, func(b *testing.B) {
			dir := testenv.WriteFiles(b, files)
			b.ReportAllocs()
			for b.Loop() {
				nad.FromPaths(b.Context(), &source.Files{}, []string{dir + "/k"}, nad.Options{})
			}
		})
	}
}
