//go:build linux

package netns

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
	"github.com/netlayer/netlayer/internal/testenv"
)

// earlierInstall is upstream's, by the same binary: a ServiceAccount's token, a flat file, and a copy on the node.
type earlierInstall struct{ flat, kubeconfig, binary string }

func (n *node) installEarlier(tb testing.TB) earlierInstall {
	const dir = "/etc/cni/net.d/whereabouts.d"
	e := earlierInstall{
		dir + "/whereabouts.conf", dir + "/whereabouts.kubeconfig", n.platform.Primary.PluginDirs[0] + "/whereabouts",
	}
	api := n.cluster
	api.CreateNamespace(tb, poolsNamespace)
	testenv.Must(tb, api.Admin.Create(tb.Context(), kube.Namespaces+"/"+poolsNamespace+"/serviceaccounts",
		json.RawMessage(`{"metadata":{"name":"whereabouts"}}`), nil))
	api.Kubectl(tb, "", "create", "clusterrolebinding", "whereabouts", "--clusterrole=cluster-admin",
		"--serviceaccount="+poolsNamespace+":whereabouts")
	token := strings.TrimSpace(api.Kubectl(tb, "", "create", "token", "-n", poolsNamespace, "whereabouts"))
	testenv.WriteFile(tb, e.kubeconfig, strings.Replace(testenv.ReadFile(tb, api.TokenKubeconfig(tb, token)),
		"user: test}", "user: test, namespace: "+poolsNamespace+"}", 1))
	testenv.WriteFile(tb, e.flat, `{"datastore":"kubernetes","kubernetes":{"kubeconfig":"`+e.kubeconfig+`"},
		"network_name":"site","exclude":["10.5.0.0/29"]}`)
	testenv.Must(tb, os.Symlink(device.BinDir+"/whereabouts", e.binary))
	return e
}

// add takes an address from the network pooled, as another node would that still runs the earlier install.
func (e earlierInstall) add(tb testing.TB, name string) (string, error) {
	output, err := cni.RunPlugin(tb.Context(), e.binary, "ADD", skel.CmdArgs{
		ContainerID: name, Netns: "/run/netns/other", IfName: "net1", Path: filepath.Dir(e.binary),
		Args:      "K8S_POD_NAMESPACE=default;K8S_POD_NAME=" + name,
		StdinData: []byte(`{"cniVersion":"1.0.0","name":"pooled",` + pooled("b", `"range":"10.5.0.0/24"`) + `}`),
	})
	var result struct{ IPs []struct{ Address string } }
	if err := errors.Join(err, json.Unmarshal(output, &result)); err != nil {
		return "", err
	}
	return strings.TrimSuffix(result.IPs[0].Address, "/24"), nil
}

// awaitGrant waits for the API server's authorizer, which learns of a change a moment later.
func (n *node) awaitGrant(tb testing.TB, want string) {
	tb.Helper()
	client := n.cluster.Client(tb, n.cluster.NodeKubeconfig)
	testenv.WaitUntil(tb, "the node finds the namespace "+want, func() bool {
		client.As = ""
		namespace, _ := whereabouts.Namespace(tb.Context(), client)
		client.As = "netlayer:whereabouts"
		return namespace == want && (want == "" || client.Get(tb.Context(), whereabouts.LeasePath(want), nil) == nil)
	})
}

// revokeGrant makes the node like a worker that has updated before any server.
func (n *node) revokeGrant(tb testing.TB) {
	n.cluster.Kubectl(tb, "", "delete", "clusterrolebinding/netlayer-whereabouts", "clusterrole/netlayer-whereabouts")
	n.awaitGrant(tb, "")
}

func (n *node) takeOver(tb testing.TB) {
	testenv.WantText(tb, testenv.Run(tb, device.NodeBinary, "sync", "--timeout", "3m"), "namespace "+poolsNamespace)
	n.awaitGrant(tb, poolsNamespace)
}

func testTakeover(t *testing.T, n *node) {
	n.revokeGrant(t)
	n.newPod(t, "pooled").wantRefused(t, types.ErrInternal, "not set up in this cluster yet; update a server")
	n.newPod(t, "local").start(t, "net1").stop(t)

	earlier := n.installEarlier(t)
	before := n.newPod(t, "pooled").start(t, "net1")
	before.wantHeld(t, "site-10.5.0.0-24+8", "site-10.5.0.8")

	n.takeOver(t)
	pods := n.newPods(t, 4, "pooled")
	wait := addAtOnce(t.Context(), t, pods)
	others, errs := make([]string, 3), make([]error, 3)
	for i := range others {
		others[i], errs[i] = earlier.add(t, fmt.Sprint("other-", i))
	}
	for i, err := range wait() {
		if isSlow(err) {
			_, err = pods[i].add(t)
		}
		errs = append(errs, err)
	}
	testenv.Must(t, errors.Join(errs...))
	wantDistinct(t, append(pods, before), others...)

	// The token ends with the DaemonSet.
	testenv.WriteFile(t, earlier.kubeconfig, testenv.ReadFile(t, n.cluster.TokenKubeconfig(t, "ended")))
	before.stop(t)
	before.wantHeld(t)
	n.applyNAD(t, "inherited", pooled("br-pooled", `"range":"10.5.0.0/24","datastore":"kubernetes",
		"Kubernetes":{"kubeconfig":"`+earlier.kubeconfig+`"},
		"configuration_path":"/etc/gone","log_file":"/etc/gone/log"`))
	n.newPod(t, "inherited").start(t, "net1").wantHeld(t, "site-10.5.0.0-24+8", "site-10.5.0.8")

	testenv.Must(t, n.cluster.Admin.Create(t.Context(), "/apis/apps/v1/namespaces/"+poolsNamespace+"/daemonsets",
		json.RawMessage(`{"metadata":{"name":"wb"},"spec":{"selector":{"matchLabels":{"a":"b"}},"template":{
		"metadata":{"labels":{"a":"b"}},
		"spec":{"containers":[{"name":"c","image":"example.com/whereabouts"}]}}}}`), nil))
	status := func() string {
		output, _ := exec.Command(device.NodeBinary, "status").CombinedOutput() // It fails, as no runtime runs.
		return string(output)
	}
	testenv.WantText(t, status(), earlier.flat+" sets exclude, network_name", "kubectl delete daemonset -n ipam wb")
	n.cluster.AddNode(t, "not-updated")
	if text := status(); strings.Contains(text, "ipam/wb") {
		t.Errorf("status names a DaemonSet that a node needs:\n%s", text)
	}
	testenv.Must(t, n.cluster.Admin.Patch(t.Context(), "/apis/apps/v1/namespaces/"+poolsNamespace+"/daemonsets/wb",
		json.RawMessage(`{"spec":{"template":{"spec":{"containers":[{"name":"c","image":"i",
		"env":[{"name":"WHEREABOUTS_NAMESPACE","value":"other"}]}]}}}}`), nil))
	testenv.WantText(t, status(), "use the pools in namespace other, and netlayer uses those in ipam")

	testenv.WriteFile(t, earlier.flat, `{"network_na`)
	n.newPod(t, "pooled").wantRefused(t, types.ErrInternal, earlier.flat+"; mend or delete it")
	testenv.WriteFile(t, earlier.flat, "\x00\x00")
}
