package assets

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
)

const (
	build = "build --arch amd64"
	lock  = "lock --arch amd64"
)

func TestLockPinsTheBaseUntilItIsUpdated(t *testing.T) {
	s := newSite(t, tinyTables)
	first := s.pushBase("first")
	s.fails(build+" --locked", "there is no netlayer.lock")
	s.succeeds(lock, "added   base: "+s.base+" "+first, "added   go: go1.", "added   multus: path bin/{arch}",
		"Wrote netlayer.lock for amd64")
	written := s.read("netlayer.lock")
	s.succeeds("lock", "Nothing moved: netlayer.lock is up to date for amd64.")

	second := s.pushBase("second")
	s.succeeds("lock --keep", "Nothing moved")
	s.succeeds(build + " --locked")
	s.wantContent("out/Containerfile", " "+s.image("os@"+first)+"\n")
	if s.read("netlayer.lock") != written {
		t.Error("the lock changed")
	}

	if output := s.succeeds("lock", "moved   base: "+s.base+" "+first+" -> "+s.base+" "+second); strings.Count(output,
		"\n") != 2 {
		t.Errorf("more than the base moved:\n%s", output)
	}
	s.registry.Stop()
	s.succeeds(build + " --locked")
	s.wantContent("out/Containerfile", "@"+second)
	s.fails("lock --retry 0", s.base)
	s.wantContent("netlayer.lock", second)
}

func TestALinkedSpecSharesItsTargetsLock(t *testing.T) {
	s := newSite(t, tinyTables)
	first := s.pushBase("first")
	s.succeeds(lock)
	testenv.Must(t, os.Mkdir(s.path("linked"), 0o777))
	testenv.Must(t, os.Symlink("../netlayer.toml", s.path("linked/site.toml")))
	second := s.pushBase("second")
	s.succeeds(build + " --locked -f linked/site.toml -o out")
	s.wantContent("out/Containerfile", "@"+first)

	s.succeeds(lock+" -f linked/site.toml", "Wrote netlayer.lock")
	s.wantContent("netlayer.lock", second)
	s.wantAbsent("linked/*.lock")
	s.write("netlayer.lock", "")
	s.fails("check -f linked/site.toml", "netlayer.lock: error", "lock-invalid")
}

func TestPublishHonoursTheLock(t *testing.T) {
	s := newSite(t, tinyTables)
	s.succeeds(lock)
	pinned, err := crane.Pull(s.base)
	testenv.Must(t, err)
	want, err := pinned.Manifest()
	testenv.Must(t, err)
	s.pushBase("second")

	publish := "publish --arch amd64 --locked " + s.image("site:1")
	s.succeeds(publish + " --sbom published.json")
	published, err := crane.Pull(s.image("site:1"))
	testenv.Must(t, err)
	got, err := published.Manifest()
	testenv.Must(t, err)
	if got.Layers[0].Digest != want.Layers[0].Digest {
		t.Error("the image is not on the locked base")
	}
	s.succeeds(build)
	if s.read("published.json") != s.read("out/sbom.cdx.json") {
		t.Error("build and publish give different SBOMs")
	}
	s.writeSpec(`plugins = ["sbr"]` + tinyTables)
	s.fails(publish, "does not pin sbr")
}

func TestPublishChecksALocalBaseAgainstTheLock(t *testing.T) {
	s := newSite(t, "")
	save := func(release string) {
		s.pushBase(release)
		img, err := crane.Pull(s.image("os:1"))
		testenv.Must(t, err)
		testenv.Must(t, os.RemoveAll(s.path("base")))
		testenv.Must(t, crane.SaveOCI(img, s.path("base")))
	}
	save("first")
	s.write("sites/north.toml",
		"name = \"north\"\nbase = \"oci:../base\"\n"+strings.ReplaceAll(tinyTables, "bin/", "../bin/"))
	s.succeeds(lock+" -f sites/north.toml", "Wrote sites/north.lock")
	s.succeeds(build+" --locked -f sites/north.toml", "only publish holds it to the lock")

	fromInside := s.command("lock", "-f", "north.toml")
	fromInside.Dir = s.path("sites")
	s.expect(fromInside, 0, "Nothing moved")

	save("second")
	s.fails("publish --arch amd64 -f sites/north.toml oci:published", "is pinned to sha256:")
}

