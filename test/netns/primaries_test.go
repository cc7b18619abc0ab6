//go:build linux

package netns

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cilium"
)

// testBesideCilium has another primary network take over, under a runtime that reads the layer's own directory.
func testBesideCilium(t *testing.T, n *node) {
	earlier := n.newPod(t, "red").start(t, "net1")
	dir := n.platform.Primary.ConfDir
	t.Cleanup(func() {
		os.Remove(filepath.Join(dir, cilium.ConfName))
		os.Remove(n.primaryPath() + cilium.Suffix)
	})
	cilium.Start(t, dir, oldPrimary)
	if exists(n.primaryPath()) || !exists(filepath.Join(device.ConfDir, device.ConfName)) {
		t.Fatal("Cilium is to rename the earlier primary network's config, and not ours")
	}
	p := n.newPod(t, "red").start(t, "net1")
	testenv.WantText(t, probeInput(t, "cluster", "ADD"), `"0.3.1"`)
	p.stop(t)
	earlier.stop(t)
}
