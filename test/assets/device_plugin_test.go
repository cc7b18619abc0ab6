package assets

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	devicePlugin      = "netlayer-device-plugin"
	bakedDevicePlugin = "out/rootfs/node/usr/libexec/netlayer/" + devicePlugin
)

func pool(resource string) string {
	return `
[uplinks.radio]
match.drivers = ["igb"]
[sriov.du]
uplink = "radio"
vfs = 2
resource = "` + resource + "\"\n"
}

var resourcePool = pool("example.com/du")

func TestOnlyAResourceBakesTheDevicePlugin(t *testing.T) {
	s := newSite(t, tinyTables+resourcePool)
	s.succeeds(build)
	s.wantContent(bakedDevicePlugin, "github.com/netlayer/netlayer/cmd/"+devicePlugin)
	s.wantContent("out/rootfs/node/usr/lib/systemd/system/"+devicePlugin+".service", "=-/var/lib/kubelet/")
	s.wantContent("out/rootfs/node/usr/share/licenses/netlayer/"+devicePlugin+"/THIRD-PARTY-LICENSES", "/grpc/LICENSE")
	s.wantContent("out/rootfs/networks/usr/lib/netlayer/layer.json", `"name": "`+devicePlugin)
	s.wantContent("out/sbom.cdx.json", `"/usr/libexec/netlayer/`+devicePlugin)
	s.wantContent("out/sbom.cdx.json", "pkg:golang/k8s.io/kubelet@")

	// The value is empty here, and a site file may give another.
	s.writeSpec(tinyTables + pool("${resource}") + "[values]\nresource = \"\"")
	s.succeeds(build)
	s.wantContent(bakedDevicePlugin, "k8s.io/kubelet")

	s.writeSpec(tinyTables + pool(""))
	s.succeeds(build)
	s.succeeds(lock)
	s.wantAbsent(bakedDevicePlugin)
	for _, list := range []string{"out/rootfs/networks/usr/lib/netlayer/files", "out/sbom.cdx.json", "netlayer.lock"} {
		if text := s.read(list); strings.Contains(text, devicePlugin) || strings.Contains(text, "grpc") {
			t.Errorf("with no resource, %s is\n%s", list, text)
		}
	}

	s.writeSpec(tinyTables + "[assets." + devicePlugin + "]\npath = \"bin/{arch}/multus\"")
	s.fails(build, "is netlayer's own")
}

// TestNoResourceNeedsNoGRPC takes the modules from Go's own cache, and shows which were asked for.
func TestNoResourceNeedsNoGRPC(t *testing.T) {
	s := newSite(t, tinyTables)
	downloads := strings.TrimSpace(testenv.Run(t, "go", "env", "GOMODCACHE")) + "/cache/download"
	s.succeeds(build)
	s.env = append(s.env, "NETLAYER_CACHE="+t.TempDir(), "GOMODCACHE="+s.path("modules"), "GOPROXY=file://"+downloads)
	t.Cleanup(func() { testenv.Run(t, "chmod", "-R", "u+w", s.path("modules")) })
	s.succeeds(build, "Building netlayer-node")
	testenv.Value(os.Stat(s.path("modules/cache/download/github.com/vishvananda/netlink")))
	s.wantAbsent("modules/cache/download/google.golang.org")
	s.wantAbsent("modules/cache/download/k8s.io")
}

