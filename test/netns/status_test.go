//go:build linux

package netns

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/status"
	"github.com/netlayer/netlayer/internal/testenv"
)

// statusReport is the JSON of status. A fault.Fault comes only from its declaration, so it cannot be decoded.
type statusReport struct {
	status.Report
	Faults []struct{ Kind, Network, Message, Cure string } `json:"faults"`
}

// wantFaults runs status, and wants exactly these faults, each as its kind and its network if it has one.
func wantFaults(t *testing.T, exit int, want ...string) statusReport {
	t.Helper()
	report := runNodeJSON[statusReport](t, exit, "status")
	var got []string
	for _, f := range report.Faults {
		if f.Message == "" || f.Cure == "" {
			t.Errorf("%+v lacks its message or its cure", f)
		}
		if f.Network != "" {
			f.Kind += " " + f.Network
		}
		got = append(got, f.Kind)
	}
	slices.Sort(got)
	if slices.Sort(want); !cmp.Equal(want, got) {
		t.Fatalf("got %q, want %q:\n%v", got, want, report.Faults)
	}
	return report
}

func networkIn(report statusReport, id string) status.Network {
	return report.Networks[slices.IndexFunc(report.Networks, func(n status.Network) bool { return n.ID == id })]
}

func testStatus(t *testing.T, n *node, files layer) {
	n.bootReady(t, files)
	wantFaults(t, 1, "dhcp-socket-missing", "plugin-missing default/foreign", "interface-missing default/lan",
		"interface-missing default/pinned", "interface-missing default/greedy", "interface-missing default/whole")
	testenv.WantText(t, runNode(t, 1, "status"), "error: network default/lan: the node has no interface lan0",
		"  cure: ", "acme-cni (missing)", "lan0 (missing)")

	activateDHCP(t)
	testenv.WriteFile(t, n.platform.Primary.PluginDirs[0]+"/acme-cni", "")
	router, uplink := addHostLink(t, "lan0", "10.2.0.1/24"), addHostLink(t, "uplink0", "10.4.0.1/24")
	addHostLink(t, "nic0", "10.3.0.1/24")
	ip(t, "link property add dev lan0 altname alias0")
	p := n.newPod(t, "single,whole").start(t, "net1", "net2")
	ip(t, "link set uplink0 master br-single")

	t.Run("no faults", func(t *testing.T) {
		report := wantFaults(t, 0)
		whole := networkIn(report, "default/whole")
		if !report.Synced || !report.Server || whole.Interface.State != "in-pod" || whole.Cluster != status.NADSame ||
			!slices.Equal(whole.Pods, []string{"default/" + p.name}) {
			t.Errorf("got %+v in %+v", whole, report)
		}
		testenv.WantText(t, runNode(t, 0, "status"), "node-1 (microshift server, crio), synced",
			"nic0 (in-pod)", "No faults.")
	})

	t.Run("cables", func(t *testing.T) {
		for _, peer := range []string{router, uplink} {
			testenv.Run(t, "ip", "-netns", peer, "link", "set", "port", "down")
			defer testenv.Run(t, "ip", "-netns", peer, "link", "set", "port", "up")
		}
		wantFaults(t, 1, "interface-unplugged default/lan", "interface-unplugged default/pinned",
			"interface-unplugged default/greedy", "interface-unplugged default/single")
		ip(t, "link set lan0 down")
		defer ip(t, "link set lan0 up")
		wantFaults(t, 1, "interface-down default/lan", "interface-down default/pinned",
			"interface-unplugged default/single")
	})

	t.Run("drift and its fix", func(t *testing.T) {
		n.cluster.Kubectl(t, "", "patch", "net-attach-def", "lan", "--type=merge", "-p", `{"spec":{"config":"{}"}}`)
		n.cluster.Kubectl(t, "", "label", "net-attach-def", "lan", "harmless=yes")
		if changed := networkIn(wantFaults(t, 0, "drift default/lan"),
			"default/lan").Changed; changed.By != "kubectl-patch" || changed.At == "" {
			t.Errorf("changed by %+v", changed)
		}
		testenv.Must(t, n.cluster.Admin.Delete(t.Context(), kube.NADPath("default", "plain"), ""))
		wantFaults(t, 1, "drift default/lan", "nad-missing default/plain")
		runNode(t, 0, "sync", "--timeout", "3m")
		wantFaults(t, 0)
	})

	t.Run("a NAD that MicroShift's manifests have too", func(t *testing.T) {
		const dir = "/etc/microshift/manifests.d/app"
		replace(t, dir+"/kustomization.yaml", "resources: [net.yaml]\nnamePrefix: l")
		restore := replace(t, dir+"/net.yaml",
			"{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: an}, "+
				"spec: {config: '{}'}}")
		wantFaults(t, 0, "nad-in-manifests default/lan")
		// As MicroShift does at each start.
		n.cluster.Kubectl(t, "", "apply", "--server-side", "--force-conflicts", "-k", dir)
		for _, f := range wantFaults(t, 0, "nad-in-manifests default/lan", "drift default/lan").Faults {
			testenv.WantText(t, f.Cure, "out of "+dir+"/net.yaml")
		}
		restore()
		runNode(t, 0, "sync", "--timeout", "3m")
		wantFaults(t, 0)
	})

	t.Run("manifests that delete the CRD", func(t *testing.T) {
		const dir = "/etc/microshift/manifests.d/delete/multus"
		replace(t, dir+"/kustomization.yaml", "resources: [crd.json]")
		replace(t, dir+"/crd.json", testenv.ReadFile(t, device.ClusterDir+"/crd.json"))
		testenv.WantText(t, wantFaults(t, 1, "nad-in-manifests").Faults[0].Message, dir+"/crd.json", "every NAD")
	})

	t.Run("a full /run", func(t *testing.T) {
		var run unix.Statfs_t
		testenv.Must(t, unix.Statfs("/run", &run))
		limit := func(blocks, files uint64) {
			testenv.Must(t, unix.Mount("", "/run", "", unix.MS_REMOUNT,
				fmt.Sprintf("nr_blocks=%d,nr_inodes=%d", blocks, files)))
		}
		defer limit(run.Blocks, run.Files)
		replace(t, "/run/filler", strings.Repeat("x", 32<<20))
		var now unix.Statfs_t
		testenv.Must(t, unix.Statfs("/run", &now))
		blocks, files := now.Blocks-now.Bfree, now.Files-now.Ffree
		limit(2*blocks, run.Files)
		wantFaults(t, 0)
		limit(blocks+blocks/20, run.Files)
		wantFaults(t, 0, "run-full")
		limit(run.Blocks, files+1)
		wantFaults(t, 1, "run-full")
		limit(blocks, run.Files)
		wantFaults(t, 1, "run-full")
		wantHealthy(t, "[run-full]")
	})

	t.Run("leftovers", func(t *testing.T) {
		replace(t, "/etc/cni/net.d/00-multus.conf", `{"name":"multus-cni-network","type":"multus"}`)
		replace(t, "/etc/microshift/config.d/00-enable-multus.yaml", "network: {multus: {status: Enabled}}")
		const sets = "/apis/apps/v1/namespaces/kube-system/daemonsets"
		testenv.Must(t, n.cluster.Admin.Create(t.Context(), sets,
			json.RawMessage(`{"metadata":{"name":"kube-multus-ds"},"spec":{"selector":{"matchLabels":{"a":"b"}},
			"template":{"metadata":{"labels":{"a":"b"}},
			"spec":{"containers":[{"name":"c","image":"registry.example.com/c"}]}}}}`), nil))
		wantFaults(t, 0, "leftover", "leftover", "leftover")
		testenv.WantText(t, runNode(t, 0, "status"), "/etc/cni/net.d/00-multus.conf", "00-enable-multus.yaml",
			"kubectl delete daemonset -n kube-system kube-multus-ds", "would delete the CRD")
		testenv.Must(t, n.cluster.Admin.Delete(t.Context(), sets+"/kube-multus-ds", ""))
	})

	t.Run("what the shim and the DHCP daemon recorded", func(t *testing.T) {
		attachments, pod := host.Attachments(host.AttachmentDir), host.Pod{Namespace: "shop", Name: "till"}
		record := host.Attachment{
			ContainerID: "c",
			Pod:         pod,
			Complete:    true,
			FailedDels:  2,
			WithoutAPI:  "refused",
			Skipped:     []host.Skipped{{Network: "shop/pay", Reason: "not baked"}},
		}
		lease := dhcp.Lease{ContainerID: "c", Pod: pod, Problem: "the lease is lost"}
		testenv.Must(t, attachments.Put(record))
		testenv.Must(t, dhcp.Leases().Put(lease))
		wantFaults(t, 1, "pod-without-api", "pod-lacks-network shop/pay", "lease-lost", "detach-failing")
		testenv.Must(t, attachments.Delete(record.Key()))
		testenv.Must(t, dhcp.Leases().Delete(lease.Key()))
	})

	t.Run("a frozen API server", func(t *testing.T) {
		n.cluster.Freeze(t)
		defer n.cluster.Thaw(t)
		testenv.WantText(t, runNode(t, 1, "status", "--timeout", "300ms"), "[api-unreachable]", "nic0 (in-pod)")
	})
	runNode(t, 2, "status", "--format", "yaml")
}

// testDropped goes on to an image with no networks.
func testDropped(t *testing.T, n *node) {
	pods, err := kube.List[kube.Pod](t.Context(), n.cluster.Admin, kube.Pods, nil)
	testenv.Must(t, err)
	for _, pod := range pods {
		n.cluster.DeletePod(t, pod.Metadata.Namespace, pod.Metadata.Name)
	}
	n.cluster.CreatePod(t, "default", "user", map[string]string{device.NetworksAnnotation: "plant/routed"})
	n.bootReady(t, built(t, ""))
	if dropped := wantFaults(t, 0, "dropped plant/routed").Dropped; !slices.Equal(dropped[0].Pods,
		[]string{"default/user"}) {
		t.Errorf("got %+v", dropped)
	}
	n.cluster.DeletePod(t, "default", "user")
	runNode(t, 0, "sync", "--timeout", "3m")
	wantFaults(t, 0)
}
