//go:build linux

package netns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	gocni "github.com/containerd/go-cni"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/cri"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cilium"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

// No binary of k3s or RKE2 runs here. The tests write containerd's config as those do, after prepare,
// and start the real containerd on it.

const (
	usualConfDir, usualBinDir = "/etc/cni/net.d", "/opt/cni/bin"
	bypassed                  = "[runtime-bypasses]"

	redNetwork = `
[[network]]
name = "red"
type = "bridge"
bridge = "br-red"
ipam = { type = "host-local", subnet = "10.7.0.0/24" }
`
)

// rancherNode is a node of a platform that embeds containerd.
type rancherNode struct {
	*node
	files layer
	// version is that of the config that the platform writes for the containerd on PATH.
	version    int
	containerd *testenv.Daemon
}

// testEmbedded runs every scene on the containerd that is on PATH.
func testEmbedded(t *testing.T, version int) {
	api := cluster.Start(t)
	layers := map[*platform.Platform]layer{}
	for _, on := range []*platform.Platform{platform.K3s, platform.RKE2} {
		layers[on] = built(t, "platform = '"+on.Name+"'\n"+redNetwork)
	}
	for _, scene := range []struct {
		name string
		on   *platform.Platform
		run  func(*testing.T, *rancherNode)
	}{
		{"RKE2 with Cilium", platform.RKE2, testWithCilium},
		{"k3s with Cilium", platform.K3s, testWithCilium},
		{"k3s with flannel", platform.K3s, testWithFlannel},
		{"k3s with flannel and a linked data-dir", platform.K3s, testLinkedDataDir},
		{"Calico on read-only directories", platform.RKE2, testWithCalico},
		{"a template with its own directories", platform.K3s, testOwnTemplate},
		{"what defeats the hook", platform.RKE2, testDefeats},
	} {
		t.Run(scene.name, func(t *testing.T) {
			n := &rancherNode{node: newNode(t, scene.on), files: layers[scene.on], version: version}
			n.cluster = api
			n.reboot(t, n.files)
			scene.run(t, n)
		})
	}
}

// reboot puts /etc/cni on a plain file system, as it is on ostree.
func (n *rancherNode) reboot(t *testing.T, files layer) {
	n.containerd.Stop()
	n.powerOn(t, files)
	for _, dir := range []string{"/etc/cni", n.disk + "/cni"} {
		testenv.Must(t, os.MkdirAll(dir, 0o755))
	}
	n.mount(t, n.disk+"/cni", "/etc/cni", "", unix.MS_BIND, "")
	testenv.WriteFile(t, n.platform.NodeKubeconfig, testenv.ReadFile(t, n.cluster.NodeKubeconfig))
	testenv.WriteFile(t, n.platform.AdminKubeconfig, testenv.ReadFile(t, n.cluster.AdminKubeconfig))
}

func (n *rancherNode) beside(name string) string {
	return filepath.Join(filepath.Dir(n.platform.Embedded.ConfigPath), name)
}

func (n *rancherNode) criTable() string {
	if n.version == 2 {
		return `plugins."io.containerd.grpc.v1.cri"`
	}
	return "plugins.'io.containerd.cri.v1.runtime'"
}

func (n *rancherNode) cniTable(confDir, binDir string) string {
	if n.version == 2 {
		return fmt.Sprintf("[%s.cni]\n  bin_dir = %q\n  conf_dir = %q\n", n.criTable(), binDir, confDir)
	}
	return fmt.Sprintf("[%s.cni]\n  bin_dirs = [%q]\n  conf_dir = %q\n", n.criTable(), binDir, confDir)
}

// start is a start of the platform's unit, and returns what prepare says. The config gets the tables.
func (n *rancherNode) start(t *testing.T, tables string) (warnings string) {
	t.Helper()
	n.containerd.Stop()
	if exists(device.NodeBinary) {
		warnings = testenv.Run(t, "sh", "-c", device.NodeBinary+" prepare 2>&1")
	}
	embedded, imports := n.platform.Embedded, ""
	// Only releases since 2026 have imports, and those have containerd 2.
	if n.version == 3 {
		imports = fmt.Sprintf("imports = [%q]", n.beside("config-v3.toml.d/*.toml"))
	}
	testenv.WriteFile(t, embedded.ConfigPath, fmt.Sprintf(`version = %d
%s
root = "%s/agent/containerd"
state = %q
[grpc]
  address = %q
[plugins.'io.containerd.internal.v1.opt']
  path = "%[3]s/agent/containerd"
[%[6]s]
  enable_selinux = false
[%[6]s.containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
%s`, n.version, imports, embedded.DataDir, filepath.Dir(embedded.Socket), embedded.Socket, n.criTable(), tables))
	n.containerd = testenv.StartDaemon(t, exec.Command("containerd", "-c", embedded.ConfigPath))
	n.loaded(t)
	return warnings
}

