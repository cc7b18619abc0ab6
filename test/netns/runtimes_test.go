//go:build linux

package netns

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/namespace"
)

// hostFeatures enables every optional unit.
const hostFeatures = `
[ovn.bridge_mappings]
tenantblue = "breth0"
[uplinks.plant]
match = { names = ["enp2s0"] }
`

const ownDataDir = `
[[network]]
name = "plc"
type = "macvlan"
ipam = { type = "host-local", subnet = "10.2.0.0/24", dataDir = "/var/lib/site" }
`

// TestRuntimes checks each platform's layer against its runtime, where that is available.
func TestRuntimes(t *testing.T) {
	requireIsolation(t)
	for _, c := range []struct {
		name, spec string
		platform   *platform.Platform
		units      []string
		run        func(*testing.T, *node, layer)
	}{
		{"microshift", hostFeatures, platform.MicroShift, []string{"crio"}, testMicroShift},
		{
			"kubeadm with CRI-O", "runtime = \"crio\"\n" + ownDataDir, platform.Kubeadm, []string{"crio"},
			testLeasesOnRunningNode,
		},
		{
			"kubeadm with containerd", "runtime = \"containerd\"\n" + hostFeatures, platform.Kubeadm,
			[]string{"containerd"}, testContainerd,
		},
		{"k3s", hostFeatures, platform.K3s, []string{"k3s", "k3s-agent"}, testK3s},
		{"rke2", hostFeatures, platform.RKE2, []string{"rke2-server", "rke2-agent"}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			files := built(t, "platform = \""+c.platform.Name+"\"\n"+c.spec)
			n := newNode(t, c.platform)
			n.powerOn(t, files)
			t.Run("systemd-analyze", func(t *testing.T) { verifyUnits(t, files, c.units) })
			if c.run != nil {
				c.run(t, n, files)
			}
		})
	}
}

// TestContainerd2 builds the runtime from its Go module, since Debian has 1.x only and 2.x lays
// its config out otherwise.
func TestContainerd2(t *testing.T) {
	requireIsolation(t)
	bin := t.TempDir()
	install := exec.Command("go", "install", "-tags", "no_btrfs,no_devmapper,no_zfs", "-ldflags", "-s -w",
		"github.com/containerd/containerd/v2/cmd/containerd@v2.4.2")
	install.Env = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+bin)
	namespace.OnHostNetwork(t, func() { testenv.Output(t, install) })
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))

	files := built(t, "platform = 'kubeadm'\nruntime = 'containerd'\n")
	n := newNode(t, platform.Kubeadm)
	n.powerOn(t, files)
	testContainerd(t, n, files)
	n.powerOff(t)
	testEmbedded(t, 3)
}

func TestEmbeddedContainerd1(t *testing.T) {
	requireIsolation(t)
	testenv.Tools(t, "containerd")
	testEmbedded(t, 2)
}

// verifyUnits has systemd load every unit of the layer, and the runtime's with our drop-in.
func verifyUnits(t *testing.T, files layer, runtimes []string) {
	testenv.Tools(t, "systemd-analyze", "containerd")
	var units []string
	for _, usr := range files {
		paths, _ := filepath.Glob(usr + "/lib/systemd/system/*")
		for _, path := range paths {
			if name := filepath.Base(path); !strings.HasSuffix(name, ".wants") {
				units = append(units, strings.TrimSuffix(name, ".d"))
			}
		}
	}
	for _, runtime := range runtimes {
		unit := "/etc/systemd/system/" + runtime + ".service"
		replace(t, unit, "[Service]\nExecStart=/bin/true\n")
		replace(t, unit+".d/override.conf", "[Service]\nExecStart=\nExecStart=/bin/false\n")
		dump := exec.Command("systemd-analyze", "verify", runtime+".service")
		dump.Env = append(os.Environ(), "SYSTEMD_LOG_LEVEL=debug")
		loaded, _ := dump.Output()
		testenv.WantText(t, string(loaded), device.NodeBinary+" prepare")
		if runtime == "containerd" {
			testenv.WantText(t, string(loaded), "containerd --config /run/netlayer/containerd.toml")
		}
	}
	// Only its complaints about our units count, and the machine has others.
	output, _ := exec.Command("systemd-analyze",
		append([]string{"verify", "--man=no", "multi-user.target"}, units...)...).CombinedOutput()
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, "netlayer") ||
			slices.ContainsFunc(units, func(unit string) bool { return strings.Contains(line, unit) }) {
			t.Error(line)
		}
	}
	if !slices.Contains(units, "netlayer-dhcp.socket") ||
		!exists(unitDir+"/sockets.target.wants/netlayer-dhcp.socket") {
		t.Errorf("the DHCP socket is not enabled, or not among %v", units)
	}
}

