package e2e_test

import (
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestGoldenExamples(t *testing.T) {
	for _, spec := range glob(t, testenv.Repo(t, "examples"), "*", "*.toml") {
		example := filepath.Base(filepath.Dir(spec))
		name := strings.TrimSuffix(example+"-"+filepath.Base(spec), "-netlayer.toml")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := copyOfExample(t, example)
			glob(t, dir, "pod.yaml")
			if example == "own-plugin" {
				// sriov-cni is not among the pinned modules, so another plugin stands in for it.
				standIn := filepath.Join(testenv.Build(t, specHead, "--arch", "amd64"), "rootfs/plugins", device.BinDir,
					"host-device")
				testenv.WriteFile(t, filepath.Join(dir, "bin/amd64/sriov"), testenv.ReadFile(t, standIn))
			}
			out := filepath.Join(dir, "out")
			r := netlayer(t, dir, "build", "-f", filepath.Base(spec), "--strict", "--arch", "amd64")
			for _, next := range []string{"podman build", "bootc switch", "bootc upgrade", "With rpm-ostree"} {
				if r.Status != 0 || !strings.Contains(r.Stdout, next) {
					t.Fatalf("no %q in %v", next, r)
				}
			}
			// The build's name follows the binaries, and so the version of Go.
			golden := regexp.MustCompile(`(?m)[0-9a-f]{12}$`).ReplaceAllString(testenv.ReadFile(t,
				filepath.Join(out, "Containerfile")), "BUILD") + "\n"
			for _, plugin := range glob(t, out, "rootfs/plugins", device.BinDir, "*") {
				golden += "plugin " + filepath.Base(plugin) + "\n"
			}
			for _, nad := range bakedNADs(t, out) {
				golden += fmt.Sprintf("\n%s: %s\n", nad.ID(), strings.TrimSpace(nad.Spec.Config))
			}
			testenv.Golden(t, filepath.Join("testdata", "examples", strings.TrimSuffix(name, ".toml")+".txt"), golden)
		})
	}
}

func TestGoldenPlatforms(t *testing.T) {
	for name, keys := range map[string]string{
		"microshift":         "",
		"k3s":                `platform = "k3s"`,
		"rke2":               `platform = "rke2"`,
		"kubeadm-containerd": `platform = "kubeadm"`,
		"kubeadm-crio":       "platform = \"kubeadm\"\nruntime = \"crio\"",
	} {
		listing := rootfs(t, testenv.Build(t, specHead+keys+bridgeNetwork))
		var golden strings.Builder
		for _, path := range slices.Sorted(maps.Keys(listing)) {
			switch mode, content, _ := strings.Cut(listing[path], " "); {
			case mode[0] == 'L':
				fmt.Fprintln(&golden, mode, path, "->", content)
			case mode[0] != 'd' && !strings.HasPrefix(path, device.LicenseDir):
				fmt.Fprintln(&golden, mode, path)
			}
		}
		testenv.Golden(t, filepath.Join("testdata", "platforms", name+".txt"), golden.String())
	}
}

func TestEveryBinaryIsRealForItsArchitecture(t *testing.T) {
	modules := map[string]string{
		"multus":   "gopkg.in/k8snetworkplumbingwg/multus-cni.v4",
		"netlayer": "github.com/netlayer/netlayer",
		"sbr":      "github.com/containernetworking/plugins",
	}
	for arch, machine := range map[string]elf.Machine{"x86_64": elf.EM_X86_64, "aarch64": elf.EM_AARCH64} {
		out := testenv.Build(t, specHead+`plugins = ["sbr"]`, "--arch", arch)
		glob(t, out, "repo", "*."+arch+".rpm")
		glob(t, out, "rootfs/plugins", device.BinDir, "sbr")
		for _, path := range glob(t, out, "rootfs", "*", device.BinDir, "*") {
			binary, err := elf.Open(path)
			testenv.Must(t, err)
			if binary.Machine != machine || binary.Section(".interp") != nil {
				t.Errorf("%s is not static, or is for %s", path, binary.Machine)
			}
			binary.Close()
			want, special := modules[filepath.Base(path)]
			if !special {
				want = modules["sbr"]
			}
			if info, err := buildinfo.ReadFile(path); err != nil || info.Main.Path != want {
				t.Errorf("%s is not from %s: %v", path, want, err)
			}
		}
	}
}

