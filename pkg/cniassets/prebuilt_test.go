package cniassets

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
	"github.com/netlayer/netlayer/pkg/cniassets/internal/unpack"
	"github.com/netlayer/netlayer/pkg/source"
)

var amd64, arm64 = tiny.Executable("amd64", 7), tiny.Executable("arm64", 7)

const fromFile = "[assets.widget]\npath = \"asset\"\n"

func TestBinaryIsFoundInEveryContainer(t *testing.T) {
	release := map[string]string{
		"./widget-1.0/amd64/widget":       amd64,
		"./widget-1.0/arm64/widget":       arm64,
		"./widget-1.0/completions/widget": "complete -F",
		"./widget-1.0/LICENSE":            "terms",
		"./widget-1.0/other/LICENSE":      "other terms",
	}
	directory := map[string]string{}
	for name, content := range release {
		directory["asset/"+name] = content
	}
	archive := tiny.Tar(t, release)
	for kind, files := range map[string]map[string]string{
		"tar":       {"asset": archive},
		"tar.gz":    {"asset": tiny.Gzip(t, archive)},
		"tar.zst":   {"asset": string(zstd.EncodeTo(nil, []byte(archive)))},
		"zip":       {"asset": zipOf(t, "", release)},
		"directory": directory,
	} {
		req := request(t, fromFile, files)
		for arch, want := range map[string]string{"amd64": amd64, "arm64": arm64} {
			req.Arch = arch
			asset, _ := mustObtain(t, req)
			if contents(t, asset.Binaries)["widget"] != want ||
				!maps.Equal(contents(t, asset.Licenses), map[string]string{"LICENSE": "terms"}) {
				t.Errorf("%s for %s gave %+v", kind, arch, asset)
			}
			if _, progress := mustObtain(t, req); progress != "" {
				t.Errorf("%s was unpacked again: %s", kind, progress)
			}
		}
	}
}

func TestPlainBinaryIsCopiedAndRuns(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "Linux")
	}
	req := request(t, "[assets.widget]\npath = \"bin/{arch}/cni\"\nversion = \"v2\"\nlicenses = [\"TERMS\"]\n"+
		"sha256 = { amd64 = \""+sha(amd64)+"\", arm64 = \""+sha(arm64)+"\" }",
		map[string]string{"bin/amd64/cni": amd64, "bin/arm64/cni": arm64, "TERMS": "terms"})
	req.Arch = runtime.GOARCH
	asset, _ := mustObtain(t, req)
	testenv.Must(t, os.RemoveAll(filepath.Dir(req.Spec.File)))
	if exit, ran := errors.AsType[*exec.ExitError](exec.Command(asset.Binaries[0].Path).Run()); !ran ||
		exit.ExitCode() != 7 {
		t.Errorf("the binary did not run: %v", exit)
	}
	if asset.Binaries[0].Name != "widget" || asset.Version != "v2" || asset.Source != "path bin/{arch}/cni" ||
		contents(t, asset.Licenses)["TERMS"] != "terms" {
		t.Errorf("got %+v", asset)
	}
}

func TestUpstreamReleaseLayouts(t *testing.T) {
	plugins := map[string]string{"./LICENSE": "terms", "./README.md": ""}
	for i, name := range ReferencePlugins() {
		plugins["./"+name] = tiny.Executable("amd64", byte(i))
	}
	const multus = "multus-cni_4.3.0_linux_amd64/"
	req := request(t, "[assets.multus]\npath = \"multus-cni_4.3.0_linux_{arch}.tar.gz\"\n[assets.plugins]\n"+
		"path = \"cni-plugins-linux-{arch}-v1.10.0.tgz\"", map[string]string{
		"cni-plugins-linux-amd64-v1.10.0.tgz": tiny.Gzip(t,
			tiny.Tar(t, plugins, tar.Header{Name: "./", Typeflag: tar.TypeDir})),
		"multus-cni_4.3.0_linux_amd64.tar.gz": tiny.Gzip(t, tiny.Tar(t, map[string]string{
			multus + "multus": amd64, multus + "multus-shim": tiny.Executable("amd64", 1), multus + "LICENSE": "terms",
		})),
	})
	mustObtain(t, req)
	req.Plugins = []string{"vrf"}
	assets, err := obtainOwn(t.Context(), req)
	testenv.Must(t, err)
	if contents(t, assets[0].Binaries)["multus"] != amd64 ||
		!slices.Equal(names(assets[1].Binaries), append(DefaultPlugins(), "vrf")) {
		t.Fatalf("got %+v", assets)
	}
	for name, content := range contents(t, assets[1].Binaries) {
		if content != plugins["./"+name] {
			t.Errorf("%s is another plugin", name)
		}
	}
}

