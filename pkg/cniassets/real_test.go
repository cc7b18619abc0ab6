package cniassets

import (
	"debug/buildinfo"
	"debug/elf"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// realSet obtains the real defaults through the user's cache.
func realSet(tb testing.TB, arch string) *Set {
	tb.Helper()
	set, err := Obtain(tb.Context(), Request{Arch: arch, Progress: tb.Output()})
	if err != nil {
		tb.Fatal(err)
	}
	return set
}

// fullSet also has the device plugin.
func fullSet(t *testing.T, arch string) *Set {
	t.Helper()
	set, err := Obtain(t.Context(), Request{Arch: arch, DevicePlugin: true, Progress: t.Output()})
	testenv.Must(t, err)
	return set
}

func names(files []File) []string {
	var all []string
	for _, file := range files {
		all = append(all, file.Name)
	}
	return all
}

func contents(tb testing.TB, files []File) map[string]string {
	tb.Helper()
	all := map[string]string{}
	for _, file := range files {
		all[file.Name] = testenv.ReadFile(tb, file.Path)
	}
	return all
}

func TestDefaultsAreStaticAndStripped(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run(arch, func(t *testing.T) {
			set := fullSet(t, arch)
			if got := names(set.Plugins[0].Binaries); !slices.Equal(got, DefaultPlugins()) {
				t.Errorf("the plugins are %v", got)
			}
			for _, asset := range set.Assets() {
				for _, binary := range asset.Binaries {
					file, err := elf.Open(binary.Path)
					if err != nil {
						t.Fatal(err)
					}
					defer file.Close()
					if file.Machine != machine || file.Section(".interp") != nil || file.Section(".symtab") != nil {
						t.Errorf("%s is not a static, stripped %s executable", binary.Name, arch)
					}
				}
			}
		})
	}
}

func TestDefaultsRunAndKnowTheirVersions(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "Linux")
	}
	set := realSet(t, runtime.GOARCH)
	wantOutput := func(want, path string, args ...string) {
		t.Helper()
		if out, err := exec.Command(path, args...).CombinedOutput(); err != nil ||
			!strings.Contains(string(out), want) {
			t.Errorf("want %q, got %q, %v", want, out, err)
		}
	}
	wantOutput("version:"+multusVersion, set.Multus.Binaries[0].Path, "--version")
	for _, plugin := range set.Plugins[0].Binaries {
		wantOutput("CNI "+plugin.Name+" plugin "+pluginsVersion, plugin.Path)
	}
}

func TestDefaultsCarryEveryModulesLicense(t *testing.T) {
	for _, asset := range fullSet(t, "amd64").Assets() {
		licenses := contents(t, asset.Licenses)
		if !strings.Contains(licenses["LICENSE"], "Apache License") ||
			!strings.Contains(licenses[thirdPartyFile], "\ngo/LICENSE\n") {
			t.Errorf("%s has only %v", asset.Name, names(asset.Licenses))
		}
		for _, binary := range asset.Binaries {
			info, err := buildinfo.ReadFile(binary.Path)
			if err != nil {
				t.Fatal(err)
			}
			for _, module := range info.Deps {
				if !regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(module.Path) + `/[^/\n]+$`).
					MatchString(licenses[thirdPartyFile]) {
					t.Errorf("%s holds %s, whose licence is missing", binary.Name, module.Path)
				}
			}
		}
	}
}
