package cri

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/host"
)

const (
	leaseDir = "/var/lib/cni/networks"
	// The runtime keeps a copy of our config here for each pod. Left on disk, it
	// would make CRI-O call the shim after the layer has gone.
	resultDir = "/var/lib/cni/results"
	// podman makes this when its first container of a boot uses netavark.
	netavarkDir = "/run/containers/networks"
)

// makeVolatile puts a tmpfs over the CNI state that no pod of a later boot can use.
func makeVolatile(ctx context.Context, nads []device.Object, warnings io.Writer) error {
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
			for _, network := range append(entriesOf(dir), ownLeaseDirs(nads)...) {
				dropLeases(network)
			}
		}
		if err := mountOver(ctx, dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "mode=0700",
			warnings); err != nil {
			return err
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

// isPodNetns knows containerd's cni-UUID, CRI-O's bare UUID, and podman's netns-UUID, which
// has leases here unless podman uses netavark.
func isPodNetns(mount *mountinfo.Info) bool {
	name := filepath.Base(mount.Mountpoint)
	if mount.FSType != "nsfs" {
		return false
	}
	if strings.HasPrefix(name, "netns-") {
		return !host.Exists(netavarkDir)
	}
	return strings.HasPrefix(name, "cni-") || len(name) == 36 && strings.Count(name, "-") == 4
}

func entriesOf(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // A directory that is not there has no leases.
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

// ownLeaseDirs are the directories of the networks that name a dataDir, but for those that other nodes may share.
func ownLeaseDirs(nads []device.Object) (dirs []string) {
	remote := []uint32{
		unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC,
		unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC,
	}
	for _, nad := range nads {
		config, _ := cniconf.ParseNAD(nad) // A NAD with no config has no plugins.
		for _, plugin := range config.Plugins {
			var system unix.Statfs_t
			if ipam := plugin.IPAM; ipam.Type == "host-local" && filepath.IsAbs(ipam.DataDir) &&
				unix.Statfs(ipam.DataDir, &system) == nil && !slices.Contains(remote, uint32(system.Type)) {
				dirs = append(dirs, filepath.Join(ipam.DataDir, config.Name))
			}
		}
	}
	return dirs
}

// dropLeases frees one network's addresses of an earlier boot. Their DELs may find
// only the tmpfs, or come before the API that names the pod's networks.
func dropLeases(dir string) {
	for _, path := range entriesOf(dir) {
		if _, err := netip.ParseAddr(filepath.Base(path)); err == nil {
			os.Remove(path)
		}
	}
}
