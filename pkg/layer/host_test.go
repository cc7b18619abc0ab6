package layer

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/fleet"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

func TestHostFollowsFromSpecAndNetworks(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{spec.DefaultFile: `
		name = "site"
		base = "registry.example.com/os:1"
		uplinks.plant = { match.names = ["eth1"], mtu = 9000 }
		uplinks.lab = { match.drivers = ["igb"], if_in_use = "take" }
		bridges.br0 = { uplink = "plant" }
		bridges.br1 = { uplink = "plant", vlan = 100, mtu = 1500 }
		network = [
			{ name = "a", type = "bridge", bridge = "br0", vlan = 7, vlanTrunk = [
				{ id = 9 }, { minID = 20, maxID = 30 },
			] },
			{ name = "b", plugins = [{ type = "macvlan", master = "plant.200" }, { type = "tuning" }] },
			{ name = "c", type = "host-device", device = "lab" },
			{ name = "d", type = "macvlan", master = "plant.300", linkInContainer = true },
			{ name = "e", type = "macvlan", master = "eth0.400" },
			{ name = "f", type = "cnv-bridge", bridge = "br0", vlan = 40.0 },
		]`})
	files := &source.Files{}
	s, findings := spec.Load(files, filepath.Join(dir, spec.DefaultFile))
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	set, _ := nad.FromSpec(t.Context(), files, s)
	host := testenv.Value(fleet.New(s, set).Template.Render(nil))
	want := []device.Uplink{
		{
			Name:        "lab",
			Match:       device.Interfaces{Drivers: []string{"igb"}},
			IfInUse:     device.Take,
			MovedToPods: []string{"lab"},
			VLANs:       []int{},
			Networks:    []string{"default/c"},
		},
		{
			Name:     "plant",
			Match:    device.Interfaces{Names: []string{"eth1"}},
			MTU:      9000,
			VLANs:    []int{100, 200},
			Networks: []string{"default/a", "default/b", "default/f"},
			Bridges: []device.Bridge{
				{
					Name: "br0",
					MTU:  9000,
					Zone: "netlayer-1",
					Trunk: []device.VLANRange{
						{First: 7, Last: 7}, {First: 9, Last: 9}, {First: 20, Last: 30}, {First: 40, Last: 40},
					},
				},
				{Name: "br1", VLAN: 100, MTU: 1500, Zone: "netlayer-2"},
			},
		},
	}
	if diff := cmp.Diff(want, host.Uplinks); diff != "" {
		t.Error(diff)
	}
	modules := kernelModules(&device.Description{Host: device.Host{Uplinks: host.Uplinks}})
	if diff := cmp.Diff([]string{"8021q", "bridge"}, modules); diff != "" {
		t.Error(diff)
	}
}