// testMicroShift has the drop-ins that MicroShift's RPMs install, and the config that CRI-O's does.
func testMicroShift(t *testing.T, n *node, _ layer) {
	testenv.WriteFile(t, "/etc/crio/crio.conf.d/11-microshift-ovn.conf",
		"[crio.network]\ncni_default_network = \"ovn-kubernetes\"\n")
	testenv.WriteFile(t, "/etc/crio/crio.conf.d/12-microshift-multus.conf",
		"[crio.network]\ncni_default_network = \"multus-cni-network\"\nplugin_dirs = [\"/run/cni/bin\"]\n")
	testenv.WriteFile(t, "/etc/cni/net.d/100-crio-bridge.conflist",
		`{"cniVersion":"1.0.0","name":"crio","plugins":[{"type":"bridge"}]}`)
	onFullRun(t, func() { testenv.Run(t, device.NodeBinary, "prepare") })
	testenv.WantText(t, testenv.ReadFile(t, unitFile(t, "crio.service.d/zz-netlayer.conf", "EnvironmentFile")),
		`CONTAINER_CNI_PLUGIN_DIR="/usr/libexec/netlayer/cni,/run/cni/bin`, `CONTAINER_CNI_DEFAULT_NETWORK="netlayer"`)

	// The OVN pod writes its config and its plugin after CRI-O has started.
	cni, list := runtimeCNI(t)
	wantCode(t, cni.GetStatusNetworkList(t.Context(), list), 50, `no config named "ovn-kubernetes"`)
	testenv.WriteFile(t, "/etc/cni/net.d/10-ovn-kubernetes.conf",
		`{"cniVersion":"0.4.0","name":"ovn-kubernetes","type":"probe"}`)
	wantCode(t, cni.GetStatusNetworkList(t.Context(), list), 50, "failed to find plugin")
	installProbe(t, n.platform.Primary.PluginDirs[0])
	testenv.Must(t, cni.GetStatusNetworkList(t.Context(), list))
}

func unitFile(tb testing.TB, unit, key string) string {
	return strings.TrimPrefix(unitSetting(tb, unit, key), "-")
}

func isTmpfs(tb testing.TB, dir string) bool {
	var own, parent unix.Stat_t
	testenv.Must(tb, unix.Stat(dir, &own))
	testenv.Must(tb, unix.Stat(filepath.Dir(dir), &parent))
	return own.Dev != parent.Dev
}

// testLeasesOnRunningNode installs the RPM's files under running pods, and then reboots.
func testLeasesOnRunningNode(t *testing.T, n *node, files layer) {
	const dir, lease = "/var/lib/cni/networks", "/var/lib/cni/networks/cluster/10.42.0.2"
	const own, foreign = "/var/lib/site/plc/10.2.0.2", "/var/lib/site/another/10.2.0.2"
	for _, path := range []string{lease, own, foreign} {
		testenv.WriteFile(t, path, "running-pod")
	}
	ip(t, "netns add 6f1c5d0e-8f6a-4d1b-9a57-0c2b3e4f5a6b")
	testenv.Run(t, device.NodeBinary, "prepare")
	if isTmpfs(t, dir) || !exists(lease) || !exists(own) {
		t.Fatal("a running pod's lease was hidden")
	}

	n.powerOn(t, files)
	ip(t, "netns add not-a-pod\nnetns add netns-of-podman")
	if testenv.Run(t, device.NodeBinary, "prepare"); !exists(lease) {
		t.Fatal("a lease was hidden while podman may use CNI")
	}
	testenv.Must(t, os.MkdirAll("/run/containers/networks", 0o755))
	testenv.Run(t, device.NodeBinary, "prepare")
	if !isTmpfs(t, dir) || exists(lease) || exists(own) {
		t.Fatal("the leases are on disk after a reboot")
	}
	if !exists(foreign) {
		t.Error("a lease of a network that is not ours was deleted")
	}
	testenv.WriteFile(t, lease, "new-pod")
	testenv.Run(t, device.NodeBinary, "prepare")
	if !exists(lease) {
		t.Error("a restart of the runtime hid a lease")
	}

	n.powerOn(t, nil)
	if exists(lease) {
		t.Error("a lease is taken after the layer has gone")
	}
}

// bootContainerd returns the runtime's log of its start.
func bootContainerd(t *testing.T, command ...string) string {
	t.Helper()
	containerd := testenv.StartDaemon(t, exec.Command(command[0], command[1:]...))
	defer containerd.Stop()
	testenv.WaitUntil(t, "containerd boots or gives up", func() bool {
		return regexp.MustCompile(`successfully booted|(?m)^containerd: `).MatchString(containerd.Log())
	})
	started := containerd.Log()
	testenv.WantText(t, started, "successfully booted")
	return started
}

