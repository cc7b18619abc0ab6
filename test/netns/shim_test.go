//go:build linux

package netns

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

func testAdd(t *testing.T, n *node) {
	t.Run("result is in the runtime's version", func(t *testing.T) {
		for _, version := range []string{"0.2.0", "0.3.1", "1.1.0"} {
			replace(t, n.primaryPath(), strings.Replace(primaryConfig, "0.3.1", version, 1))
			p := n.newPod(t, "red")
			result, err := p.add(t)
			testenv.Must(t, err)
			current, ok := result.(*types100.Result)
			if !ok || current.CNIVersion != "1.1.0" || current.IPs[0].Address.IP.String() != p.address(t, "eth0") {
				t.Errorf("from a primary of %s: %#v", version, result)
			}
			p.stop(t)
		}
	})
	t.Run("primary comes late and then changes", func(t *testing.T) {
		replace(t, n.primaryPath(), "")
		p := n.newPod(t, "red")
		p.wantRefused(t, types.ErrTryAgainLater, "the primary network is not ready", n.platform.Primary.ConfDir)
		replace(t, n.platform.Primary.ConfDir+"/20-other.conf",
			`{"cniVersion":"0.4.0","name":"other","type":"bridge","bridge":"cni1","ipam":{"type":"host-local",`+
				`"subnet":"10.44.0.0/24"}}`)
		testenv.WantText(t, p.start(t, "net1").address(t, "eth0"), "10.44.0.")
		p.stop(t)
	})
	t.Run("runtimeConfig reaches the primary alone", func(t *testing.T) {
		replace(t, n.primaryPath(), probedPrimary)
		p := n.newPod(t, "probed")
		p.CapabilityArgs["portMappings"] = json.RawMessage(`[{"hostPort":8080,"containerPort":80}]`)
		p.CapabilityArgs["dns"] = json.RawMessage(`{"servers":["10.43.0.10"]}`)
		p.CapabilityArgs["bandwidth"] = json.RawMessage(`{"ingressRate":1000}`)
		p.start(t, "net1").stop(t)
		for _, command := range []string{"ADD", "DEL"} {
			input := probeInput(t, "cluster", command)
			testenv.WantText(t, input, `"hostPort":8080`, `"servers":["10.43.0.10"]`, `"own":"key"`)
			if strings.Contains(input, "ingressRate") ||
				strings.Contains(probeInput(t, "probed", command), "hostPort") {
				t.Errorf("%s gave a plugin what is not meant for it", command)
			}
		}
	})
	t.Run("waits for sync only if it asks for a network", func(t *testing.T) {
		synced := replace(t, device.SyncedPath, "")
		asking, plain, quiet := n.newPod(t, "red"), n.newPod(t, ""), n.newPod(t, "")
		asking.wantRefused(t, types.ErrTryAgainLater, "waiting for this image's networks")
		// An older runtime passes no annotations.
		asking.CapabilityArgs, quiet.CapabilityArgs = nil, nil
		asking.wantRefused(t, types.ErrTryAgainLater, "waiting for this image's networks")
		plain.start(t)
		quiet.start(t)
		synced()
		asking.start(t, "net1")
	})
	t.Run("unknown pod", func(t *testing.T) { testUnknownPod(t, n) })
	t.Run("errors name the fault", func(t *testing.T) {
		n.newPod(t, "red,reed").wantRefused(t, types.ErrInvalidNetworkConfig, "the cluster has no network default/reed")
		n.newPod(t, "[{").wantRefused(t, types.ErrInvalidNetworkConfig, "the pod's network annotation is wrong")
		n.newPod(t, "pooled").wantRefused(t, types.ErrInternal, `network "pooled"`, "add the plugin to netlayer.toml")
		n.newPod(t, "leased").wantRefused(t, types.ErrInternal, `network "leased"`,
			"systemctl status netlayer-dhcp.socket")
		// This one's DEL fails too.
		p := n.newPod(t, "red,unplugged")
		p.wantRefused(t, types.ErrInternal, `network "unplugged"`, "the node lacks an interface")
		waitForLog(t, `not attached: network "unplugged"`, p.journalField(), "NETLAYER_NETWORK=default/unplugged",
			"PRIORITY=3")
	})
	t.Run("journal names pod and network", func(t *testing.T) {
		p := n.newPod(t, "red,plant/blue").start(t, "net1", "net2")
		p.stop(t)
		waitForLog(t, "pod default/"+p.name+": attached to the primary network, default/red, plant/blue",
			p.journalField(), "NETLAYER_NETWORK=plant/blue")
		waitForLog(t, "detached", p.journalField(), "NETLAYER_NETWORK=default/red")
	})
	t.Run("repeated ADD leaves the pod running", func(t *testing.T) {
		p := n.newPod(t, "red").start(t, "net1")
		_, err := p.add(t)
		wantCode(t, err, types.ErrInternal, "already")
		p.wantLinks(t, "eth0", "net1")
	})
	t.Run("default-route", func(t *testing.T) {
		p := n.newPod(t, `[{"name":"six","default-route":["fd00:6::1"]},{"name":"red","default-route":["10.1.0.1"]}]`).
			start(t, "net1", "net2")
		for family, want := range map[string]string{
			"-4": "default via 10.1.0.1 dev net2", "-6": "default via fd00:6::1 dev net1",
		} {
			if routes := p.ip(t, family, "route", "show", "default"); !strings.HasPrefix(routes, want) ||
				strings.Count(routes, "\n") != 1 {
				t.Errorf("want only %q, got:\n%s", want, routes)
			}
		}
		p.wantReachable(t, "eth0", "10.42.0.1")
		p.stop(t)
		n.newPod(t, `[{"name":"red","default-route":["10.99.0.1"]}]`).wantRefused(t, types.ErrInternal, "unreachable")
	})
	t.Run("rotated certificate", func(t *testing.T) {
		n.cluster.RotateCertificate(t, cluster.NodeName)
		n.newPod(t, "red").start(t, "net1").wantStatus(t, "default/red")
	})
}

