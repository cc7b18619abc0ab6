package cniassets

import (
	"context"
	"errors"
	"go/version"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"golang.org/x/mod/modfile"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/spec"
)

func TestModuleIsBuiltOnceWithItsLicenses(t *testing.T) {
	_, sum := moduleProxy(t)
	req := request(t, widgetTable+"\nsum = \""+sum+"\"", nil)
	asset, progress := mustObtain(t, req)
	if asset.Version != "v1.0.0" || asset.Digest != sum || asset.Binaries[0].Name != "widget" ||
		!strings.Contains(progress, "Building widget v1.0.0 for amd64") {
		t.Errorf("got %+v after %q", asset, progress)
	}
	licenses := contents(t, asset.Licenses)
	if len(licenses) != 2 || licenses["LICENSE"] != "widget's terms" {
		t.Errorf("the licences are %v", names(asset.Licenses))
	}
	for text, want := range map[string]bool{
		"example.com/part/COPYING": true,
		"part's terms":             true,
		"word's terms":             true,
		"The Go Authors":           true,
		"unused terms":             false,
	} {
		if strings.Contains(licenses[thirdPartyFile], text) != want {
			t.Errorf("the third parties' licences should hold %q: %v", text, want)
		}
	}

	t.Setenv("GOPROXY", "off")
	emptyModuleCache(t)
	if again, progress := mustObtain(t, req); progress != "" || again.Binaries[0] != asset.Binaries[0] {
		t.Errorf("a warm cache gave %+v after %q", again.Binaries, progress)
	}
}

func TestUsersSettingsDoNotChangeTheBytes(t *testing.T) {
	proxy, _ := moduleProxy(t)
	plain, _ := mustObtain(t, request(t, widgetTable, nil))

	home := testenv.WriteFiles(t, map[string]string{
		"env": "GOFLAGS=-tags=extra -mod=vendor\nGOAMD64=v3\nGOEXPERIMENT=fieldtrack\nGOOS=windows\n" +
			"GOFIPS140=latest\nGOPROXY=file://" + proxy + "\n",
		"go.mod":  "module elsewhere\ngo 1.99\n",
		"go.work": "go 1.99\nuse .\n",
	})
	for name, value := range map[string]string{
		"GOENV": filepath.Join(home, "env"), "GOPROXY": "", "GOFLAGS": "-gcflags=all=-N -nonsense", "GOAMD64": "v4",
		"CGO_ENABLED": "1", "GO111MODULE": "off", "GOWORK": filepath.Join(home, "go.work"), "GOARCH": "riscv64",
	} {
		t.Setenv(name, value)
	}
	emptyModuleCache(t)
	t.Chdir(home)
	req := request(t, widgetTable, nil)
	req.CacheDir = "a cache"
	if odd, _ := mustObtain(t, req); odd.Binaries[0].SHA256 != plain.Binaries[0].SHA256 {
		t.Errorf("the binary is %s, and was %s", odd.Binaries[0].SHA256, plain.Binaries[0].SHA256)
	}
}

func TestModuleErrorsAreAtTheirLines(t *testing.T) {
	moduleProxy(t)
	const widget = "[assets.widget]\nmodule = \"example.com/widget@v1.0.0\"\n"
	wantFinding(t, request(t, widgetTable+"\nsum = \""+multusSum+"\"", nil), ruleDigest, 6, multusSum+" is pinned")
	wantFinding(t, request(t, widget, nil), ruleUnavailable, 4, "such as cmd/broken or cmd/widget-cni")
	wantFinding(t, request(t, widget+`package = "cmd/absent"`, nil), ruleUnavailable, 5, "is not a main package")
	wantFinding(t, request(t, widget+`package = "example.com/widget/cmd/broken"`, nil), ruleUnavailable, 4,
		"undefined: undeclared")
	wantFinding(t, request(t, strings.Replace(widget, "v1.0.0", "v1.0.1", 1), nil), ruleUnavailable, 4,
		"check its name and GOPROXY")
}

