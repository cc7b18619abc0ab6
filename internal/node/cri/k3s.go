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

	"github.com/BurntSushi/toml"
	"github.com/moby/sys/mountinfo"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

const overlayDir = device.RunDir + "/k3s"

// prepareK3s puts our config first in the folder that k3s gives its containerd. That
// folder is in /var, so an overlay keeps the file from outliving the boot.
func prepareK3s(ctx context.Context, warnings io.Writer) error {
	layout := device.K3s.Layout()
	if err := makeK3sFolders(ctx, layout); err != nil {
		return err
	}
	if err := linkShim(layout.PluginDirs[0]); err != nil {
		return err
	}
	if err := mountOverlay(ctx, layout.PrimaryConfDir, warnings); err != nil {
		return err
	}
	config, err := os.ReadFile(filepath.Join(device.ConfDir, device.ConfName))
	if err != nil {
		return err
	}
	return host.WriteFile(filepath.Join(layout.PrimaryConfDir, device.ConfName), config, 0o644)
}

// makeK3sFolders may come before k3s's first start. SELinux labels a folder by who
// makes it, and under our label pods could not write the volumes that k3s puts there.
func makeK3sFolders(ctx context.Context, layout device.Layout) error {
	const root = "/var/lib/rancher"
	_, err := os.Stat(layout.PrimaryConfDir)
	_, dataErr := os.Stat(root + "/k3s/data")
	neverRan := errors.Is(err, fs.ErrNotExist) && errors.Is(dataErr, fs.ErrNotExist)
	if err := errors.Join(os.MkdirAll(layout.PluginDirs[0], 0o755), os.MkdirAll(layout.PrimaryConfDir, 0o700)); err != nil || !neverRan {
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

func mountOverlay(ctx context.Context, dir string, warnings io.Writer) error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil || isMounted(mounts, dir, "overlay") {
		return err
	}
	// k3s stops if it cannot write flannel's config here, so that must not depend on the room in /run.
	if err := ownRoom(ctx, overlayDir, warnings); err != nil {
		return err
	}
	upper, work := overlayDir+"/upper", overlayDir+"/work"
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work)
	return cover(ctx, dir, "overlay", 0, options, warnings)
}

// StrayConfDir returns the folder that k3s's containerd takes its CNI config from, if ours is not in it.
// k3s names its own folder only while it runs flannel. Until k3s has written a config, this is empty.
func StrayConfDir() string {
	const generated = "/var/lib/rancher/k3s/agent/etc/containerd/config"
	dropIns, _ := filepath.Glob(generated + "*.toml.d/*.toml") // The pattern is sound.
	dir := "/etc/cni/net.d"                                    // containerd's default
	for _, file := range append([]string{generated + ".toml"}, dropIns...) {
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
