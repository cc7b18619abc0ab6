package cniassets

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/carried"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
	"github.com/netlayer/netlayer/pkg/spec"
)

const carriedGo = "go1.98.0"

// carryTiny makes this process a release whose programs are tiny. Its payload starts with amd64's Multus.
func carryTiny(t *testing.T, goVersion string) (payload []byte) {
	t.Helper()
	var w carried.Writer
	add := func(name, text string) File {
		file := textFile(name, text)
		testenv.Must(t, w.Add(file.SHA256, file.writer(t.Context())))
		return file
	}
	index := bundleIndex{Format: bundleFormat, Go: goVersion}
	for _, arch := range Architectures() {
		all := &spec.Spec{Plugins: append(ReferencePlugins(), cniconf.Whereabouts)}
		for i, r := range testenv.Value(plan(Request{Spec: all, DevicePlugin: true})) {
			asset := bundleAsset{Name: r.name, Arch: arch, Source: r.source, Version: r.version}
			for _, binary := range r.binaries {
				asset.Records = append(asset.Records, record{
					add(binary, tiny.Executable(arch, byte(i))),
					[]File{add("LICENSE", "own terms"), add(thirdPartyDir+binary+"/LICENSE", "others' terms")},
					r.digest,
				})
			}
			index.Assets = append(index.Assets, asset)
		}
	}
	testenv.Must(t, carried.AddNote(&w, carried.Assets, index))
	payload = w.Payload()
	carried.Use(payload)
	t.Cleanup(func() { carried.Use(nil) })
	return payload
}

func content(t *testing.T, file File) string {
	t.Helper()
	var text strings.Builder
	testenv.Must(t, file.writer(t.Context())(&text))
	return text.String()
}

func lockOf(t *testing.T, req Request) *spec.Lock {
	t.Helper()
	return testenv.Value(NewLock(spec.LockedBase{Name: req.Spec.Base}, testenv.Value(Obtain(t.Context(), req))))
}

func TestCarriedBinariesNeedNoGoAndNoCache(t *testing.T) {
	carryTiny(t, carriedGo)
	req := request(t, `plugins = ["portmap", "whereabouts"]`, nil)
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME", "NETLAYER_CACHE"} {
		t.Setenv(name, "")
	}
	var progress bytes.Buffer
	req.DevicePlugin, req.Progress = true, &progress
	for _, req.CacheDir = range []string{"", filepath.Join(req.Spec.File, "unwritable")} {
		for _, req.Arch = range Architectures() {
			req.Lock, req.Locked = nil, false
			req.Lock, req.Locked = lockOf(t, req), true
			set := testenv.Value(Obtain(t.Context(), req))
			if set.Go != carriedGo || len(set.Assets()) != 5 || progress.Len() > 0 ||
				content(t, set.Multus.Binaries[0]) != tiny.Executable(req.Arch, 0) {
				t.Errorf("got %+v\n%s", set, &progress)
			}
			if joined := content(t, set.Plugins[0].Licenses[1]); !strings.Contains(joined, "portmap/LICENSE") ||
				strings.Contains(joined, "vrf") {
				t.Errorf("the licences are not those of the baked plugins:\n%s", joined)
			}
		}
	}
}

func TestWhyCarriedBinariesDoNotFit(t *testing.T) {
	payload := carryTiny(t, carriedGo)
	t.Setenv("PATH", "")
	repin := func(name string, edit func(*spec.LockedAsset)) func(*Request) {
		return func(req *Request) {
			pin := req.Lock.Assets[name]
			edit(&pin)
			req.Lock.Assets[name] = pin
		}
	}
	damage := func(at int) func(*Request) {
		return func(*Request) {
			damaged := bytes.Clone(payload)
			damaged[at]++
			carried.Use(damaged)
		}
	}
	const move = "to move the pins to what it carries, run netlayer lock"
	for _, c := range []struct {
		edit      func(*Request)
		why, cure string
	}{
		{func(req *Request) { req.Lock.Go = "go1.97.0" }, "pins go1.97.0 and this release carries", move},
		{repin(multusName, func(p *spec.LockedAsset) { p.Version = "v4.0.2" }), "multus must be compiled", move},
		{repin(pluginsName, func(p *spec.LockedAsset) { p.SHA256["amd64"]["dhcp"] = sha("") }), "pins a dhcp", move},
		{repin(nodeName, func(p *spec.LockedAsset) { p.Go = "go1.97.0" }), "netlayer-node must be compiled", move},
		{func(req *Request) { *req = request(t, widgetTable, nil) }, "widget must be compiled", "a path or an image"},
		{damage(5), "multus must be compiled, as the copy inside this netlayer is damaged", "download"},
		{damage(len(payload) - 20), "the copy inside this netlayer is damaged", "download"},
	} {
		carried.Use(payload)
		req := request(t, "", nil)
		req.Lock = lockOf(t, req)
		c.edit(&req)
		_, err := Obtain(t.Context(), req)
		testenv.WantError(t, err, c.why, c.cure, "there is no go on PATH")
	}
}

func TestCarriedNodeServesAnEarlierRelease(t *testing.T) {
	carryTiny(t, carriedGo)
	t.Setenv("PATH", "")
	req := request(t, "", nil)
	req.Lock = lockOf(t, req)
	req.Lock.Assets[nodeName] = spec.LockedAsset{Source: defaultSource, Module: nodeModule, Digest: "h1:earlier"}
	want := testenv.Value(Obtain(t.Context(), req))

	index := testenv.Value(newBundleIndex(t.Context(), req, []string{req.Arch}))
	earlier := textFile(multusName, tiny.Executable(req.Arch, 99))
	index.Go, index.Assets[0].Records[0].Binary, index.Assets[2].Records[0].Digest = "go1.97.0", earlier, "h1:earlier"
	files := map[string]string{bundleIndexName: string(testenv.Value(json.Marshal(index)))}
	for name, file := range index.files(func(bundleAsset) bool { return true }) {
		files[name] = content(t, file)
	}
	req.Lock, req.Bundle = nil, testenv.WriteFiles(t, files)
	got := testenv.Value(Obtain(t.Context(), req))
	if got.Go != "go1.97.0" || content(t, got.Multus.Binaries[0]) != earlier.text {
		t.Errorf("the bundle did not win: %+v", got)
	}
	if want.Node.Go = carriedGo; !reflect.DeepEqual(got.Node, want.Node) {
		t.Errorf("got %+v, want the carried %+v", got.Node, want.Node)
	}
}

func TestOwnModuleBesideCarriedBinaries(t *testing.T) {
	moduleProxy(t)
	t.Setenv("GOTOOLCHAIN", "local")
	carryTiny(t, runtime.Version())
	req := request(t, widgetTable, nil)
	set := testenv.Value(Obtain(t.Context(), req))
	if set.Multus.Binaries[0].Path != "" || set.Plugins[1].Binaries[0].Path == "" {
		t.Errorf("want only the widget compiled, got %+v", set)
	}

	// With another Go, the defaults must be compiled too, and this proxy lacks them.
	carryTiny(t, carriedGo)
	var progress bytes.Buffer
	req.Progress = &progress
	_, err := Obtain(t.Context(), req)
	testenv.WantError(t, err, "obtain multus")
	if !strings.Contains(progress.String(), "compiling all with "+runtime.Version()) {
		t.Errorf("got %s", &progress)
	}
}
