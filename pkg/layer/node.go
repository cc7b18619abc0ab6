package layer

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/layers"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

// nodeFiles are netlayer's own programs and the static files that start them.
func nodeFiles(description *device.Description, assets *cniassets.Set) ([]File, error) {
	node := assets.Node
	if len(node.Binaries) != 1 {
		return nil, errors.New("the assets hold no netlayer-node")
	}
	files := append(licenseFiles(node),
		cachedFile(device.NodeBinary, executableMode, node.Binaries[0]),
		link(path.Join(device.BinDir, device.ShimName), device.NodeBinary),
	)
	hasResource := slices.ContainsFunc(description.Pools, func(p device.Pool) bool { return p.Resource != "" })
	if plugin := assets.DevicePlugin; plugin != nil && len(plugin.Binaries) == 1 {
		files = append(files, cachedFile(device.DevicePluginBinary, executableMode, plugin.Binaries[0]))
		files = append(files, licenseFiles(*plugin)...)
	} else if plugin != nil || hasResource {
		return nil, errors.New("the assets hold no " + device.DevicePluginName + "; obtain them for this spec")
	}
	wrapped := cniconf.Guarded()
	for _, feature := range layers.UsedBy(description) {
		static, err := staticFiles(feature.Dir, platform.Named(description.Platform))
		if err != nil {
			return nil, fmt.Errorf("read the %s files: %w", feature.Dir, err)
		}
		files, wrapped = append(files, static...), append(wrapped, feature.Wraps...)
		for _, plugin := range feature.Provides {
			files = append(files, link(path.Join(device.IPAMDir, plugin), device.NodeBinary))
		}
	}
	for _, plugin := range wrapped {
		if description.Bakes(plugin) {
			files = append(files, link(path.Join(device.IPAMDir, plugin), device.NodeBinary))
		}
	}
	return files, nil
}
