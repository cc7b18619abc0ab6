package cniassets

import (
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// The fixture is never regenerated, so this holds the build to the bytes that
// users' locks pin.
func TestReleasedLockStillBuilds(t *testing.T) {
	lock, findings := spec.LoadLock(&source.Files{}, testenv.Repo(t, "pkg", "spec", "testdata", "format-1.lock"))
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	for _, arch := range Architectures() {
		released := *lock
		if goVersion := realSet(t, arch).Go; goVersion != lock.Go {
			t.Logf("only the sources are compared: the binaries are pinned for %s, not %s", lock.Go, goVersion)
			released.Go = goVersion
			for _, pin := range released.Assets {
				delete(pin.SHA256, arch)
			}
		}
		set, err := Obtain(t.Context(), Request{Arch: arch, Lock: &released})
		testenv.Must(t, err)
		if set.Multus.Digest != lock.Assets[multusName].Digest ||
			set.Plugins[0].Digest != lock.Assets[pluginsName].Digest {
			t.Errorf("got %s and %s", set.Multus.Version, set.Plugins[0].Version)
		}
	}
}

func TestLockOverridesTheDefaultRelease(t *testing.T) {
	const sum = "h1:earlier"
	req := request(t, "", nil)
	req.Lock = &spec.Lock{Assets: map[string]spec.LockedAsset{
		multusName: {Source: defaultSource, Module: multusModule, Version: "v4.0.0", Digest: sum},
		nodeName: {
			Source:  defaultSource,
			Module:  nodeModule,
			Version: "source-0",
			Digest:  sum,
			SHA256:  map[string]map[string]string{"amd64": {}},
		},
	}}
	recipes, err := plan(req)
	testenv.Must(t, err)
	if multus := recipes[0]; multus.module != multusModule || multus.version != "v4.0.0" || multus.digest != sum {
		t.Errorf("Multus is %+v", multus)
	}
	if node := recipes[2]; node.digest == sum || node.pins != nil {
		t.Errorf("another release's node was taken: %+v", node)
	}
}

func TestLockRepairsAForgedCache(t *testing.T) {
	moduleProxy(t)
	req := request(t, widgetTable, nil)
	genuine, _ := mustObtain(t, req)

	c, err := openCache(req.CacheDir, &digests{})
	testenv.Must(t, err)
	records, _ := filepath.Glob(c.recordPath("*"))
	key := filepath.Base(records[0])
	forged, err := c.load(key)
	testenv.Must(t, err)
	forged.Binary, err = c.putText("widget", amd64)
	testenv.Must(t, err)
	testenv.Must(t, c.save(key, forged))
	if unlocked, _ := mustObtain(t, req); unlocked.Binaries[0].SHA256 != sha(amd64) {
		t.Fatal("the forged record was not used")
	}

	tool, err := findToolchain(t.Context(), "")
	testenv.Must(t, err)
	req.Lock, err = NewLock(spec.LockedBase{}, &Set{Arch: req.Arch, Go: tool.Version, Plugins: []Asset{genuine}})
	testenv.Must(t, err)
	if locked, _ := mustObtain(t, req); locked.Binaries[0] != genuine.Binaries[0] {
		t.Errorf("got %+v", locked.Binaries)
	}
}
