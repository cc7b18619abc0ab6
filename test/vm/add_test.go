//go:build linux

package vm

import (
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

func addWithNothingPulled(t *testing.T, n *node, play func()) {
	play()
	testenv.WantText(t, n.Sh(t, "findmnt -no OPTIONS /usr"), "ro,")
	if found, err := n.Try("journalctl -b -u containerd.service --grep PullImage"); err == nil {
		t.Errorf("an image was pulled:\n%s", found)
	}
	if failed := n.Sh(t, "systemctl --failed --no-legend"); failed != "" {
		t.Errorf("units have failed:\n%s", failed)
	}
	n.waitForNoProcess(t)
}

func (n *node) waitForNoProcess(t *testing.T) {
	t.Helper()
	n.WaitForScript(t, "no process of the layer is left", "! pgrep -a '^(netlayer|multus|dhcp|sriov|host-device)'")
}

func removeWithPodLeaving(t *testing.T, n *node, play func()) {
	n.ensureImage(t, first)
	n.createPod(t, "leaving", "office")
	n.WaitForPods(t, "leaving")
	n.writeSiteFile(t, "# For netlayer.\n")
	n.nextBoot = func() {
		// Its sandbox was made by the layer, and must be torn down without it.
		n.Cluster.Delete(t, suite.PodsPath+"/leaving")
		n.boot(t)
	}
	play()
	n.DeletePods(t, "leaving")

	n.Sh(t, "rm "+device.SiteFilePath+"; rmdir "+path.Dir(device.SiteFilePath))
	n.wantNoFileLeft(t)
	if links := n.Sh(t, "ip -o link"); regexp.MustCompile(`plant|br-pool`).MatchString(links) {
		t.Errorf("links of the layer are left:\n%s", links)
	}

	n.controlPlane.kubectl(t, documentedCleanUp(t)...)
	if nads := n.Cluster.List(t, suite.NADsPath); len(nads) > 0 {
		t.Errorf("the clean-up command left %v", slices.Sorted(maps.Keys(nads)))
	}
	roles := n.controlPlane.kubectl(t, "get", "clusterroles,clusterrolebindings", "-o", "name")
	if strings.Contains(roles, "netlayer") {
		t.Errorf("the clean-up command left some of\n%s", roles)
	}
}

// wantNoFileLeft can search wider than the suite, as no user has files here.
func (n *node) wantNoFileLeft(t *testing.T) {
	t.Helper()
	// Logs, and containerd's database of old sandboxes, are history rather than config.
	if left := n.Sh(t, `find /etc /var /run /usr/bin /usr/lib* -path /run/credentials -prune -o \
			\( -iname '*netlayer*' -o -iname '*multus*' \) -print
		grep -rIilE 'netlayer|multus' /etc /var --exclude-dir=log -D skip || test $? = 1`); left != "" {
		t.Errorf("left on the device:\n%s", left)
	}
}

// documentedCleanUp returns the arguments of the manual's command for what a removal leaves in the cluster.
func documentedCleanUp(t *testing.T) []string {
	t.Helper()
	page := testenv.Repo(t, "docs", "removing.md")
	match := regexp.MustCompile(`(?m)^kubectl (delete net-attach-def,.*)$`).
		FindStringSubmatch(testenv.ReadFile(t, page))
	if match == nil {
		t.Fatalf("%s has no clean-up command", page)
	}
	return strings.Fields(match[1])
}

// thinMultusConfig is as the Multus DaemonSet leaves it. Its binary and token are gone.
const thinMultusConfig = `{
  "cniVersion": "1.0.0", "name": "multus-cni-network", "type": "multus",
  "kubeconfig": "/etc/cni/net.d/multus.d/multus.kubeconfig",
  "delegates": [{"cniVersion": "1.0.0", "name": "former", "type": "former-primary"}]
}`

func testRPMOverThinMultus(t *testing.T, n *node) {
	testenv.Tools(t, "rpm2archive")
	n.ensureImage(t, plain)
	n.WaitForPods(t, witness)
	packages, err := filepath.Glob(filepath.Join(buildSpec(t, "small"), "repo", "*.rpm"))
	if len(packages) != 1 {
		t.Fatalf("the repository has %v: %v", packages, err)
	}
	unpack := exec.Command("rpm2archive", "-n", "-")
	unpack.Stdin = strings.NewReader(testenv.ReadFile(t, packages[0]))
	n.ShWithInput(t, "mount -o remount,rw /usr; tar -xC /; systemctl daemon-reload", testenv.Output(t, unpack))

	// Until the reboot, a restart of the runtime must not hide the running pods' leases.
	n.Sh(t, "systemctl restart containerd.service")
	n.Sh(t, "test -e /var/lib/cni/networks/primary/"+in(t, n.Primary(t, witness), "10.244.0.0/24").String())

	const leftover = "/etc/cni/net.d/00-multus.conf"
	n.ShWithInput(t, "cat >"+leftover, thinMultusConfig)
	n.Reboot(t)
	n.WaitForWitness(t)
	n.Sh(t, suite.HealthCheck)
	status, _ := n.Try("netlayer-node status")
	testenv.WantText(t, status, leftover)
	n.Sh(t, "rm "+leftover)
}