func TestEveryGoodPublicFileBuilds(t *testing.T) {
	dir := testenv.Corpus(t, "real")
	built := 0
	for row := range strings.Lines(testenv.ReadFile(t, filepath.Join(dir, "SOURCES.tsv"))) {
		cells := strings.Split(row, "\t")
		if cells[6] != "ok" {
			continue
		}
		built++
		t.Run(cells[0], func(t *testing.T) {
			t.Parallel()
			out := testenv.Build(t, specHead+"manifests = ["+quote(t, filepath.Join(dir, cells[0]))+"]")
			nads := bakedNADs(t, out)
			if strconv.Itoa(len(nads)) != cells[5] {
				t.Errorf("%d NADs are baked, not %s", len(nads), cells[5])
			}
			for _, nad := range nads {
				if nad.Spec.Config != "" && !json.Valid([]byte(nad.Spec.Config)) {
					t.Errorf("%s has the config %s", nad.ID(), nad.Spec.Config)
				}
			}
		})
	}
	if built == 0 {
		t.Error("SOURCES.tsv calls no file ok")
	}
}

func TestAPluginThatIsNotInTheImageWarns(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{
		"netlayer.toml": specHead + "[[network]]\nname = \"a\"\ntype = \"ovs\"\nbridge = \"br1\"\n",
	})
	if r := netlayer(t, dir, "build", "--strict"); r.Status != 1 {
		t.Errorf("--strict: %v", r)
	}
	if _, err := os.Stat(filepath.Join(dir, "out")); err == nil {
		t.Error("--strict wrote an output")
	}
	if r := netlayer(t, dir, "build"); r.Status != 0 || !strings.Contains(r.Stderr, "netlayer.toml:6:8: warning") ||
		!strings.Contains(r.Stderr, "not in the image") {
		t.Error(r)
	}
}

func TestInitWritesASpecThatBuildsAndNeverOverwrites(t *testing.T) {
	dir := t.TempDir()
	for _, args := range [][]string{{"init"}, {"check", "--strict"}, {"build", "--strict"}} {
		if r := netlayer(t, dir, args...); r.Status != 0 {
			t.Fatal(args, r)
		}
	}
	if testenv.ReadFile(t, filepath.Join(dir, "netlayer.schema.json")) != netlayer(t, dir, "schema").Stdout {
		t.Error("init wrote another schema than the schema command prints")
	}
	spec := filepath.Join(dir, "netlayer.toml")
	testenv.WriteFile(t, spec, "mine")
	if r := netlayer(t, dir, "init"); r.Status != 1 || testenv.ReadFile(t, spec) != "mine" {
		t.Error(r)
	}
}

func TestCommonMistakesGetAHint(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{
		"netlayer.toml": "name = \"a\"\nbase = \"oci:absent\"",
		"north.toml":    "extends = 'netlayer.toml'",
		"os.tar":        "text",
	})
	for line, want := range map[string]string{
		"build netlayer.toml":                 "name a spec with -f",
		"diff":                                "name two specs or images",
		"lock":                                "netlayer.toml:2:8: the base:",
		"publish oci:image":                   "netlayer.toml:2:8: the base:",
		"check .":                             "with 2 specs",
		"build --locked -f north.toml":        "run netlayer lock -f north.toml",
		"bundle -o north.toml":                "would overwrite north.toml",
		"publish --sbom north.toml oci:image": "would overwrite north.toml",
		"publish --digestfile . oci:image":    "is a directory",
		"publish new.tar":                     "oci-archive:new.tar",
		"diff os.tar north.toml":              "oci-archive:os.tar",
		"diff oci-archive:os.tar north.toml":  "is cut short",
		"diff south.toml north.toml":          "there is no south.toml",
	} {
		testenv.WantText(t, netlayer(t, dir, strings.Fields(line)...).Stderr, want)
	}
}

func TestExitStatuses(t *testing.T) {
	for line, want := range map[string]int{
		"--help":                    0,
		"version":                   0,
		"completion bash":           0,
		"completion zsh":            0,
		"completion fish":           0,
		"build":                     1,
		"biuld":                     2,
		"build --outptu x":          2,
		"build extra":               2,
		"build --arch s390x":        2,
		"check --format xml":        2,
		"build -f a.toml -f b.toml": 2,
		"lock extra":                2,
		"completion":                0,
		"completion foo":            2,
		"help build":                0,
		"help bogus":                2,
	} {
		if r := netlayer(t, t.TempDir(), strings.Fields(line)...); r.Status != want ||
			(r.Stdout != "") != (want == 0) || (r.Stderr != "") != (want != 0) {
			t.Errorf("%s: got %v, want status %d", line, r, want)
		}
	}
}
