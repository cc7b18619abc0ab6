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

// binary is built at most once by a test process.
type binary struct {
	once sync.Once
	err  error
}

var netlayerBinary, testBinary binary

// build runs a go command on the package in dir, as make would, and returns the path of its output in bin.
func (b *binary) build(tb testing.TB, name, dir string, command ...string) string {
	tb.Helper()
	// One place for all test packages lets go skip the link when nothing changed.
	path := Repo(tb, "bin", name)
	b.once.Do(func() {
		cmd := exec.Command("go", append(command, "-trimpath", "-tags", BuildTags, "-o", path)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
		_, b.err = output(cmd)
	})
	if b.err != nil {
		tb.Fatal(b.err)
	}
	return path
}

// Netlayer returns the path of netlayer, built from the checkout as make builds it.
func Netlayer(tb testing.TB) string {
	tb.Helper()
	return netlayerBinary.build(tb, "netlayer", Repo(tb, "cmd", "netlayer"), "build")
}

// TestsWithoutRaceDetector returns the path of the running package's tests, built again without it.
func TestsWithoutRaceDetector(tb testing.TB) string {
	tb.Helper()
	dir := Value(os.Getwd())
	name := Value(filepath.Rel(Repo(tb), dir)) + ".test"
	return testBinary.build(tb, name, dir, "test", "-c", "-race=false", "-vet=off")
}

// Build runs netlayer build on a spec with the given text, and returns the output directory.
func Build(tb testing.TB, spec string, flags ...string) string {
	tb.Helper()
	dir := WriteFiles(tb, map[string]string{"netlayer.toml": spec})
	out := filepath.Join(dir, "out")
	Run(tb, Netlayer(tb), append([]string{"build", "-f", filepath.Join(dir, "netlayer.toml"), "-o", out}, flags...)...)
	return out
}
