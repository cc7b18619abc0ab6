package check_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

const caret = "‸"

func nadText(name, config string) string {
	return "---\napiVersion: k8s.cni.cncf.io/v1\nkind: NetworkAttachmentDefinition\nmetadata:\n  name: " + name +
		"\nspec:\n  config: |\n    " + config + "\n"
}

// expand turns a case into files, as the head of rules.txtar describes.
func expand(text string) map[string]string {
	files, file, name := map[string]string{}, "nads/1.yaml", 'a'
	for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "spec":
			files[spec.DefaultFile] += rest + "\n"
		case "file":
			file = fmt.Sprintf("nads/%d.yaml", len(files)+1)
		case "|":
			files[file] += "---\n" + rest + "\n"
		case "pod":
			files[file] += "---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n  annotations:\n" +
				"    k8s.v1.cni.cncf.io/networks: '" + rest + "'\n"
		case "vm":
			interfaces, networks, _ := strings.Cut(rest, " on ")
			files[file] += fmt.Sprintf(
				"---\n{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: m%d}, "+
					"spec: {runStrategy: Always, template: {spec: {domain: {memory: {guest: 1Gi}, "+
					"devices: {interfaces: [%s]}}, networks: [%s]}}}}\n", len(files[file]), interfaces, networks)
		default:
			config, asWritten := strings.CutPrefix(line, "!")
			if !asWritten {
				config = strings.TrimSuffix(config, "}") + `,"cniVersion":"1.0.0"}`
			}
			files[file] += nadText(string(name), config)
			name++
		}
	}
	if rest, hasSpec := files[spec.DefaultFile]; hasSpec {
		if len(files) > 1 {
			rest = "manifests = [\"nads\"]\n" + rest
		}
		files[spec.DefaultFile] = specHead + rest
	}
	return files
}

// takeCaret removes the caret from the files, and says where it was.
func takeCaret(files map[string]string) (pos source.Position) {
	for name, text := range files {
		if before, after, found := strings.Cut(text, caret); found {
			files[name] = before + after
			column := utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:])
			pos = source.Position{File: filepath.Base(name), Line: 1 + strings.Count(before, "\n"), Column: 1 + column}
		}
	}
	return pos
}

func readCases(tb testing.TB) (cases []txtar.File) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		cases = append(cases, archive.Files...)
	}
	return cases
}

// runNamedAndFound names each file, and holds that the same is found by walking their directory.
func runNamedAndFound(t *testing.T, files map[string]string) source.Findings {
	t.Helper()
	if _, hasSpec := files[spec.DefaultFile]; hasSpec {
		return run(t, files)
	}
	dir := testenv.WriteFiles(t, files)
	paths, _ := filepath.Glob(dir + "/nads/*")
	named := runPaths(t, paths...)
	if slices.ContainsFunc(slices.Collect(maps.Values(files)), func(text string) bool {
		mark, _ := parse.Placeholder(text)
		return len(named) > 0 && (mark != "" || strings.Contains(text, "kind: Namespace"))
	}) {
		return named
	}
	if found := runPaths(t, dir); !slices.Equal(named, found) {
		t.Errorf("named:%s\nfound:%s", lines(named), lines(found))
	}
	return named
}

func TestRules(t *testing.T) {
	passes, fails := map[string]bool{}, map[string]bool{}
	for _, file := range readCases(t) {
		words := strings.Fields(file.Name)
		verdict, rule := words[0], words[1]
		passes[rule], fails[rule] = passes[rule] || verdict == "pass", fails[rule] || verdict != "pass"
		t.Run(file.Name, func(t *testing.T) {
			files := expand(string(file.Data))
			want := takeCaret(files)
			findings := runNamedAndFound(t, files)
			if verdict == "pass" {
				if len(findings) > 0 {
					t.Fatalf("want no finding, got:%s", lines(findings))
				}
				return
			}
			// Quotes in a case's name hold a part of the message.
			_, phrase, _ := strings.Cut(strings.TrimSuffix(file.Name, `"`), `"`)
			if len(findings) == 1 {
				f := findings[0]
				f.File = filepath.Base(f.File)
				if f.Position == want && f.Rule == rule && string(f.Severity) == verdict &&
					strings.Contains(f.Message, phrase) {
					return
				}
			}
			t.Errorf("want one %s at %s, got:%s", file.Name, want, lines(findings))
		})
	}
	for _, rule := range check.RulesWithCases() {
		if !passes[rule.Name] || !fails[rule.Name] {
			t.Errorf("%s needs a case that passes and one that fails", rule.Name)
		}
	}
}

func TestOddValuesGiveWellFormedFindings(t *testing.T) {
	value := regexp.MustCompile(`\{[^{}]*\}|\[[^\[\]{}]*\]|"[^"]*"|[0-9]+`)
	odd := []string{
		"null", `""`, "[]", "{}", "[null]", "[{}]", "-1", "1e99", "true", `"::/0"`, `"0.0.0.0/0"`,
		`"255.255.255.255/32"`, `"::ffff:10.1.0.0/120"`, `"-"`, `"."`,
	}
	random, tried := rand.New(rand.NewPCG(1, 0)), map[string]bool{}
	for _, file := range readCases(t) {
		text := strings.ReplaceAll(string(file.Data), caret, "")
		for range 25 {
			start := random.IntN(len(text))
			start += strings.Index(text[start:], ":") + 1
			at := value.FindStringIndex(text[start:])
			if at == nil || strings.HasPrefix(text, "spec") {
				continue
			}
			changed := expand(text[:start+at[0]] + odd[random.IntN(len(odd))] + text[start+at[1]:])["nads/1.yaml"]
			if !tried[changed] {
				tried[changed] = true
				requireWellFormed(t, changed)
			}
		}
	}
}

func requireWellFormed(t *testing.T, text string) {
	for _, f := range runText(t, text) {
		if f.File == "" || slices.ContainsFunc([]string{"%!", "invalid IP", "invalid Prefix"}, func(typo string) bool {
			return strings.Contains(f.Message, typo) && !strings.Contains(text, typo)
		}) {
			t.Errorf("a malformed finding: %s\n%s", f, text)
		}
	}
}

// FuzzRun covers the parsers of the short annotation and of the marks, and every rule's reading of odd values.
func FuzzRun(f *testing.F) {
	for _, file := range readCases(f) {
		if files := expand(strings.ReplaceAll(string(file.Data), caret, "")); len(files) == 1 {
			f.Add(files["nads/1.yaml"] + "# netlayer:ignore key-unknown, value-type -- why\n")
		}
	}
	f.Fuzz(requireWellFormed)
}
