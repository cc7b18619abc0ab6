//go:build linux

package units

import (
	"os"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

func TestSiteUnits(t *testing.T) {
	machine.Run(t, []string{fleetSpec(t)}, func(m *machine.Machine) {
		m.Boot(0)
		m.Plug("eno2", "02:00:00:00:00:02", "north")
		m.Plug("eno3", "02:00:00:00:00:03", "south")
		// A unit of its own puts a script where systemd has its hostname and its processes.
		run := func(script string) string {
			testenv.WriteFile(t, "/run/script", script)
			testenv.WriteFile(t, machine.UnitDir+"/script.service",
				"[Service]\nType=oneshot\nExecStart=sh -e /run/script")
			return m.Systemctl("start script.service")
		}
		softReboot := func(hostname string) string {
			run("hostname " + hostname)
			m.Systemctl("stop sysinit.target netlayer-boot.service netlayer-site.service netlayer-sync.service")
			return m.Systemctl("start netlayer-boot.service netlayer-site.service netlayer-uplinks.service")
		}
		want := func(name, nic string) {
			t.Helper()
			if got := testenv.Value(host.LoadSiteState("/")).Site; got.Name != name || got.Problem != nil {
				t.Fatalf("the site is %+v, want %q", got, name)
			}
			if nic != "" {
				testenv.WantText(t, m.Sh("ip link show lan"), nic)
			}
		}
		const refresh = "start netlayer-site-refresh.service"
		syncRun := func() string {
			return run("systemctl show --value --property=InvocationID netlayer-sync.service")
		}

		testenv.WantText(t, softReboot("localhost"), "no row of the table fits localhost", "default/pos is waiting")
		m.Systemctl(refresh)
		want("", "")

		// The hostname comes late. The file, which no apply has taken up, does not count.
		testenv.WriteFile(t, device.SiteFilePath, `site = "south"`)
		run("hostname edge-1")
		m.Systemctl(refresh)
		want("north", "eno2")
		firstSync := syncRun()
		run("hostname edge-2")
		m.Systemctl("restart netlayer-site.service netlayer-site-refresh.service")
		want("north", "eno2")
		testenv.WantText(t, run("systemctl show --property=ConditionResult netlayer-site-refresh.service"), "=no")

		// With no cluster, apply leaves the rest to the service.
		testenv.WantText(t, run("netlayer-node apply --timeout 100ms 2>&1 || echo status $?"),
			"site south", "keeps trying", "status 1")
		want("south", "eno3")
		secondSync := syncRun()

		// The timer goes on after a start that was skipped, and so finishes an apply that was killed.
		const timer = "netlayer-site-refresh.timer"
		m.Sh("sed 's/=[0-9]*s$/=200ms/' /usr/lib/systemd/system/%s >%s/%[1]s", timer, machine.UnitDir)
		m.Systemctl("start %s", timer)
		run("until systemctl show --value --property=LastTriggerUSec " + timer + " | grep -q :; do sleep 0.1; done")
		testenv.WriteFile(t, host.SiteChangingPath, "")
		m.Await("test ! -e %s", host.SiteChangingPath)
		m.Sh("rm %s/%s", machine.UnitDir, timer)
		m.Systemctl("stop %s", timer)
		if firstSync == "" || firstSync == secondSync || secondSync == syncRun() {
			t.Error("a change of the site does not start sync afresh")
		}

		testenv.Must(t, os.Remove(device.SiteFilePath))
		testenv.WriteFile(t, "/run/credstore/"+device.SiteCredential, `site = "north"`)
		testenv.WantText(t, softReboot("edge-2"), "site north, by credential netlayer.site:1")
		m.Sh("rm -r /run/credstore")
		testenv.WantText(t, m.Sh("netlayer-node apply --dry-run"), "site north", "no network or uplink changes")

		testenv.WriteFile(t, device.SiteFilePath, "\nsite = north")
		m.Sh("chown 1000 %[1]s; chmod 600 %[1]s", device.SiteFilePath)
		testenv.WantText(t, softReboot("edge-2"),
			"the device has no values: /etc/netlayer/site.toml:2: this is not TOML")
	})
}
