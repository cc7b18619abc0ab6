//go:build linux

package nodes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/namespace"
)

const earlierNamespace = "ipam"

// installUpstream applies upstream's manifests in another namespace, and leaves on each node what their DaemonSet
// would. No controller makes that DaemonSet's pods.
func (s *site) installUpstream(t *testing.T) {
	t.Helper()
	var source string
	namespace.OnHostNetwork(t, func() { source = testenv.ModuleDir(t, testenv.PinnedWhereabouts(t)) })
	s.cluster.CreateNamespace(t, earlierNamespace)
	var manifests string
	const group = "whereabouts.cni.cncf.io_"
	for _, name := range []string{"daemonset-install", group + "ippools", group + "overlappingrangeipreservations"} {
		manifests += "\n---\n" + testenv.ReadFile(t, source+"/doc/crds/"+name+".yaml")
	}
	s.cluster.Kubectl(t, strings.ReplaceAll(manifests, "kube-system", earlierNamespace), "apply", "--filename=-")

	token := s.cluster.Kubectl(t, "", "create", "token", "whereabouts", "--namespace", earlierNamespace)
	kubeconfig := s.cluster.TokenKubeconfig(t, strings.TrimSpace(token))
	testenv.Run(t, "kubectl", "--kubeconfig", kubeconfig, "config", "set-context", "--current",
		"--namespace", earlierNamespace)
	const files = "/etc/cni/net.d/whereabouts.d/whereabouts"
	for _, n := range s.nodes() {
		n.installPlugin(t, s.ImageFile(slices.Index(s.images, pooled), device.BinaryPath("whereabouts")))
		testenv.WriteFile(t, n.Disk+files+".kubeconfig", testenv.ReadFile(t, kubeconfig))
		testenv.WriteFile(t, n.Disk+files+".conf",
			fmt.Sprintf(`{"datastore": "kubernetes", "kubernetes": {"kubeconfig": "%s.kubeconfig"}}`, files))
	}
}

func takeover(t *testing.T, s *site) {
	s.installUpstream(t)
	s.boot(t, plain, s.nodes()...)
	s.startPair(t, "old-a", "old-b")

	t.Log("A worker that updates before any server goes on with the earlier install, and can roll back.")
	s.boot(t, pooled, s.worker)
	s.wantPair(t, "old-a", "old-b")
	s.worker.wantHealthy(t)
	s.boot(t, plain, s.worker)

	t.Log("The server runs the baked whereabouts, and has lost the token. The worker still runs upstream's.")
	s.server.Sh(t, "rm -r /etc/cni/net.d/whereabouts.d /opt/cni/bin/whereabouts")
	s.boot(t, pooled, s.server)
	s.wantPair(t, "old-a", "old-b")
	s.startAtOnce(t, 3)
	s.server.sweep(t)
	s.wantSoundAddresses(t)

	t.Log("Once the worker has updated, the earlier install's files do not matter, nor its account.")
	s.cluster.Kubectl(t, "", "delete", "serviceaccount,daemonset", "whereabouts", "--namespace", earlierNamespace)
	s.cluster.Kubectl(t, "", "delete", "clusterrolebinding", "whereabouts")
	s.boot(t, pooled, s.worker)
	s.worker.WaitForPods(t, s.worker.PodsOn(line)...)
	s.startPair(t, "new-a", "new-b")

	for _, pool := range s.pools(t) {
		if pool.Metadata.Namespace != earlierNamespace {
			t.Errorf("there is a pool for %s in %s", pool.Spec.Range, pool.Metadata.Namespace)
		}
	}
	for _, n := range s.nodes() {
		if r := n.awaitFaults(t); r.Whereabouts.Namespace != earlierNamespace {
			t.Errorf("the %s has its pools in %q", n.Name, r.Whereabouts.Namespace)
		}
		n.wantHealthy(t)
	}
}
