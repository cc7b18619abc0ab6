package docs_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/netlayer/netlayer/internal/cli"
	"github.com/netlayer/netlayer/internal/schema"
	"github.com/netlayer/netlayer/internal/testenv"
)

// find lists the checkout's files that match the patterns, each of which must match.
func find(t *testing.T, patterns ...string) []string {
	t.Helper()
	var all []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(testenv.Repo(t, pattern))
		if err != nil || len(matches) == 0 {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		all = append(all, matches...)
	}
	return all
}

func pages(t *testing.T) []string {
	t.Helper()
	return find(t, "*.md", "docs/*.md", "examples/*.md", "examples/*/*.md")
}

// blocks returns a page's code blocks in one language.
func blocks(t *testing.T, page, language string) []string {
	t.Helper()
	var all []string
	for _, match := range regexp.MustCompile("(?ms)^ *```"+language+"\n(.*?)^ *```$").
		FindAllStringSubmatch(testenv.ReadFile(t, page), -1) {
		all = append(all, match[1])
	}
	return all
}

func checkStrictly(t *testing.T, stdin string, args ...string) {
	t.Helper()
	var output bytes.Buffer
	if cli.Run(t.Context(), append([]string{"check", "--strict"}, args...), strings.NewReader(stdin), &output,
		&output) != 0 {
		t.Error(&output)
	}
}

func TestSpecsAndManifestsInTheDocsPassTheCheck(t *testing.T) {
	const head = "name = \"a\"\nbase = \"registry.example.com/os:1\"\n"
	topLevel := regexp.MustCompile(`(?m)^(base|extends) *=`)
	for _, page := range pages(t) {
		// The list of rules shows mistakes on purpose.
		if filepath.Base(page) == "rules.md" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			for _, block := range blocks(t, page, "toml") {
				if strings.HasPrefix(block, "# /etc/netlayer/site.toml\n") {
					continue // It is no spec.
				}
				if !topLevel.MatchString(block) {
					block = head + block
				}
				dir := testenv.WriteFiles(t, map[string]string{
					"block.toml": block, "site.toml": `packages = [{ name = "microshift" }]`,
					"stores.csv":    strings.Join(blocks(t, page, "csv"), ""),
					"netlayer.toml": head + "[[network]]\nname = \"cameras\"\ntype = \"bridge\"\nbridge = \"br-cam\"",
				})
				checkStrictly(t, "", "-f", filepath.Join(dir, "block.toml"))
				if err := validate(t, block); err != nil {
					t.Errorf("the schema refuses\n%s%v", block, err)
				}
			}
			for _, block := range blocks(t, page, "yaml") {
				if strings.Contains(block, "apiVersion:") {
					checkStrictly(t, block, "-")
				}
			}
		})
	}
}

// validate holds a spec against the schema, as an editor would.
func validate(t *testing.T, spec string) error {
	t.Helper()
	document, err := schema.JSON()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "schema.json")
	testenv.WriteFile(t, path, string(document))
	compiled, err := jsonschema.NewCompiler().Compile(path)
	if err != nil {
		t.Fatal(err)
	}
	var values map[string]any
	if _, err := toml.Decode(spec, &values); err != nil {
		t.Fatal(err)
	}
	asJSON, err := json.Marshal(values)
	if err != nil {
		t.Fatal(err)
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
	if err != nil {
		t.Fatal(err)
	}
	return compiled.Validate(instance)
}

func TestTheSchemaAcceptsExamplesAndRefusesMistakes(t *testing.T) {
	for _, path := range find(t, "examples/*/*.toml", "internal/workspace/starter.toml") {
		if err := validate(t, testenv.ReadFile(t, path)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	const head = "name = \"a\"\nbase = \"os\"\n"
	for _, values := range []string{
		`bridges.br0 = { uplink = "lan", vlan = "${vlan}" }`, `sriov.du = { vfs = "${n}", driver = "${driver}" }`,
		`uplinks.lan.bond = { mode = "${m}", miimon = "${ms}", lacp_rate = "${r}", xmit_hash_policy = "${p}" }`,
	} {
		if err := validate(t, head+values); err != nil {
			t.Error(err)
		}
	}
	for _, spec := range []string{
		`base = "os"`, head + `manifest = []`, head + `platform = "k8s"`, head + `manifests = "nads"`,
		head + `multus.ignore = true`, head + `bridges.br0.vlan = "20"`, head + `values.vlan = [20]`,
		head + `sriov.du.driver = "iavf"`, head + `uplinks.lan.bond.mode = "balance-rr"`, head + `host.iommu = "${on}"`,
		head + "[[network]]\ntype = \"bridge\"",
	} {
		if validate(t, spec) == nil {
			t.Errorf("the schema accepts\n%s", spec)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`),
		regexp.MustCompile(`[^\w -]`)
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(testenv.ReadFile(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if match[2] != "" &&
				!slices.ContainsFunc(heading.FindAllStringSubmatch(testenv.ReadFile(t, target), -1),
					func(h []string) bool {
						return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ",
							"-") == match[2]
					}) {
				t.Errorf("%s: %s has no heading %s", page, target, match[2])
			}
		}
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	readme := testenv.ReadFile(t, testenv.Repo(t, "README.md"))
	for _, page := range find(t, "docs/*.md") {
		if !strings.Contains(readme, "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README does not link to %s", page)
		}
	}
}

func TestTheChapterOpensWithInstalling(t *testing.T) {
	const opening = "# Multiple networks\n\n## Installing support for multiple networks\n"
	if !strings.HasPrefix(testenv.ReadFile(t, testenv.Repo(t, "docs", "multiple-networks.md")), opening) {
		t.Errorf("docs/multiple-networks.md must open with\n%s", opening)
	}
}
