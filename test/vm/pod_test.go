//go:build linux

package vm

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	suite "github.com/netlayer/netlayer/test/device"
)

const (
	witness  = suite.Witness
	podImage = "localhost/busybox:latest"
)

// createPod asks for a pod on networks of the default namespace.
func (n *node) createPod(t *testing.T, name string, networks ...string) {
	t.Helper()
	var requests []suite.Request
	for _, network := range networks {
		requests = append(requests, suite.RequestFor("default/"+network))
	}
	n.CreatePod(t, name, requests...)
}

// link is the interface that some running pod has on a network of the default namespace.
func (n *node) link(t *testing.T, network string) suite.Link {
	t.Helper()
	pods := n.PodsOn("default/" + network)
	if len(pods) == 0 {
		t.Fatalf("no pod is on %s", network)
	}
	return n.LinkTo(t, pods[0], "default/"+network)
}

// in returns the link's address in a subnet, which it must have.
func in(t *testing.T, link suite.Link, subnet string) netip.Addr {
	t.Helper()
	return link.In(t, netip.MustParsePrefix(subnet))
}

// ping is a line of script that fails unless the pod gets an answer through the link.
func ping(link suite.Link, address string) string { return link.Ping(netip.MustParseAddr(address)) }

// pingFails is a line of script that fails if the pod gets an answer.
func pingFails(link suite.Link, address netip.Addr) string {
	return fmt.Sprintf("test \"$(%sping -c 1 -w 3 -I %s %s | grep -c ' 0 received')\" = 1\n",
		link.Enter(), link.Name, address)
}

// waitForEvent waits until kubectl describe would show the text for a pod, in this boot.
func (n *node) waitForEvent(t *testing.T, pod, text string) {
	t.Helper()
	waitFor(t, fmt.Sprintf("%s is told %q", pod, text), func() error {
		var others []string
		for _, event := range n.Cluster.Events(t, pod) {
			if event.LastTimestamp.After(n.poweredOn) && strings.Contains(event.Message, text) {
				return nil
			}
			others = append(others, event.Message)
		}
		return fmt.Errorf("its events are %q", others)
	})
}

func (n *node) wantNotStarted(t *testing.T, pod string) {
	t.Helper()
	if pid, err := n.Process(pod); err != nil || pid != "" {
		t.Fatalf("%s has started, as process %s (%v)", pod, pid, err)
	}
}
