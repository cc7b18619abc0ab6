//go:build linux

package netns

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

const greenbootCheck = "/usr/lib/greenboot/check/required.d/30-netlayer.sh"

func wantHealthy(t *testing.T, text ...string) {
	t.Helper()
	testenv.WantText(t, runNode(t, 0, "health", "--timeout", "1ms"), text...)
}

func wantUnhealthy(t *testing.T, text ...string) {
	t.Helper()
	testenv.WantText(t, runNode(t, 1, "health", "--timeout", "1ms"), text...)
}

// startHealth runs health in the background. One function reads its output up to a text, and the
// other wants an exit status.
func startHealth(t *testing.T) (waitForLine func(text string), exit func(want int)) {
	cmd := exec.CommandContext(t.Context(), device.NodeBinary, "health", "--timeout", "3m")
	stdout, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	waitForLine = func(text string) {
		t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("health never printed %q", text)
	}
	return waitForLine, func(want int) {
		t.Helper()
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != want {
			t.Fatalf("health: %v, want exit status %d", err, want)
		}
	}
}

// startOwnPod stands for the pods that MicroShift always has, and that health waits for.
func (n *node) startOwnPod(t *testing.T) {
	p := n.newPod(t, "").start(t)
	t.Cleanup(func() { n.cluster.DeletePod(t, p.namespace, p.name) })
}

// patched lays files, by their paths under /usr, over a layer.
func patched(t *testing.T, files layer, changes map[string]string) layer {
	dir := testenv.WriteFiles(t, changes)
	testenv.Run(t, "chmod", "-R", "755", dir)
	return append(layer{dir}, files...)
}

// fakeSystemctl has a script give the properties of the platform's unit and the runtime's state,
// as systemd does not run here. test/vm has the real one.
func fakeSystemctl(t *testing.T, platform, runtime string) {
	dir := patched(t, nil, map[string]string{"systemctl": fmt.Sprintf(`#!/bin/sh
		case $* in
		*crio*) echo %s;;
		*list-units*) echo netlayer-x.service loaded failed;;
		*) printf %q | grep -E "^($(echo "${2#--property=}" | tr , '|'))=";;
		esac`, runtime, platform)})
	t.Setenv("PATH", dir[0]+":"+os.Getenv("PATH"))
}

