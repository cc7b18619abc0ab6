// Package e2e_test runs the netlayer binary as a user would, and hands its
// outputs to the real podman, dnf and osbuild.
package e2e_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/podman"
)

const specHead = "name = \"site\"\nversion = \"1.2.0-rc.1\"\nbase = \"" + podman.Base + "\"\n"

const bridgeNetwork = `
[[network]]
name = "cameras"
type = "bridge"
bridge = "br-cam"
ipam = { type = "host-local", subnet = "192.168.50.0/24" }
`

// netlayer runs the binary in dir, and allows it to fail.
func netlayer(t *testing.T, dir string, args ...string) testenv.Result {
	t.Helper()
	return testenv.Try(t, commandIn(dir, testenv.Netlayer(t), args...))
}

func commandIn(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, os.Environ()
	return cmd
}

func copyOfExample(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	testenv.Must(t, os.CopyFS(dir, os.DirFS(testenv.Repo(t, "examples", name))))
	return dir
}

// glob returns the matches of a pattern that must have some.
func glob(t testing.TB, elem ...string) []string {
	t.Helper()
	matches, err := filepath.Glob(filepath.Join(elem...))
	if err != nil || len(matches) == 0 {
		t.Fatalf("nothing matches %s: %v", filepath.Join(elem...), err)
	}
	return matches
}

// rootfs lists the files of all the layers in an output directory.
func rootfs(t *testing.T, out string) map[string]string {
	t.Helper()
	return testenv.Listing(t, glob(t, out, "rootfs", "*")...)
}

func bakedNADs(t *testing.T, out string) []device.Object {
	t.Helper()
	list, err := device.ReadObjects(filepath.Join(out, "rootfs/networks", device.ObjectsPath))
	testenv.Must(t, err)
	var nads []device.Object
	for _, object := range list.Items {
		if object.Kind == device.KindNAD {
			nads = append(nads, object)
		}
	}
	return nads
}

// quote writes text as a TOML string.
func quote(t *testing.T, text string) string {
	t.Helper()
	quoted, err := json.Marshal(text)
	testenv.Must(t, err)
	return string(quoted)
}
