//go:build linux

package netns

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

// TestOperator runs status, selftest and health as a person or greenboot would.
func TestOperator(t *testing.T) {
	requireIsolation(t)
	files := built(t, testenv.ReadFile(t, "testdata/operator.toml"))
	api := cluster.Start(t)
	n := newNode(t, platform.MicroShift)
	n.cluster = api

	t.Run("selftest", func(t *testing.T) { testSelftest(t, n, files) })
	t.Run("status", func(t *testing.T) { testStatus(t, n, files) })
	t.Run("a dropped network", func(t *testing.T) { testDropped(t, n) })
	t.Run("required networks", func(t *testing.T) { testRequired(t, n) })
	t.Run("required networks in a fleet", func(t *testing.T) { testRequiredInAFleet(t, n) })
	t.Run("health", func(t *testing.T) { testHealth(t, n) })
}

// bootReady is a boot in which the kubelet has reported the node ready.
func (n *node) bootReady(t *testing.T, files layer) {
	t.Helper()
	n.boot(t, files)
	n.reportReady(t, "True", "")
}

func (n *node) reportReady(t *testing.T, ready, message string) {
	t.Helper()
	bootID := strings.TrimSpace(testenv.ReadFile(t, "/proc/sys/kernel/random/boot_id"))
	n.cluster.ReportStatus(t, kube.Nodes+"/"+cluster.NodeName, fmt.Sprintf(
		`{"nodeInfo":{"bootID":%q},"conditions":[{"type":"Ready","status":%q,"message":%q}]}`, bootID, ready, message))
}

// runNode runs netlayer-node, wants an exit status, and returns its standard output.
func runNode(t *testing.T, want int, args ...string) string {
	t.Helper()
	r := testenv.Try(t, exec.Command(device.NodeBinary, args...))
	if r.Status != want {
		t.Fatalf("netlayer-node %q: got exit status %d, want %d\n%s%s", args, r.Status, want, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

func runNodeJSON[Report any](t *testing.T, want int, args ...string) (report Report) {
	t.Helper()
	testenv.Must(t, json.Unmarshal([]byte(runNode(t, want, append(args, "--format", "json")...)), &report))
	return report
}
