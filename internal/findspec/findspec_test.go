package findspec

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
)

func TestSpecsAreToldFromOtherFiles(t *testing.T) {
	const whole = "name = 'a'\nbase = 'registry.example.com/os:1'\n"
	t.Chdir(testenv.WriteFiles(t, map[string]string{
		"whole.toml":         whole,
		"layout.toml":        "name = 'a'\nbase = 'oci:/srv/os'\n",
		"site.toml":          "extends = 'whole.toml'\n",
		"deep/site.toml":     "extends = '../part.toml' # shared\nname = 'b'\n",
		"deep/netlayer.toml": "",
		"broken.toml":        "name: a\nbase = “os:1”\n",
		"misspelt.toml":      "name = 'a'\nbsae = 'os'\n[[network]]\n",
		"orphan.toml":        "extends = 'gone.toml'\n",
		"circle.toml":        "extends = 'circle.toml'\nmanifests = ['nads']\n",
		"no-base.toml":       "name = 'a'\nblueprint = 'blueprint.toml'\n",
		"no-base-site.toml":  "extends = 'no-base.toml'\n",
		"own-base.toml":      "extends = 'named-part.toml'\nbase = 'os:1'\n",

		"named-part.toml":      "name = 'a'\n[[network]]\n",
		"part.toml":            "base = 'os:1'\n",
		"blueprint.toml":       "name = 'a'\nversion = '1.0.0'\n[[packages]]\nname = 'b'\n",
		"Cargo.toml":           "[package]\nname = 'a'\nbase = 'a/b'\n",
		"theme.toml":           "name = 'dark'\nbase = '#1e1e2e'\n",
		"darker.toml":          "name = 'darker'\nextends = 'theme.toml'\n",
		"web.toml":             "name = 'a'\nbase = 'https://example.com/'\n",
		"chain.toml":           "[[network]]\nname = 'main'\n",
		"binary.toml":          "\x00",
		".hidden/a.toml":       whole,
		"out/a.toml":           whole,
		"out/.netlayer-output": "",
	}))
	want := []string{
		"broken.toml", "circle.toml", "deep/netlayer.toml", "deep/site.toml", "layout.toml", "misspelt.toml",
		"no-base-site.toml", "no-base.toml", "orphan.toml", "own-base.toml", "site.toml", "whole.toml",
	}
	got, _ := In(&source.Files{}, ".")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyWhatResemblesASpecIsReportedAsSkipped(t *testing.T) {
	lookalikes := map[string]string{
		"typo.toml":       "extend = 'netlayer.toml'\nname = 'north'\n",
		"bare.toml":       "extends = 'netlayer'\nname = 'north'\n",
		"short.toml":      "name = 'north'\nbase = 'bootc-os'\n[uplinks.lan]\n",
		"child.toml":      "extends = 'short.toml'\nname = 'south'\n",
		"misspelt.toml":   "name = 'north'\nbsae = 'registry.example.com/os:1'\n",
		"cut.toml":        "extends = \"netlay",
		"cut-name.toml":   "name = \"nor",
		"cut-key.toml":    "# North\nexten",
		"empty.toml":      "",
		"latin1.toml":     "# K\xf6ln\nextends = 'netlayer.toml'\n",
		"away/north.toml": "inherits = '../netlayer.toml'\nname = 'north'\n",
		"west/site.toml":  "",
	}
	files := map[string]string{
		"netlayer.toml":  "extends = 'part.toml'\nname = 'a'\nbase = 'os:1'\nblueprint = 'least.toml'\n",
		"part.toml":      "[multus]\n",
		"least.toml":     "name = 'a'\nversion = '1.0.0'\n",
		"east/site.toml": "extends = '../netlayer.toml'\n",

		"pyproject.toml":  "[project]\nname = 'a'\n",
		"Cargo.toml":      "[package]\nname = 'a'\n",
		"rustfmt.toml":    "",
		"ruff.toml":       "extend = 'pyproject.toml'\n",
		"edge.toml":       "name = 'a'\nversion = '1.0.0'\n[[packages]]\nname = 'b'\n",
		"kernel.toml":     "[customizations.kernel]\nappend = 'quiet'\n",
		"containerd.toml": "version = 2\n[plugins.'io.containerd.grpc.v1.cri']\n",
		"crio.toml":       "[crio.network]\n",
		"wrangler.toml":   "name = 'a'\ncompatibility_date = '2025-01-01'\n[assets]\n",
		"theme.toml":      "name = 'dark'\nbase = '#1e1e2e'\n",
		"darker.toml":     "name = 'darker'\nextends = 'theme.toml'\n",
		"release.toml":    "spec = 'netlayer.toml'\nsign-tags = true\n",
		"other/a.toml":    "",
	}
	maps.Copy(files, lookalikes)
	t.Chdir(testenv.WriteFiles(t, files))
	_, findings := In(&source.Files{}, ".")
	var got []string
	for _, f := range findings.Sorted() {
		got = append(got, f.File)
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(lookalikes)), got); diff != "" {
		t.Error(diff)
	}
}
