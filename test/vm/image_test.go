//go:build linux

package vm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

// image is one that the device can be rebased to.
type image string

const (
	// plain is the base, with no netlayer.
	plain image = "base"
	// first is built by podman from the generated Containerfile.
	first image = "first"
	// second is made by netlayer publish.
	second image = "second"
	// localnet is built as first is, and has a bridge mapping.
	localnet image = "localnet"
	// telco is built as first is, and has pools, a bond and kernel arguments.
	telco image = "telco"
	// broken is built as first is, but its Multus is cut short, and its table has no row for the device.
	broken image = "broken"
)

func (i image) tag() string { return "localhost/" + string(i) + ":latest" }

func specPath(name string) string { return filepath.Join("testdata", "specs", name+".toml") }

func buildSpec(t *testing.T, name string) (out string) {
	t.Helper()
	out = filepath.Join(t.TempDir(), "out")
	testenv.Run(t, testenv.Netlayer(t), "build", "-f", specPath(name), "-o", out)
	return out
}

func (b base) podman(t *testing.T, args ...string) string {
	t.Helper()
	return testenv.Output(t, b.command("podman", args...))
}

func (b base) make(t *testing.T, i image) {
	t.Helper()
	switch i {
	case plain:
	case first, localnet, telco:
		b.podman(t, "build", "--tag", i.tag(), buildSpec(t, string(i)))
	case second:
		testenv.Output(t, b.command(testenv.Netlayer(t), "publish", "-f", specPath("second"),
			"containers-storage:"+i.tag()))
	case broken:
		out := buildSpec(t, "broken")
		testenv.Must(t, os.Truncate(filepath.Join(out, "rootfs/multus", device.BinDir, "multus"), 1<<20))
		b.podman(t, "build", "--tag", i.tag(), out)
	}
}

// layers returns the directories of an image's layers in podman's store, lowest first.
func (b base) layers(t *testing.T, i image) []string {
	t.Helper()
	directories := strings.FieldsFunc(
		b.podman(t, "image", "inspect", "--format",
			`{{with .GraphDriver.Data}}{{.UpperDir}}:{{index . "LowerDir"}}{{end}}`, i.tag()),
		func(r rune) bool { return r == ':' || r == '\n' })
	slices.Reverse(directories)
	return directories
}

// addedLayers makes an image, and returns what it has on top of the base.
func (b base) addedLayers(t *testing.T, i image) []string {
	t.Helper()
	b.make(t, i)
	layers := b.layers(t, i)
	if bottom := b.layers(t, plain); !slices.Equal(layers[:1], bottom) {
		t.Fatalf("%s has the layers %v, and does not start with the base's, %v", i, layers, bottom)
	}
	return layers[1:]
}

// removeImages keeps the cache from growing with each run.
func (b base) removeImages(t *testing.T) {
	t.Helper()
	b.podman(t, "rmi", "--ignore", first.tag(), second.tag(), localnet.tag(), telco.tag(), broken.tag())
}
