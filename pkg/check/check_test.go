package check_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// run checks the files: through netlayer.toml if that is among them, and otherwise alone.
func run(t *testing.T, texts map[string]string) source.Findings {
	t.Helper()
	dir := testenv.WriteFiles(t, texts)
	if _, hasSpec := texts[spec.DefaultFile]; !hasSpec {
		return runPaths(t, dir)
	}
	return runSpec(t, filepath.Join(dir, spec.DefaultFile))
}

// runPaths also holds that nothing is lost with what the command leaves out to save memory.
func runPaths(tb testing.TB, paths ...string) source.Findings {
	tb.Helper()
	var results [2]source.Findings
	for i, options := range []nad.Options{{}, {OnlyNetworks: true}} {
		files := &source.Files{}
		set, findings := nad.FromPaths(tb.Context(), files, paths, options)
		results[i] = check.Run(files, set, nil, findings)
	}
	if !slices.Equal(results[0], results[1]) {
		tb.Errorf("with everything:%s\nwith only the networks:%s", lines(results[0]), lines(results[1]))
	}
	return results[1]
}

func runSpec(t *testing.T, path string) source.Findings {
	files := &source.Files{}
	s, findings := spec.Load(files, path)
	if s == nil {
		return findings
	}
	set, more := nad.FromSpec(t.Context(), files, s)
	return check.Run(files, set, s, append(findings, more...))
}

func lines(findings source.Findings) string {
	var text strings.Builder
	for _, f := range findings {
		text.WriteString("\n" + f.String())
	}
	return text.String()
}

// readTable gives each row of a file of tab-separated values by its column names.
func readTable(t *testing.T, path string) []map[string]string {
	all := strings.Split(strings.TrimSpace(testenv.ReadFile(t, path)), "\n")
	var rows []map[string]string
	for _, line := range all[1:] {
		row := map[string]string{}
		for i, cell := range strings.Split(line, "\t") {
			row[strings.Split(all[0], "\t")[i]] = cell
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		t.Fatalf("%s has no rows", path)
	}
	return rows
}

func TestReportedFaultsAreFoundAndTheirFixesPass(t *testing.T) {
	for _, row := range readTable(t, "testdata/faults/INDEX.tsv") {
		t.Run(row["file"], func(t *testing.T) {
			path := filepath.Join("testdata/faults", row["file"])
			line, _ := strconv.Atoi(row["line"])
			findings := runPaths(t, path)
			if !slices.ContainsFunc(findings, func(f source.Finding) bool {
				return line-1 <= f.Line && f.Line <= line+1 &&
					(f.Severity == source.Error || row["severity"] == "warning")
			}) {
				t.Errorf("want at least a %s near line %d, got:%s", row["severity"], line, lines(findings))
			}
			if findings := runPaths(t, strings.TrimSuffix(path, ".yaml")+".fixed.yaml"); len(findings) > 0 {
				t.Errorf("the fixed file has findings:%s", lines(findings))
			}
		})
	}
}

func TestFaultsOfWorkloadsAreFoundOnTheirLines(t *testing.T) {
	for _, row := range readTable(t, "testdata/faults-workloads/INDEX.tsv") {
		t.Run(row["file"], func(t *testing.T) {
			path := filepath.Join("testdata/faults-workloads", row["file"])
			for file, want := range map[string]string{
				path: row["line"] + " " + row["severity"], strings.TrimSuffix(path, ".yaml") + ".fixed.yaml": "",
			} {
				for _, input := range []string{
					file, testenv.WriteFiles(t, map[string]string{"found.yaml": testenv.ReadFile(t, file)}),
				} {
					findings, got := runPaths(t, input), ""
					for _, f := range findings {
						got += strconv.Itoa(f.Line) + " " + string(f.Severity)
					}
					if got != want {
						t.Errorf("%s: want %q, got:%s", input, want, lines(findings))
					}
				}
			}
		})
	}
}

func TestPublicFilesHaveErrorsOnlyIfBroken(t *testing.T) {
	// Each of these was read, and points at a setting that does nothing or at a second default route.
	wantWarnings := map[string]int{"key-unknown": 3, "default-route-taken": 1}
	warnings := map[string]int{}
	for _, row := range readTable(t, testenv.Corpus(t, "real", "SOURCES.tsv")) {
		path := testenv.Corpus(t, "real", row["file"])
		findings := runPaths(t, path)
		if len(findings) > 0 {
			t.Log(row["verdict"], lines(findings))
		}
		failed := findings.Count(source.Error) > 0
		if row["verdict"] == "ok" && failed || row["verdict"] == "broken" && !failed {
			t.Errorf("%s is %s, but has:%s", row["file"], row["verdict"], lines(findings))
		}
		if row["verdict"] != "ok" {
			continue
		}
		for _, f := range findings {
			warnings[f.Rule]++
		}
		baked := run(t, map[string]string{
			spec.DefaultFile: specHead + `manifests = ["nads.yaml"]`, "nads.yaml": testenv.ReadFile(t, path),
		})
		if baked.Count(source.Error) > 0 {
			t.Errorf("%s would not build:%s", row["file"], lines(baked))
		}
	}
	if !maps.Equal(warnings, wantWarnings) {
		t.Errorf("good files have the warnings %v, want %v", warnings, wantWarnings)
	}
}

const specHead = "name = \"site\"\nbase = \"registry.example.com/os:1\"\n"

func readText(tb testing.TB, text string) (*source.Files, *nad.Set, source.Findings) {
	files := &source.Files{}
	set, findings := nad.FromPaths(tb.Context(), files, []string{"-"}, nad.Options{Stdin: strings.NewReader(text)})
	return files, set, findings
}

func runText(tb testing.TB, text string) source.Findings {
	files, set, findings := readText(tb, text)
	return check.Run(files, set, nil, findings)
}

func TestOverlaysAreCheckedApart(t *testing.T) {
	const config = `{"cniVersion":"1.0.0","type":"bridge","ipam":{"type":"host-local","subnet":"10.1.0.0/24"}}`
	findings := run(t, map[string]string{
		"base/kustomization.yaml": "resources: [a.yaml]\n", "base/a.yaml": nadText("a", config),
		"east/kustomization.yaml": "resources: [../base]\n",
		"west/kustomization.yaml": "resources: [../base, b.yaml]\n", "west/b.yaml": nadText("b", config),
	})
	if len(findings) != 1 || findings[0].Rule != "pool-overlap" || findings[0].Severity != source.Error {
		t.Errorf("want only the overlap within west, as an error, got:%s", lines(findings))
	}
}

func TestKernelModules(t *testing.T) {
	for config, want := range map[string][]string{
		`{"type":"vlan"}`:        {"8021q"},
		`{"type":"host-device"}`: nil,
		`{"plugins":[{"type":"bridge"},{"type":"bandwidth","ingressRate":8}]}`: {"bridge", "sch_tbf", "veth"},
		`{"type":"cnv-bridge"}`: {"bridge", "veth"},
		`not JSON`:              nil,
	} {
		_, set, _ := readText(t, nadText("a", config))
		if got := check.KernelModules(set.Networks[0]); !slices.Equal(got, want) {
			t.Errorf("%s needs %v, want %v", config, got, want)
		}
	}
}
