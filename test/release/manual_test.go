//go:build linux

package release

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/podman"
)

// inTheManual returns the manual's code blocks that have the text.
func inTheManual(t *testing.T, text string) []string {
	t.Helper()
	pages := append(testenv.Value(filepath.Glob(testenv.Repo(t, "docs/*.md"))), testenv.Repo(t, "README.md"))
	return blocksWith(t, text, pages...)
}

func TestTheManualInstallsTheArchive(t *testing.T) {
	for _, block := range inTheManual(t, "SHA256SUMS") {
		m := newMachine(t, "mount")
		m.export(map[string]string{"PATH": m.bin + ":/usr/local/bin"})
		// The empty /usr/local/bin is the command's own.
		script := strings.ReplaceAll(block, "linux_amd64", "linux_"+runtime.GOARCH) + "netlayer version; netlayer check"
		cmd := testenv.OnSmallDisk(t, "/usr/local/bin", "1g", m.command(script))
		if got := testenv.Output(t, cmd); !strings.Contains(got, "netlayer version v"+version) {
			t.Errorf("%s\nprints\n%s", block, got)
		}
	}
}

func TestTheManualRunsTheImage(t *testing.T) {
	for _, block := range inTheManual(t, "podman load --input netlayer") {
		m, store := newMachine(t), podman.New(t)
		testenv.Must(t, os.Symlink(dist(t, imageArchive), filepath.Join(m.dir, imageArchive)))
		conf := filepath.Join(t.TempDir(), "containers.conf")
		testenv.WriteFile(t, conf,
			"[containers]\nnetns = 'none'\ndefault_ulimits = ['nofile=1024:1024', 'nproc=1024:1024']\n")
		m.export(map[string]string{"PATH": os.Getenv("PATH"), "CONTAINERS_CONF": conf})
		script := "podman() { " + shellescape.QuoteCommand(store.Command().Args) + ` "$@"; }` + "\nexec 2>&1\n" + block
		if got := m.run(script); !strings.Contains(got, "Checked 1 network") {
			t.Errorf("%s\nprints\n%s", block, got)
		}
	}
}
