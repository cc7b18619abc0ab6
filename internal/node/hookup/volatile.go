package hookup

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const (
	leaseDir = "/var/lib/cni/networks"
	// The runtime keeps a copy of our config here for each pod. Left on disk, it
	// would make CRI-O call the shim after the layer has gone.
	resultDir = "/var/lib/cni/results"
)

// makeVolatile puts a tmpfs over the CNI state that no pod of a later boot can use.
func makeVolatile() error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return err
	}
	for _, dir := range []string{leaseDir, resultDir} {
		if isMounted(mounts, dir, "tmpfs") {
			continue
		}
		// As after installing the RPM on a running node: hiding leases now would give them out twice.
		if slices.ContainsFunc(mounts, isPodNetns) {
			return errors.New("pods are running")
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if dir == leaseDir {
			dropLeases(dir)
		}
		if err := unix.Mount("netlayer", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "mode=0700"); err != nil {
			return fmt.Errorf("mount a tmpfs on %s: %w", dir, err)
		}
	}
	return nil
}

func isMounted(mounts []*mountinfo.Info, dir, fsType string) bool {
	resolved, err := filepath.EvalSymlinks(dir)
	return err == nil && slices.ContainsFunc(mounts, func(mount *mountinfo.Info) bool {
		return mount.Mountpoint == resolved && mount.FSType == fsType
	})
}

// isPodNetns knows containerd's cni-UUID, podman's netns-UUID and CRI-O's bare UUID.
func isPodNetns(mount *mountinfo.Info) bool {
	name := filepath.Base(mount.Mountpoint)
	isUUID := len(name) == 36 && strings.Count(name, "-") == 4
	return mount.FSType == "nsfs" && (isUUID || strings.HasPrefix(name, "cni-") || strings.HasPrefix(name, "netns-"))
}

// dropLeases frees the addresses of an earlier boot. Their DELs will find only the
// tmpfs, so they would otherwise be lost to the pool once the layer is removed.
func dropLeases(dir string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
	for _, path := range paths {
		if _, err := netip.ParseAddr(filepath.Base(path)); err == nil {
			os.Remove(path)
		}
	}
}
