package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
)

// Layer is the installed layer under Root, which is / on a device.
type Layer struct {
	*device.Description
	// Platform is the one that the description names.
	Platform         *platform.Platform
	Root             string
	Namespaces, NADs []device.Object
	// Site is nil unless the layer is PerSite. The networks, uplinks and objects above are then that site's.
	Site *Site
	// Generation is that of the site's state.
	Generation string
}

// LoadLayer reads the layer under root.
func LoadLayer(root string) (*Layer, error) {
	description, err := device.ReadDescription(filepath.Join(root, device.DescriptionPath))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("this system has no netlayer layer: %w", err)
	} else if err != nil {
		return nil, err
	}
	layer := &Layer{Description: description, Platform: platform.Named(description.Platform), Root: root}
	objects, err := layer.loadObjects()
	if err != nil {
		return nil, err
	}
	for _, object := range objects.Items {
		if object.Kind == device.KindNamespace {
			layer.Namespaces = append(layer.Namespaces, object)
		} else {
			layer.NADs = append(layer.NADs, object)
		}
	}
	return layer, nil
}

// loadObjects also lays the site over the description.
func (l *Layer) loadObjects() (*device.ObjectList, error) {
	if !l.PerSite {
		return device.ReadObjects(l.Path(device.ObjectsPath))
	}
	state, err := LoadSiteState(l.Root)
	if err != nil {
		return nil, err
	}
	l.Description, l.Site, l.Generation = state.Setup.Describe(l.Description), &state.Site, state.Generation
	return &state.Setup.Objects, nil
}

// LoadLayerAsRoot reads the running system's layer, for a command that would mislead any other user.
func LoadLayerAsRoot() (*Layer, error) {
	layer, err := LoadLayer("/")
	if err == nil && os.Geteuid() != 0 {
		return nil, errors.New("only root can see the node's credentials and namespaces; use sudo")
	}
	return layer, err
}

// BootTime is when the system started, by the clock as it is now.
func BootTime() time.Time {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // Every Linux has this clock.
	return time.Now().Add(-time.Duration(uptime.Nano()))
}

// Title is the layer's name and version.
func (l *Layer) Title() string { return strings.TrimSpace(l.Name + " " + l.Version) }

// Path is where a path of the device is.
func (l *Layer) Path(elem ...string) string { return filepath.Join(l.Root, filepath.Join(elem...)) }

// Has reports whether a path of the device exists.
func (l *Layer) Has(path string) bool { return Exists(l.Path(path)) }

// IsSynced reports whether the cluster has the NADs. It is false while the mark is that of a site's earlier values.
func (l *Layer) IsSynced() bool {
	generation, err := os.ReadFile(l.Path(device.SyncedPath))
	return err == nil && (l.Site == nil || string(generation) == l.Generation)
}

// NAD returns the baked NAD with the given namespace/name.
func (l *Layer) NAD(id string) (device.Object, bool) {
	i := slices.IndexFunc(l.NADs, func(nad device.Object) bool { return nad.ID() == id })
	if i < 0 {
		return device.Object{}, false
	}
	return l.NADs[i], true
}

// BootID names this boot, as the kubelet reports it on the Node.
func (l *Layer) BootID() (string, error) {
	id, err := os.ReadFile(l.Path("/proc/sys/kernel/random/boot_id"))
	return strings.TrimSpace(string(id)), err
}

// NodeKubeconfig is the path of the kubelet's kubeconfig.
func (l *Layer) NodeKubeconfig() string { return l.Path(l.Platform.NodeKubeconfig) }

// AdminKubeconfig is the path of the admin's kubeconfig, if there is one yet.
func (l *Layer) AdminKubeconfig() (path string, exists bool) {
	path = l.Platform.AdminKubeconfig
	return l.Path(path), l.Has(path)
}

// PlatformConfigs lists the files that the platform reads its config from, each overriding those before it.
// The first may not exist.
func (l *Layer) PlatformConfigs() []string {
	config := l.Platform.Config
	if config.File == "" {
		return nil
	}
	files := []string{config.File}
	// The directory is optional.
	_ = fs.WalkDir(os.DirFS(l.Path(config.DropInDir)), ".", func(name string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(name) == ".yaml" {
			files = append(files, filepath.Join(config.DropInDir, name))
		}
		return nil
	})
	return files
}

// IsServer reports whether the node runs the control plane, even before it has an admin's kubeconfig.
func (l *Layer) IsServer() bool {
	return l.Platform.SingleNode || l.Has(l.Platform.AdminKubeconfig) ||
		slices.ContainsFunc(l.Platform.ServerSigns, l.Has)
}
