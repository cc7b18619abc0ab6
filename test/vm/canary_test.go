//go:build linux

package vm

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

// testCanaryCommand runs the manual's first command. It comes last, as that takes the suite's namespace away.
func testCanaryCommand(t *testing.T, n *node) {
	if n.qemu == nil || !n.Succeeds(t, "test -e "+device.DescriptionPath) {
		n.ensureImage(t, first)
	}
	n.WaitForPods(t, witness)
	documented := regexp.MustCompile("(?s)```sh\n(go test .*?)\n```").
		FindStringSubmatch(testenv.ReadFile(t, testenv.Repo(t, "docs", "canary.md")))
	if documented == nil {
		t.Fatal("the manual has no command")
	}
	script := strings.NewReplacer(
		"admin@canary.example.com", "root@"+nodeAddress,
		"$PWD/canary.kubeconfig", n.controlPlane.path("super-admin.conf"),
		"registry.example.com/library/pause:3.10", podImage,
	).Replace(documented[1])
	if strings.Contains(script, "example.com") {
		t.Fatalf("this would contact an example's host: %s", script)
	}
	cmd := n.site.command("sh", "-c", fmt.Sprintf("%s -ssh-config %q", script, n.site.path("ssh_config")))
	cmd.Dir = testenv.Repo(t)
	const identity = "cat /proc/sys/kernel/random/boot_id; systemctl show -P InvocationID containerd.service"
	before := n.Sh(t, identity)

	testenv.WantText(t, testenv.Output(t, cmd),
		"--- PASS: TestDevice/Health", "--- PASS: TestDevice/Networks/default/pool")
	if after := n.Sh(t, identity); after != before {
		t.Errorf("without -disrupt, the boot or the runtime went from\n%sto\n%s", before, after)
	}
	for name := range n.Cluster.List(t, suite.PodsPath) {
		t.Errorf("the pod %s is left", name)
	}
}
