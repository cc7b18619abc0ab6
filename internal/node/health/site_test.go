package health

import (
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

func row(name string, d site.Device) site.Site {
	return site.Site{Name: name, Values: site.Values{"vlan": "120"}, Devices: []site.Device{d}}
}

var (
	north      = row("north", site.Device{Hostname: "edge-1"})
	northByMAC = row("north", site.Device{MAC: "02:00:00:00:00:01"})
	south      = row("south", site.Device{Hostname: "edge-2"})
	twin       = row("twin", site.Device{Serial: "SN1"})
)

func TestSites(t *testing.T) {
	api := cluster.Start(t)
	t.Run("on ostree", func(t *testing.T) {
		testUpdates(t, api, true)
		testLaterBoots(t, api, true)
		testTheDiskAlone(t, api)
	})
	t.Run("by the history alone", func(t *testing.T) {
		testUpdates(t, api, false)
		testLaterBoots(t, api, false)
	})
	t.Run("a node with no cluster waits for its site", func(t *testing.T) {
		s := newStore(t, api, true)
		s.node = ""
		s.update(fleet(north))
		s.update(fleet(south))
		for want, settles := range map[string]bool{"[site-lost]": true, "[site-unsettled]": false} {
			s.m.Remove(t, device.SiteStatePath)
			synctest.Test(t, func(t *testing.T) {
				c := &check{layer: testenv.Value(host.LoadLayer(s.m.Root)), log: io.Discard, timeout: time.Hour}
				if settles {
					time.AfterFunc(time.Minute, func() { s.settle() })
				}
				testenv.WantText(t, fmt.Sprint(testenv.Value(c.judgeIdleSite(t.Context()))), want)
			})
		}
	})
	t.Run("a late hostname is waited for", func(t *testing.T) {
		s := newStore(t, api, true)
		s.node, s.identity.Hostname = "", "localhost"
		s.update(oneSite(120))
		s.update(fleet(north))
		synctest.Test(t, func(t *testing.T) {
			c := &check{layer: s.boot(), log: io.Discard, deadline: time.Now().Add(time.Hour)}
			time.AfterFunc(time.Minute, func() { s.identity.Hostname = "edge-1"; s.settle() })
			_, faults, err := c.judgeSite(t.Context(), witness{known: true})
			if err != nil || faults != nil || c.site.Site.Name != "north" {
				t.Errorf("got %v and %v", faults, err)
			}
		})
	})
}

func testUpdates(t *testing.T, api *cluster.Cluster, onOstree bool) {
	const (
		inNorth   = `site = "north"`
		ownVLAN   = inNorth + "\n[values]\nvlan = 7"
		needsMTU  = `{"type":"bridge","vlan":${vlan},"mtu":${mtu}}`
		smallOnly = `{"type":"bridge","vlan":${vlan},"mtu":${small}}`
	)
	for _, test := range []struct {
		name, file string
		from, to   image
		// loss is empty for an update that passes.
		loss      string
		needsDisk bool
	}{
		{name: "the row stays", from: fleet(north), to: fleet(north, south)},
		{name: "the row moves to another site", from: fleet(north), to: fleet(twin)},
		{name: "the row goes", from: fleet(north), to: fleet(south), loss: "hostname edge-1; serial SN1; or MAC 02:"},
		{name: "a MAC's row goes", from: fleet(northByMAC), to: fleet(south), loss: "lost its row"},
		{name: "the row goes, with defaults", from: fleet(north), to: fleet(south).withDefault(), loss: "lost its row"},
		{name: "the file's site goes", file: inNorth, from: fleet(north), to: fleet(south), loss: `no site "north"`},
		{name: "a second row", from: fleet(north), to: fleet(north, twin), loss: "several sites"},
		{
			name: "the file's value no longer fits", file: "[values]\nsmall = 1500",
			from: fleet(north), to: fleet(north).withConfig(smallOnly), loss: "from 1 to 9",
		},
		{name: "a new value", from: fleet(north), to: fleet(north).withConfig(needsMTU), loss: "lacks a value for mtu"},
		{name: "the table goes", from: fleet(north), to: fleet().withoutTable().withDefault(), loss: "has no table"},
		{
			name: "the table goes, and the file has only a name", file: inNorth,
			from: fleet(north), to: fleet().withoutTable().withDefault(), loss: "has no table",
		},
		{name: "the table goes, and the file has all", file: ownVLAN, from: fleet(north), to: fleet().withoutTable()},
		{name: "never a row", from: fleet(south), to: fleet(south)},
		{name: "never a row, with defaults", from: fleet(south).withDefault(), to: fleet().withDefault()},
		{name: "never a value, and then two rows", from: fleet(south), to: fleet(north, twin)},
		{name: "a file that was broken before", file: "site =", from: fleet(north), to: fleet(south)},
		{name: "a first row", from: oneSite(120), to: fleet(north)},
		{name: "no first row", from: oneSite(120), to: fleet(south), loss: "no row", needsDisk: true},
		{
			name: "no first row, and other defaults", from: oneSite(120), to: fleet(south).withDefault(),
			loss: "the defaults do not give", needsDisk: true,
		},
		{name: "no first row, and the same by default", from: oneSite(20), to: fleet(south).withDefault()},
		{
			name: "the image's own file goes", from: fleet(south).withFile(`site = "south"`), to: fleet(south),
			loss: "lost its row", needsDisk: true,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newStore(t, api, onOstree)
			if test.file != "" {
				s.writeFile(test.file)
			}
			s.wantPass(s.update(test.from))
			if test.loss == "" || test.needsDisk && !onOstree {
				s.wantPass(s.update(test.to))
			} else {
				s.wantFailure(s.update(test.to), test.loss)
				s.wantFailure(s.reboot(), test.loss)
			}
			s.wantPass(s.rollBack())
		})
	}
}

