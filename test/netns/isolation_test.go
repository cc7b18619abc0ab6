//go:build linux

package netns

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

func (n *node) newShopPod(tb testing.TB, annotation, networks string) *pod {
	tb.Helper()
	return n.newPodIn(tb, "shop", map[string]string{annotation: networks})
}

// wantIsolated tries only once, so it also serves while the API is away.
func (p *pod) wantIsolated(tb testing.TB, id string) {
	tb.Helper()
	namespace, _, _ := strings.Cut(id, "/")
	wantCode(tb, p.addOnce(tb), types.ErrInvalidNetworkConfig,
		"namespace isolation keeps a pod in shop from using network "+id, `add "`+namespace+`" to global_namespaces`)
	p.wantLinks(tb)
	testenv.Must(tb, p.del(tb))
	p.wantNoStateLeft(tb)
}

func testIsolation(t *testing.T, n *node) {
	const extra, primary = device.NetworksAnnotation, device.DefaultNetworkAnnotation
	t.Run("own and global networks", func(t *testing.T) {
		n.newShopPod(t, extra, "own,default/open").start(t, "net1", "net2").stop(t)
	})
	t.Run("another namespace's", func(t *testing.T) {
		p := n.newShopPod(t, extra, "own,vault/private")
		for _, told := range []map[string]any{
			p.CapabilityArgs, nil, {annotationsCapability: map[string]string{"older": "copy"}},
		} {
			p.CapabilityArgs = told
			p.wantIsolated(t, "vault/private")
			synced := replace(t, device.SyncedPath, "")
			p.wantIsolated(t, "vault/private")
			synced()
		}
	})
	t.Run("as the default network", func(t *testing.T) {
		n.newShopPod(t, primary, "vault/private").wantIsolated(t, "vault/private")
		n.applyAnnotated(t, "kube-system/second", "", onBridge("br-second", "10.25.0.0/24"))
		testenv.WantText(t, n.newShopPod(t, primary, "second").start(t).address(t, "eth0"), "10.25.0.")
		n.newShopPod(t, extra, "kube-system/second").wantIsolated(t, "kube-system/second")
	})
	t.Run("DEL of a pod that is older than the setting", func(t *testing.T) {
		for _, cached := range []bool{true, false} {
			p := n.newShopPod(t, extra, "vault/private")
			cni, list := runtimeCNI(t)
			shim := list.Plugins[0]
			shim.Bytes = []byte(strings.Replace(string(shim.Bytes), `"namespaceIsolation":true,`, "", 1))
			_, err := cni.AddNetworkList(t.Context(), list, &p.RuntimeConf)
			testenv.Must(t, err)
			p.wantLinks(t, "eth0", "net1")
			if !cached {
				testenv.Must(t, os.Remove(filepath.Join(device.RunDir, "multus", p.ContainerID)))
			}
			p.stop(t)
		}
	})
	t.Run("selftest", func(t *testing.T) {
		testenv.WantText(t, runNode(t, 0, "selftest"), "vault/private", "default/quiet")
	})
}

// testPolicyIgnoringAPI has a layer with no global namespace.
func testPolicyIgnoringAPI(t *testing.T, n *node) {
	const extra = device.NetworksAnnotation
	n.newShopPod(t, extra, "default/open").wantIsolated(t, "default/open")
	n.newShopPod(t, extra, "own").startWithAPI(t, "net1")

	// A worker may have another image than the server, and then gets the cluster's NAD.
	n.applyAnnotated(t, "default/quiet", "", onPlant(routedPlant))
	testenv.WantText(t, n.newPod(t, "quiet").startWithAPI(t, "net1").ip(t, "route", "get", "198.51.100.1"), "dev net1")

	baked, missing := n.newShopPod(t, extra, "own,vault/private"), n.newShopPod(t, extra, "vault/absent")
	asPrimary := n.newShopPod(t, device.DefaultNetworkAnnotation, "vault/private")
	quiet, asking := n.newPod(t, "quiet"), n.newPod(t, `[{"name":"quiet","default-route":["10.20.0.1"]}]`)
	replace(t, n.platform.NodeKubeconfig, "")
	baked.wantIsolated(t, "vault/private")
	missing.wantIsolated(t, "vault/absent")
	asPrimary.wantIsolated(t, "vault/private")

	quiet.start(t, "net1").wantWithoutAPI(t, "no such file")
	quiet.wantRoutes(t, "default via 10.42.0.1 eth0", "10.42.0.0/16 via 10.42.0.1 eth0",
		"10.43.0.0/16 via 10.42.0.1 eth0", "169.254.20.10 via 10.42.0.1 eth0")
	asking.wantRefused(t, types.ErrInvalidNetworkConfig, "never takes the default route")
}