func dropInCommand(t *testing.T) []string {
	return strings.Fields(os.Expand(unitSetting(t, "containerd.service.d/zz-netlayer.conf", "ExecStart"),
		func(string) string { return "" }))
}

// siteSetting finds the site's value in containerd's log by its key, since a timestamp can hold the same digits.
var siteSetting = regexp.MustCompile(`[Mm]axContainerLogLineSize\W+87654`)

// testContainerdConfigs wants containerd to start under the drop-in as it does alone. No systemd answers here.
func testContainerdConfigs(t *testing.T) {
	const site = "max_container_log_line_size = 87654\n"
	// What tells one start from another: the plugins that were tried, and the site's setting.
	markers := regexp.MustCompile(`loading plugin\W+(id=)?io\.containerd[\w.-]*\w|` + siteSetting.String())
	for name, config := range map[string]string{
		"no file":        "",
		"only a comment": "# to do\n",
		"version 1": "disabled_plugins = ['restart']\nrequired_plugins = ['bolt']\n[plugins.cri]\n" +
			site,
		"version 1 without CRI":      "disabled_plugins = ['cri']\n",
		"version 1 with a long name": "disabled_plugins = ['io.containerd.internal.v1.opt']\n[plugins.cri]\n" + site,
		"version 2 with mirrors": "version = 2\n[plugins.'io.containerd.grpc.v1.cri']\n" + site +
			"registry.mirrors.'*'.endpoint = ['https://mirror.example.com']\n",
	} {
		t.Run(name, func(t *testing.T) {
			replace(t, "/etc/containerd/config.toml", config)
			want := markers.FindAllString(bootContainerd(t, "containerd"), -1)
			testenv.Run(t, device.NodeBinary, "prepare")
			started := bootContainerd(t, dropInCommand(t)...)
			if changes := cmp.Diff(want, markers.FindAllString(started, -1)); changes != "" || len(want) == 0 {
				t.Errorf("(-alone +under the drop-in):\n%s\n%s", changes, started)
			}
			if name != "version 1 without CRI" {
				testenv.WantText(t, started, device.ConfDir)
			}
		})
	}
}