func TestLockFollowsTheDevicePlugin(t *testing.T) {
	s := newSite(t, tinyTables)
	s.succeeds(lock)
	without := s.read("netlayer.lock")

	s.writeSpec(tinyTables + resourcePool)
	s.fails(build+" --locked", "the lock does not pin "+devicePlugin)
	s.succeedsWithout("lock --keep", "moved")
	s.succeeds(build + " --locked")
	pinned := s.read("netlayer.lock")
	s.replace("netlayer.lock", sha(s.read(bakedDevicePlugin)), sha("other"))
	s.fails(build, devicePlugin+" for amd64", "but the lock pins "+sha("other"))

	// Another release has another source, and so other binaries.
	s.replace("netlayer.lock", `digest = "h1:`, `digest = "h1:old`)
	s.succeeds(build+" --locked", refreshNote, "netlayer-node and "+devicePlugin)
	s.succeeds("lock --keep", "moved   "+devicePlugin)
	if got := s.read("netlayer.lock"); got != pinned {
		t.Errorf("got\n%s\nwant\n%s", got, pinned)
	}

	s.writeSpec(tinyTables)
	s.fails(build+" --locked", "the lock pins "+devicePlugin+", which the spec no longer has")
	s.succeeds("lock --keep", "removed "+devicePlugin)
	if got := s.read("netlayer.lock"); got != without {
		t.Errorf("got\n%s\nwant\n%s", got, without)
	}
}

func TestSharedLockPinsTheDevicePluginForOneSpec(t *testing.T) {
	s := newFleet(t)
	s.writeMember("south", resourcePool)
	s.succeeds(lockFleet, "added   "+devicePlugin)
	s.succeeds(build + " --locked" + south)
	s.wantContent("fleet.lock", sha(s.read(bakedDevicePlugin)))
	s.succeeds(strictBuild + north)
	s.wantAbsent(bakedDevicePlugin)
}

func TestBundleHoldsTheDevicePlugin(t *testing.T) {
	s := newSite(t, tinyTables)
	s.succeeds(lock)
	s.succeeds("bundle -o narrow.tar.gz")
	s.succeeds("bundle --all-plugins")
	s.writeSpec(tinyTables + resourcePool)
	s.succeeds(build + " -o online")

	s.isolate()
	s.fails(build+" --bundle narrow.tar.gz", devicePlugin, "run netlayer bundle with this spec")
	s.succeeds("lock --keep --bundle netlayer-assets.tar.gz", "added   "+devicePlugin)
	s.succeeds(bundled + " --locked")
	online, offline := testenv.Listing(t, s.path("online/rootfs")), testenv.Listing(t, s.path("out/rootfs"))
	if diff := cmp.Diff(online, offline); diff != "" {
		t.Error(diff)
	}

	table := "[assets." + devicePlugin + ".sha256]"
	s.replace("netlayer.lock", table, "go = \"go1.99.0\"\n"+table)
	s.fails(bundled, devicePlugin+" in the bundle", `the lock pins "go1.99.0"`)
}

// A release's own bundle is written with no spec.
func TestBundleOfNoSpecHoldsTheDevicePluginAndWhereabouts(t *testing.T) {
	s := newSite(t, bakedWhereabouts+resourcePool)
	noSpec := s.commandLine("bundle --arch amd64 -o " + s.path("netlayer-assets.tar.gz"))
	noSpec.Dir = t.TempDir()
	s.expect(noSpec, 0)
	s.isolate()
	s.succeeds(bundled)
	s.wantContent(bakedDevicePlugin, "k8s.io/kubelet")
	s.wantContent("out/sbom.cdx.json", whereaboutsURL(t))
}

func TestReleasedLockAndBundleGainTheDevicePlugin(t *testing.T) {
	s := releasedBundleSite(t, releasedGo, "go1.99.0")
	s.write("netlayer.toml", s.read("netlayer.toml")+resourcePool)
	s.fails(build+" --locked", "the lock does not pin "+devicePlugin)
	s.succeeds("lock --keep", "moved   netlayer-node", "added   "+devicePlugin)
	s.wantContent("netlayer.lock", `go = "`+runtime.Version()+"\"\n[assets."+devicePlugin+".sha256]")

	s.env = append(s.env, "PATH="+t.TempDir())
	s.succeedsWithout(build+" --locked", refreshNote)
	s.wantContent(bakedDevicePlugin, "k8s.io/kubelet")
}
