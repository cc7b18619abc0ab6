//go:build linux

package netns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

const fleet = `
sites.table = %q
uplinks.lan = { match.names = ["${nic}"], if_in_use = "take" }
[[network]]
name = "pos"
type = "macvlan"
master = "lan"
ipam = { type = "static", addresses = [{ address = "${till}" }] }
[[network]]
name = "plain"
type = "bridge"
bridge = "br-plain"
ipam = { type = "host-local", subnet = "203.0.113.0/24" }
`

func testSites(t *testing.T, n *node) {
	dir := testenv.WriteFiles(t, map[string]string{
		"sites.csv": "site,nic,till\nnorth,north0,192.0.2.5/24\nsouth,south0,198.51.100.5/24\n",
		"next.toml": `site = "south"`,
	})
	n.boot(t, built(t, fmt.Sprintf(fleet, filepath.Join(dir, "sites.csv"))))
	addHostLink(t, "north0", "192.0.2.1/24")
	addHostLink(t, "south0", "198.51.100.1/24")
	t.Cleanup(func() { testenv.Must(t, os.RemoveAll(device.SiteFilePath)) })
	apply := func(file string, status int, args ...string) string {
		t.Helper()
		testenv.WriteFile(t, device.SiteFilePath, file)
		out, err := exec.Command(device.NodeBinary, append([]string{"apply"}, args...)...).CombinedOutput()
		if exit, failed := errors.AsType[*exec.ExitError](err); failed && exit.ExitCode() != status ||
			!failed && status != 0 {
			t.Fatalf("apply of %q: %v, want the status %d\n%s", file, err, status, out)
		}
		return string(out)
	}

	n.newPod(t, "pos").wantRefused(t, types.ErrTryAgainLater, "netlayer-site.service has not found")
	testenv.Run(t, device.NodeBinary, "site")
	testenv.Run(t, device.NodeBinary, "sync", "--timeout", "3m")
	n.newPod(t, "plain,pos").wantRefused(t, types.ErrTryAgainLater, "no value for nic, till", "has no row")

	testenv.WantText(t, apply(`site = "north"`, 0), "network default/pos is added", "uplink lan: on north0",
		"the cluster has the NADs")
	first := n.newPod(t, "pos").start(t, "net1")
	first.wantReachable(t, "net1", "192.0.2.1")
	plain := n.newPod(t, "plain").start(t, "net1")

	state := testenv.ReadFile(t, device.SiteStatePath)
	testenv.WantText(t, apply(`site = "north"`, 0), "no network or uplink changes")
	testenv.WantText(t, apply("site = 'south'\n[values]\ntill = 'x'", 1), device.SiteFilePath+":3: ")
	testenv.WantText(t, apply("site = 'west'", 1), device.SiteFilePath+":1: ", "nothing was changed")
	apply("", 2, "--file", dir+"/next.toml")
	apply("", 1, "--dry-run", "--file", dir+"/absent.toml")
	out := apply("=", 0, "--dry-run", "--file", dir+"/next.toml")
	testenv.WantText(t, out, `value till: "192.0.2.5/24" -> "198.51.100.5/24"`, "uplink lan changes",
		"pod default/"+first.name+" keeps the earlier default/pos")
	if strings.Contains(out, plain.name) {
		t.Errorf("a pod whose network stays is named:\n%s", out)
	}
	if testenv.ReadFile(t, device.SiteStatePath) != state || !exists(device.SyncedPath) {
		t.Error("the device has changed")
	}

	first.stop(t)
	testenv.WriteFile(t, device.SiteFilePath, `site = "south"`)
	rival := exec.Command(device.NodeBinary, "apply")
	testenv.Must(t, rival.Start())
	testenv.Run(t, device.NodeBinary, "apply")
	testenv.Must(t, rival.Wait())
	second := n.newPod(t, "pos").start(t, "net1")
	second.wantReachable(t, "net1", "198.51.100.1")
	second.stop(t)

	// Pods do not get the cluster's NAD while it is that of the earlier site.
	restore := replace(t, n.platform.AdminKubeconfig, "")
	testenv.WantText(t, apply(`site = "north"`, 1, "--timeout", "100ms"), "keeps trying")
	n.newPod(t, "pos").wantRefused(t, types.ErrTryAgainLater, "waiting for this image's networks")
	restore()
	testenv.Run(t, device.NodeBinary, "sync", "--timeout", "3m")
	third := n.newPod(t, "pos").start(t, "net1")
	third.wantReachable(t, "net1", "192.0.2.1")
	third.stop(t)

	// The cluster keeps the NAD of the earlier values, which no pod may get.
	testenv.WantText(t, apply("", 0), "network default/pos is waiting")
	n.newPod(t, "pos").wantRefused(t, types.ErrTryAgainLater, "no value for nic, till")
	n.newPod(t, "plain").start(t, "net1")
}