func (n *rancherNode) loaded(t *testing.T) (loaded *cri.Loaded) {
	t.Helper()
	testenv.Wait(t, func() (err error) {
		n.containerd.WantRunning(t)
		loaded, err = cri.AskContainerd(t.Context(), n.platform.Embedded.Socket)
		return err
	})
	return loaded
}

// installPlugins does what a primary network's init container does.
func installPlugins(t *testing.T, dir string) {
	installProbe(t, dir)
	testenv.Run(t, "cp", device.BinDir+"/loopback", dir)
}

func (n *rancherNode) status(t *testing.T) string {
	return testenv.Try(t, exec.Command(device.NodeBinary, "status")).Stdout
}

// wantSound attaches a pod with containerd's library, from the directories that the running containerd reports.
func (n *rancherNode) wantSound(t *testing.T) {
	t.Helper()
	loaded := n.loaded(t)
	if !loaded.Has(device.NetworkName) {
		t.Fatalf("containerd has loaded %+v", loaded)
	}
	if report := n.status(t); strings.Contains(report, bypassed) || strings.Contains(report, "[primary-missing]") {
		t.Errorf("status finds fault with a sound node:\n%s", report)
	}
	testenv.Run(t, device.NodeBinary, "sync", "--timeout", "3m")
	library, p := loadAsContainerd(t, loaded.PluginConfDir, loaded.PluginDirs[0]), n.newPod(t, "red")
	options := []gocni.NamespaceOpts{
		gocni.WithLabels(map[string]string{
			"IgnoreUnknown": "1", "K8S_POD_NAMESPACE": p.namespace, "K8S_POD_NAME": p.name,
		}),
		gocni.WithCapability(annotationsCapability, map[string]string{device.NetworksAnnotation: "red"}),
		gocni.WithCapabilityPortMap([]gocni.PortMapping{{HostPort: 8080, ContainerPort: 80, Protocol: "tcp"}}),
	}
	testenv.Wait(t, func() error {
		_, err := library.SetupSerially(t.Context(), p.ContainerID, p.NetNS, options...)
		return err
	})
	p.wantLinks(t, "eth0", "net1")
	testenv.WantText(t, probeInput(t, "cluster", "ADD"), `"HostPort":8080`)
	testenv.Must(t, library.Remove(t.Context(), p.ContainerID, p.NetNS, options...))
	p.wantLinks(t)
	testenv.Run(t, "ip", "netns", "delete", filepath.Base(p.NetNS))
}

func (n *rancherNode) wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	got := strings.Fields(testenv.Run(t, "find", dir, "-mindepth", "1", "-printf", "%P\n"))
	if changes := cmp.Diff(setOf(want), setOf(got)); changes != "" {
		t.Errorf("in %s (-want +got):\n%s", dir, changes)
	}
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

// oldPrimary has the version that Cilium and Calico write.
var oldPrimary = strings.Replace(probedPrimary, "1.1.0", "0.3.1", 1)

// testWithCilium begins with a first start, on which nothing tells what the config will be.
func testWithCilium(t *testing.T, n *rancherNode) {
	onFullRun(t, func() { testenv.Run(t, device.NodeBinary, "prepare") })
	n.start(t, "")
	testenv.WantText(t, n.status(t), "[primary-missing]", usualConfDir+" has no config")
	// k3s's flannel has left its config, from before it was switched off.
	testenv.WriteFile(t, platform.K3s.Primary.ConfDir+"/10-flannel.conflist",
		`{"name":"cbr0","plugins":[{"type":"x"}]}`)
	installPlugins(t, usualBinDir)
	stop := cilium.Start(t, usualConfDir, oldPrimary)
	testenv.WriteFile(t, usualConfDir+"/01-other.conf", `{"name":"other","type":"absent"}`)
	testenv.WaitUntil(t, "Cilium has renamed another config", func() bool {
		return exists(usualConfDir + "/01-other.conf" + cilium.Suffix)
	})
	n.wantSound(t)

	n.start(t, "")
	if mounts := strings.Count(testenv.ReadFile(t, "/proc/self/mountinfo"), " "+usualConfDir); mounts != 2 {
		t.Errorf("%d mounts after two starts, want the directory and the file", mounts)
	}
	if err := os.WriteFile(usualConfDir+"/"+device.ConfName, nil, 0o644); err == nil {
		t.Error("our config can be overwritten")
	}
	stop()

	// After a power cut, the disk has all that others wrote.
	theirs := []string{"net.d", "net.d/" + cilium.ConfName, "net.d/01-other.conf" + cilium.Suffix}
	n.reboot(t, n.files)
	n.wantFiles(t, "/etc/cni", theirs...)
	if size, err := unix.Listxattr(usualConfDir, nil); size > 0 || err != nil {
		t.Errorf("the directory has %d bytes of attributes: %v", size, err)
	}
	n.start(t, "")
	cilium.Start(t, usualConfDir, oldPrimary)
	n.wantSound(t)

	testenv.Run(t, device.NodeBinary, "unprepare")
	n.wantFiles(t, "/etc/cni", theirs...)
	n.wantFiles(t, usualBinDir, "loopback", probeType)

	// A power cut before the removal leaves the link.
	n.start(t, "")
	n.reboot(t, nil)
	if n.start(t, ""); !n.loaded(t).Has("cluster") {
		t.Errorf("without the layer, containerd has loaded %+v", n.loaded(t))
	}
}