func testHealth(t *testing.T, n *node) {
	files := built(t, "[[network]]\nname = 'lan'\ntype = 'ipvlan'\nmaster = 'absent0'\nipam = { type = 'host-local', "+
		"subnet = '10.2.0.0/24' }\n")
	kubeadm := built(t, "platform = 'kubeadm'\nruntime = 'crio'\n")
	release := strings.TrimSpace(testenv.Run(t, "uname", "-r"))
	multus := testenv.ReadFile(t,
		filepath.Join(filepath.Dir(filepath.Dir(files[0])), "multus", device.BinDir, "multus"))

	t.Run("a broken layer fails with no wait", func(t *testing.T) {
		for want, changes := range map[string]map[string]string{
			"cni/multus":                {"libexec/netlayer/cni/multus": multus[:4096]},
			"cni/host-local":            {"libexec/netlayer/cni/host-local": ""},
			"does not answer as a CNI":  {"libexec/netlayer/cni/ipvlan": "#!/bin/sh\n"},
			"CNI config cannot be used": {"lib/netlayer/net.d/" + device.ConfName: "{"},
		} {
			n.powerOn(t, patched(t, files, changes))
			testenv.WantText(t, runNode(t, 1, "health"), "[layer-broken]", want)
		}
	})

	t.Run("a kernel module", func(t *testing.T) {
		n.powerOn(t, files)
		description, err := device.ReadDescription(device.DescriptionPath)
		testenv.Must(t, err)
		// No running kernel has this one loaded.
		description.Networks[0].Modules = []string{"some_link"}
		described, err := json.Marshal(description)
		testenv.Must(t, err)
		withModules := func(modules string) layer {
			return patched(t, files, map[string]string{
				"lib/netlayer/layer.json":                     string(described),
				"lib/modules/" + release + "/modules.builtin": "kernel/net/bridge/bridge.ko\n",
				"lib/modules/" + release + "/modules.dep":     modules,
			})
		}
		lacking, having := withModules("kernel/net/not_some_link.ko.xz:\n"),
			withModules("kernel/net/some-link.ko.xz:\n")
		n.bootReady(t, lacking)
		wantUnhealthy(t, "has no module some_link")
		n.bootReady(t, having)
		wantHealthy(t)
	})

	n.bootReady(t, files)
	t.Run("a missing NIC and a thin Multus's config pass", func(t *testing.T) {
		replace(t, "/etc/cni/net.d/00-multus.conf", `{"name":"multus-cni-network","type":"multus"}`)
		n.startOwnPod(t)
		// The Rust greenboot runs a check with noclobber.
		testenv.WantText(t, testenv.Run(t, "bash", "-C", greenbootCheck), "for up to 10m0s", "[interface-missing]",
			"[leftover]", "healthy")
	})

	t.Run("waits for sync and the kubelet", func(t *testing.T) {
		n.startOwnPod(t)
		testenv.Must(t, os.Remove(device.SyncedPath))
		n.cluster.ReportStatus(t, kube.Nodes+"/"+cluster.NodeName, `{"nodeInfo":{"bootID":"the last boot"}}`)
		wantUnhealthy(t, "sync, which has not run")

		waitForLine, exit := startHealth(t)
		waitForLine("waiting: pods that ask for a network")
		runNode(t, 0, "sync", "--timeout", "3m")
		waitForLine("waiting: the kubelet has not reported")
		n.reportReady(t, "True", "")
		waitForLine("healthy")
		exit(0)
	})

	t.Run("a node that is not ready", func(t *testing.T) {
		defer n.reportReady(t, "True", "")
		n.reportReady(t, "False", "PLEG is not healthy")
		wantHealthy(t, "PLEG")
		n.reportReady(t, "False", "container runtime network not ready: NetworkReady=false")
		wantUnhealthy(t, "[node-not-ready]")
		replace(t, n.primaryPath(), "")
		wantHealthy(t, "[primary-missing]")
		replace(t, n.primaryPath(), `{"cniVersion":"1.0.0","name":"cluster","plugins":[{"type":"late"}]}`)
		wantHealthy(t, "[primary-missing]", "late")
	})

	running := func(t *testing.T, p *pod, containers string, since time.Time) {
		n.cluster.ReportStatus(t, kube.PodPath(p.namespace, p.name), fmt.Sprintf(
			`{%q:[{"name":"app","state":{"running":{"startedAt":%q}}}]}`, containers, since.Format(time.RFC3339)))
	}
	t.Run("a runtime that bypasses the shim", func(t *testing.T) {
		attached, bypassed := n.newPod(t, "").start(t), n.newPod(t, "")
		running(t, attached, "containerStatuses", time.Now())
		running(t, bypassed, "containerStatuses", time.Unix(1e9, 0))
		wantHealthy(t)
		running(t, bypassed, "initContainerStatuses", time.Now())
		wantUnhealthy(t, "started pod default/"+bypassed.name+" without netlayer")
		n.cluster.DeletePod(t, "default", attached.name)
		n.cluster.DeletePod(t, "default", bypassed.name)
	})

	t.Run("waits for the first pod", func(t *testing.T) {
		wantHealthy(t, "[no-pod-started]")
		waitForLine, exit := startHealth(t)
		waitForLine("waiting: no pod has started")
		bypassed := n.newPod(t, "")
		running(t, bypassed, "containerStatuses", time.Now())
		waitForLine("waiting: the runtime started pod default/" + bypassed.name)
		wantUnhealthy(t, "[pods-bypassed]")
		n.cluster.DeletePod(t, "default", bypassed.name)
		n.startOwnPod(t)
		waitForLine("healthy")
		exit(0)
	})

	t.Run("services", func(t *testing.T) {
		fakeSystemctl(t, "LoadState=loaded\nWantedBy=multi-user.target\nActiveState=inactive\n", "failed")
		wantUnhealthy(t, "crio.service is failed", "netlayer-x.service has failed")
		for _, state := range []string{"loaded", "masked"} {
			fakeSystemctl(t, "LoadState="+state+"\nWantedBy=\nActiveState=inactive\n", "inactive")
			wantHealthy(t, "microshift.service is not enabled")
		}
	})

	t.Run("a node that need not have a pod", func(t *testing.T) {
		other := newNode(t, platform.Kubeadm)
		other.cluster = n.cluster
		n.powerOff(t)
		other.bootReady(t, kubeadm)
		waits := func(want bool) {
			t.Helper()
			if output := runNode(t, 0, "health", "--timeout", "1ms"); strings.Contains(output,
				"[no-pod-started]") != want {
				t.Errorf("want a wait: %t, got\n%s", want, output)
			}
		}
		waits(false)
		readySince := func(since time.Time) {
			n.cluster.ReportStatus(t, kube.Nodes+"/"+cluster.NodeName,
				fmt.Sprintf(`{"conditions":[{"type":"Ready","status":"True","lastTransitionTime":%q}]}`,
					since.Format(time.RFC3339)))
		}
		readySince(time.Now())
		waits(true)
		readySince(time.Now().Add(-time.Hour))
		waits(false)
		p := other.newPod(t, "")
		waits(true)
		n.cluster.ReportStatus(t, kube.PodPath(p.namespace, p.name), `{"phase":"Failed"}`)
		waits(false)
		n.cluster.DeletePod(t, p.namespace, p.name)
	})

	t.Run("an image with no Kubernetes", func(t *testing.T) {
		fakeSystemctl(t, "LoadState=not-found\nWantedBy=\nActiveState=inactive\n", "inactive")
		k3s, fresh := built(t, "platform = 'k3s'\n"), newNode(t, platform.K3s)
		n.powerOff(t)
		for unit, files := range map[string]layer{"microshift.service": files, "kubelet.service": kubeadm} {
			fresh.powerOn(t, files)
			testenv.WantText(t, runNode(t, 1, "health"), "[platform-missing]", unit)
		}
		fresh.powerOn(t, k3s)
		wantHealthy(t, "[platform-missing]", "run k3s's installer")
		for _, earlier := range []*platform.Platform{platform.K3s, platform.MicroShift} {
			restore := replace(t, earlier.NodeKubeconfig, "joined")
			wantUnhealthy(t, "[platform-missing]", "k3s.service")
			restore()
		}
	})

	t.Run("a boot in which nothing starts", func(t *testing.T) {
		n.powerOn(t, files)
		wantUnhealthy(t, "[runtime-bypasses]")
	})

	n.cluster.Stop()
	t.Run("a server with no API server", func(t *testing.T) {
		testenv.Run(t, device.NodeBinary, "prepare")
		wantUnhealthy(t, "[api-unreachable]")
	})
	t.Run("a worker is not rolled back for its server", func(t *testing.T) {
		n.powerOn(t, kubeadm)
		wantHealthy(t, "the node has not joined a cluster")
		testenv.Run(t, device.NodeBinary, "prepare")
		testenv.WriteFile(t, platform.Kubeadm.NodeKubeconfig, testenv.ReadFile(t, n.cluster.NodeKubeconfig))
		runNode(t, 1, "sync", "--timeout", "300ms")
		testenv.WantText(t, testenv.ReadFile(t, device.SyncWaitingPath), "the API server")
		wantHealthy(t, "[api-unreachable]")

		replace(t, n.primaryPath(), `{"cniVersion":"1.0.0","name":"loopback","plugins":[{"type":"loopback"}]}`)
		wantHealthy(t, "[primary-missing]")
		replace(t, n.primaryPath(), `{"cniVersion":"1.0.0","name":"cluster","plugins":[{"type":"hidden"}]}`)
		wantUnhealthy(t, "[primary-missing]")
	})
}