func testUnknownPod(t *testing.T, n *node) {
	p := n.newSandbox(t, "default", map[string]string{device.NetworksAnnotation: "red"})
	p.wantRefused(t, types.ErrTryAgainLater, "does not know this pod")
	// With a 404, which a node got before Kubernetes 1.32, Multus reports success.
	replace(t, n.platform.NodeKubeconfig, testenv.ReadFile(t, n.cluster.AdminKubeconfig))
	p.wantRefused(t, types.ErrTryAgainLater, "does not know this pod")
}

func testDel(t *testing.T, n *node) {
	cache := func(p *pod) string { return filepath.Join(device.RunDir, "multus", p.ContainerID) }
	t.Run("no kubeconfig and no primary", func(t *testing.T) {
		p := n.newPod(t, "red").start(t, "net1")
		replace(t, n.platform.NodeKubeconfig, "")
		replace(t, n.primaryPath(), "")
		p.stop(t)
	})
	for name, content := range map[string]string{
		"no cache": "", "cache cut short": `[{"Conf":`, "cache with no delegate": "[]",
	} {
		t.Run(name, func(t *testing.T) {
			p := n.newPod(t, "").start(t)
			testenv.Must(t, os.Remove(cache(p)))
			if content != "" {
				testenv.WriteFile(t, cache(p), content)
			}
			replace(t, n.platform.NodeKubeconfig, "")
			p.stop(t)
		})
	}
	t.Run("repeated", func(t *testing.T) {
		p := n.newPod(t, "red").start(t, "net1")
		p.stop(t)
		p.stop(t)
	})
	t.Run("namespace is gone", func(t *testing.T) {
		p := n.newPod(t, "red").start(t, "net1")
		ip(t, "netns delete "+filepath.Base(p.NetNS))
		p.NetNS = ""
		testenv.Must(t, p.del(t))
		p.wantNoStateLeft(t)
	})
	t.Run("pod older than the layer", func(t *testing.T) {
		p := n.newPod(t, "")
		list, err := libcni.NetworkConfFromBytes([]byte(primaryConfig))
		testenv.Must(t, err)
		_, err = libcni.NewCNIConfigWithCacheDir([]string{device.BinDir}, t.TempDir(), nil).
			AddNetworkList(context.Background(), list, &p.RuntimeConf)
		testenv.Must(t, err)
		p.stop(t)
	})
	t.Run("failure is retried", func(t *testing.T) {
		asUnderContainerd(t)
		p := n.newPod(t, "probed").start(t, "net1")
		undo := setProbe(t, "probed", "DEL", "fail")
		wantCode(t, p.del(t), types.ErrInternal, "told to fail")
		undo()
		p.stop(t)
	})
	t.Run("CRI-O's one DEL frees the primary whatever an extra network does", func(t *testing.T) {
		p := n.newPod(t, "probed").start(t, "net1")
		setProbe(t, "probed", "DEL", "fail")
		testenv.Must(t, p.del(t))
		waitForLog(t, "leaving the extra networks", p.journalField())
		if _, err := p.record(); err == nil {
			t.Error("the record stays")
		}
	})
	t.Run("extra network cannot hold a pod forever", func(t *testing.T) {
		asUnderContainerd(t)
		p := n.newPod(t, "probed").start(t, "net1")
		setProbe(t, "probed", "DEL", "fail")
		if first, second, third := p.del(t), p.del(t), p.del(t); first == nil || second == nil || third != nil {
			t.Fatalf("DEL gave %v, then %v, then %v", first, second, third)
		}
		waitForLog(t, "leaving the extra networks", p.journalField())
	})
	t.Run("primary's failure is never hidden", func(t *testing.T) {
		replace(t, n.primaryPath(), probedPrimary)
		p := n.newPod(t, "").start(t)
		undo := setProbe(t, "cluster", "DEL", "fail")
		for range 4 {
			wantCode(t, p.del(t), types.ErrInternal, "told to fail")
		}
		undo()
		p.stop(t)
	})
}

// asUnderContainerd has the shim count on the runtime to repeat a failed DEL.
func asUnderContainerd(t *testing.T) {
	crio := cni.LoadSettings("/", platform.MicroShift)
	t.Cleanup(func() { testenv.Must(t, crio.Save()) })
	testenv.Must(t, cni.DefaultSettings(platform.MicroShift).Save())
}