func testWithFlannel(t *testing.T, n *rancherNode) {
	confDir, binDir := n.platform.Primary.ConfDir, n.platform.Primary.PluginDirs[0]
	testenv.WriteFile(t, n.platform.Embedded.ConfigPath, n.cniTable(confDir, binDir))
	// As when the template is a copy of the generated config.
	testenv.WriteFile(t, n.beside("config.toml.tmpl"), n.cniTable(confDir, binDir))
	testenv.Must(t, os.MkdirAll(n.platform.Embedded.BuiltIn.Sign, 0o755))
	installPlugins(t, binDir)
	n.start(t, n.cniTable(confDir, binDir))
	testenv.WriteFile(t, confDir+"/10-flannel.conflist", probedPrimary)
	n.wantSound(t)
	if exists(usualConfDir) || exists(usualBinDir) {
		t.Error("directories were made that containerd does not read")
	}

	// Here ours can be replaced, as a service mesh does, and so renamed.
	stop := cilium.Start(t, confDir, oldPrimary)
	testenv.WaitUntil(t, "containerd has lost our config", func() bool { return !n.loaded(t).Has(device.NetworkName) })
	wantUnhealthy(t, bypassed, "Cilium has renamed", "cni.exclusive=false")
	stop()

	testenv.WriteFile(t, n.platform.Embedded.OptionsFile, "flannel-backend: none\n")
	n.start(t, n.cniTable(confDir, binDir))
	stop = cilium.Start(t, confDir, oldPrimary)
	n.wantSound(t)
	stop()

	// Flannel comes back in a boot that began without it.
	n.reboot(t, n.files)
	testenv.Run(t, device.NodeBinary, "prepare")
	testenv.Must(t, os.Remove(n.platform.Embedded.OptionsFile))
	testenv.Run(t, device.NodeBinary, "prepare")
	n.reboot(t, n.files)
	n.wantFiles(t, confDir)

	tables := n.cniTable(device.ConfDir, device.BinDir)
	testenv.WriteFile(t, n.beside("config.toml.tmpl"), tables)
	n.start(t, tables)
	testenv.WriteFile(t, confDir+"/10-flannel.conflist", probedPrimary)
	n.wantSound(t)
}

// testLinkedDataDir has containerd know flannel's directories by other names.
func testLinkedDataDir(t *testing.T, n *rancherNode) {
	const dataDir = "/var/lib/storage"
	usual := n.platform.Embedded.DataDir
	testenv.Must(t, errors.Join(os.Rename(usual, dataDir), os.Symlink(dataDir, usual)))
	moved := strings.NewReplacer(usual, dataDir).Replace
	confDir := moved(n.platform.Primary.ConfDir)
	tables := n.cniTable(confDir, moved(n.platform.Primary.PluginDirs[0]))
	testenv.WriteFile(t, n.platform.Embedded.ConfigPath, tables)
	// A service mesh chains itself in by such a rename.
	replaceOurs := func() error {
		testenv.Run(t, device.NodeBinary, "prepare")
		testenv.Run(t, "cp", confDir+"/"+device.ConfName, confDir+"/new")
		return os.Rename(confDir+"/new", confDir+"/"+device.ConfName)
	}
	testenv.Must(t, replaceOurs())

	testenv.WriteFile(t, n.platform.Embedded.OptionsFile, "flannel-backend: none\n")
	testenv.WriteFile(t, n.beside("config.toml.tmpl"), tables)
	if err := replaceOurs(); !errors.Is(err, unix.EBUSY) {
		t.Errorf("without flannel, replacing our config gives %v", err)
	}
}

