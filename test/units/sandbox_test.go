package units

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// TestSandboxes limits each unit's exposure, from 0 to 10. With no sandbox it is 9.6.
func TestSandboxes(t *testing.T) {
	testenv.Tools(t, "systemd-analyze")
	limits := map[string]float64{
		"netlayer-boot.service":            2.0,
		"netlayer-device-plugin.service":   1.1,
		"netlayer-dhcp.service":            2.6,
		"netlayer-ovn.service":             1.2,
		"netlayer-ovn-refresh.service":     1.2,
		"netlayer-ovn-withdraw.service":    1.2,
		"netlayer-site.service":            1.8,
		"netlayer-site-refresh.service":    2.3,
		"netlayer-sriov.service":           2.0,
		"netlayer-sweep.service":           2.2,
		"netlayer-sync.service":            2.3,
		"netlayer-unprepare.service":       9.6, // Its unmounts must reach the host.
		"netlayer-uplinks.service":         2.0,
		"netlayer-uplinks-refresh.service": 2.0,
	}
	const plain = "name = \"site\"\nbase = \"registry.example.com/os:1\"\n"
	units := map[string]string{}
	for _, spec := range []string{
		fleetSpec(t), plain, plain + "uplinks.lan.match.names = [\"eno2\"]\novn.bridge_mappings.plant = \"br-plant\"\n",
		resourceSpec, plain + "plugins = [\"whereabouts\"]\n",
		plain + "platform = \"k3s\"\n",
	} {
		for _, path := range testenv.Value(filepath.Glob(testenv.Build(t, spec) +
			"/rootfs/*/usr/lib/systemd/system/*.service")) {
			units[filepath.Base(path)] = path
		}
	}
	if len(units) != len(limits) {
		t.Errorf("the units are %v, and the limits %v", units, limits)
	}
	for _, unit := range units {
		report := testenv.Run(t, "systemd-analyze", "security", "--offline=true", unit)
		found := regexp.MustCompile(`Overall exposure level for \S+ ([0-9.]+)`).FindStringSubmatch(report)
		if found == nil {
			t.Fatalf("no exposure in\n%s", report)
		}
		exposure, err := strconv.ParseFloat(found[1], 64)
		if limit := limits[filepath.Base(unit)]; err != nil || exposure > limit {
			t.Errorf("%s has the exposure %s, want at most %.1f:\n%s", filepath.Base(unit), found[1], limit, report)
		}
	}
}

func fleetSpec(t *testing.T) string {
	dir := testenv.WriteFiles(t, map[string]string{
		"sites.csv": "site,hostname,nic\nnorth,edge-1,eno2\nsouth,edge-2,eno3\n",
	})
	return fmt.Sprintf(`name = "site"
base = "registry.example.com/os:1"
sites.table = %q
uplinks.lan = { match.names = ["${nic}"], if_in_use = "take" }
network = [{ name = "pos", type = "macvlan", master = "lan", ipam = { type = "host-local", subnet = "192.0.2.0/24" } }]
`, filepath.Join(dir, "sites.csv"))
}
