//go:build linux

package netns

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/netlayer/netlayer/internal/testenv"
)

// The probe is a chained plugin that records its input, and fails or waits on demand.
const (
	probeType = "probe"
	probeDir  = "/run/probe"
)

func probeFile(network, command, suffix string) string {
	return filepath.Join(probeDir, network+"-"+command+suffix)
}

func runProbe() {
	handle := func(args *skel.CmdArgs) error {
		command := os.Getenv("CNI_COMMAND")
		var config struct {
			Name       string
			PrevResult json.RawMessage
		}
		if err := errors.Join(json.Unmarshal(args.StdinData, &config), os.MkdirAll(probeDir, 0o755)); err != nil {
			return err
		}
		if err := os.WriteFile(probeFile(config.Name, command, ""), args.StdinData, 0o644); err != nil {
			return err
		}
		for exists(probeFile(config.Name, command, ".hold")) {
			time.Sleep(10 * time.Millisecond)
		}
		if exists(probeFile(config.Name, command, ".fail")) {
			return errors.New("the probe was told to fail")
		}
		if command != "ADD" {
			return nil
		}
		_, err := os.Stdout.Write(config.PrevResult)
		return err
	}
	skel.PluginMainFuncs(skel.CNIFuncs{Add: handle, Del: handle, Check: handle, Status: handle, GC: handle},
		version.All, "")
}

func installProbe(tb testing.TB, dir string) {
	tb.Helper()
	self, err := os.Executable()
	testenv.Must(tb, errors.Join(err, os.MkdirAll(dir, 0o755)))
	testenv.Must(tb, os.Symlink(self, filepath.Join(dir, probeType)))
}

// setProbe makes a command on a network "fail" or "hold", until it is undone or the test ends.
func setProbe(tb testing.TB, network, command, action string) (undo func()) {
	path := probeFile(network, command, "."+action)
	testenv.WriteFile(tb, path, "")
	os.Remove(probeFile(network, command, ""))
	undo = func() { os.Remove(path) }
	tb.Cleanup(undo)
	return undo
}

func probeInput(tb testing.TB, network, command string) string {
	tb.Helper()
	return testenv.ReadFile(tb, probeFile(network, command, ""))
}