func TestEveryKindOfStaleLock(t *testing.T) {
	const widget = "[assets.widget]\npath = \"bin/{arch}/sbr\"\n"
	s := newSite(t, `plugins = ["vrf"]`+tinyTables+widget)
	s.succeeds(lock)
	spec, pins := s.read("netlayer.toml"), s.read("netlayer.lock")
	for words, edit := range map[string][2]string{
		"netlayer.toml:2:8: error: the lock pins the base": {"os:1", "os:2"},
		"does not pin sbr":                          {`"vrf"`, `"vrf", "sbr"`},
		"pins vrf, which the spec no longer needs":  {`"vrf"`, ""},
		"pins widget, which the spec no longer has": {widget, ""},
		"does not pin gadget": {
			widget, widget + strings.Replace(widget, "widget", "gadget", 1),
		},
		`netlayer.toml:9:8: error: the lock pins widget from "pa`: {"/sbr", "/vrf"},
	} {
		s.write("netlayer.toml", strings.Replace(spec, edit[0], edit[1], 1))
		s.fails(build+" --locked", words, "[lock-stale]")
		s.succeeds("check", strings.Replace(words, "error", "warning", 1))
	}
	s.write("netlayer.toml", spec)
	s.fails("build --arch arm64 --locked", "pins no binary for arm64")

	s.write("netlayer.lock", "<<<<<<< HEAD\n"+pins)
	s.fails(build, "netlayer.lock:1:", "[lock-invalid]")
	s.wantAbsent("out")

	s.write("netlayer.lock", pins)
	s.write("netlayer.toml", strings.Replace(spec, `"vrf"`, `"sbr"`, 1))
	s.succeeds(build, "warning: the lock does not pin sbr")
	s.wantContent("out/Containerfile", "@sha256:")
	s.succeeds("lock --keep", "added   sbr for amd64", "removed vrf for amd64")
	s.succeeds(build + " --locked --strict")
}

func TestLockPinsBothArchitectures(t *testing.T) {
	s := newSite(t, tinyTables)
	s.succeeds("lock", "Wrote netlayer.lock for amd64 and arm64")
	s.succeeds("build --arch arm64 --locked")

	before := s.read("out/sbom.cdx.json")
	s.write("bin/arm64/bridge", tiny.Executable("arm64", 1))
	s.fails("build --arch arm64", "netlayer.toml:7:8: error: bridge for arm64 has the SHA-256",
		`7 | path = "bin/{arch}"`, "[asset-digest]")
	if s.read("out/sbom.cdx.json") != before {
		t.Error("a failed build changed the output")
	}
	s.succeeds("lock", "moved   bridge for arm64")
}

func TestLockGainsAnArchitecture(t *testing.T) {
	s := newSite(t, tinyTables)
	s.write("north.toml", `extends = "netlayer.toml"`)
	s.succeeds("lock --arch amd64 -f netlayer.toml north.toml", "Wrote netlayer.lock for amd64.",
		"Wrote north.lock for amd64.")
	s.succeeds("build --arch arm64 -f north.toml", "run netlayer lock -f north.toml --keep --arch arm64")
	s.succeeds("lock -f north.toml --keep --arch arm64", "Wrote north.lock for amd64 and arm64.")
}

