// Without this tag, osbuild's library needs the C headers of gpgme.
//go:build containers_image_openpgp

package e2e_test

import (
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
	"github.com/osbuild/blueprint/pkg/blueprint"
	"github.com/osbuild/image-builder/pkg/distro"
	"github.com/osbuild/image-builder/pkg/distrofactory"
	"github.com/osbuild/image-builder/pkg/ostree"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

const (
	withBlueprint = "blueprint = 'theirs.toml'\n"
	theirPackages = "name = 'edge-os'\npackages = [{ name = 'microshift' }]\n"
)

// printedBy returns what a build prints.
func printedBy(t *testing.T, dir string, flags ...string) string {
	t.Helper()
	return testenv.Output(t, commandIn(dir, testenv.Netlayer(t), append([]string{"build"}, flags...)...))
}

func lastLine(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(lines[len(lines)-1])
}

// throughShell gives the printed commands to sh, and returns their words. Nothing that they name is run, and what
// they read from stdin is left in files named for composer-cli's commands.
func throughShell(t *testing.T, dir, printed string) (commands [][]string) {
	t.Helper()
	script := `record() { printf '%s\t' "$@"; echo; if [ "$4" = /dev/stdin ]; then cat >"$2"; fi; }
		sudo() { record "$@"; }; podman() { record podman "$@"; }; netlayer() { record netlayer "$@"; }
`
	for line := range strings.Lines(printed) {
		if strings.HasPrefix(line, "  ") && !strings.HasPrefix(line, "  [") && !strings.HasPrefix(line, "  append") {
			script += line
		}
	}
	for line := range strings.Lines(testenv.Output(t, commandIn(dir, "sh", "-ec", script))) {
		commands = append(commands, strings.Split(strings.TrimSpace(line), "\t"))
	}
	return commands
}

func valueOf(command []string, flag string) string {
	if i := slices.Index(command, flag); i >= 0 {
		return command[i+1]
	}
	return ""
}

func TestBuildEndsWithACommandThatRuns(t *testing.T) {
	server := registry.Start(t)
	base := registry.Push(t, server.Host+"/os:1", registry.BaseImage(runtime.GOARCH))
	dir := tinySite(t, "base = '"+base+"'")
	testenv.Must(t, os.Rename(dir+"/netlayer.toml", dir+"/it's here.toml"))
	printed := printedBy(t, dir, "-f", "it's here.toml", "-o", "elsewhere", "--arch", runtime.GOARCH,
		"--tls-verify=false", "--ignore-k8s-api", "--bundle=")
	testenv.WantText(t, printed, "netlayer try --bundle '' -f ")
	commands := throughShell(t, dir, printed)
	want := []string{
		"netlayer", "publish", "--arch", runtime.GOARCH, "--bundle", "", "-f", "it's here.toml", "--ignore-k8s-api",
		"--tls-verify=false", "registry.example.com/site:latest",
	}
	if diff := cmp.Diff(
		want,
		commands[len(commands)-1],
	); diff != "" ||
		!strings.HasPrefix(lastLine(printed), "netlayer") {
		t.Fatal(diff, printed)
	}
	image := server.Host + "/site:1"
	r := netlayer(t, dir, append(want[1:len(want)-1], image)...)
	if r.Status != 0 || !strings.HasPrefix(r.Stdout, image+"@sha256:") || strings.Count(r.Stdout, "\n") != 1 {
		t.Error(r)
	}
	testenv.WantText(t, r.Stderr, "bootc switch --apply "+image+"\n", "qcow2 --bootc-ref "+image+"\n")
}

func TestBuildShowsOnlyTheRoutesThatTheSpecCanTake(t *testing.T) {
	const withBase = "base = 'registry.example.com/os:1'\n"
	for keys, next := range map[string]string{
		"": "netlayer build", withBlueprint: "sudo image-builder build edge-commit",
		withBase: "netlayer publish", withBase + withBlueprint: "netlayer publish",
	} {
		dir := tinySite(t, keys)
		testenv.WriteFile(t, dir+"/theirs.toml", theirPackages)
		printed := printedBy(t, dir)
		if !strings.HasPrefix(lastLine(printed), next) || strings.Count(printed, "\n") > 25 ||
			strings.Contains(printed, "--bootc-ref") != strings.Contains(keys, withBase) ||
			strings.Contains(printed, "composer-cli") != strings.Contains(keys, withBlueprint) ||
			strings.Contains(printed, "kernel") {
			t.Errorf("for %q, build prints\n%s", keys, printed)
		}
	}
}

func TestComposerGetsTheRepositoryAndItsKey(t *testing.T) {
	const out = `o, 'u' "t" $(false)`
	gpg, dir := testenv.NewGPG(t), tinySite(t, withBlueprint)
	testenv.WriteFile(t, dir+"/theirs.toml", theirPackages)
	testenv.WriteFile(t, dir+"/key.asc", gpg.Secret(t, gpg.Generate(t, "composer", "ed25519", "sign")))
	for _, flags := range [][]string{{"-o", out}, {"-o", out, signFlag, "key.asc"}} {
		printed := printedBy(t, dir, flags...)
		testenv.WantText(t, printed, "compose start-ostree edge-os edge-commit\n")
		throughShell(t, dir, printed)
		if testenv.ReadFile(t, dir+"/blueprints") != testenv.ReadFile(t, dir+"/"+out+"/blueprint.toml") {
			t.Error("another blueprint is pushed")
		}
		var got map[string]any
		testenv.Value(toml.DecodeFile(dir+"/sources", &got))
		want := map[string]any{
			"id":        "netlayer-site",
			"name":      "netlayer-site",
			"type":      "yum-baseurl",
			"check_ssl": true,
			"check_gpg": false,
			"url":       (&url.URL{Scheme: "file", Path: dir + "/" + out + "/repo"}).String(),
		}
		if slices.Contains(flags, signFlag) {
			want["check_gpg"], want["check_repogpg"] = true, true
			want["gpgkeys"] = []any{strings.TrimSpace(testenv.ReadFile(t, dir+"/"+out+"/repo/RPM-GPG-KEY"))}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestImageBuilderKnowsThePrintedCommands(t *testing.T) {
	module := strings.TrimSpace(testenv.Output(t, commandIn(testenv.Repo(t),
		"go", "list", "-m", "-f", "{{.Dir}}", "github.com/osbuild/image-builder")))
	flagsSource := testenv.ReadFile(t, module+"/cmd/image-builder/main.go")
	bootcTypes := testenv.ReadFile(t, module+"/data/distrodefs/bootc-generic/imagetypes.yaml")
	other := map[string]string{"amd64": "aarch64", "arm64": "x86_64"}[runtime.GOARCH]
	for _, name := range []string{"rhel-9.6", "fedora-42"} {
		dir := tinySite(t, withBlueprint+"base = 'registry.example.com/os:1'\nhost.hugepages.2M = 64")
		testenv.WriteFile(t, dir+"/theirs.toml", "distro = '"+name+"'\n"+theirPackages)
		printed := printedBy(t, dir, "--arch", other)
		testenv.WantText(t, printed, "sudo rpm-ostree kargs --append=default_hugepagesz=2M --append=hugepages=64\n")
		_, disk, _ := strings.Cut(printed, "in disk.toml:\n")
		disk, _, _ = strings.Cut(disk, "\n\n")
		testenv.WantText(t, disk, `append = "default_hugepagesz=2M hugepages=64"`)
		testenv.WriteFile(t, dir+"/disk.toml", disk)

		var refs []string
		for _, command := range throughShell(t, dir, printed) {
			if command[0] != "image-builder" {
				continue
			}
			for _, word := range command {
				if flag, isFlag := strings.CutPrefix(
					word,
					"--",
				); isFlag &&
					!strings.Contains(flagsSource, `("`+flag+`", `) {
					t.Errorf("image-builder has no %s", word)
				}
			}
			if valueOf(command, "--arch") != other {
				t.Errorf("%v is not for %s", command, other)
			}
			if valueOf(command, "--bootc-ref") == "" {
				refs = append(refs, ostreeRef(t, dir, name, command))
			} else if !strings.Contains(strings.ReplaceAll(bootcTypes, `"`, ""), "\n  "+command[2]+":") {
				t.Errorf("image-builder has no %s for bootc", command[2])
			}
		}
		if len(refs) != 3 || len(slices.Compact(refs)) != 1 {
			t.Errorf("the commit, the disk and the installer have the refs %q", refs)
		}
	}
}

// ostreeRef has osbuild's library plan a command's image, and returns the ref that it writes or reads.
func ostreeRef(t *testing.T, dir, distroName string, command []string) string {
	t.Helper()
	var b blueprint.Blueprint
	if file := valueOf(command, "--blueprint"); file != "" {
		testenv.Value(toml.DecodeFile(dir+"/"+file, &b))
	}
	types := testenv.Value(distrofactory.NewDefault().GetDistro(distroName).GetArch(valueOf(command, "--arch")))
	imageType := testenv.Value(types.GetImageType(command[2]))
	var options distro.ImageOptions
	if from := valueOf(command, "--ostree-url"); from != "" {
		options.OSTree = &ostree.ImageOptions{URL: from}
	}
	if _, warnings, err := imageType.Manifest(&b, options, nil, nil); err != nil || len(warnings) > 0 {
		t.Errorf("%v: %v %v", command, err, warnings)
	}
	return imageType.OSTreeRef()
}
