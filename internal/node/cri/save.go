package cri

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
)

const spareDir = device.RunDir + "/spare"

// save writes a file that the runtime cannot start without. A full /run must not
// stop that, since only the runtime can end the pods that may have filled it.
func save(ctx context.Context, path string, content []byte, mode fs.FileMode, warnings io.Writer) error {
	if err := host.WriteFile(path, content, mode); !errors.Is(err, unix.ENOSPC) {
		return err
	}
	return saveElsewhere(ctx, path, content, mode, warnings)
}

func saveSettings(ctx context.Context, settings cni.Settings, warnings io.Writer) error {
	if err := settings.Save(); !errors.Is(err, unix.ENOSPC) {
		return err
	}
	content, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	return saveElsewhere(ctx, cni.SettingsPath, content, 0o644, warnings)
}

// saveElsewhere keeps the content elsewhere, since a full tmpfs still takes a directory and a short link.
func saveElsewhere(ctx context.Context, path string, content []byte, mode fs.FileMode, warnings io.Writer) error {
	spare, link := filepath.Join(spareDir, filepath.Base(path)), path+".new"
	fmt.Fprintf(warnings, "/run is full, so %s leads to %s\n", path, spare)
	if err := mountTmpfs(ctx, spareDir, warnings); err != nil {
		return err
	}
	if err := errors.Join(host.WriteFile(spare, content, mode), os.RemoveAll(link)); err != nil {
		return err
	}
	if err := os.Symlink(spare, link); err != nil {
		return err
	}
	return os.Rename(link, path)
}

// mountTmpfs gives a directory in /run a small tmpfs of its own.
func mountTmpfs(ctx context.Context, dir string, warnings io.Writer) error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil || isMounted(mounts, dir, "tmpfs") {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return mountOver(ctx, dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "mode=0755,size=8m", warnings)
}
