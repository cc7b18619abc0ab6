package spec_test

import (
	"os"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

func TestWhatIsNoSpecGetsACure(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"nad.yaml": "kind: List\n", "pasted.toml": `ipam = {"type": "dhcp"}`} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for path, cure := range map[string]string{
		spec.DefaultFile: "netlayer init",
		".":              "such as netlayer.toml",
		"nad.yaml":       "under manifests",
		"pasted.toml":    "not key: value",
	} {
		if _, findings := spec.Load(&source.Files{}, path); len(findings) != 1 ||
			!strings.Contains(findings[0].Message, cure) {
			t.Errorf("%s: want one finding with %q, got %v", path, cure, findings)
		}
	}
}