func TestMultusFromItsImage(t *testing.T) {
	s := newSite(t, "")
	name := s.image("multus-cni:v4")
	pushMultus := func(status byte) string {
		return s.push(name, map[string][]byte{
			"usr/src/multus-cni/bin/multus":      []byte(tiny.Executable("amd64", status)),
			"usr/src/multus-cni/bin/multus-shim": []byte(tiny.Executable("amd64", 99)),
			"usr/src/multus-cni/LICENSE":         []byte("Multus's terms"),
			"usr/share/doc/tzdata/copyright":     []byte("other terms"),
		})
	}
	const plugins = "\n[assets.plugins]\npath = \"bin/{arch}\""
	first := pushMultus(1)
	s.writeSpec("[assets.multus]\nimage = \"" + name + "\"" + plugins)
	s.succeeds(lock, "added   multus: image "+name+" "+first)
	s.succeeds("bundle -o assets.tar.gz")
	s.fails("lock --arch arm64", "netlayer.toml:4:9: error: cannot obtain multus", "linux/arm64")

	pushMultus(2)
	s.isolate()
	s.succeeds(build + " --locked --bundle assets.tar.gz")
	s.wantContent(bakedMultus, tiny.Executable("amd64", 1))
	s.wantContent("out/rootfs/multus/usr/share/licenses/netlayer/multus/LICENSE", "Multus's terms")
	s.wantAbsent("out/rootfs/multus/usr/share/licenses/netlayer/multus/copyright")

	// The bundle does not hold this one, so it is read from the registry, once.
	third := pushMultus(3)
	pushMultus(4)
	s.writeSpec("[assets.multus]\nimage = \"" + s.image("multus-cni@"+third) + "\"" + plugins)
	s.succeeds(build+" --bundle assets.tar.gz", "Unpacking multus")
	s.registry.Stop()
	s.succeeds(build + " --bundle assets.tar.gz")
	s.wantContent(bakedMultus, tiny.Executable("amd64", 3))
}

func TestALockChoosesOnlyVersions(t *testing.T) {
	s := newSite(t, "")
	s.base = s.image("os@" + s.pushBase("first"))
	s.push(s.image("gadget:1"), map[string][]byte{"gadget": []byte(tiny.Executable("amd64", 0))})
	s.writeSpec(`assets.widget.path = "bin/{arch}/sbr"
assets.gadget.image = "` + s.image("gadget:1") + `"
assets.tuning.module = "github.com/containernetworking/plugins@v1.10.0"`)
	s.succeeds(lock)
	original := s.read("netlayer.lock")
	s.env = append(s.env, "GOPROXY=off")

	// set gives a key in a table of the lock another value, and says on which line.
	set := func(table, key, value string) int {
		lines := strings.Split(original, "\n")
		at := slices.Index(lines, "["+table+"]")
		at += slices.IndexFunc(lines[at:], func(line string) bool { return strings.HasPrefix(line, key+" = ") })
		lines[at] = key + ` = "` + value + `"`
		s.write("netlayer.lock", strings.Join(lines, "\n"))
		return at + 1
	}
	otherSum := "h1:" + strings.Repeat("A", 43) + "="
	for _, c := range []struct{ table, key, value, words string }{
		{
			"assets.multus", "module", "example.com/other",
			"multus comes from gopkg.in/k8snetworkplumbingwg/multus-cni.v4, not from",
		},
		{"assets.plugins", "module", "example.com/other", "plugins comes from"},
		{"assets.netlayer-node", "module", "example.com/other", "netlayer-node comes from"},
		{"assets.tuning", "module", "example.com/other", "tuning comes from"},
		{"assets.tuning", "version", "v1.9.0", "the spec asks for tuning v1.10.0"},
		{"assets.tuning", "digest", "none", "is not the sum of a module"},
		{"assets.plugins", "version", "main", "is not an exact version"},
		{"assets.plugins", "version", "v1.10.0 -X main.version=1", "is not an exact version"},
		{"assets.multus", "version", "v3.9.3", "is not an exact version"},
		{"assets.multus", "digest", otherSum, "multus v4.3.0 has the sum"},
		{"assets.gadget", "digest", "", "is not the digest of an image"},
		{"base", "digest", "sha256:" + sha("other"), "another digest than the spec"},
	} {
		at := fmt.Sprintf("netlayer.lock:%d:", set(c.table, c.key, c.value))
		for _, line := range []string{"check", build, "lock --keep", "bundle"} {
			s.fails(line, at, c.words, "[lock-source]")
		}
	}
	s.write("netlayer.lock", strings.Replace(original, "[assets.multus]\n", "[assets.multus]\ngo = \"go1.99.0\"\n", 1))
	s.fails("check", "multus has no compiler of its own")
	s.wantAbsent("out")

	set("assets.multus", "module", "example.com/other")
	s.succeeds(lock, "moved   multus: example.com/other")
	s.wantContent("netlayer.lock", original)
	set("assets.plugins", "version", "v1.9.0")
	s.succeeds("check --strict")
}