func patched(content string, offset int, with ...byte) string {
	return content[:offset] + string(with) + content[offset+len(with):]
}

func TestUnusableAssetsAreRefusedAtTheirLines(t *testing.T) {
	good := tiny.Gzip(t, tiny.Tar(t, map[string]string{"bin/widget": amd64}))
	withHeader := func(header tar.Header) string { return tiny.Tar(t, nil, header) }
	for name, c := range map[string]struct {
		content, keys string
		rule          source.Rule
		line          int
		words         string
	}{
		"empty":          {"", "", ruleExecutable, 4, "is empty"},
		"text":           {"placeholder", "", ruleExecutable, 4, "is not a Linux executable"},
		"script":         {"#!/bin/sh\n", "", ruleExecutable, 4, "is a script"},
		"LFS pointer":    {"version https://git-lfs.example.com/spec/v1\n", "", ruleExecutable, 4, "git lfs pull"},
		"only the magic": {elf.ELFMAG, "", ruleExecutable, 4, "cut short"},
		"cut short":      {amd64[:len(amd64)-1], "", ruleExecutable, 4, "cut short"},
		"other CPU":      {arm64, "", ruleExecutable, 4, "built for arm64, not for amd64"},
		"other system": {
			patched(amd64, elf.EI_OSABI, byte(elf.ELFOSABI_FREEBSD)), "", ruleExecutable, 4, "not built for Linux",
		},
		"object file":    {patched(amd64, 16, byte(elf.ET_REL)), "", ruleExecutable, 4, "not a program"},
		"no entry point": {patched(amd64, 24, 0, 0, 0, 0), "", ruleExecutable, 4, "not a program"},
		"archived script": {
			tiny.Tar(t, map[string]string{"widget": "#!/bin/sh\n"}), "", ruleExecutable, 4, "is a script",
		},
		"wrong digest":     {good, `sha256.amd64 = "` + sha("") + `"`, ruleDigest, 5, "has the SHA-256 " + sha(good)},
		"digest of no use": {good, `sha256.arm64 = "` + sha(good) + `"`, ruleDigest, 5, "pins nothing for amd64"},
		"no such file":     {good, `file = "widget"`, ruleUnavailable, 5, `holds no file "widget"`},
		"file in a binary": {amd64, `file = "widget"`, ruleUnavailable, 5, "not a directory or an archive"},
		"no such name": {
			tiny.Tar(t, map[string]string{"gadget": amd64}), "", ruleUnavailable, 4, "no file named widget",
		},
		"no such licence": {amd64, `licenses = ["TERMS"]`, ruleUnavailable, 5, "TERMS"},
		"two of the name": {
			tiny.Tar(t, map[string]string{"a/widget": amd64, "b/widget": tiny.Executable("amd64", 8)}), "",
			ruleUnavailable, 4, `both "a/widget" and "b/widget"`,
		},
		"half an archive": {good[:len(good)/2], "", ruleUnavailable, 4, "unexpected EOF"},
		"bad checksum":    {patched(good, len(good)-8, ^good[len(good)-8]), "", ruleUnavailable, 4, "checksum"},
		"escaping name": {
			tiny.Tar(t, map[string]string{"../../widget": amd64}), "", ruleUnavailable, 4, "points outside",
		},
		"escaping zip name": {
			zipOf(t, "", map[string]string{"a/../../widget": amd64}), "", ruleUnavailable, 4, "points outside",
		},
		"symbolic link": {
			withHeader(tar.Header{Name: "widget", Typeflag: tar.TypeSymlink, Linkname: "../asset"}), "",
			ruleUnavailable, 4, `is a link to "../asset"`,
		},
		"pipe": {
			withHeader(tar.Header{Name: "widget", Typeflag: tar.TypeFifo}), "", ruleUnavailable, 4,
			"no file named widget",
		},
		"huge binary": {
			withHeader(tar.Header{Name: "widget", Size: maxBinary + 1}), "", ruleUnavailable, 4, "larger than 512 MiB",
		},
		"huge archive": {
			withHeader(tar.Header{Name: "zeros", Size: unpack.MaxSize + 1}), "", ruleUnavailable, 4, "more than 4 GiB",
		},
	} {
		t.Run(name, func(t *testing.T) {
			req := request(t, fromFile+c.keys, map[string]string{"asset": c.content})
			wantFinding(t, req, c.rule, c.line, c.words)
			// What the first try left in the cache must not pass the second.
			wantFinding(t, req, c.rule, c.line, c.words)
		})
	}
}

