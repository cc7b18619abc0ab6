package e2e_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
	"github.com/google/rpmpack"
	"github.com/osbuild/blueprint/pkg/blueprint"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/podman"
)

func TestPodmanBuildsTheSameFiles(t *testing.T) {
	store := podman.New(t)
	out := testenv.Build(t, specHead+bridgeNetwork)
	want := testenv.Listing(t, store.Export(podman.Base))
	maps.Copy(want, rootfs(t, out))

	store.Build(out, "localhost/whole")
	if diff := cmp.Diff(want, testenv.Listing(t, store.Export("localhost/whole"))); diff != "" {
		t.Errorf("the image is not the base and rootfs/: %s", diff)
	}
	if label := store.Run("inspect", "--format", `{{index .Labels "containers.bootc"}}`,
		"localhost/whole"); label != "1" {
		t.Errorf("the base's label became %q", label)
	}
	if version := store.Run("run", "--rm", "--network", "none", "--ulimit", "nofile=1024", "--ulimit", "nproc=1024",
		"localhost/whole", device.BinDir+"/multus", "--version"); !strings.Contains(version, "4.3.0") {
		t.Errorf("Multus says %q", version)
	}

	theirs := filepath.Join(t.TempDir(), "Containerfile")
	testenv.WriteFile(t, theirs,
		"FROM "+podman.Base+"\n"+testenv.ReadFile(t, filepath.Join(out, "Containerfile.fragment")))
	store.Build(out, "localhost/fragment", "--file", theirs)
	if diff := cmp.Diff(want, testenv.Listing(t, store.Export("localhost/fragment"))); diff != "" {
		t.Errorf("the fragment gives other files: %s", diff)
	}
}

// dnf runs the real dnf on root, with out's repository and no other.
func dnf(t *testing.T, root, out string, args ...string) testenv.Result {
	t.Helper()
	testenv.Root(t)
	testenv.Tools(t, "dnf", "rpm")
	settings := testenv.WriteFiles(t, map[string]string{"dnf.conf": "[main]\n"})
	return testenv.Try(t, commandIn(root, "dnf", append([]string{
		"--assumeyes", "--noplugins", "--config", filepath.Join(settings, "dnf.conf"), "--installroot", root,
		"--releasever", "9", "--nogpgcheck",
		"--setopt", "reposdir=" + settings, "--repofrompath", "layer,file://" + filepath.Join(out, "repo"),
	}, args...)...))
}

func underUsr(t *testing.T, root string) map[string]string {
	t.Helper()
	listing := testenv.Listing(t, root)
	maps.DeleteFunc(listing, func(path, _ string) bool { return !strings.HasPrefix(path, "/usr") })
	return listing
}

func readBlueprint(t *testing.T, out string) *blueprint.Blueprint {
	t.Helper()
	var b blueprint.Blueprint
	meta, err := toml.DecodeFile(filepath.Join(out, "blueprint.toml"), &b)
	if err != nil || len(meta.Undecoded()) > 0 {
		t.Fatal(err, meta.Undecoded())
	}
	return &b
}

func TestDNFInstallsTheSameFilesAndRemovesThem(t *testing.T) {
	out, root := testenv.Build(t, specHead+bridgeNetwork), t.TempDir()
	// By the exact name and version that osbuild would ask for.
	if r := dnf(t, root, out, "install", readBlueprint(t, out).Packages[0].ToNameVersion()); r.Status != 0 {
		t.Fatal(r)
	}
	if diff := cmp.Diff(rootfs(t, out), underUsr(t, root)); diff != "" {
		t.Errorf("the RPM's files are not those of rootfs/: %s", diff)
	}
	testenv.Run(t, "rpm", "--root", root, "--verify", "netlayer-site")
	archive := glob(t, out, "repo", "netlayer-site-1.2.0~rc.1-*.rpm")[0]
	testenv.Run(t, "rpm", "--checksig", archive)
	for path := range strings.Lines(testenv.Run(t, "rpm", "--query", "--list", archive)) {
		if !strings.HasPrefix(path, "/usr/") {
			t.Errorf("the RPM holds %s", path)
		}
	}

	if r := dnf(t, root, out, "remove", "microshift-networking-multus"); r.Status != 0 {
		t.Fatal(r)
	}
	// On a real system the filesystem package owns these.
	want := []string{"/usr", "/usr/bin", "/usr/lib", "/usr/libexec", "/usr/share"}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(underUsr(t, root)))); diff != "" {
		t.Errorf("removal leaves files: %s", diff)
	}
}

