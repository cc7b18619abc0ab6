package assets

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
)

const (
	north     = " -f sites/north.toml"
	south     = " -f sites/south.toml"
	lockFleet = lock + north + south
)

// newFleet has two specs that inherit one lock. South needs a reference plugin and one of its own.
func newFleet(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	s := newSite(t, "lock = \"fleet.lock\"\n"+tinyTables)
	s.write("bin/amd64/widget", tiny.Executable("amd64", 1))
	s.write("bin/arm64/widget", tiny.Executable("arm64", 1))
	s.writeMember("north", "")
	s.writeMember("south", "plugins = [\"dummy\"]\n[assets.widget]\npath = \"../bin/{arch}/widget\"")
	return s
}

func (s *site) writeMember(name, more string) {
	s.write("sites/"+name+".toml", fmt.Sprintf("extends = \"../netlayer.toml\"\nname = %q\n%s\n", name, more))
}

func TestSpecsShareOneLock(t *testing.T) {
	s := newFleet(t)
	s.fails(build+" --locked"+north, "there is no fleet.lock")
	if out := s.succeeds(lockFleet, "added   spec: sites/south.toml"); strings.Count(out, "Wrote fleet.lock") != 1 {
		t.Errorf("the lock is not written once:\n%s", out)
	}
	s.wantAbsent("sites/*.lock")
	s.wantContent("fleet.lock", "specs = [\n  \"sites/north.toml\",\n  \"sites/south.toml\",\n]\n")
	pinned := s.pushBase("first")
	s.pushBase("second")
	s.succeeds("check --strict" + north + south)
	s.succeeds("publish --locked --strict --arch amd64" + north + south + " oci:images:{name}")
	s.succeeds(build + " --locked" + north)
	s.wantContent("out/Containerfile", "@"+pinned)

	// The same bytes come of any order and any working directory.
	s.pushBase("first")
	written := s.read("fleet.lock")
	testenv.Must(t, os.Remove(s.path("fleet.lock")))
	elsewhere := s.commandLine(lock + " south.toml " + s.path("sites/north.toml"))
	elsewhere.Dir = s.path("sites")
	s.expect(elsewhere, 0, "Wrote ../fleet.lock")
	if got := s.read("fleet.lock"); got != written {
		t.Errorf("got\n%s\nwant\n%s", got, written)
	}

	s.write("bin/amd64/widget", tiny.Executable("amd64", 2))
	s.fails(build+south, "but the lock pins")
}

func TestLockingOneSpecKeepsThePinsOfTheOthers(t *testing.T) {
	s := newFleet(t)
	s.succeeds("lock" + north + south)
	s.succeeds("lock"+north, "Nothing moved")

	second := s.pushBase("second")
	s.succeeds("lock --keep"+north, "Nothing moved")
	s.succeeds("lock"+north, "moved   base: ", second, "also apply to 1 spec that you did not name")
	s.succeeds(build + " --locked" + south)
	s.expect(s.commandLine(lock+north), 2, "would lose its pins for arm64", "1 other spec")

	// A spec that cannot be read may still need its pins.
	written := s.read("fleet.lock")
	s.write("sites/south.toml", "extends = \"../moved.toml\"\n")
	s.fails("lock"+north, "also serves specs that have errors", "sites/south.toml:1")
	if s.read("fleet.lock") != written {
		t.Error("the lock changed")
	}

	s.writeMember("south", "lock = \"south.lock\"")
	s.succeeds("lock --keep"+north, "removed spec: sites/south.toml", "removed widget", "removed dummy for amd64")
}

func TestSpecsJoinAndLeaveASharedLock(t *testing.T) {
	s := newFleet(t)
	s.succeeds(lock + north)
	s.writeMember("east", "")
	const east = " -f sites/east.toml"
	s.fails(build+" --locked"+east, "fleet.lock does not list sites/east.toml", "netlayer lock"+east+" --keep")
	s.pushBase("second")
	if out := s.succeeds("lock --keep"+east, "added   spec: sites/east.toml"); strings.Contains(out, "base") {
		t.Errorf("the base moved:\n%s", out)
	}
	s.succeeds(build + " --locked" + east)

	// What all inherit is stale once.
	s.writeSpec("lock = \"fleet.lock\"\nplugins = [\"dummy\"]\n" + tinyTables)
	if out := s.succeeds("check" + north + east); strings.Count(out, "does not pin dummy") != 1 {
		t.Errorf("want one warning:\n%s", out)
	}
	testenv.Must(t, os.Remove(s.path("sites/north.toml")))
	s.succeeds("lock --keep"+east, "removed spec: sites/north.toml", "added   dummy for amd64")
}

func TestASpecKeepsItsOwnLockWhenAnotherNamesIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, "plugins = [\"dummy\"]\n"+tinyTables)
	s.succeeds(lock)
	if own := s.read("netlayer.lock"); strings.Contains(own, "specs") || strings.Contains(own, "bases") {
		t.Errorf("one spec's lock has keys that the first release refuses:\n%s", own)
	}
	s.writeMember("north", "lock = \"../netlayer.lock\"\nplugins = []")
	s.succeeds(lock+north, "added   spec: netlayer.toml")
	s.succeeds(build + " --locked")
	s.succeeds(lock, "Nothing moved")
}

func TestASharedLockPinsEachBase(t *testing.T) {
	s := newFleet(t)
	s.succeeds(lockFleet)
	other := s.image("arm-os:1")
	pinned := s.push(other, map[string][]byte{"usr/lib/os-release": []byte("other")})
	s.writeMember("north", fmt.Sprintf("base = %q", other))
	s.fails(build+" --locked"+north, "sites/north.toml:3", "does not pin this base")
	if out := s.succeeds("lock --keep"+north, "added   base: "+other+" "+pinned); strings.Count(out, "base:") != 1 {
		t.Errorf("the first base changed:\n%s", out)
	}
	first := s.pushBase("first")
	s.pushBase("second")
	s.push(other, map[string][]byte{"usr/lib/os-release": []byte("later")})
	for member, digest := range map[string]string{north: pinned, south: first} {
		s.succeeds(build + " --locked" + member)
		s.wantContent("out/Containerfile", "@"+digest)
	}
	s.write("fleet.lock", strings.Replace(s.read("fleet.lock"), first, "latest", 1))
	s.fails("check"+south, "lock-invalid", "needs one digest")
}

func TestWhatCannotShareALockIsRefused(t *testing.T) {
	s := newFleet(t)
	s.writeMember("north", "[assets.widget]\npath = \"../bin/{arch}/multus\"")
	s.fails(lockFleet, "sites/south.toml:4", "fleet.lock can pin one widget", "sites/north.toml has the source",
		"another lock")

	// One spelling leads to two files.
	s.write("bin/amd64/local", tiny.Executable("amd64", 1))
	s.write("sites/bin/amd64/local", tiny.Executable("amd64", 2))
	const table = "[assets.local]\npath = \"bin/{arch}/local\""
	s.writeMember("north", table)
	s.write("top.toml", "extends = \"netlayer.toml\"\n"+table)
	s.fails(lock+north+" -f top.toml", "can pin one local", "SHA-256")
	s.wantAbsent("*.lock")

	s.writeMember("north", "lock = \"south.toml\"")
	s.fails(lock+north, "sites/north.toml:3", "is not named like a lock")
}
