package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// BuildTags keep containers/image and containers/storage free of C libraries.
const BuildTags = "containers_image_openpgp,exclude_graphdriver_btrfs"

var binary struct {
	once sync.Once
	err  error
}

// Netlayer returns the path of netlayer, built from the checkout as make builds it.
func Netlayer(tb testing.TB) string {
	tb.Helper()
	// One place for all test packages lets go skip the link when nothing changed.
	path := Repo(tb, "bin", "netlayer")
	binary.once.Do(func() {
		cmd := exec.Command("go", "build", "-trimpath", "-tags", BuildTags, "-o", path, "./cmd/netlayer")
		cmd.Dir, cmd.Env = Repo(tb), append(os.Environ(), "CGO_ENABLED=0")
		_, binary.err = output(cmd)
	})
	if binary.err != nil {
		tb.Fatal(binary.err)
	}
	return path
}

// Build runs netlayer build on a spec with the given text, and returns the output directory.
func Build(tb testing.TB, spec string, flags ...string) string {
	tb.Helper()
	dir := WriteFiles(tb, map[string]string{"netlayer.toml": spec})
	out := filepath.Join(dir, "out")
	Run(tb, Netlayer(tb), append([]string{"build", "-f", filepath.Join(dir, "netlayer.toml"), "-o", out}, flags...)...)
	return out
}