func TestCachedBuildIsNotUsedForAnotherSum(t *testing.T) {
	moduleProxy(t)
	req := request(t, widgetTable, nil)
	mustObtain(t, req)
	req.Spec = loadSpec(t, t.TempDir(), widgetTable+"\nsum = \""+multusSum+"\"")
	wantFinding(t, req, ruleDigest, 6, "is pinned")
}

func TestEditedModuleCacheIsRefused(t *testing.T) {
	moduleProxy(t)
	mustObtain(t, request(t, widgetTable, nil))
	for _, file := range []string{
		"example.com/part@v1.0.0/word/word.go", "example.com/widget@v1.0.0/cmd/widget-cni/main.go",
	} {
		path := filepath.Join(os.Getenv("GOMODCACHE"), file)
		text := testenv.ReadFile(t, path)
		overwrite(t, path, text+"func init() { println(1) }\n")
		_, err := obtainOwn(t.Context(), request(t, widgetTable, nil))
		testenv.WantError(t, err, "has been changed since Go downloaded it", "go clean -modcache")
		overwrite(t, path, text)
	}
}

func TestDamagedCacheIsRepaired(t *testing.T) {
	moduleProxy(t)
	req := request(t, widgetTable, nil)
	asset, _ := mustObtain(t, req)
	binary, license := asset.Binaries[0].Path, asset.Licenses[0].Path
	good := testenv.ReadFile(t, binary)
	records, _ := filepath.Glob(filepath.Join(req.CacheDir, "assets", "records", "*"))
	record := testenv.ReadFile(t, records[0])
	for name, damage := range map[string]func(){
		"a changed byte":    func() { overwrite(t, binary, good[:5000]+string([]byte{^good[5000]})+good[5001:]) },
		"a lost binary":     func() { testenv.Must(t, os.Remove(binary)) },
		"an empty licence":  func() { overwrite(t, license, "") },
		"a renamed licence": func() { overwrite(t, records[0], strings.Replace(record, `"LICENSE"`, `"LICENSF"`, 1)) },
		"an empty record":   func() { overwrite(t, records[0], "") },
	} {
		damage()
		repaired, progress := mustObtain(t, req)
		if !strings.Contains(progress, "damaged") || testenv.ReadFile(t, repaired.Binaries[0].Path) != good ||
			contents(t, repaired.Licenses)["LICENSE"] != "widget's terms" {
			t.Errorf("%s was not repaired: %q", name, progress)
		}
	}
}

// blockedProxy serves no request until it is released, and says when one has come.
func blockedProxy(t *testing.T, dir string) (asked <-chan struct{}, release func()) {
	t.Helper()
	arrived, released := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	release = sync.OnceFunc(func() { close(released) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrive()
		<-released
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(release)
	t.Setenv("GOPROXY", server.URL)
	return arrived, release
}

// onWrite is a Progress that calls a function with each line.
type onWrite func(line string)

func (f onWrite) Write(p []byte) (int, error) {
	f(string(p))
	return len(p), nil
}

func obtainInBackground(ctx context.Context, req Request) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := obtainOwn(ctx, req)
		done <- err
	}()
	return done
}

func await(t *testing.T, asked <-chan struct{}, done <-chan error) {
	t.Helper()
	select {
	case <-asked:
	case err := <-done:
		t.Fatalf("the build ended before it asked for the module: %v", err)
	}
}

func TestSecondBuildWaitsForTheFirst(t *testing.T) {
	dir, _ := moduleProxy(t)
	asked, release := blockedProxy(t, dir)
	req := request(t, widgetTable, nil)
	first := obtainInBackground(t.Context(), req)
	await(t, asked, first)

	ctx, cancel := context.WithCancel(t.Context())
	req.Progress = onWrite(func(string) { cancel() })
	if _, err := obtainOwn(ctx, req); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}

	var lines []string
	req.Progress = onWrite(func(line string) { lines = append(lines, line); release() })
	_, err := obtainOwn(t.Context(), req)
	testenv.Must(t, errors.Join(err, <-first))
	if len(lines) != 1 || !strings.HasPrefix(lines[0], "Waiting for another netlayer") {
		t.Errorf("the second build said %q", lines)
	}
}

