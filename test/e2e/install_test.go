package e2e_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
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
	cmd := withOnlyGo(t, commandIn(dir, command[0], command[1:]...))
	// This changes only the paths in the binary, and spares compiling every library once more.
	cmd.Env = append(cmd.Env, "GOFLAGS=-trimpath")
	testenv.Output(t, cmd)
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
	dir := copyOfExample(t, "bridge")
	testenv.Output(t, withOnlyGo(t, commandIn(dir, binary, "build")))
	wantWorkingOutput(t, filepath.Join(dir, "out"))
}
