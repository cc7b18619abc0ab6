//go:build linux

package netns

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

// testRequiredInAFleet has each site on a segment of its own, of which only lan0 has the gateway.
func testRequiredInAFleet(t *testing.T, n *node) {
	withTable := func(rows string) layer {
		table := filepath.Join(testenv.WriteFiles(t, map[string]string{"t.csv": "site,master\n" + rows}), "t.csv")
		return built(t, fmt.Sprintf(`sites.table = %q
			[[network]]
			name = "plc"
			required = true
			type = "macvlan"
			master = "${master}"
			ipam = { type = "host-local", subnet = "10.2.0.0/24", gateway = "10.2.0.1" }`, table))
	}
	good, wrong := withTable("north,lan0\nsouth,other0\n"), withTable("north,other0\nsouth,other0\n")
	lost := withTable("south,other0\n")
	// The disk outlives this test.
	t.Cleanup(func() { testenv.Must(t, os.RemoveAll(device.SiteFilePath)) })
	boot := func(name string, files layer, check func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			n.bootReady(t, files)
			runNode(t, 0, "site")
			runNode(t, 0, "sync", "--timeout", "3m")
			n.startOwnPod(t)
			addHostLink(t, "other0", "10.9.0.1/24")
			addHostLink(t, "lan0", "10.2.0.1/24")
			check(t)
		})
	}
	health := func(t *testing.T, status int, texts ...string) {
		t.Helper()
		testenv.WantText(t, runNode(t, status, "health", "--timeout", "300ms"), texts...)
	}
	moveTo := func(t *testing.T, site string) {
		testenv.WriteFile(t, device.SiteFilePath, fmt.Sprintf("site = %q", site))
		runNode(t, 0, "apply")
	}

	boot("a device with no row passes", good, func(t *testing.T) {
		health(t, 0, "[no-row]", "required network default/plc failed: it waits for a value for master")
		testenv.WantText(t, runNode(t, 0, "selftest", "--network", "plc"),
			"skipped  default/plc: it has no value for master")
		moveTo(t, "north")
		testenv.WantText(t, runNode(t, 0, "health", "--timeout", "30s"), "required network default/plc passed")
	})
	boot("a table with a wrong segment fails", wrong, func(t *testing.T) {
		health(t, 1, "default/plc worked in the previous deployment")
	})
	boot("a table without the site fails", lost, func(t *testing.T) {
		health(t, 1, "[site-lost]", "was up in the previous deployment [probe-failed]")
	})
	boot("the image rolled back to passes", good, func(t *testing.T) {
		testenv.WantText(t, runNode(t, 0, "health", "--timeout", "30s"), "required network default/plc passed")
		moveTo(t, "south")
	})
	boot("a move to a dead segment is not blamed on the next update", wrong, func(t *testing.T) {
		health(t, 0, "[probe-failed]", "did not pass this probe")
	})
}
