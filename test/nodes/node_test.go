//go:build linux

package nodes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
	suite "github.com/netlayer/netlayer/test/device"
)

var primaryPath = filepath.Join(platform.Kubeadm.Primary.ConfDir, "10-primary.conflist")

// node is a machine of the site, with its pods.
type node struct {
	*machine.Node
	*suite.Pods
	site  *site
	image image
	// primary is the config of its primary network.
	primary string
}

func (n *node) forgetPods() {
	n.Pods = suite.NewPods(suite.NewLocalShell(n.Enter, timeout), n.site.api, machine.PodImage)
}

func (n *node) installPlugin(t *testing.T, path string) {
	t.Helper()
	target := filepath.Join(n.Disk, platform.Kubeadm.Primary.PluginDirs[0], filepath.Base(path))
	testenv.Must(t, os.WriteFile(target, []byte(testenv.ReadFile(t, path)), 0o755))
}

// awaitCondition waits for the status of the Node's condition Ready, in its present boot if it is on.
func (n *node) awaitCondition(t *testing.T, status string) {
	t.Helper()
	bootID := ""
	if n.IsOn() {
		bootID = strings.TrimSpace(n.Sh(t, "cat /proc/sys/kernel/random/boot_id"))
	}
	wait(t, n.Name+" has Ready="+status, func() error {
		object, err := n.site.cluster.Admin.Node(t.Context(), n.Name)
		if err != nil {
			return err
		}
		for _, c := range object.Status.Conditions {
			if c.Type == "Ready" && c.Status == status && (bootID == "" || object.Status.NodeInfo.BootID == bootID) {
				return nil
			}
		}
		return fmt.Errorf("its status is %+v", object.Status)
	})
}

// create asks for a pod on networks, each given as namespace/name.
func (n *node) create(t *testing.T, pod string, networks ...string) {
	t.Helper()
	var requests []suite.Request
	for _, network := range networks {
		requests = append(requests, suite.RequestFor(network))
	}
	n.CreatePod(t, pod, requests...)
}

// start returns the link of a new pod on a network.
func (n *node) start(t *testing.T, pod, network string) suite.Link {
	t.Helper()
	n.create(t, pod, network)
	return n.link(t, pod, network)
}

// link waits until a pod runs.
func (n *node) link(t *testing.T, pod, network string) suite.Link {
	t.Helper()
	n.WaitForPods(t, pod)
	return n.LinkTo(t, pod, network)
}

// wantWaiting waits for an event of the pod that has each part of the reason, and wants the pod not to run.
func (n *node) wantWaiting(t *testing.T, pod string, reason ...string) {
	t.Helper()
	wait(t, pod+" says why it waits", func() error {
		var messages []string
		for _, event := range n.Cluster.Events(t, pod) {
			if !slices.ContainsFunc(reason, func(part string) bool { return !strings.Contains(event.Message, part) }) {
				t.Log(event.Message)
				return nil
			}
			messages = append(messages, event.Message)
		}
		return fmt.Errorf("want %q in one of %q", reason, messages)
	})
	if slices.Contains(n.Running(t), pod) {
		t.Fatalf("%s runs, with %v", pod, n.Links(t, pod))
	}
}

// wantTraffic has a pod ping each address of a peer, and wants the answers to come from that peer's MAC.
// The peer must have one link on the segment, as Linux answers ARP on each.
func (n *node) wantTraffic(t *testing.T, from, to suite.Link) {
	t.Helper()
	if len(to.Addresses) == 0 {
		t.Fatalf("%s has no address on %s", to.Pod, to.Name)
	}
	enter := from.Enter()
	script := enter + "ip neighbour flush dev " + from.Name + "\n"
	for _, address := range to.Addresses {
		script += from.Ping(address.Addr(), "-i 0.2") +
			fmt.Sprintf("%sip neighbour show %s | tee /dev/stderr | grep -q %s\n", enter, address.Addr(), to.MAC)
	}
	n.Sh(t, script)
}
