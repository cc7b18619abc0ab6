package status

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestAHealthyDeviceHasNoFaults(t *testing.T) {
	for _, on := range platform.All {
		if got := newDevice(t, on).faults(); got != "" {
			t.Errorf("%s: %s", on, got)
		}
	}
}

func TestGoldenOutput(t *testing.T) {
	healthy, faulty := newDevice(t, platform.MicroShift), newDevice(t, platform.MicroShift)
	faulty.failedUnits = []string{"netlayer-sync.service loaded failed failed"}
	faulty.runtimeState = "failed"
	faulty.objects[lanPath] = `{"spec":{"config":"edited"},"metadata":{"managedFields":[
		{"manager":"kubectl-edit","time":"2026-01-02T03:04:05Z","fieldsV1":{"f:spec":{"f:config":{}}}}]}}`
	faulty.attach(func(a *host.Attachment) { a.Skipped = []host.Skipped{{Network: "shop/pay", Reason: "<why> & how"}} })
	for name, d := range map[string]*fakeDevice{"healthy": healthy, "faulty": faulty} {
		for extension, args := range map[string][]string{".txt": nil, ".json": {"--format", "json"}} {
			out, err := d.status(args...)
			if (err != nil) != (d == faulty) {
				t.Errorf("%s%s: status returns %v", name, extension, err)
			}
			testenv.Golden(t, "testdata/"+name+extension, out)
		}
	}
}

func TestWrongUsage(t *testing.T) {
	out, err := newDevice(t, platform.K3s).status("--format", "xml")
	if out != "" || !errors.Is(err, command.ErrUsage) {
		t.Errorf("got %q and %v", out, err)
	}
}

// Another runtime may well read the directory with our config, as that of k3s's docker does. Only a pod can tell.
func TestAnotherRuntimeIsJudgedByItsPods(t *testing.T) {
	for option, value := range map[string]string{"docker": "true", "container-runtime-endpoint": "/run/a.sock"} {
		d := newDevice(t, platform.K3s)
		d.write(device.RunDir+"/start.json", `{"options":{"`+option+`":[{"value":"`+value+`","source":"a file"}]}}`)
		if got := d.faults(); got != "" {
			t.Errorf("with %s, a sound node has %q", option, got)
		}
		d.remove(host.AttachmentDir)
		out, _ := d.status()
		testenv.WantText(t, out, "[pods-bypassed]", "drop "+option+", which a file sets")
	}
}

