//go:build linux

package netns

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/testenv"
)

// limitRun shrinks /run to what is in use, and that many more pages or files.
func limitRun(tb testing.TB, option string, spare uint64) (restore func()) {
	tb.Helper()
	var run unix.Statfs_t
	testenv.Must(tb, unix.Statfs("/run", &run))
	all, free := run.Blocks, run.Bfree
	if option == "nr_inodes" {
		all, free = run.Files, run.Ffree
	}
	limit := func(count uint64) {
		testenv.Must(tb, unix.Mount("", "/run", "", unix.MS_REMOUNT, fmt.Sprintf("%s=%d", option, count)))
	}
	limit(all - free + spare)
	return func() { limit(all) }
}

// testFullRun lets /run fill up at each step of an ADD in turn, until there is room for all of it.
func testFullRun(t *testing.T, n *node) {
	startDHCPServer(t, "100")
	activateDHCP(t)
	// This one keeps the daemon running, and makes the directories.
	n.newPod(t, "leased,red").start(t, "net1", "net2")
	leases := func() (count int) {
		return len(testenv.Value(filepath.Glob("/var/lib/cni/networks/*/10.*"))) +
			len(testenv.Value(dhcp.Leases().List()))
	}
	for _, option := range []string{"nr_blocks", "nr_inodes"} {
		t.Run(option, func(t *testing.T) {
			first := n.newPod(t, "leased,red")
			for spare, started := uint64(0), false; !started; spare++ {
				p, before := first.recreate(t), leases()
				restore := limitRun(t, option, spare)
				_, err := p.add(t)
				if started = err == nil; !started {
					testenv.WantError(t, err, "no space left")
					p.wantLinks(t)
					if leases() != before {
						t.Errorf("with %d to spare, the failed ADD leaves an address: %v", spare, err)
					}
				}
				if started && spare == 0 || spare > 40 {
					t.Fatalf("with %d to spare, ADD gave %v", spare, err)
				}
				limitRun(t, option, 0)
				p.stop(t)
				if restore(); leases() != before {
					t.Errorf("with %d to spare, DEL leaves an address", spare)
				}
			}
		})
	}
	t.Run("DEL needs no slot in the queue", func(t *testing.T) {
		p := n.newPod(t, "red").start(t, "net1")
		testenv.Must(t, os.Remove(cni.QueuePath))
		defer limitRun(t, "nr_inodes", 0)()
		p.stop(t)
	})
}
