//go:build linux

package vm

import (
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// TestDevice takes one device through its life. Each scene also runs alone.
func TestDevice(t *testing.T) {
	n := newNode(t)
	if !n.play(t, "Install", sceneInstall) {
		return
	}
}

func (n *node) play(t *testing.T, name string, scene func(*testing.T, *node)) bool {
	return t.Run(name, func(t *testing.T) {
		defer func() {
			if t.Failed() {
				n.explain(t)
			}
		}()
		scene(t, n)
	})
}

func sceneInstall(t *testing.T, n *node) {
	n.boot(t)
	n.sh(t, "systemctl start containerd.service")
	n.feed(t, "ctr -n k8s.io images import -", testenv.ReadFile(t, n.base.path("busybox.tar")))
	n.createPod(t, "workload", "")
	n.waitForPods(t, "workload")
	n.sh(t, inPod("workload")+"ping -c 1 10.244.0.1")
}