func TestInterruptedBuildLeavesNothing(t *testing.T) {
	dir, _ := moduleProxy(t)
	asked, release := blockedProxy(t, dir)
	req := request(t, widgetTable, nil)
	ctx, cancel := context.WithCancel(t.Context())
	done := obtainInBackground(ctx, req)
	await(t, asked, done)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	for _, subdir := range []string{"tmp", "blobs", "records"} {
		if left, _ := os.ReadDir(filepath.Join(req.CacheDir, "assets", subdir)); len(left) > 0 {
			t.Errorf("%s holds %v", subdir, left)
		}
	}
	release()
	mustObtain(t, req)
}

func TestMissingOrOutdatedGoIsExplained(t *testing.T) {
	_, err := findToolchain(t.Context(), "go1.21.0")
	testenv.WantError(t, err, "this netlayer needs "+minimumGo)

	t.Setenv("PATH", t.TempDir())
	_, err = Obtain(t.Context(), Request{Arch: "amd64", CacheDir: t.TempDir()})
	testenv.WantError(t, err, "there is no go on PATH", "https://go.dev/dl/", "--bundle")
}

func TestLockAndWarmCacheNeedNoGo(t *testing.T) {
	set := realSet(t, "amd64")
	lock, err := NewLock(spec.LockedBase{}, set)
	testenv.Must(t, err)
	t.Setenv("PATH", t.TempDir())
	again, err := Obtain(t.Context(), Request{Arch: "amd64", Lock: lock, Locked: true})
	testenv.Must(t, err)
	if again.Multus.Binaries[0] != set.Multus.Binaries[0] || again.Go != set.Go {
		t.Errorf("got %+v", again.Multus)
	}
}

func TestMinimumGoSuitsEveryDefault(t *testing.T) {
	paths := []string{testenv.Repo(t, "go.mod")}
	for _, module := range []string{multusModule + "@" + multusVersion, pluginsModule + "@" + pluginsVersion} {
		paths = append(paths, filepath.Join(testenv.ModuleDir(t, module), "go.mod"))
	}
	highest := ""
	for _, path := range paths {
		file, err := modfile.ParseLax(path, []byte(testenv.ReadFile(t, path)), nil)
		testenv.Must(t, err)
		highest = slices.MaxFunc([]string{highest, "go" + file.Go.Version}, version.Compare)
	}
	if highest != minimumGo {
		t.Errorf("minimumGo should be %s", highest)
	}
}

func TestNodeIsNamedByItsSourceAlone(t *testing.T) {
	sum := func(extra string) string {
		got, err := sourceSum(fstest.MapFS{"go.mod": {}, "node/main.go": {}, extra: {Data: []byte("x")}})
		testenv.Must(t, err)
		return got
	}
	if sum("node/main_test.go") != sum("node/testdata/input.json") {
		t.Error("tests change the node's name")
	}
	if sum("node/main.go") == sum("node/main_test.go") {
		t.Error("source does not change the node's name")
	}
}

func TestOnlyNeededPluginsArePlanned(t *testing.T) {
	req := request(t, "plugins = [\"sbr\"]\n[assets.bridge]\npath = \"bridge\"", nil)
	req.Plugins = []string{"vlan", "sriov", "macvlan", "vlan"}
	recipes, err := plan(req)
	testenv.Must(t, err)
	var got []string
	for _, r := range recipes {
		got = append(got, r.name+": "+strings.Join(r.binaries, " "))
	}
	want := []string{
		"multus: multus", "plugins: dhcp host-device host-local ipvlan loopback macvlan sbr static tuning vlan",
		"bridge: bridge", "netlayer-node: netlayer-node",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestReferencePluginsAreUpstreams(t *testing.T) {
	dir := testenv.ModuleDir(t, pluginsModule+"@"+pluginsVersion)
	dirs, _ := fs.Glob(os.DirFS(dir), "plugins/[im]*/*")
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return dir == "plugins/main/windows" })
	var want []string
	for _, name := range ReferencePlugins() {
		want = append(want, referencePackage(name))
	}
	if slices.Sort(want); !slices.Equal(dirs, want) {
		t.Errorf("upstream has %v", dirs)
	}
}
