package e2e_test

import (
	"debug/elf"
	"debug/macho"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/podman"
)

// copyOfCheckout is the project's source in a new directory, uncommitted changes included.
func copyOfCheckout(t *testing.T) string {
	t.Helper()
	testenv.Tools(t, "cp")
	dir := t.TempDir()
	for _, path := range glob(t, testenv.Repo(t), "*") {
		if !regexp.MustCompile(`^(\.git|bin|dist|out)$`).MatchString(filepath.Base(path)) {
			testenv.Run(t, "cp", "-R", path, dir)
		}
	}
	return dir
}

// withOnlyGo leaves a command the go program and an empty home. Go's own caches
// stay, to save time, but netlayer's starts empty.
func withOnlyGo(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	goEnv := func(key string) string { return strings.TrimSpace(testenv.Run(t, "go", "env", key)) }
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + filepath.Join(goEnv("GOROOT"), "bin"), "GOTELEMETRY=off"}
	for _, key := range []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOSUMDB"} {
		cmd.Env = append(cmd.Env, key+"="+goEnv(key))
	}
	return cmd
}

func wantWorkingOutput(t *testing.T, out string) {
	t.Helper()
	if nads := bakedNADs(t, out); len(nads) != 1 || nads[0].ID() != "default/cameras" {
		t.Errorf("%s holds %v", out, nads)
	}
	glob(t, out, "repo", "*.rpm")
	if runtime.GOOS != "linux" {
		return
	}
	for _, binary := range []string{
		"multus" + device.BinDir + "/multus", "plugins" + device.BinDir + "/bridge",
		"node" + device.BinDir + "/" + device.ShimName,
	} {
		cmd := exec.Command(filepath.Join(out, "rootfs", binary))
		cmd.Env, cmd.Stdin = []string{"CNI_COMMAND=VERSION"}, strings.NewReader("{}")
		if answer := testenv.Output(t, cmd); !strings.Contains(answer, "supportedVersions") {
			t.Errorf("%s answers %s", binary, answer)
		}
	}
}

func TestTheREADMEsCommandNeedsOnlyGo(t *testing.T) {
	dir := copyOfCheckout(t)
	command := strings.Fields(regexp.MustCompile(`(?m)^go run [^#\n]*`).
		FindString(testenv.ReadFile(t, filepath.Join(dir, "README.md"))))
	if len(command) == 0 {
		t.Fatal("the README has no go run command")
	}
	testenv.Output(t, withOnlyGo(t, commandIn(dir, command[0], command[1:]...)))
	wantWorkingOutput(t, filepath.Join(dir, "out"))
}

// wantBuildsOutsideTheCheckout runs an installed netlayer in a directory of its own.
func wantBuildsOutsideTheCheckout(t *testing.T, binary string) {
	t.Helper()
	dir := copyOfExample(t, "bridge")
	testenv.Output(t, withOnlyGo(t, commandIn(dir, binary, "build")))
	wantWorkingOutput(t, filepath.Join(dir, "out"))
}

func TestInstallFromAGitURL(t *testing.T) {
	testenv.Tools(t, "git", "make")
	origin, work := copyOfCheckout(t), t.TempDir()
	testenv.Output(t, commandIn(work, "sh", "-ec", `
		git -C "$0" init --quiet
		git -C "$0" add .
		git -C "$0" -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false \
			commit --quiet --message test
		git -C "$0" -c tag.gpgsign=false tag v9.8.7
		git clone --quiet "file://$0" clone
		GOBIN="$PWD/bin" make -C clone install
		rm -rf clone "$0/.git" "$0"/*`, origin))
	binary := filepath.Join(work, "bin", "netlayer")
	if version := testenv.Run(t, binary, "version"); version != "netlayer version v9.8.7\n" {
		t.Error(version)
	}
	wantBuildsOutsideTheCheckout(t, binary)
}

