package cri

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
)

// prepareEmbedded puts our config first in each directory that the platform may give its own containerd, whose
// config it has yet to write. A drop-in would need imports, which older releases and many templates lack.
func prepareEmbedded(ctx context.Context, on *platform.Platform, warnings io.Writer) error {
	start := newStart(ctx, on, warnings)
	mounts := overlays{filepath.Join(device.RunDir, on.Name), warnings}
	if on.Embedded.BuiltIn != nil {
		if err := hookBuiltIn(ctx, on, start, mounts); err != nil {
			return err
		}
	}
	dirs := otherDirs(on, start)
	for _, dir := range dirs.conf {
		err := mounts.pinConfig(ctx, dir)
		// Beside a built-in network the directory is only a guess, and status tells if it was needed.
		// One that cannot be made stops containerd itself, unless only an earlier config had it.
		if err != nil && host.Exists(dir) && start.lacksBuiltIn(on.Embedded) {
			return err
		} else if err != nil {
			start.Failures[dir] = err.Error()
		}
	}
	// Without its link no pod starts at all, so none lacks a network.
	for _, dir := range dirs.bin {
		if err := offerShim(ctx, on, dir, mounts); err != nil {
			start.Failures[dir] = err.Error()
		} else if link := filepath.Join(dir, device.ShimName); !slices.Contains(start.Links, link) {
			start.Links = append(start.Links, link)
		}
	}
	for dir, reason := range start.Failures {
		fmt.Fprintf(warnings, "containerd will not find netlayer in %s: %s\n", dir, reason)
	}
	record, err := json.Marshal(start)
	if err != nil {
		return err
	}
	return save(ctx, startPath, record, 0o644, warnings)
}

// otherDirs are those that containerd may be given, but for a built-in network's. One too many does no harm.
func otherDirs(on *platform.Platform, start Start) cniDirs {
	last := dirsNamedIn(on.Embedded.ConfigPath)
	dirs := dirsNamedIn(usersFiles(on.Embedded.ConfigPath)...)
	dirs.add(last)
	// An agent's last config is all that it knows of its server's choice.
	unknown := host.Exists(on.Embedded.ConfigPath) || !start.asServer
	if start.lacksBuiltIn(on.Embedded) || unknown && (len(last.conf) == 0 || len(last.bin) == 0) {
		dirs.add(cniDirs{conf: []string{defaultConfDir}, bin: []string{defaultBinDir}})
	}
	dirs.conf = slices.DeleteFunc(dirs.conf, is(device.ConfDir))
	if on.Embedded.BuiltIn != nil {
		dirs.conf = slices.DeleteFunc(dirs.conf, is(on.Primary.ConfDir))
		dirs.bin = slices.DeleteFunc(dirs.bin, is(on.Primary.PluginDirs[0]))
	}
	return dirs
}

// is matches a directory by any of its names, as the default data-dir may be a link to the real one.
func is(dir string) func(string) bool {
	return func(other string) bool { return host.SameFile(dir, other) }
}

// hookBuiltIn leaves our config open to plugins that chain themselves to it, as a service mesh's do,
// unless the user has given the directory to another network.
func hookBuiltIn(ctx context.Context, on *platform.Platform, start Start, mounts overlays) error {
	if err := makePlatformDirs(ctx, on); err != nil {
		return err
	}
	if err := linkShim(on.Primary.PluginDirs[0]); err != nil {
		return err
	}
	if slices.ContainsFunc(dirsNamedIn(usersFiles(on.Embedded.ConfigPath)...).conf, is(on.Primary.ConfDir)) &&
		(start.lacksBuiltIn(on.Embedded) || !start.asServer && !host.Exists(on.Embedded.BuiltIn.Sign)) {
		return mounts.pinConfig(ctx, on.Primary.ConfDir)
	}
	return mounts.addConfig(ctx, on.Primary.ConfDir)
}

// makePlatformDirs may come before the platform's first start. SELinux labels a directory by who
// makes it, and under our label pods could not write the volumes that the platform puts there.
func makePlatformDirs(ctx context.Context, on *platform.Platform) error {
	_, err := os.Stat(on.Primary.ConfDir)
	_, dataErr := os.Stat(filepath.Dir(on.Primary.PluginDirs[0]))
	neverRan := errors.Is(err, fs.ErrNotExist) && errors.Is(dataErr, fs.ErrNotExist)
	if err := errors.Join(os.MkdirAll(on.Primary.PluginDirs[0], 0o755),
		os.MkdirAll(on.Primary.ConfDir, 0o700)); err != nil || !neverRan {
		return err
	}
	return relabel(ctx, filepath.Dir(on.Embedded.DataDir))
}

func relabel(ctx context.Context, dir string) error {
	if _, err := output(ctx, "restorecon", "-R", dir); err != nil && !errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("label %s: %w", dir, err)
	}
	return nil
}

// offerShim lets containerd find the shim in a directory of others' plugins.
func offerShim(ctx context.Context, on *platform.Platform, dir string, mounts overlays) error {
	// The platform unpacks its programs only into a directory that is not there yet.
	if !strings.HasPrefix(dir, on.Embedded.DataDir+"/") {
		if err := makeLabelled(ctx, dir, 0o755); err != nil {
			return err
		}
	}
	if err := linkShim(dir); !errors.Is(err, unix.EROFS) {
		return err
	}
	return mounts.addShim(ctx, dir)
}

// makeLabelled makes a directory as the primary network's installer would.
func makeLabelled(ctx context.Context, dir string, mode fs.FileMode) error {
	var top string
	for missing := dir; !host.Exists(missing); missing = filepath.Dir(missing) {
		top = missing
	}
	if top == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil {
		return err
	}
	return relabel(ctx, top)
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

// Unprepare runs at shutdown, before bootc's composefs backend copies /etc with all that is mounted there.
// ostree reads the deployment's directory under /sysroot, which no mount in /etc reaches.
func Unprepare(_ context.Context, args []string, stdout, _ io.Writer) error {
	if err := command.Parse(flag.NewFlagSet("unprepare", flag.ContinueOnError), args, stdout); err != nil {
		return err
	}
	errs := []error{unmountOverlays()}
	for _, link := range readStart(startPath).Links {
		// A read-only directory had it in an overlay.
		if _, err := os.Lstat(link); err == nil {
			errs = append(errs, os.Remove(link))
		}
	}
	return errors.Join(append(errs, os.RemoveAll(startPath))...)
}
