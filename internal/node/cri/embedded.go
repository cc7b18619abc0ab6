package cri

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/moby/sys/mountinfo"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
)

// prepareEmbedded puts our config first in the directory that the platform gives its own containerd.
// That directory is in /var, so an overlay keeps the file from outliving the boot.
func prepareEmbedded(ctx context.Context, on *platform.Platform, warnings io.Writer) error {
	if err := makePlatformDirs(ctx, on); err != nil {
		return err
	}
	if err := linkShim(on.Primary.PluginDirs[0]); err != nil {
		return err
	}
	if err := mountOverlay(ctx, on.Primary.ConfDir, filepath.Join(device.RunDir, on.Name), warnings); err != nil {
		return err
	}
	config, err := os.ReadFile(filepath.Join(device.ConfDir, device.ConfName))
	if err != nil {
		return err
	}
	return host.WriteFile(filepath.Join(on.Primary.ConfDir, device.ConfName), config, 0o644)
}

// makePlatformDirs may come before the platform's first start. SELinux labels a directory by who
// makes it, and under our label pods could not write the volumes that the platform puts there.
func makePlatformDirs(ctx context.Context, on *platform.Platform) error {
	root := on.Embedded.StateDir
	_, err := os.Stat(on.Primary.ConfDir)
	_, dataErr := os.Stat(on.Embedded.DataDir)
	neverRan := errors.Is(err, fs.ErrNotExist) && errors.Is(dataErr, fs.ErrNotExist)
	if err := errors.Join(os.MkdirAll(on.Primary.PluginDirs[0], 0o755),
		os.MkdirAll(on.Primary.ConfDir, 0o700)); err != nil || !neverRan {
		return err
	}
	if _, err := output(ctx, "restorecon", "-R", root); err != nil && !errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("label %s: %w", root, err)
	}
	return nil
}

func linkShim(dir string) error {
	link, target := filepath.Join(dir, device.ShimName), filepath.Join(device.BinDir, device.ShimName)
	if present, _ := os.Readlink(link); present == target {
		return nil
	}
	if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(target, link)
}

func mountOverlay(ctx context.Context, dir, overlayDir string, warnings io.Writer) error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil || isMounted(mounts, dir, "overlay") {
		return err
	}
	// The platform stops if it cannot write its network's config here, so that must not depend on the room in /run.
	if err := mountTmpfs(ctx, overlayDir, warnings); err != nil {
		return err
	}
	upper, work := overlayDir+"/upper", overlayDir+"/work"
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work)
	return mountOver(ctx, dir, "overlay", 0, options, warnings)
}

// StrayConfDir returns the directory that an embedded containerd takes its CNI config from, if ours is not in it.
// Until the platform has written that containerd's config, this is empty.
func StrayConfDir(embedded *platform.EmbeddedContainerd) string {
	generated := strings.TrimSuffix(embedded.ConfigPath, ".toml")
	dropIns, _ := filepath.Glob(generated + "*.toml.d/*.toml") // The pattern is sound.
	dir := "/etc/cni/net.d"                                    // containerd's default
	for _, file := range append([]string{embedded.ConfigPath}, dropIns...) {
		var config table
		if _, err := toml.DecodeFile(file, &config); err != nil {
			return ""
		}
		named, _ := cniTable(config)["conf_dir"].(string)
		dir = cmp.Or(named, dir)
	}
	if _, err := os.Stat(filepath.Join(dir, device.ConfName)); err == nil {
		return ""
	}
	return dir
}
