package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestOutputResolvesDotDotInALinkedWorkingDirectory(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{
		"fleet/north/netlayer.toml": "name = 'north'\nbase = 'registry.example.com/os:1'\n",
	})
	testenv.Must(t, os.Symlink("fleet/north", filepath.Join(dir, "current")))
	build := exec.Command(testenv.Netlayer(t), "build", "-o", "../out")
	// This sets PWD too, as a shell does.
	build.Dir = filepath.Join(dir, "current")
	testenv.Output(t, build)
	testenv.WantText(t, testenv.ReadFile(t, filepath.Join(dir, "fleet/out/Containerfile")), "registry.example.com/os:1")
}
