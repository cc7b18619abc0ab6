package hookup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/state"
)

const overlayDir = device.RunDir + "/k3s"

// prepareK3s puts our config first in the folder that k3s gives its containerd. That
// folder is in /var, so an overlay keeps the file from outliving the boot.
func prepareK3s() error {
	layout := device.K3s.Layout()
	if err := linkShim(layout.PluginDirs[0]); err != nil {
		return err
	}
	if err := mountOverlay(layout.PrimaryConfDir); err != nil {
		return err
	}
	config, err := os.ReadFile(filepath.Join(device.ConfDir, device.ConfName))
	if err != nil {
		return err
	}
	return state.WriteFile(filepath.Join(layout.PrimaryConfDir, device.ConfName), config, 0o644)
}

func linkShim(dir string) error {
	link, target := filepath.Join(dir, device.ShimName), filepath.Join(device.BinDir, device.ShimName)
	if present, _ := os.Readlink(link); present == target {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(target, link)
}

func mountOverlay(dir string) error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil || isMounted(mounts, dir, "overlay") {
		return err
	}
	upper, work := overlayDir+"/upper", overlayDir+"/work"
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work)
	if err := unix.Mount("netlayer", dir, "overlay", 0, options); err != nil {
		return fmt.Errorf("mount an overlay on %s: %w", dir, err)
	}
	return nil
}
