package compat

import (
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

// maxNodeSize is in bytes. Every device downloads netlayer-node with each release.
const maxNodeSize = 12_000_000

// TestGeneratedNodeModules shows a new dependency in review, as netlayer-node runs as root on every device.
// The list is not beside the command, since each file there counts as the node's source.
func TestGeneratedNodeModules(t *testing.T) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}{{end}}{{end}}"
	list := "# The modules that netlayer-node links. Written by make generate.\n"
	for _, arch := range cniassets.Architectures() {
		modules := goList(t, testenv.Repo(t), arch, "-deps", "-f", format, "./cmd/netlayer-node")
		slices.Sort(modules)
		list += "\n# linux/" + arch + "\n" + strings.Join(slices.Compact(modules), "\n") + "\n"
	}
	testenv.Golden(t, "node-modules.txt", list)
}

func TestNodeSize(t *testing.T) {
	for _, arch := range cniassets.Architectures() {
		set, err := cniassets.Obtain(t.Context(), cniassets.Request{Arch: arch, Progress: t.Output()})
		testenv.Must(t, err)
		size := set.Node.Binaries[0].Size
		t.Logf("%s: %d bytes", arch, size)
		if size >= maxNodeSize {
			t.Errorf("netlayer-node for %s must stay under %d bytes", arch, maxNodeSize)
		}
	}
}