// emptyRPM stands in for one of MicroShift's packages, of which only the name and the
// requirements matter to the solver.
func emptyRPM(t *testing.T, name string, requires ...*rpmpack.Relation) string {
	t.Helper()
	standIn, err := rpmpack.NewRPM(rpmpack.RPMMetaData{Name: name, Version: "4.21.0", Release: "1", Requires: requires})
	testenv.Must(t, err)
	var content strings.Builder
	testenv.Must(t, standIn.Write(&content))
	path := filepath.Join(t.TempDir(), name+".rpm")
	testenv.WriteFile(t, path, content.String())
	return path
}

func TestDNFKeepsWhatRequiresMicroShiftsMultus(t *testing.T) {
	out, theirs := testenv.Build(t, specHead), emptyRPM(t, "microshift-multus")
	info := emptyRPM(t, "microshift-sriov-release-info", &rpmpack.Relation{
		Name: "microshift-multus", Version: "4.21.0", Sense: rpmpack.SenseEqual,
	})
	for route, commands := range map[string][][]string{
		"a new install": {{"install", "netlayer-site", info}},
		"a take-over":   {{"install", theirs, info}, {"install", "--allowerasing", "netlayer-site"}},
	} {
		root := t.TempDir()
		for _, command := range commands {
			if r := dnf(t, root, out, command...); r.Status != 0 {
				t.Fatalf("%s: %v", route, r)
			}
		}
		installed := strings.Fields(testenv.Run(t, "rpm", "--root", root, "--query", "--all", "--queryformat",
			"%{NAME} "))
		if slices.Sort(installed); !slices.Equal(installed, []string{
			"microshift-sriov-release-info", "netlayer-site",
		}) {
			t.Errorf("%s leaves %v", route, installed)
		}
	}
}

func TestDNFRefusesASecondMultus(t *testing.T) {
	out, theirs := testenv.Build(t, specHead), emptyRPM(t, "microshift-multus")
	otherLayer := glob(t, testenv.Build(t, "name = \"other\"\nbase = \"os\""), "repo", "*.rpm")[0]

	for _, second := range []string{theirs, otherLayer} {
		if r := dnf(t, t.TempDir(), out, "install", "netlayer-site", second); r.Status == 0 ||
			!strings.Contains(r.Stderr, "conflicts with") {
			t.Errorf("%s: %v", second, r)
		}
	}
}

func TestAnEditChangesOnlyTheNetworksLayerAndTheRelease(t *testing.T) {
	before, after := testenv.Build(t, specHead+bridgeNetwork),
		testenv.Build(t, specHead+strings.Replace(bridgeNetwork, ".50.", ".51.", 1))
	for _, name := range []string{"multus", "plugins", "node", "networks"} {
		same := maps.Equal(testenv.Listing(t, filepath.Join(before, "rootfs", name)),
			testenv.Listing(t, filepath.Join(after, "rootfs", name)))
		if same != (name != "networks") {
			t.Errorf("%s is unchanged: %t", name, same)
		}
	}
	if version := readBlueprint(t, before).Packages[0].Version; version == readBlueprint(t, after).Packages[0].Version {
		t.Errorf("both are %s", version)
	}
}

func TestBuildsAreIdenticalToTheByte(t *testing.T) {
	testenv.Tools(t, "sh", "sleep")
	var listings []map[string]string
	for _, script := range []string{
		`umask 022; "$0" build`,
		// The clock must be seen to move.
		`umask 077; sleep 1; cd north; TZ=Asia/Tokyo LC_ALL=tr_TR.UTF-8 GOMAXPROCS=1 USER=other "$0" build -f ` +
			`"$PWD/../netlayer.toml" -o ../out`,
	} {
		dir := copyOfExample(t, "kustomize")
		testenv.Output(t, commandIn(dir, "sh", "-c", script, testenv.Netlayer(t)))
		glob(t, dir, "out", "repo", "*.rpm")
		listings = append(listings, testenv.Listing(t, filepath.Join(dir, "out")))
	}
	if diff := cmp.Diff(listings[0], listings[1]); diff != "" {
		t.Error(diff)
	}
}

func TestBuildOffersNoCommitWithoutKubernetes(t *testing.T) {
	const named = "blueprint = 'site.toml'\n"
	for _, test := range []struct {
		keys, theirs   string
		command, warns bool
	}{
		{"", "", false, false},
		{named, "packages = [{ name = 'vim' }]", true, true},
		{named, "packages = [{ name = 'microshift' }]", true, false},
	} {
		r := netlayer(t, testenv.WriteFiles(t,
			map[string]string{"netlayer.toml": specHead + test.keys, "site.toml": test.theirs}), "build")
		if r.Status != 0 || strings.Contains(r.Stdout, "sudo image-builder build edge-commit") != test.command ||
			strings.Contains(r.Stdout, "Set blueprint in the spec") == test.command ||
			strings.Contains(r.Stderr, "blueprint-no-kubernetes") != test.warns {
			t.Errorf("%+v: %v", test, r)
		}
	}
}
