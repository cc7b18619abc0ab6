package compat

import (
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

// These are in bytes. Devices download netlayer's programs with each release.
const (
	maxNodeSize         = 12_000_000
	maxDevicePluginSize = 12_000_000
)

// TestGeneratedNodeModules shows a new dependency in review, as these programs run as root on devices.
// The lists are not beside the commands, since each file there counts as their source.
func TestGeneratedNodeModules(t *testing.T) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}{{end}}{{end}}"
	for _, name := range []string{"node", "device-plugin"} {
		list := "# The modules that netlayer-" + name + " links. Written by make generate.\n"
		for _, arch := range cniassets.Architectures() {
			modules := goList(t, testenv.Repo(t), arch, "-deps", "-f", format, "./cmd/netlayer-"+name)
			slices.Sort(modules)
			list += "\n# linux/" + arch + "\n" + strings.Join(slices.Compact(modules), "\n") + "\n"
		}
		testenv.Golden(t, name+"-modules.txt", list)
	}
}

func TestNodeSize(t *testing.T) {
	for _, arch := range cniassets.Architectures() {
		request := cniassets.Request{Arch: arch, DevicePlugin: true, Progress: t.Output()}
		set, err := cniassets.Obtain(t.Context(), request)
		testenv.Must(t, err)
		for binary, limit := range map[cniassets.File]int64{
			set.Node.Binaries[0]: maxNodeSize, set.DevicePlugin.Binaries[0]: maxDevicePluginSize,
		} {
			t.Logf("%s for %s: %d bytes", binary.Name, arch, binary.Size)
			if binary.Size >= limit {
				t.Errorf("%s for %s must stay under %d bytes", binary.Name, arch, limit)
			}
		}
	}
}
