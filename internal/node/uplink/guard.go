package uplink

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/containernetworking/cni/pkg/types"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
)

// The guard wraps the plugins that can give a pod a whole interface, so that no
// NAD cuts the device off. It sees the config as the plugin will, wherever the NAD came from.

const lockPath = device.RunDir + "/guard"

// Guard replaces the process with the baked plugin of that name. It returns only why not.
func Guard(name string) *types.Error {
	if os.Getenv("CNI_COMMAND") == "ADD" {
		config, err := command.PeekStdin()
		if err != nil {
			return types.NewError(types.ErrIOFailure, "read the config: "+err.Error(), "")
		}
		if err := refuse(name, config); err != nil {
			return types.NewError(types.ErrInvalidNetworkConfig, err.Error(), "")
		}
	}
	path := filepath.Join(device.BinDir, name)
	err := unix.Exec(path, append([]string{path}, os.Args[1:]...), os.Environ())
	return types.NewError(types.ErrInternal, fmt.Sprintf("run %s: %v", path, err), "")
}

func refuse(name string, text []byte) error {
	plugin := cniconf.ParseInput(name, text)
	if name == "macvlan" && !cniconf.IsPassthru(name, plugin.Mode) {
		return nil
	}
	if name == "host-device" {
		useDeviceID(&plugin, plugin.RuntimeConfig.DeviceID)
	}
	wanted := host.InterfaceOf(plugin)
	if wanted == nil || wanted.Link == nil {
		return nil
	}
	description, err := host.ReadDescription(device.DescriptionPath)
	if err != nil {
		return err
	}
	if name == "host-device" {
		_ = lentRecords(device.RunDir).Put(lent{wanted.Link.Attrs().Name}) // Only a soft reboot would miss it.
	}
	return admit(description.Host, request{Index: wanted.Link.Attrs().Index, InPlace: name == "macvlan"},
		lockUntilPluginEnds)
}

// lockUntilPluginEnds leaves its descriptor open, for the plugin to inherit.
func lockUntilPluginEnds() error {
	if err := os.MkdirAll(device.RunDir, 0o755); err != nil {
		return err
	}
	lock, err := unix.Open(lockPath, unix.O_CREAT|unix.O_RDONLY, 0o600)
	if err == nil {
		err = unix.Flock(lock, unix.LOCK_EX)
	}
	if err != nil {
		return fmt.Errorf("lock %s: %w", lockPath, err)
	}
	return nil
}

// useDeviceID follows host-device, to which the ID is a PCI address or else an auxiliary device, and the last choice.
func useDeviceID(plugin *cniconf.Plugin, id string) {
	if id == "" {
		return
	}
	if host.Exists(filepath.Join("/sys/bus/pci/devices", id)) {
		plugin.PCIBusID = id
	} else if plugin.KernelPath == "" {
		plugin.KernelPath = filepath.Join("/sys/bus/auxiliary/devices", id)
	}
}
