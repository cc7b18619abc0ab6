package health

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
)

func TestWhichSetupsKeepABond(t *testing.T) {
	uplinks := func(bond *device.Bond) []device.Uplink { return []device.Uplink{{Name: "lan", Bond: bond}} }
	before := &host.Layer{Description: &device.Description{Host: device.Host{
		Uplinks: uplinks(&device.Bond{Mode: device.LACP, Ports: []string{"a", "b"}, MIIMon: 100}),
	}}}
	for bond, want := range map[*device.Bond]bool{
		{Mode: device.LACP, Ports: []string{"c", "b", "a"}, MIIMon: 50}: true,
		{Mode: device.LACP, Ports: []string{"a"}}:                       false,
		{Mode: device.ActiveBackup, Ports: []string{"a", "b"}}:          false,
		nil: false,
	} {
		if got := keeps(&site.Setup{Uplinks: uplinks(bond)}, before); got != want {
			t.Errorf("%+v keeps it: %t", bond, got)
		}
	}
}
