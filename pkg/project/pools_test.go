package project_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/project"
)

func TestVFIOIsLoadedIfASiteFileMayAskForIt(t *testing.T) {
	enterSite(t)
	for driver, want := range map[string]bool{"kernel": false, "${driver}": true} {
		testenv.WriteFile(t, "pool.toml", "extends = 'netlayer.toml'\nvalues.driver = 'kernel'\n"+
			"uplinks.radio.match.drivers = ['ice']\nsriov.du = { uplink = 'radio', vfs = 2, driver = '"+driver+"' }")
		testenv.Value(load(t, "pool.toml").Build(t.Context(), project.BuildOptions{Arch: "amd64"}))
		modules := strings.Fields(testenv.ReadFile(t, "out/rootfs/networks/usr/lib/modules-load.d/netlayer.conf"))
		if slices.Contains(modules, "vfio_pci") != want {
			t.Errorf("with the driver %s, the modules are %q", driver, modules)
		}
	}
}