func TestPathMustBeAFileOrDirectory(t *testing.T) {
	req := request(t, fromFile, nil)
	wantFinding(t, req, ruleUnavailable, 4, "no such file")
	testenv.Must(t, syscall.Mkfifo(string(req.Spec.Assets["widget"].Path), 0o600))
	wantFinding(t, req, ruleUnavailable, 4, "not a regular file")
}

func TestHugeFileIsRefusedUnread(t *testing.T) {
	req := request(t, fromFile, map[string]string{"asset": amd64})
	testenv.Must(t, os.Truncate(string(req.Spec.Assets["widget"].Path), 1<<40))
	wantFinding(t, req, ruleUnavailable, 4, "larger than 4 GiB")
}

func TestTopOfADirectoryWinsAndIsPinned(t *testing.T) {
	files := map[string]string{"asset/widget": amd64, "asset/out/widget": tiny.Executable("amd64", 1)}
	mustObtain(t, request(t, fromFile+`sha256.amd64 = "`+sha(amd64)+`"`, files))
	wantFinding(t, request(t, fromFile+`sha256.amd64 = "`+sha(files["asset/out/widget"])+`"`, files), ruleDigest, 5,
		"has the SHA-256 "+sha(amd64))
}

func TestFileChoosesAndRenames(t *testing.T) {
	archive := tiny.Tar(t, map[string]string{"widget": tiny.Executable("amd64", 1), "opt/amd64/cni": amd64})
	asset, _ := mustObtain(t, request(t, fromFile+`file = "/opt/{arch}/cni"`, map[string]string{"asset": archive}))
	if contents(t, asset.Binaries)["widget"] != amd64 {
		t.Errorf("got %+v", asset)
	}
}

func TestDynamicBinaryNeedsAllowDynamic(t *testing.T) {
	shell, err := elf.Open("/bin/sh")
	if err != nil || shell.Section(".interp") == nil {
		testenv.Missing(t, "a dynamically linked /bin/sh")
	}
	defer shell.Close()
	const table = "[assets.widget]\npath = \"/bin/sh\"\n"
	req := request(t, table+"allow_dynamic = true", nil)
	req.Arch = runtime.GOARCH
	mustObtain(t, req)
	req.Spec = loadSpec(t, t.TempDir(), table)
	wantFinding(t, req, ruleExecutable, 4, `is dynamically linked ["libc.`)
}

func TestEveryBadAssetIsReportedInOneRun(t *testing.T) {
	_, err := obtainOwn(t.Context(),
		request(t, "[assets.a]\npath = \"a\"\n[assets.b]\npath = \"b\"", map[string]string{"b": arm64}))
	testenv.WantError(t, err, "netlayer.toml:4:", "netlayer.toml:6:")
}

