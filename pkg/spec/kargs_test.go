package spec_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

func TestFaultsInHost(t *testing.T) {
	const baked = "decides files that are baked"
	for _, c := range []struct{ text, at, cure string }{
		{"hugepages.2Mi = 1", "4:11", `write "2M"`},
		{"hugepages.2048kB = 1", "4:11", `write "2M"`},
		{"hugepages.1Gi = 0", "4:11", `write "1G"`},
		{"hugepages.2M = 1\nhugepages.2MB = 2", "5:11", `keep only "2M"`},
		{"hugepages.4M = 1", "4:11", "use 2M or 1G on amd64, and 64K, 2M, 32M, 512M, 1G or 16G on arm64"},
		{"hugepages.big = 1", "4:11", "no size"},
		{"hugepages.2M = -1", "4:16", "0 for none"},
		{"hugepages.1G = 1\nhugepages.512M = 1", "5:11", "both 1G and 512M"},
		{`hugepages.2M = "${pages}"`, "4:16", baked},
		{`hugepages."${size}" = 1`, "4:11", baked},
		{`hugepages = "${pages}"`, "4:13", baked},
		{`iommu = "${iommu}"`, "4:9", baked},
	} {
		_, findings := loadText(t, minimalSpec+"[host]\n"+c.text)
		if len(findings) != 1 || fmt.Sprintf("%d:%d", findings[0].Line, findings[0].Column) != c.at ||
			!strings.Contains(findings[0].Message, c.cure) {
			t.Errorf("%q: got %v, want one at %s that says %q", c.text, findings, c.at, c.cure)
		}
	}
}

func TestHostIsInheritedKeyByKey(t *testing.T) {
	for child, want := range map[string]string{
		"":                                      "iommu.passthrough=1 default_hugepagesz=2M hugepages=4",
		"host.hugepages.2M = 2":                 "iommu.passthrough=1 default_hugepagesz=2M hugepages=2",
		"host.hugepages = { 2M = 0, 512M = 8 }": "iommu.passthrough=1 default_hugepagesz=512M hugepages=8",
		"host = { iommu = false, hugepages.2M = 0 }": "",
	} {
		dir := testenv.WriteFiles(t, map[string]string{
			"parent.toml": minimalSpec + "[host]\niommu = true\nhugepages.2M = 4",
			"child.toml":  "extends = 'parent.toml'\n" + child,
		})
		s, findings := spec.Load(&source.Files{}, filepath.Join(dir, "child.toml"))
		if got := strings.Join(testenv.Value(s.KernelArgs("arm64")), " "); got != want || len(findings) > 0 {
			t.Errorf("%q: got %q and %v, want %q", child, got, findings, want)
		}
	}
}
