package spec_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

func TestPathsOfASpecBehindALink(t *testing.T) {
	t.Chdir(testenv.WriteFiles(t, map[string]string{
		"fleet/north/site.toml": "extends = '../common.toml'\nbase = 'oci:../os:1'\nmanifests = ['../nads']\n" +
			"assets.x.path = '../x-{arch}'\n",
		"fleet/common.toml": "name = 'meant'\n",
		"fleet/nads/a.yaml": "", "fleet/os/index.json": "", "fleet/x-arm64": "",
		"common.toml": "name = 'decoy'\n", "nads/a.yaml": "", "deep/er/keep": "", "deep/shared/keep": "",
		"fleet/north/shared.toml": minimalSpec + "manifests = ['../shared']\n",
		"fleet/north/both.toml":   minimalSpec + "manifests = ['../nads']\n",
	}))
	for link, target := range map[string]string{
		"current": "fleet/north", "deep/er/site.toml": "../../current/site.toml",
		"deep/er/shared.toml": "../../fleet/north/shared.toml", "deep/both.toml": "../fleet/north/both.toml",
	} {
		testenv.Must(t, os.Symlink(target, link))
	}
	for _, path := range []string{
		"fleet/north/site.toml", "current/site.toml", "current/../north/site.toml", "deep/er/site.toml",
	} {
		s, findings := spec.Load(&source.Files{}, path)
		if len(findings) > 0 {
			t.Fatalf("%s: %v", path, findings)
		}
		got := []string{s.Name, s.BaseImage(), string(s.Manifests[0]), string(s.Assets["x"].Path)}
		if diff := cmp.Diff([]string{"meant", "oci:fleet/os:1", "fleet/nads", "fleet/x-{arch}"}, got); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
	if s, findings := spec.Load(&source.Files{}, "deep/er/shared.toml"); len(findings) > 0 ||
		s.Manifests[0] != "deep/shared" {
		t.Errorf("what lies only beside the link: got %v and %v", s.Manifests, findings)
	}
	if _, findings := spec.Load(&source.Files{}, "deep/both.toml"); findings.Count(source.Error) != 1 ||
		!strings.Contains(findings[0].Message, "nads or fleet/nads") {
		t.Errorf("what lies beside both: got %v", findings)
	}
}

func TestAnImagePathMayHoldColons(t *testing.T) {
	t.Chdir(testenv.WriteFiles(t, map[string]string{
		"10:30/site.toml": "name = 'a'\nbase = 'oci:../a:b/../os:9:latest'", "a:b/keep": "", "os:9/index.json": "",
	}))
	if s, findings := spec.Load(&source.Files{}, "10:30/site.toml"); len(findings) > 0 ||
		s.BaseImage() != "oci:os:9:latest" {
		t.Errorf("got %s and %v", s.BaseImage(), findings)
	}
}