// onFullRun calls start with no room in /run, and wants no part of a file left.
func onFullRun(t *testing.T, start func()) {
	t.Helper()
	testenv.Run(t, "mount", "-o", "remount,size=4m", "/run")
	defer os.Remove("/run/filler")
	if err := os.WriteFile("/run/filler", make([]byte, 5<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("/run is not full: %v", err)
	}
	start()
	if left := testenv.Run(t, "find", device.RunDir, "-name", ".tmp-*", "-o", "-name", "*.new", "-o", "-type", "f",
		"-empty"); left != "" {
		t.Errorf("a start with a full /run left\n%s", left)
	}
}

func testContainerd(t *testing.T, _ *node, _ layer) {
	testContainerdConfigs(t)
	testenv.WriteFile(t, "/etc/containerd/config.toml", `version = 2
imports = ["/etc/containerd/conf.d/*.toml"]
disabled_plugins = ["io.containerd.snapshotter.v1.aufs"]
`)
	testenv.WriteFile(t, "/etc/containerd/conf.d/site.toml", `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.example.com/pause:1"
max_container_log_line_size = 87654
cni = { bin_dir = "/opt/site/bin", conf_dir = "/etc/site/net.d" }
`)
	testenv.WriteFile(t, "/etc/site/net.d/10-site.conflist", probedPrimary)
	installProbe(t, "/opt/site/bin")
	command := dropInCommand(t)
	var started string
	onFullRun(t, func() {
		testenv.Run(t, device.NodeBinary, "prepare")
		started = bootContainerd(t, command...)
	})

	effective := func(edit *strings.Replacer, flags ...string) (config map[string]any) {
		testenv.Must(t,
			toml.Unmarshal([]byte(edit.Replace(testenv.Run(t, "containerd", append(flags, "config", "dump")...))),
				&config))
		delete(config, "imports")
		return config
	}
	want := effective(strings.NewReplacer("/opt/site/bin", device.BinDir, "/etc/site/net.d", device.ConfDir))
	if changes := cmp.Diff(want, effective(strings.NewReplacer(), command[1:]...)); changes != "" {
		t.Errorf("more than the CNI directories changed (-want +got):\n%s", changes)
	}

	testenv.WantText(t, started, device.ConfDir, device.BinDir)
	if !siteSetting.MatchString(started) {
		t.Errorf("containerd lost the site's setting:\n%s", started)
	}
	if strings.Contains(started, "unknown key") {
		t.Errorf("containerd does not know a key of its config:\n%s", started)
	}

	// The shim finds the primary and its plugin where containerd would have.
	testenv.Must(t, loadAsContainerd(t, device.ConfDir, device.BinDir).Status())
	probeInput(t, "cluster", "STATUS")
}

func testK3s(t *testing.T, n *node, files layer) {
	const root = "/var/lib/rancher/k3s"
	confDir, binDir := n.platform.Primary.ConfDir, n.platform.Primary.PluginDirs[0]
	// k3s writes this at each start, after ExecStartPre.
	startK3s := func() { testenv.WriteFile(t, confDir+"/10-flannel.conflist", probedPrimary) }
	first := func() string { return loadAsContainerd(t, confDir, binDir).GetConfig().Networks[1].Config.Name }

	n.powerOn(t, nil)
	installProbe(t, binDir)
	startK3s()
	testenv.WriteFile(t, confDir+"/00-multus.conflist",
		`{"cniVersion":"1.0.0","name":"multus-cni-network","plugins":[{"type":"multus"}]}`)
	before := testenv.Listing(t, root)

	n.powerOn(t, files)
	for range 2 {
		onFullRun(t, func() {
			testenv.Run(t, device.NodeBinary, "prepare")
			startK3s()
		})
	}
	if got := first(); got != device.NetworkName {
		t.Errorf("containerd takes the network %s", got)
	}
	testenv.Must(t, loadAsContainerd(t, confDir, binDir).Status())
	probeInput(t, "cluster", "STATUS")
	if mounts := strings.Count(testenv.ReadFile(t, "/proc/self/mountinfo"), " "+confDir+" "); mounts != 1 {
		t.Errorf("%d mounts after two starts", mounts)
	}

	// k3s-killall.sh unmounts it, and the next start must bring it back.
	testenv.Must(t, unix.Unmount(confDir, 0))
	testenv.Run(t, device.NodeBinary, "prepare")
	if got := first(); got != device.NetworkName {
		t.Errorf("after k3s-killall.sh containerd takes the network %s", got)
	}

	n.powerOn(t, nil)
	after := testenv.Listing(t, root)
	if _, err := os.Stat(binDir + "/netlayer"); err == nil {
		t.Error("the link to the shim still leads somewhere")
	}
	delete(after, "/data/cni/netlayer")
	if changes := cmp.Diff(before, after); changes != "" {
		t.Errorf("removal leaves more than the link (-before +after):\n%s", changes)
	}

	t.Run("first boot ever", func(t *testing.T) {
		testenv.Must(t, os.RemoveAll(root))
		n.powerOn(t, files)
		// There is no SELinux here, so a script notes what restorecon would be asked.
		bin := t.TempDir()
		testenv.Must(t, os.WriteFile(bin+"/restorecon", []byte("#!/bin/sh\necho \"$@\" >>\"$0.log\"\n"), 0o755))
		t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		for range 2 {
			testenv.Run(t, device.NodeBinary, "prepare")
		}
		if got := first(); got != device.NetworkName {
			t.Errorf("containerd takes the network %s", got)
		}
		if asked := testenv.ReadFile(t, bin+"/restorecon.log"); asked != "-R /var/lib/rancher\n" {
			t.Errorf("restorecon was asked %q", asked)
		}
	})

	// A file and a script stand in for SELinux. The kernel refuses a label that it does not know,
	// which shows that it got it.
	t.Run("SELinux labels", func(t *testing.T) {
		n.powerOn(t, files)
		n.mount(t, "fs", "/sys/fs", "tmpfs", 0, "")
		bin := t.TempDir()
		testenv.Must(t, os.WriteFile(bin+"/matchpathcon", []byte("#!/bin/sh\necho \"u:r:${2##*/}_t:s0:c1,c2\"\n"),
			0o755))
		// It notes only directories that are there and not yet hidden, as no other can be labelled.
		testenv.Must(t, os.WriteFile(bin+"/restorecon", []byte("#!/bin/sh\nfor dir; do\n"+
			"[ ! -d \"$dir\" ] || mountpoint -q \"$dir\" || echo \"<$dir>\"; done >>\"$0.log\"\n"), 0o755))
		t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		prepare := func() string { return testenv.Run(t, "sh", "-c", device.NodeBinary+" prepare 2>&1") }
		if output := prepare(); strings.Contains(output, "context=") {
			t.Errorf("with SELinux off, prepare says %s", output)
		}

		n.powerOn(t, files)
		n.mount(t, "fs", "/sys/fs", "tmpfs", 0, "")
		testenv.WriteFile(t, "/sys/fs/selinux/enforce", "1")
		output := prepare()
		for _, dir := range []string{"/var/lib/cni/networks", "/var/lib/cni/results", confDir, usualConfDir} {
			testenv.WantText(t, output, dir+` is mounted without context="u:r:`+filepath.Base(dir)+`_t:s0:c1,c2"`)
			testenv.Run(t, "mountpoint", dir)
			testenv.WantText(t, testenv.ReadFile(t, bin+"/restorecon.log"), "<"+dir+">", "<"+filepath.Dir(dir)+">")
		}
	})
}
