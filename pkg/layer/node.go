package layer

import (
	"errors"
	"fmt"
	"path"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/layers"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

// nodeFiles are netlayer-node and the static files that start it.
func nodeFiles(description *device.Description, node cniassets.Asset) ([]File, error) {
	if len(node.Binaries) != 1 {
		return nil, errors.New("the assets hold no netlayer-node")
	}
	files := append(licenseFiles(node),
		cachedFile(device.NodeBinary, executableMode, node.Binaries[0]),
		link(path.Join(device.BinDir, device.ShimName), device.NodeBinary),
	)
	wrapped := cniconf.Guarded()
	for _, feature := range layers.UsedBy(description) {
		static, err := staticFiles(feature.Dir, platform.Named(description.Platform))
		if err != nil {
			return nil, fmt.Errorf("read the %s files: %w", feature.Dir, err)
		}
		files, wrapped = append(files, static...), append(wrapped, feature.Wraps...)
	}
	for _, plugin := range wrapped {
		if description.Bakes(plugin) {
			files = append(files, link(path.Join(device.IPAMDir, plugin), device.NodeBinary))
		}
	}
	return files, nil
}
