package apply

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
)

// No NAD changes here, so nothing else would tell that running pods leave their network.
func TestABridgeThatMovesIsNamed(t *testing.T) {
	state := func(generation, nic string, vlan, mtu int) *host.SiteState {
		return &host.SiteState{Generation: generation, Setup: &site.Setup{Uplinks: []device.Uplink{{
			Name: "lan", Match: device.Interfaces{Names: []string{nic}},
			Bridges: []device.Bridge{{Name: "br-pos", VLAN: vlan, MTU: mtu}},
		}}}}
	}
	for next, moves := range map[*host.SiteState]bool{
		state("vlan", "eth1", 20, 0): true, state("interface", "eth2", 10, 0): true,
		state("mtu", "eth1", 10, 1400): false,
	} {
		var out strings.Builder
		(&machine{stdout: &out}).printChanges(state("first", "eth1", 10, 0), next)
		if strings.Contains(out.String(), "bridge br-pos moves") != moves {
			t.Errorf("with another %s, got:\n%s", next.Generation, &out)
		}
	}
}

func TestAnotherBondAndAChangedPoolAreNamed(t *testing.T) {
	state := func(bond string, vfs int) *host.SiteState {
		return &host.SiteState{Generation: bond, Setup: &site.Setup{
			Uplinks: []device.Uplink{{Name: bond, Bond: &device.Bond{}, Bridges: []device.Bridge{{Name: "br-pos"}}}},
			Pools:   []device.Pool{{Name: "du", VFs: vfs}},
		}}
	}
	var out strings.Builder
	(&machine{stdout: &out}).printChanges(state("lan", 2), state("wan", 4))
	testenv.WantText(t, out.String(), "bridge br-pos moves", "pool du changes")
}