func testLaterBoots(t *testing.T, api *cluster.Cluster, onOstree bool) {
	for name, play := range map[string]func(s *store){
		"a first install with a broken file": func(s *store) {
			s.writeFile("site =")
			s.wantPass(s.update(fleet(north)))
		},
		"a healthy deployment is given a site that only the previous one has": func(s *store) {
			s.update(fleet(north, south))
			s.update(fleet(north))
			s.writeFile(`site = "south"`)
			s.wantPass(s.reboot())
			s.node = ""
			s.wantPass(s.reboot())
		},
		"a healthy first fleet image loses its hostname": func(s *store) {
			s.update(oneSite(120))
			s.update(fleet(north))
			s.identity.Hostname = "dhcp-77"
			s.wantPass(s.reboot())
			s.identity.Hostname, s.node = "localhost", "new-"+s.node
			s.m.Write(s.t, s.m.Platform.NodeKubeconfig, testenv.ReadFile(s.t, api.AddNode(s.t, s.node)))
			s.wantPass(s.reboot())
		},
		"an update's boot has no hostname": func(s *store) {
			s.update(fleet(north))
			s.identity.Hostname = "dhcp-77"
			s.wantPass(s.update(fleet(north)))
		},
		"the NIC that found the row is replaced before an update": func(s *store) {
			s.update(fleet(northByMAC))
			s.identity.MACs = []string{"02:00:00:00:00:02"}
			s.wantPass(s.update(fleet(northByMAC)))
		},
		"the file is broken just before an update": func(s *store) {
			s.update(fleet(north))
			s.writeFile("site =")
			s.wantPass(s.update(fleet(north)))
		},
	} {
		t.Run(name, func(t *testing.T) { play(newStore(t, api, onOstree)) })
	}
}

func testTheDiskAlone(t *testing.T, api *cluster.Cluster) {
	t.Run("with no API server", func(t *testing.T) {
		s := newStore(t, api, true)
		s.node = ""
		s.update(fleet(north))
		s.wantFailure(s.update(fleet(south)), "lost its row")
		s.wantPass(s.rollBack())
	})
	t.Run("back to an image that had no row, and has no history", func(t *testing.T) {
		s := newStore(t, api, true)
		node := s.node
		s.node = ""
		s.update(fleet(south))
		s.node = node
		s.wantPass(s.update(fleet(north)))
		s.wantPass(s.rollBack())
	})
	t.Run("the row goes after an apply", func(t *testing.T) {
		s := newStore(t, api, true)
		s.update(fleet(north, south))
		s.writeFile(`site = "south"`)
		s.wantFailure(s.update(fleet(north)), `no site "south"`)
	})
}