func TestRelease(t *testing.T) {
	testenv.Root(t)
	testenv.Tools(t, "make", "tar", "sha256sum", "rpm", "chroot", "unshare")
	source := copyOfCheckout(t)
	// Each system costs minutes of compiling, and darwin/amd64 has no source of ours that these three lack.
	testenv.Output(t, commandIn(source, "make", "release", "VERSION=v9.8.7",
		"RELEASE_FLAGS=-targets linux/amd64,linux/arm64,darwin/arm64"))
	dist := filepath.Join(source, "dist")
	unpack := func(t *testing.T, system, arch string) string {
		t.Helper()
		dir := t.TempDir()
		testenv.Run(t, "tar", "-xf", filepath.Join(dist, "netlayer_9.8.7_"+system+"_"+arch+".tar.gz"), "-C", dir)
		return dir
	}

	t.Run("checksums cover everything", func(t *testing.T) {
		if checked := testenv.Output(t, commandIn(dist, "sha256sum", "--check", "SHA256SUMS")); strings.Count(checked,
			": OK") != 6 {
			t.Errorf("want three archives, two RPMs and the bundle, got\n%s", checked)
		}
	})

	t.Run("each archive is for its system", func(t *testing.T) {
		for arch, want := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
			linux, err := elf.NewFile(strings.NewReader(testenv.ReadFile(t,
				filepath.Join(unpack(t, "linux", arch), "netlayer"))))
			if err != nil || linux.Machine != want || linux.Section(".interp") != nil {
				t.Errorf("linux/%s is not a static binary for it: %v", arch, err)
			}
		}
		darwin, err := macho.NewFile(strings.NewReader(testenv.ReadFile(t,
			filepath.Join(unpack(t, "darwin", "arm64"), "netlayer"))))
		if err != nil || darwin.Cpu != macho.CpuArm64 {
			t.Errorf("darwin/arm64 is not a binary for it: %v", err)
		}
	})

	t.Run("the RPM installs", func(t *testing.T) {
		root := t.TempDir()
		testenv.Run(t, "rpm", "--root", root, "--install",
			glob(t, dist, "*."+strings.TrimSpace(testenv.Run(t, "uname", "-m"))+".rpm")[0])
		if version := testenv.Run(t, "chroot", root, "/usr/bin/netlayer", "version"); !strings.Contains(version,
			"v9.8.7") {
			t.Error(version)
		}
		glob(t, root, "usr/share/man/man1/netlayer-build.1")
		glob(t, root, "usr/share/bash-completion/completions/netlayer")
	})

	t.Run("the archive builds with Go", func(t *testing.T) {
		wantBuildsOutsideTheCheckout(t, filepath.Join(unpack(t, "linux", runtime.GOARCH), "netlayer"))
	})

	t.Run("archive and bundle work in an empty root", func(t *testing.T) {
		root := unpack(t, "linux", runtime.GOARCH)
		testenv.Run(t, "cp", filepath.Join(dist, "netlayer_9.8.7_assets.tar.gz"), root)
		podman.New(t).Run("push", podman.Base, "oci:"+filepath.Join(root, "base")+":1")
		run := func(args ...string) string {
			cmd := exec.Command("unshare", append([]string{"--net", "--root", root, "/netlayer"}, args...)...)
			cmd.Env = []string{"HOME=/home", "NETLAYER_BUNDLE=/netlayer_9.8.7_assets.tar.gz"}
			return testenv.Output(t, cmd)
		}
		run("init")
		spec := filepath.Join(root, "netlayer.toml")
		testenv.WriteFile(t, spec,
			regexp.MustCompile(`(?m)^base = .*`).ReplaceAllString(testenv.ReadFile(t, spec), `base = "oci:base:1"`))
		run("check")
		run("build")
		wantWorkingOutput(t, filepath.Join(root, "out"))
		if published := run("publish", "oci:/published:1"); !strings.Contains(published, "@sha256:") {
			t.Error(published)
		}
	})
}
