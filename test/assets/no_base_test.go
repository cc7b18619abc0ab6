package assets

import (
	"strings"
	"testing"
)

const withoutBase = "name = \"site\"\n" + tinyTables

func TestASpecWithNoBaseNeedsNoRegistry(t *testing.T) {
	s := newSite(t, "")
	s.registry.Stop()
	s.write("netlayer.toml", withoutBase)
	if out := s.succeeds(lock, "Wrote netlayer.lock"); strings.Contains(out+s.read("netlayer.lock"), "base") {
		t.Errorf("lock speaks of a base:\n%s%s", out, s.read("netlayer.lock"))
	}
	for _, line := range []string{
		"lock", "check --strict", "show", "bundle --arch amd64", build + " --locked --strict",
		"publish --arch amd64 --locked --strict --layer-only oci:layer", "diff netlayer.toml oci:layer",
	} {
		s.succeeds(line)
	}
	s.wantAbsent("out/Containerfile")
	s.wantContent("out/Containerfile.fragment", "COPY rootfs/")
	s.wantContent("out/blueprint.toml", "netlayer-site")

	s.fails("publish --arch amd64 oci:whole", "netlayer.toml: the spec has no base", `add base = "`, "--layer-only")
	s.wantAbsent("whole")
}

func TestAddingOrRemovingTheBaseMakesTheLockStale(t *testing.T) {
	s := newSite(t, tinyTables)
	s.write("bare.toml", withoutBase)
	s.succeeds(lock)
	s.succeeds("diff --arch amd64 bare.toml netlayer.toml", "base", s.base)
	s.succeeds(build)

	s.write("netlayer.toml", withoutBase)
	s.fails(build+" --locked", "netlayer.lock:", "which the spec no longer has; run netlayer lock --keep")
	s.succeeds("lock --keep", "removed base: "+s.base)
	s.succeeds(build + " --locked")
	s.wantAbsent("out/Containerfile")

	s.writeSpec(tinyTables)
	s.fails(build+" --locked", "netlayer.toml:2:8: error: the lock does not pin this base")
	s.succeeds("lock --keep", "added   base: "+s.base)
	s.succeeds(build + " --locked")
}

func TestSpecsWithAndWithoutABaseShareALock(t *testing.T) {
	const shared = "lock = \"fleet.lock\"\n"
	s := newSite(t, shared+tinyTables)
	s.write("bare.toml", shared+withoutBase)
	s.succeeds(lock + " -f bare.toml")
	s.succeeds(build + " --locked -f bare.toml")
	s.succeeds("lock --keep", "added   base: "+s.base)
	s.succeeds(build + " --locked -f bare.toml")
	s.succeeds(build + " --locked")
	s.wantContent("out/Containerfile", "@sha256:")
}