func TestFaults(t *testing.T) {
	server, worker, k3s := platform.MicroShift, platform.Kubeadm, platform.K3s
	removePrimaryPlugin := func(d *fakeDevice) { d.remove(d.layer.Platform.Primary.PluginDirs[0]) }
	stopAPI := func(d *fakeDevice) { d.refusals[reviewPath] = http.StatusServiceUnavailable }
	given := func(option, value string) func(*fakeDevice) {
		return func(d *fakeDevice) {
			d.write(device.RunDir+"/start.json", `{"options":{"`+option+`":[{"value":"`+value+`","source":"a file"}]}}`)
		}
	}
	blockSync := func(d *fakeDevice) {
		d.remove(device.SyncedPath)
		d.write(device.SyncWaitingPath, "no CRD")
	}
	for _, test := range []struct {
		name   string
		on     *platform.Platform
		change func(*fakeDevice)
		want   string
	}{
		{"missing binary", worker, func(d *fakeDevice) {
			d.remove(device.BinDir + "/dhcp")
		}, "error layer-broken fails"},
		{"not a plugin", worker, func(d *fakeDevice) { d.writePlugin("multus", "") }, "error layer-broken fails"},
		{"no CNI config", worker, func(d *fakeDevice) { d.remove(device.ConfDir) }, "error layer-broken fails"},
		{"no list of modules", worker, func(d *fakeDevice) { d.remove("/sys/module") }, ""},
		{"missing module", worker, func(d *fakeDevice) {
			var kernel unix.Utsname
			testenv.Must(d.t, unix.Uname(&kernel))
			dir := "/usr/lib/modules/" + unix.ByteSliceToString(kernel.Release[:])
			d.write(dir+"/modules.dep", "kernel/net/bridge/bridge.ko.xz:\n")
			d.write(dir+"/modules.builtin", "")
			d.remove("/sys/module")
		}, "error module-missing default/lan fails"},
		{"missing external plugin", worker, func(d *fakeDevice) {
			d.layer.Networks[0].Plugins = []string{"acme-cni"}
		}, "error plugin-missing default/lan"},
		{"missing interface", worker, func(d *fakeDevice) {
			d.layer.NADs[0].Spec.Config = `{"type":"macvlan","master":"status-test0"}`
		}, "error interface-missing default/lan, warning drift default/lan"},

		{"no platform", worker, func(d *fakeDevice) { d.loadState = "not-found" }, "error platform-missing fails"},
		{"k3s was removed", k3s, func(d *fakeDevice) { d.loadState = "not-found" }, "error platform-missing fails"},
		{"k3s is not installed yet", k3s, func(d *fakeDevice) {
			d.loadState = "not-found"
			d.remove(k3s.NodeKubeconfig)
		}, "error platform-missing, error api-unreachable"},
		{"stopped runtime", worker, func(d *fakeDevice) { d.runtimeState = "inactive" }, "error runtime-down fails"},
		{"RKE2 is not installed yet", platform.RKE2, func(d *fakeDevice) {
			d.loadState = "not-found"
			d.remove(platform.RKE2.NodeKubeconfig)
		}, "error platform-missing, error api-unreachable"},
		{"another data-dir", k3s, given("data-dir", "/data"), "error runtime-bypasses fails"},
		{"a linked data-dir", k3s, func(d *fakeDevice) {
			testenv.Must(t, os.Symlink(d.layer.Path(k3s.Embedded.DataDir), d.layer.Path("/data")))
			given("data-dir", "/data")(d)
		}, ""},
		{"an etcd-only server without the API", platform.RKE2, func(d *fakeDevice) {
			d.write(platform.RKE2.ServerSigns[0], "")
			given("disable-apiserver", "true")(d)
			stopAPI(d)
		}, "error api-unreachable"},
		{"an agent ignores cni", platform.RKE2, given("cni", "multus,canal"), ""},
		{"k3s waits for its server", k3s, func(d *fakeDevice) { d.runtimeState = "activating" }, ""},
		{"no drop-in", worker, func(d *fakeDevice) { d.runtimePrepared = false }, "error runtime-bypasses fails"},
		{"no DHCP socket", worker, func(d *fakeDevice) {
			d.remove(dhcp.SocketPath)
		}, "error dhcp-socket-missing fails"},
		{"little space", worker, func(d *fakeDevice) { d.freeBlocks = 99 }, "warning run-full"},
		{"no space", worker, func(d *fakeDevice) { d.freeBlocks = 0 }, "error run-full"},
		{"earlier Multus", worker, func(d *fakeDevice) {
			d.write(worker.Primary.ConfDir+"/00-multus.conf", `{"name":"m","type":"multus"}`)
		}, "warning leftover"},

		{"no primary config", worker, func(d *fakeDevice) {
			d.remove(worker.Primary.ConfDir)
		}, "error primary-missing"},
		{"unusable primary config", worker, removePrimaryPlugin, "error primary-missing fails"},
		{"MicroShift checks its own primary", server, removePrimaryPlugin, "error primary-missing"},

		{"no API on a worker", worker, stopAPI, "error api-unreachable"},
		{"no API on a server", server, stopAPI, "error api-unreachable fails"},
		{"no API and no cable", server, func(d *fakeDevice) {
			stopAPI(d)
			d.plugged, d.unplugged = nil, d.plugged
		}, "error api-unreachable"},
		{"sync never ran", worker, func(d *fakeDevice) { d.remove(device.SyncedPath) }, "error not-synced fails"},
		{"sync waits on a worker", worker, blockSync, "error not-synced"},
		{"sync waits on a server", server, blockSync, "error not-synced fails"},
		{"sync retries", server, func(d *fakeDevice) {
			d.write(device.SyncWaitingPath, "x")
		}, "warning sync-unfinished"},

		{"ready in an earlier boot", worker, func(d *fakeDevice) {
			d.write("/proc/sys/kernel/random/boot_id", "later")
		}, "error node-not-ready"},
		{"ready before a soft reboot", worker, func(d *fakeDevice) {
			d.write(device.RunDir+"/boot.json", `{"softReboot":1}`)
		}, "error node-not-ready"},
		{"ready after a soft reboot that kept an uplink", worker, func(d *fakeDevice) {
			d.write(device.RunDir+"/boot.json", `{"softReboot":1,"setups":[{"kind":"uplink","name":"plant"}]}`)
			d.objects[nodePath] = strings.Replace(d.objects[nodePath], `"type"`,
				`"lastHeartbeatTime":"2999-01-01T00:00:00Z","type"`, 1)
		}, "error reboot-needed fails"},
		{"not ready", worker, func(d *fakeDevice) { d.setNodeReady("False", "PLEG") }, "error node-not-ready"},
		{"network not ready", worker, func(d *fakeDevice) {
			d.setNodeReady("False", "NetworkReady=false")
		}, "error node-not-ready fails"},
		{"network not ready, with no primary", worker, func(d *fakeDevice) {
			d.setNodeReady("False", "NetworkReady=false")
			d.remove(worker.Primary.ConfDir)
		}, "error primary-missing, error node-not-ready"},

		{"no NAD", worker, func(d *fakeDevice) { delete(d.objects, lanPath) }, "error nad-missing default/lan"},
		{"no role", worker, func(d *fakeDevice) { d.refusals[lanPath] = http.StatusForbidden }, "error nads-forbidden"},
		{"unreadable NAD", worker, func(d *fakeDevice) { d.objects[lanPath] = "{" }, "warning incomplete"},
		{"a manifest overwrites the NAD", server, func(d *fakeDevice) {
			d.write("/etc/microshift/manifests/kustomization.yaml", "resources: [n.yaml]")
			d.write("/etc/microshift/manifests/n.yaml", nad("name: lan"))
		}, "warning nad-in-manifests default/lan"},
		{"a manifest deletes the NAD", server, func(d *fakeDevice) {
			d.write("/etc/microshift/manifests/delete/kustomization.yaml", "resources: [n.yaml]")
			d.write("/etc/microshift/manifests/delete/n.yaml", nad("name: lan"))
		}, "error nad-in-manifests default/lan"},

		{"pod with no record", worker, func(d *fakeDevice) {
			d.remove(host.AttachmentDir)
		}, "error pods-bypassed fails"},
		{"pod without the API, and a failed DEL", worker, func(d *fakeDevice) {
			d.attach(func(a *host.Attachment) { a.WithoutAPI, a.FailedDels = "refused", 2 })
		}, "warning detach-failing, warning pod-without-api"},
		{"lost lease", worker, func(d *fakeDevice) {
			d.write(dhcp.Leases().Dir+"/c:net1.json", `{"problem":"expired"}`)
		}, "error lease-lost"},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := newDevice(t, test.on)
			test.change(d)
			if got := d.faults(); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