func TestMutatedAssetsFailCleanlyOrStayWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	files := map[string]string{"bin/widget": amd64}
	archive := tiny.Tar(t, files)
	req := request(t, fromFile, nil)
	for _, c := range []struct {
		content     string
		checksummed bool
	}{{amd64, false}, {archive, false}, {tiny.Gzip(t, archive), true}, {zipOf(t, "", files), true}} {
		for range 40 {
			mutated := []byte(c.content)
			for range 1 + random.IntN(3) {
				mutated[random.IntN(min(len(mutated), 700))] = byte(random.Uint32())
			}
			testenv.Must(t, os.WriteFile(string(req.Spec.Assets["widget"].Path), mutated, 0o644))
			assets, err := obtainOwn(t.Context(), req)
			if _, isSpecError := errors.AsType[*SpecError](err); err != nil && !isSpecError {
				t.Fatalf("%q gave %v", mutated, err)
			}
			if err == nil && c.checksummed && contents(t, assets[0].Binaries)["widget"] != amd64 {
				t.Fatalf("%q gave another binary", mutated)
			}
		}
	}
}

func TestUnwritableCacheIsNoSpecError(t *testing.T) {
	req := request(t, fromFile, map[string]string{"asset": amd64})
	req.CacheDir = req.Spec.File
	_, err := obtainOwn(t.Context(), req)
	testenv.WantError(t, err, "set NETLAYER_CACHE")
	if _, isSpecError := errors.AsType[*SpecError](err); isSpecError {
		t.Error(err)
	}
}

func TestCheck(t *testing.T) {
	const module = "module = \"example.com/w@v1.0.0\"\n"
	for tables, want := range map[string]string{
		"[assets.\"../w\"]\npath = \"w\"":                       "3: \"../w\" cannot be a plugin's file name",
		"[assets.netlayer]\npath = \"w\"":                       "3: netlayer is netlayer's own",
		"[assets.w]\nversion = \"1\"":                           "3: the asset w has no source",
		"[assets.w]\n" + module + "path = \"w\"":                "3: the asset w has more than one source",
		"[assets.w]\nmodule = \"example.com/w@main\"":           "4: \"example.com/w@main\" has no exact version",
		"[assets.w]\nmodule = \"example.com/w@v1.2\"":           "4: \"example.com/w@v1.2\" has no exact version",
		"[assets.w]\nmodule = \"-x@v1.0.0\"":                    "4: malformed module path",
		"[assets.w]\nmodule = \"example.com/w@v2.0.0\"":         "4: example.com/w@v2.0.0: invalid version",
		"[assets.w]\n" + module + "package = \"../x\"":          "5: \"../x\" is not a directory inside",
		"[assets.w]\n" + module + "package = \"./...\"":         "5: \"./...\" is not a directory inside",
		"[assets.w]\n" + module + "sum = \"abc\"":               "5: \"abc\" is not a module's sum",
		"[assets.w]\n" + module + "allow_dynamic = true":        "5: allow_dynamic goes only with path or image",
		"[assets.w]\npath = \"w\"\nsum = \"" + multusSum + "\"": "5: sum goes only with module",
		"[assets.w]\npath = \"w\"\nversion = \"1 2\"":           "5: \"1 2\" is not a version",
		"[assets.w]\npath = \"w\"\nsha256.amd64 = \"AB\"":       "5: the SHA-256 for amd64 is not",
		"[assets.w]\npath = \"w\"\nsha256.amd46 = \"ab\"": "5: \"amd46\" is not an architecture; " +
			"did you mean",
		"[assets.plugins]\npath = \"w\"\nfile = \"bridge\"":          "5: file names one binary",
		"[assets.w]\n" + module + "package = \"./cmd/w\"":            "",
		"[assets.w]\nmodule = \"example.com/w@v2.0.0+incompatible\"": "",
	} {
		var got bytes.Buffer
		findings := Check(loadSpec(t, t.TempDir(), tables))
		for _, finding := range findings {
			fmt.Fprintf(&got, "%d: %s", finding.Line, finding.Message)
		}
		if len(findings) != min(len(want), 1) || !strings.HasPrefix(got.String(), want) {
			t.Errorf("%s\nwant %s\ngot  %s", tables, want, &got)
		}
	}
}