func testOtherCommands(t *testing.T, n *node) {
	ctx := context.Background()
	cni, list := runtimeCNI(t)
	t.Run("VERSION", func(t *testing.T) {
		_, err := cni.ValidateNetworkList(ctx, list)
		testenv.Must(t, err)
	})
	t.Run("STATUS", func(t *testing.T) {
		replace(t, n.platform.NodeKubeconfig, "")
		replace(t, device.SyncedPath, "")
		testenv.Must(t, cni.GetStatusNetworkList(ctx, list))
		replace(t, n.primaryPath(), "")
		wantCode(t, cni.GetStatusNetworkList(ctx, list), types.ErrPluginNotAvailable,
			"the primary network is not ready")
		replace(t, n.primaryPath(), probedPrimary)
		setProbe(t, "cluster", "STATUS", "fail")
		wantCode(t, cni.GetStatusNetworkList(ctx, list), types.ErrInternal, "told to fail")
	})
	t.Run("CHECK", func(t *testing.T) {
		checked := *list
		checked.DisableCheck = false
		p := n.newPod(t, "red")
		wantCode(t, cni.CheckNetworkList(ctx, &checked, &p.RuntimeConf), types.ErrUnknownContainer)
		testenv.Must(t, cni.CheckNetworkList(ctx, &checked, &p.start(t, "net1").RuntimeConf))
		p.ip(t, "link", "delete", "net1")
		wantCode(t, cni.CheckNetworkList(ctx, &checked, &p.RuntimeConf), types.ErrInternal, `network "red" on net1`)
	})
	t.Run("GC", func(t *testing.T) {
		replace(t, n.primaryPath(), probedPrimary)
		live, stale := n.newPod(t, "red").start(t, "net1"), n.newPod(t, "red").start(t, "net1")
		// The runtime has forgotten it, or libcni would send the DEL itself.
		testenv.Must(t, os.Remove("/var/lib/cni/results/netlayer-"+stale.ContainerID+"-eth0"))
		valid := []types.GCAttachment{
			{ContainerID: live.ContainerID, IfName: "eth0"}, {ContainerID: "older-than-the-layer", IfName: "eth0"},
		}
		testenv.Must(t, cni.GCNetworkList(ctx, list, &libcni.GCArgs{ValidAttachments: valid}))
		stale.wantLinks(t)
		stale.wantNoStateLeft(t)
		live.wantLinks(t, "eth0", "net1")
		testenv.WantText(t, probeInput(t, "cluster", "GC"), live.ContainerID, "older-than-the-layer")
	})
}

func testLeftovers(t *testing.T, n *node) {
	// Their binaries and their socket must not be what serves the pod.
	for _, name := range []string{"multus", "multus-shim", "dhcp", "bridge"} {
		testenv.Must(t, os.WriteFile(filepath.Join(n.platform.Primary.PluginDirs[0], name),
			[]byte("#!/bin/sh\nexit 1\n"), 0o755))
	}
	startDHCPServer(t, "100")
	activateDHCP(t)
	for name, file := range map[string][2]string{
		"thin": {
			"00-multus.conf",
			`{"cniVersion":"0.3.1","name":"multus-cni-network","type":"multus","kubeconfig":"/gone","delegates":[` +
				primaryConfig + `]}`,
		},
		"thin list": {
			"00-multus.conflist",
			`{"cniVersion":"1.0.0","name":"multus-cni-network","plugins":[{"type":"multus","clusterNetwork":"gone"}]}`,
		},
		"thick":     {"00-meta.conf", `{"cniVersion":"0.3.1","name":"multus-cni-network","type":"multus-shim"}`},
		"cut short": {"00-multus.conf", `{"cniVers`},
	} {
		t.Run(name, func(t *testing.T) {
			replace(t, filepath.Join(n.platform.Primary.ConfDir, file[0]), file[1])
			p := n.newPod(t, "leased").start(t, "net1")
			p.wantStatus(t, "default/leased")
			p.stop(t)
		})
	}
}

func testPowerCut(t *testing.T, n *node, files layer) {
	n.boot(t, files)
	p := n.newPod(t, "red,lasting").start(t, "net1", "net2")
	leases := func(pattern string) int {
		paths, err := filepath.Glob(pattern)
		testenv.Must(t, err)
		return len(paths)
	}
	if count := leases("/var/lib/cni/networks/*/10.*"); count != 2 {
		t.Fatalf("%d leases before the cut, want 2", count)
	}
	n.boot(t, files)
	if count := leases("/var/lib/cni/networks/*/10.*"); count != 0 {
		t.Errorf("%d leases outlive the boot", count)
	}
	// A dataDir of the NAD's own is freed by the kubelet's DEL, though every cache is gone.
	p.NetNS = ""
	testenv.WaitUntil(t, "DEL frees the lease on disk", func() bool {
		testenv.Must(t, p.del(t))
		return leases("/var/lib/leases/*/10.*") == 0
	})
}
