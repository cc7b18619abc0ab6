//go:build linux

package cilium

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestRenamesOtherConfigsOnAnotherNode(t *testing.T) {
	mounted := t.TempDir()
	node := testenv.StartDaemon(t, testenv.OnSmallDisk(t, mounted, "1m",
		exec.Command("sh", "-c", `touch "$0/10-old.conf" "$0/kubeconfig"; exec sleep infinity`, mounted)))
	dir := fmt.Sprintf("/proc/%d/root%s/", node.Process().Pid, mounted)
	waitFor := func(name string) {
		testenv.Wait(t, func() error { _, err := os.Stat(dir + name); return err })
	}
	waitFor("kubeconfig")
	Start(t, dir, "{}")
	testenv.WriteFile(t, dir+"00-new.conflist", "{}")
	for _, name := range []string{"00-new.conflist" + Suffix, "10-old.conf" + Suffix, ConfName, "kubeconfig"} {
		waitFor(name)
	}
}
