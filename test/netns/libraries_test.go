//go:build linux

package netns

import (
	"context"
	"strings"
	"testing"

	gocni "github.com/containerd/go-cni"
	"github.com/cri-o/ocicni/pkg/ocicni"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

// testRuntimeLibraries starts and stops a pod through the code that CRI-O and containerd use for it.
func testRuntimeLibraries(t *testing.T, n *node) {
	ctx := context.Background()
	annotations := map[string]string{device.NetworksAnnotation: "red"}
	replace(t, n.primaryPath(), probedPrimary)

	t.Run("ocicni", func(t *testing.T) {
		setting := func(name string) string {
			_, rest, _ := strings.Cut(unitText(t, "crio.service.d/zz-netlayer.conf"),
				"Environment=CONTAINER_CNI_"+name+"=")
			value, _, _ := strings.Cut(rest, "\n")
			return value
		}
		crio, err := ocicni.InitCNINoInotify(setting("DEFAULT_NETWORK"), setting("CONFIG_DIR"), "",
			strings.Split(setting("PLUGIN_DIR"), ",")...)
		testenv.Must(t, err)
		testenv.Must(t, crio.Status())
		p := n.newPod(t, "red")
		sandbox := ocicni.PodNetwork{
			Name: p.name, Namespace: p.namespace, ID: p.ContainerID, NetNS: p.NetNS,
			RuntimeConfig: map[string]ocicni.RuntimeConfig{device.NetworkName: {PodAnnotations: &annotations}},
		}
		testenv.Wait(t, func() error {
			_, err := crio.SetUpPod(sandbox)
			return err
		})
		// CRI-O reads the address back after each ADD, and collects garbage when it starts.
		status, err := crio.GetPodNetworkStatus(sandbox)
		testenv.Must(t, err)
		if len(status) != 1 {
			t.Errorf("CRI-O sees the networks %v", status)
		}
		testenv.Must(t, crio.GC(ctx, []*ocicni.PodNetwork{&sandbox}))
		p.wantLinks(t, "eth0", "net1")
		p.wantStatus(t, "default/red")
		testenv.Must(t, crio.TearDownPod(sandbox))
		p.wantLinks(t)
		p.wantNoStateLeft(t)

		replace(t, n.primaryPath(), "")
		if crio.Status() == nil {
			t.Error("CRI-O takes the network for ready with no primary")
		}
	})
	t.Run("go-cni", func(t *testing.T) {
		containerd := loadAsContainerd(t, device.ConfDir, device.BinDir)
		testenv.Must(t, containerd.Status())
		p := n.newPod(t, "red")
		options := []gocni.NamespaceOpts{
			gocni.WithLabels(map[string]string{
				"IgnoreUnknown": "1", "K8S_POD_NAMESPACE": p.namespace, "K8S_POD_NAME": p.name,
			}),
			gocni.WithCapability(annotationsCapability, annotations),
			gocni.WithCapabilityPortMap([]gocni.PortMapping{{HostPort: 8080, ContainerPort: 80, Protocol: "tcp"}}),
		}
		var result *gocni.Result
		testenv.Wait(t, func() (err error) {
			result, err = containerd.SetupSerially(ctx, p.ContainerID, p.NetNS, options...)
			return err
		})
		if got, want := result.Interfaces["eth0"].IPConfigs[0].IP.String(), p.address(t, "eth0"); got != want {
			t.Errorf("containerd sees the address %s, want %s", got, want)
		}
		testenv.WantText(t, probeInput(t, "cluster", "ADD"), `"HostPort":8080`)
		p.wantStatus(t, "default/red")
		testenv.Must(t, containerd.Remove(ctx, p.ContainerID, p.NetNS, options...))
		p.wantLinks(t)
		p.wantNoStateLeft(t)
	})
}

// loadAsContainerd loads the loopback network and the first config of a directory.
func loadAsContainerd(tb testing.TB, confDir, binDir string) gocni.CNI {
	tb.Helper()
	cni, err := gocni.New(gocni.WithMinNetworkCount(2), gocni.WithPluginConfDir(confDir), gocni.WithPluginMaxConfNum(1),
		gocni.WithPluginDir([]string{binDir}))
	testenv.Must(tb, err)
	testenv.Must(tb, cni.Load(gocni.WithLoNetwork, gocni.WithDefaultConf))
	return cni
}
