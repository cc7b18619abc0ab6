//go:build linux

package vm

import (
	"errors"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

const greenbootCheck = "bash /usr/lib/greenboot/check/required.d/30-netlayer.sh"

func testAdd(t *testing.T, n *node) {
	n.ensureImage(t, plain)
	n.createPod(t, "workload", "")
	n.waitForPods(t, "workload")

	n.ensureImage(t, first)
	n.waitForPods(t, "workload")
	n.waitForSensor(t)
	n.sh(t, ping("workload", "eth0", n.startedWith(t, "sensor").in(t, "eth0", "10.244.0.0/24")))
	n.deletePods(t, "workload")

	testenv.WantText(t, n.cluster.list(t, podsPath)["sensor"].Metadata.Annotations["k8s.v1.cni.cncf.io/network-status"],
		`"default/pool"`, `"net1"`, `"`+n.startedWith(t, "sensor").in(t, "net1", "10.20.0.0/24")+`"`)
	testenv.WantText(t, n.sh(t, "journalctl -b -t netlayer -o cat"), "default/sensor", "default/pool")
	testenv.WantText(t, n.sh(t, "findmnt -no OPTIONS /usr"), "ro,")
	if found, err := n.try("journalctl -b -u containerd.service --grep PullImage"); err == nil {
		t.Errorf("an image was pulled:\n%s", found)
	}
	if failed := n.sh(t, "systemctl --failed --no-legend"); failed != "" {
		t.Errorf("units have failed:\n%s", failed)
	}
	n.waitForScript(t, "no process of the layer is left", "! pgrep -a '^(netlayer|multus|dhcp)'")
	n.sh(t, greenbootCheck)
}

func testRuntimeRestart(t *testing.T, n *node) {
	n.ensureImage(t, first)
	n.waitForPods(t, "sensor")
	// containerd needs no config file, and the kubelet is kept from making pods on the defaults.
	n.sh(t,
		`cd /etc/containerd; mv config.toml aside
		systemctl kill --signal=STOP kubelet.service; systemctl restart containerd.service
		grep -q `+device.ConfDir+` /run/netlayer/containerd.toml; ctr plugins list | grep -E ' cri .* ok'
		mv aside config.toml; systemctl restart containerd.service; systemctl kill --signal=CONT kubelet.service`)
	if journal := n.sh(t,
		"journalctl -b -u containerd.service -o cat"); strings.Contains(journal, "its own ExecStart") {
		t.Errorf("prepare could not read containerd's unit:\n%s", journal)
	}
	n.createPod(t, "restarted", "pool")
	n.waitForPods(t, "restarted")
	n.wantExactLeases(t, "pool", "net1", "10.20.0.0/24", "sensor", "restarted")
	n.deletePods(t, "restarted")
}

func testCertificateRotation(t *testing.T, n *node) {
	n.ensureImage(t, first)
	n.waitForPods(t, "sensor")
	waitFor(t, "the kubelet has a new certificate", func() error {
		for request := range n.cluster.list(t, "/apis/certificates.k8s.io/v1/certificatesigningrequests") {
			n.cluster.kubectl(t, "certificate", "approve", request)
		}
		_, err := n.try("readlink /var/lib/kubelet/pki/kubelet-client-current.pem | grep -v first")
		return err
	})
	n.cluster.distrustFirstKubelet(t)

	n.createPod(t, "rotated", "pool")
	n.waitForPods(t, "rotated")
	n.startedWith(t, "rotated").in(t, "net1", "10.20.0.0/24")
	n.deletePods(t, "rotated")
}

func testRemove(t *testing.T, n *node) {
	n.ensureImage(t, first)
	n.createPod(t, "leaving", "office")
	n.waitForPods(t, "sensor", "leaving")
	n.deploy(t, plain)
	// Its sandbox was made by the layer, and must be torn down without it.
	n.cluster.do(t, http.MethodDelete, podsPath+"/leaving", "")
	n.boot(t)
	n.createPod(t, "after", "")
	n.waitForPods(t, "sensor", "after")
	sensor := n.startedWith(t, "sensor")
	if len(sensor) != 1 {
		t.Errorf("with the layer gone, sensor has %v", sensor)
	}
	n.sh(t, ping("after", "eth0", sensor.in(t, "eth0", "10.244.0.0/24")))
	n.deletePods(t, "after")
	n.waitUntilGone(t, "leaving")

	// Logs, and containerd's database of old sandboxes, are history rather than config.
	if left := n.sh(t, `find /etc /var /run /usr/bin /usr/lib* -iname '*netlayer*' -o -iname '*multus*'
		grep -rIilE 'netlayer|multus' /etc /var --exclude-dir=log -D skip || test $? = 1`); left != "" {
		t.Errorf("left on the device:\n%s", left)
	}
	if links := n.sh(t, "ip -o link"); regexp.MustCompile(`plant|br-cameras|br-pool`).MatchString(links) {
		t.Errorf("links of the layer are left:\n%s", links)
	}

	n.cluster.kubectl(t, documentedCleanUp(t)...)
	if nads := n.cluster.list(t, nadsPath); len(nads) > 0 {
		t.Errorf("the clean-up command left %v", slices.Sorted(maps.Keys(nads)))
	}
	if roles := n.cluster.kubectl(t, "get", "clusterroles,clusterrolebindings",
		"-o", "name"); strings.Contains(roles, "netlayer") {
		t.Errorf("the clean-up command left some of\n%s", roles)
	}
}

// documentedCleanUp returns the arguments of the manual's command for what a removal leaves in the cluster.
func documentedCleanUp(t *testing.T) []string {
	t.Helper()
	page := testenv.Repo(t, "docs", "operations.md")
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
	n.waitForPods(t, "sensor")
	packages, err := filepath.Glob(filepath.Join(buildSpec(t, "small"), "repo", "*.rpm"))
	if len(packages) != 1 {
		t.Fatalf("the repository has %v: %v", packages, err)
	}
	unpack := exec.Command("rpm2archive", "-n", "-")
	unpack.Stdin = strings.NewReader(testenv.ReadFile(t, packages[0]))
	n.shWithInput(t, "mount -o remount,rw /usr; tar -xC /; systemctl daemon-reload", testenv.Output(t, unpack))

	// Until the reboot, a restart of the runtime must not hide the running pods' leases.
	n.sh(t, "systemctl restart containerd.service")
	n.sh(t, "test -e /var/lib/cni/networks/primary/"+n.startedWith(t, "sensor").in(t, "eth0", "10.244.0.0/24"))

	const leftover = "/etc/cni/net.d/00-multus.conf"
	n.shWithInput(t, "cat >"+leftover, thinMultusConfig)
	n.shutDown(t)
	n.boot(t)
	n.waitForSensor(t)
	n.sh(t, greenbootCheck)
	status, _ := n.try("netlayer-node status")
	testenv.WantText(t, status, leftover)
	n.sh(t, "rm "+leftover)
}

func testBrokenLayer(t *testing.T, n *node) {
	n.ensureImage(t, broken)
	out, err := n.try(greenbootCheck + " 2>&1")
	if _, exited := errors.AsType[*ssh.ExitError](err); !exited {
		t.Fatalf("the health check did not fail (%v):\n%s", err, out)
	}
	testenv.WantText(t, out, device.BinDir+"/multus")
}
