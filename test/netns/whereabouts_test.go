//go:build linux

package netns

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

func TestWhereabouts(t *testing.T) {
	requireIsolation(t)
	files := built(t, `plugins = ["whereabouts"]
[[network]]
name = "pooled"
type = "bridge"
bridge = "br-pooled"
ipam = { type = "whereabouts", range = "10.5.0.0/24" }
`)
	n := newNode(t, platform.MicroShift)
	n.cluster = cluster.Start(t)
	n.boot(t, files)
	a, b := n.newPod(t, "pooled").start(t, "net1"), n.newPod(t, "pooled").start(t, "net1")
	a.wantReachable(t, "net1", b.address(t, "net1"))
	a.stop(t)
	t.Log(n.cluster.Kubectl(t, "", "get", "ippools", "-A", "-oyaml"))
}
