package status

import (
	"context"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cri"
	"github.com/netlayer/netlayer/internal/node/host"
)

// system holds the lookups that do not follow the layer's root, for tests to replace.
type system struct {
	loadLayer       func() (*host.Layer, error)
	systemctl       func(ctx context.Context, args ...string) []string
	runtimePrepared func(*device.Description) bool
	askContainerd   func(ctx context.Context, socket string) (*cri.Loaded, error)
	ports           func() (plugged, unplugged []string)
	statfs          func(path string, result *unix.Statfs_t) error
}

var realSystem = system{
	loadLayer: host.LoadLayerAsRoot, systemctl: systemctl, runtimePrepared: cri.Done, askContainerd: cri.AskContainerd,
	ports: host.Ports, statfs: unix.Statfs,
}

// systemctl returns the lines that it prints, or none where systemd does not run.
func systemctl(ctx context.Context, args ...string) []string {
	out, err := exec.CommandContext(ctx, "systemctl", args...).Output()
	if err != nil {
		return nil
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}