// testRequired has an update put a network on the wrong segment, which is what a wrong VLAN does.
func testRequired(t *testing.T, n *node) {
	onSegment := func(version, master string) layer {
		return built(t, fmt.Sprintf(`version = %q
			[[network]]
			name = "plc"
			required = true
			type = "macvlan"
			master = %q
			ipam = { type = "host-local", subnet = "10.2.0.0/24", gateway = "10.2.0.1" }`, version, master))
	}
	good, wrong := onSegment("1.0.0", "lan0"), onSegment("2.0.0", "other0")
	n.powerOn(t, good)
	described := testenv.ReadFile(t, device.DescriptionPath)
	goodAs := func(version string) layer {
		return patched(t, good, map[string]string{
			"lib/netlayer/layer.json": strings.Replace(described, "1.0.0", version, 1),
		})
	}
	// Each boot has a new /run, and so new neighbours.
	boot := func(name string, files layer, router string, check func(t *testing.T, lan string)) {
		t.Run(name, func(t *testing.T) {
			n.bootReady(t, files)
			n.startOwnPod(t)
			addHostLink(t, "other0", "10.9.0.1/24")
			check(t, addHostLink(t, "lan0", router))
		})
	}
	const up, down = "10.2.0.1/24", "10.2.0.77/24"
	passes := func(t *testing.T, _ string) {
		testenv.WantText(t, runNode(t, 0, "health"), "required network default/plc passed")
	}
	passesWithWarning := func(reason string) func(*testing.T, string) {
		return func(t *testing.T, _ string) {
			testenv.WantText(t, runNode(t, 0, "health", "--timeout", "300ms"), "[probe-failed]", reason)
		}
	}

	boot("a first image has nothing to be compared with", wrong, up, passesWithWarning("did not pass this probe"))
	boot("a good image", good, up, passes)
	for _, attempt := range []string{"first", "second"} {
		boot("a wrong image fails at the "+attempt+" attempt", wrong, up, func(t *testing.T, _ string) {
			testenv.WantText(t, runNode(t, 1, "health", "--timeout", "300ms"),
				"default/plc worked in the previous deployment")
		})
	}
	boot("the image rolled back to stays, even with its gateway down",
		good, down, passesWithWarning("has been healthy before"))
	boot("a gateway that stays down blocks no later update",
		goodAs("2.5.0"), down, passesWithWarning("did not pass this probe"))
	boot("the gateway is back", good, up, passes)
	boot("a gateway that boots late is waited for", goodAs("3.0.0"), down, func(t *testing.T, lan string) {
		late := time.AfterFunc(time.Second, func() {
			_ = exec.Command("ip", "-netns", lan, "address", "add", up, "dev", "port").Run()
		})
		defer late.Stop()
		passes(t, lan)
	})
	boot("an unplugged cable rolls nothing back", goodAs("4.0.0"), up, func(t *testing.T, lan string) {
		testenv.Run(t, "ip", "-netns", lan, "link", "set", "port", "down")
		passesWithWarning("no image cures a link with no carrier")(t, lan)
	})
}