// testWithCalico has the plugins in the image, /etc on an overlay, and RKE2's own Multus.
func testWithCalico(t *testing.T, n *rancherNode) {
	testenv.Must(t, unix.Unmount("/etc/cni", 0))
	n.mounts = n.mounts[:len(n.mounts)-1]
	installPlugins(t, usualBinDir)
	n.mount(t, "/opt", "/opt", "", unix.MS_BIND, "")
	testenv.Must(t, unix.Mount("", "/opt", "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	options := n.platform.Embedded.OptionsFile + ".d/50-cni.yaml"
	testenv.WriteFile(t, options, "cni: multus,calico\n")

	testenv.WantText(t, n.start(t, ""), "what is written to "+usualConfDir+" lasts for this boot only")
	testenv.WriteFile(t, usualConfDir+"/00-multus.conf", `{"name":"multus-cni-network","type":"multus"}`)
	testenv.WriteFile(t, usualConfDir+"/calico-kubeconfig", "kind: Config\n")
	testenv.WriteFile(t, usualConfDir+"/10-calico.conflist", oldPrimary)
	n.wantSound(t)
	testenv.WantText(t, n.status(t), "warning: "+options+" has RKE2 deploy its own Multus", "every NAD")
	if err := os.Rename(usualConfDir+"/"+device.ConfName, usualConfDir+"/renamed"); !errors.Is(err, unix.EBUSY) {
		t.Errorf("a rename of our config gives %v", err)
	}
	cilium.Start(t, usualConfDir, oldPrimary)
	n.wantSound(t)
	testenv.Run(t, device.NodeBinary, "unprepare")
	n.wantFiles(t, "/etc/cni", "net.d")
}

func testOwnTemplate(t *testing.T, n *rancherNode) {
	const confDir, binDir = "/var/lib/site,a/net.d", "/var/lib/site,a/bin"
	testenv.WriteFile(t, n.beside("config.toml.tmpl"), "{{ template \"base\" . }}\n"+n.cniTable(confDir, binDir))
	n.start(t, n.cniTable(confDir, binDir))
	installPlugins(t, binDir)
	cilium.Start(t, confDir, oldPrimary)
	n.wantSound(t)
	if n.version == 2 {
		return
	}
	const laterDir = "/var/lib/later/net.d"
	testenv.WriteFile(t, n.beside("config-v3.toml.d/zzz.toml"), "version = 3\n"+n.cniTable(laterDir, binDir))
	n.start(t, n.cniTable(confDir, binDir))
	cilium.Start(t, laterDir, oldPrimary)
	if n.wantSound(t); n.loaded(t).PluginConfDir != laterDir {
		t.Errorf("containerd ignores the drop-in: %+v", n.loaded(t))
	}
}

func testDefeats(t *testing.T, n *rancherNode) {
	const confDir, binDir = "/var/lib/computed/net.d", "/var/lib/computed/bin"
	installPlugins(t, binDir)
	testenv.WriteFile(t, confDir+"/10-cluster.conflist", oldPrimary)
	testenv.WriteFile(t, n.beside("config.toml.tmpl"), n.cniTable("{{ .Dir }}/net.d", "{{ .Dir }}/bin"))
	tables := n.cniTable(confDir, binDir)
	n.start(t, tables)
	wantUnhealthy(t, bypassed, confDir+", which lacks netlayer's", "systemctl restart rke2-server.service")
	n.start(t, tables)
	n.wantSound(t)

	restore := replace(t, confDir+"/0-first.conflist", oldPrimary)
	testenv.WaitUntil(t, "containerd has lost our config", func() bool { return !n.loaded(t).Has(device.NetworkName) })
	wantUnhealthy(t, bypassed, "0-first.conflist comes before netlayer's")
	restore()

	n.start(t, tables+"max_conf_num = 2\n")
	wantUnhealthy(t, bypassed, "take max_conf_num out")

	// A mistake that has been mended is still in the last config.
	testenv.WriteFile(t, n.platform.Embedded.ConfigPath, n.cniTable("/usr/lib/absent", binDir))
	testenv.WantText(t, n.start(t, tables), "will not find netlayer in /usr/lib/absent")

	// The first start only learns of the directory, which is on the read-only /usr.
	for range 2 {
		n.start(t, n.cniTable(confDir, "/usr/libexec/absent"))
	}
	wantUnhealthy(t, bypassed, "read-only file system", "have the image provide /usr/libexec/absent")
}
