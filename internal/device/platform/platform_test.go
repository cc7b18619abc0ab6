package platform

import (
	"path"
	"slices"
	"strings"
	"testing"
)

func TestEachPlatformIsComplete(t *testing.T) {
	for _, p := range All {
		if Named(p.Name) != p || p.Title == "" || len(p.Runtimes) == 0 || len(p.Primary.PluginDirs) == 0 {
			t.Errorf("%s needs a name of its own, a title, a runtime and a directory of plugins", p)
		}
		paths := []string{p.NodeKubeconfig, p.AdminKubeconfig, p.Primary.ConfDir}
		if p.Embedded != nil {
			paths = append(paths, p.Embedded.ConfigPath, p.Embedded.DataDir, p.Embedded.Socket, p.Embedded.OptionsFile)
		}
		if p.Config != (Config{}) {
			paths = append(paths, p.Config.File, p.Config.DropInDir)
		}
		for _, file := range slices.Concat(paths, p.Primary.PluginDirs, p.ServerSigns) {
			if !path.IsAbs(file) {
				t.Errorf("%s has the path %q", p, file)
			}
		}
		for _, unit := range p.Units() {
			if path.Ext(unit) != ".service" {
				t.Errorf("%s has the unit %q", p, unit)
			}
		}
		if p.InCluster == (ClusterSign{}) {
			t.Errorf("%s needs a sign in its cluster", p)
		}
		if p.SingleNode == (len(p.ServerSigns) > 0) {
			t.Errorf("%s needs either SingleNode or ServerSigns", p)
		}
		if why := p.Primary.WithoutOVN; why != "" && (strings.Count(why, "%") != 1 || !strings.Contains(why, "%s")) {
			t.Errorf("%s: WithoutOVN needs one verb, for the topology", p)
		}
	}
}
