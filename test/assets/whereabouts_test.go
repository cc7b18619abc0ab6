package assets

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

// These tests keep to one architecture, as whereabouts takes a minute to compile for each.
const (
	bakedWhereabouts = "plugins = [\"whereabouts\"]\n"
	ownWhereabouts   = "[assets.whereabouts]\npath = \"bin/{arch}\"\n"

	whereaboutsBinary = "out/rootfs/plugins" + device.BinDir + "/whereabouts"
	sweepUnit         = "out/rootfs/node/usr/lib/systemd/system/netlayer-sweep.timer"
)

func whereaboutsURL(t *testing.T) string { return "pkg:golang/" + testenv.PinnedWhereabouts(t) }

// whereaboutsSays is the first line that the baked binary prints about itself.
func (s *site) whereaboutsSays() string {
	out, err := exec.Command(s.path(whereaboutsBinary)).CombinedOutput()
	testenv.Must(s.t, err)
	first, _, _ := strings.Cut(string(out), "\n")
	return first
}

func TestWhereaboutsIsLockedAndBundled(t *testing.T) {
	_, version, _ := strings.Cut(testenv.PinnedWhereabouts(t), "@")
	s := newSite(t, tinyTables)
	s.succeeds(lock)
	s.succeeds("bundle -o narrow.tar.gz")
	s.succeeds("bundle --all-plugins")
	s.writeSpec(bakedWhereabouts + tinyTables)
	s.fails(build+" --locked", "the lock does not pin whereabouts")
	s.succeeds(build + " -o online")

	s.isolate()
	s.fails(build+" --bundle narrow.tar.gz", "whereabouts", "run netlayer bundle with this spec")
	s.succeeds("lock --keep --bundle netlayer-assets.tar.gz", "added   whereabouts")
	s.succeeds(bundled + " --locked --strict")
	online, offline := testenv.Listing(t, s.path("online/rootfs")), testenv.Listing(t, s.path("out/rootfs"))
	if diff := cmp.Diff(online, offline); diff != "" {
		t.Error(diff)
	}
	testenv.WantText(t, s.whereaboutsSays(), "whereabouts "+version+" linux/amd64")
	s.wantContent("netlayer.lock", sha(s.read(whereaboutsBinary)))
	s.wantContent("out/sbom.cdx.json", whereaboutsURL(t))
	s.wantContent("out/rootfs/plugins/usr/share/licenses/netlayer/whereabouts/THIRD-PARTY-LICENSES", "k8s.io/client-go")
	s.wantContent(sweepUnit, "[Timer]")

	pinned := s.read("netlayer.lock")
	s.replace("netlayer.lock", "k8snetworkplumbingwg/whereabouts", "example/whereabouts")
	s.fails("check", "whereabouts comes from", "[lock-source]")
	s.write("netlayer.lock", pinned)

	s.writeSpec(tinyTables)
	s.fails(bundled+" --locked", "the lock pins whereabouts, which the spec no longer has")

	// A user's own wins over the bundle's, and is only a binary.
	s.writeSpec(bakedWhereabouts + tinyTables + ownWhereabouts)
	s.fails(bundled+" --locked", `the lock pins whereabouts from "default"`)
	s.succeeds(bundled)
	if s.read(whereaboutsBinary) != s.read("bin/amd64/whereabouts") {
		t.Error("the layer does not have the user's whereabouts")
	}
	s.wantAbsent(sweepUnit)
}

// Users' locks pin the bytes of such a build.
func TestAUsersBuildOfWhereaboutsGetsNoVersion(t *testing.T) {
	s := newSite(t, tinyTables+"[assets.whereabouts]\npackage = \"cmd\"\nmodule = \""+testenv.PinnedWhereabouts(t)+"\"")
	s.succeeds(build)
	testenv.WantText(t, s.whereaboutsSays(), "whereabouts UNKNOWN")
}

func TestSharedLockPinsWhereaboutsForOneSpec(t *testing.T) {
	s := newFleet(t)
	s.writeMember("south", bakedWhereabouts)
	s.succeeds(lockFleet, "added   whereabouts")
	s.succeeds(build + " --locked" + south)
	s.wantContent("fleet.lock", sha(s.read(whereaboutsBinary)))
	s.succeeds(strictBuild + north)
	s.wantAbsent(whereaboutsBinary)
}
