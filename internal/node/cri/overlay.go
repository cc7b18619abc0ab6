package cri

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// overlays add our files to others' directories, without writing them to the disk.
type overlays struct {
	// dir gets a tmpfs of its own, so that nothing here depends on the room in /run.
	dir      string
	warnings io.Writer
}

// addConfig puts our config into dir as an ordinary file. All that is written there lasts for one boot.
func (o overlays) addConfig(ctx context.Context, dir string) error {
	config, err := configFor(dir)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, device.ConfName)
	// After an earlier start has pinned it, a write would go to the disk.
	if pinned, _ := mountinfo.Mounted(path); pinned {
		return nil
	}
	if !isOurOverlay(dir) {
		if err := o.mountVolatile(ctx, dir); err != nil {
			return err
		}
	}
	return host.WriteFile(path, config, 0o644)
}

// pinConfig puts our config into dir as a read-only mount point. No one can rename or replace that, not even from a
// container, whose hostPath brings the mount along. Cilium tries, ignores the error, and goes on.
func (o overlays) pinConfig(ctx context.Context, dir string) error {
	config, err := configFor(dir)
	if err != nil {
		return err
	}
	if err := makeLabelled(ctx, dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, device.ConfName)
	// Running pods have the overlay too, so a restart keeps it.
	if pinned, _ := mountinfo.Mounted(path); pinned {
		return nil
	}
	if !isOurOverlay(dir) {
		if err := o.mountBeneath(ctx, dir, config); err != nil {
			fmt.Fprintf(o.warnings, "what is written to %s lasts for this boot only: %v\n", dir, err)
			if err := o.mountVolatile(ctx, dir); err != nil {
				return err
			}
		}
	}
	if !host.Exists(path) {
		if err := host.WriteFile(path, config, 0o644); err != nil {
			return err
		}
	}
	err = unix.Mount(path, path, "", unix.MS_BIND, "")
	if err == nil {
		err = unix.Mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
	}
	if err != nil {
		return fmt.Errorf("mount %s on itself: %w", path, err)
	}
	return nil
}

// mountBeneath makes dir itself the upper layer, over one with our config. So others' writes go to the disk.
func (o overlays) mountBeneath(ctx context.Context, dir string, config []byte) error {
	lower, err := o.makeLayer(ctx, dir, "lower")
	if err != nil {
		return err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	// It must be on dir's mount. It serves only to change a lower file, so it can go at once.
	work := filepath.Join(filepath.Dir(dir), ".netlayer-work")
	defer os.RemoveAll(work)
	if err := errors.Join(
		host.WriteFile(filepath.Join(lower, device.ConfName), config, 0o644),
		os.RemoveAll(filepath.Join(dir, device.ConfName)), // A restored backup may have brought a copy.
		os.MkdirAll(work, 0o700),
	); err != nil {
		return err
	}
	// With these off, the kernel notes nothing in dir's attributes. Before 5.11 it has no uuid.
	options := layerOptions(lower, dir, work) + ",index=off"
	if mountOver(ctx, dir, "overlay", 0, options+",uuid=off", o.warnings) == nil {
		return nil
	}
	return mountOver(ctx, dir, "overlay", 0, options, o.warnings)
}

// mountVolatile also works where dir is read-only, a mount point, or on an overlay itself.
func (o overlays) mountVolatile(ctx context.Context, dir string) error {
	upper, err := o.makeLayer(ctx, dir, "upper")
	if err != nil {
		return err
	}
	work, err := o.makeLayer(ctx, dir, "work")
	if err != nil {
		return err
	}
	return mountOver(ctx, dir, "overlay", 0, layerOptions(dir, upper, work), o.warnings)
}

// addShim puts a link to the shim into a directory that is read-only, and stays so.
func (o overlays) addShim(ctx context.Context, dir string) error {
	links, err := o.makeLayer(ctx, dir, "links")
	if err != nil {
		return err
	}
	if err := linkShim(links); err != nil {
		return err
	}
	return mountOver(ctx, dir, "overlay", unix.MS_RDONLY, "lowerdir="+escape(links)+":"+escape(dir), o.warnings)
}

func (o overlays) makeLayer(ctx context.Context, dir, name string) (string, error) {
	if err := mountTmpfs(ctx, o.dir, o.warnings); err != nil {
		return "", err
	}
	path := filepath.Join(o.dir, url.QueryEscape(dir), name)
	return path, os.MkdirAll(path, 0o755)
}

func layerOptions(lower, upper, work string) string {
	return fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", escape(lower), escape(upper), escape(work))
}

func escape(dir string) string {
	return strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace(dir)
}

// ourOverlays lists their mount points.
func ourOverlays() (dirs []string, err error) {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("overlay"))
	for _, mount := range mounts {
		if mount.Source == mountSource && mount.Root == "/" {
			dirs = append(dirs, mount.Mountpoint)
		}
	}
	return dirs, err
}

func isOurOverlay(dir string) bool {
	dirs, _ := ourOverlays() // Mounting will fail too.
	resolved, err := filepath.EvalSymlinks(dir)
	return err == nil && slices.Contains(dirs, resolved)
}

func unmountOverlays() error {
	dirs, err := ourOverlays()
	for _, dir := range slices.Backward(dirs) {
		// A mount that has propagated goes with its peer.
		if failure := unix.Unmount(dir, unix.MNT_DETACH); failure != nil && isOurOverlay(dir) {
			err = errors.Join(err, fmt.Errorf("unmount %s: %w", dir, failure))
		}
	}
	return err
}

// configFor returns our config with a note of dir, where the shim is then to look for the primary network.
func configFor(dir string) ([]byte, error) {
	path := filepath.Join(device.ConfDir, device.ConfName)
	config, err := device.ReadJSON[table](path)
	if err != nil {
		return nil, err
	}
	if plugins, _ := (*config)["plugins"].([]any); len(plugins) > 0 {
		if shim, ok := plugins[0].(table); ok {
			shim["foundIn"] = dir
			return json.Marshal(config)
		}
	}
	return nil, fmt.Errorf("%s has no plugin", path)
}
