//go:build linux

package release

import (
	"debug/elf"
	"debug/macho"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

func wantStaticBinary(t *testing.T, content, arch string) {
	t.Helper()
	binary, err := elf.NewFile(strings.NewReader(content))
	if err != nil || binary.Machine != machines[arch] || binary.Section(".interp") != nil {
		t.Errorf("not a static binary for %s: %v", arch, err)
	}
}

func TestChecksumsCoverEverything(t *testing.T) {
	testenv.Tools(t, "sha256sum")
	checked := testenv.Output(t, commandIn(dist(t), "sha256sum", "--check", "SHA256SUMS"))
	if strings.Count(checked, ": OK") != 6 {
		t.Errorf("want two archives, two RPMs, the image and the bundle, got\n%s", checked)
	}
}

func TestEachArchiveIsForItsSystem(t *testing.T) {
	for arch := range machines {
		if arch == runtime.GOARCH {
			continue // The other tests run it.
		}
		dir := unpack(t, dist(t, archiveName("linux", arch)))
		wantStaticBinary(t, testenv.ReadFile(t, filepath.Join(dir, "netlayer")), arch)
	}
}

func TestASecondReleaseHasTheSameBytesAndMacOSToo(t *testing.T) {
	if os.Getenv("NETLAYER_SOAK") == "" {
		t.Skip("takes minutes of compiling; set NETLAYER_SOAK")
	}
	first, dir := testenv.ReadFile(t, dist(t, "SHA256SUMS")), filepath.Join(t.TempDir(), "dist")
	// darwin/amd64 has no source of ours that these three lack.
	makeRelease(t, dir, "linux/amd64,linux/arm64,darwin/arm64")
	second := testenv.ReadFile(t, filepath.Join(dir, "SHA256SUMS"))
	for line := range strings.Lines(first) {
		if !strings.Contains(second, line) {
			t.Errorf("the second release lacks %s", line)
		}
	}
	binary, err := macho.Open(filepath.Join(unpack(t, filepath.Join(dir, archiveName("darwin", "arm64"))), "netlayer"))
	testenv.Must(t, err)
	defer binary.Close()
	if binary.Cpu != macho.CpuArm64 {
		t.Errorf("darwin/arm64 is a binary for %v", binary.Cpu)
	}
}
