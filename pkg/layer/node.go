package layer

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/layers"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/spec"
)

const unitDir = "/usr/lib/systemd/system"

// nodeFiles are netlayer-node and the static files that start it.
func nodeFiles(s *spec.Spec, assets *cniassets.Set) ([]File, error) {
	if len(assets.Node.Binaries) != 1 {
		return nil, errors.New("the assets hold no netlayer-node")
	}
	files := append(licenseFiles(assets.Node),
		cachedFile(device.NodeBinary, executableMode, assets.Node.Binaries[0]),
		link(path.Join(device.BinDir, device.ShimName), device.NodeBinary),
	)
	for _, wrapped := range append(device.GuardedPlugins(), "dhcp") {
		if slices.Contains(binaryNames(assets.Plugins...), wrapped) {
			files = append(files, link(path.Join(device.IPAMDir, wrapped), device.NodeBinary))
		}
	}
	for _, feature := range features(s, assets) {
		static, err := staticFiles(feature)
		if err != nil {
			return nil, fmt.Errorf("read the %s files: %w", feature, err)
		}
		files = append(files, static...)
	}
	return files, nil
}

// features names the folders of layers.FS that the spec calls for.
func features(s *spec.Spec, assets *cniassets.Set) []string {
	names := []string{"common", s.Platform}
	// k3s runs its own containerd, with no unit to hook into.
	if platform.Named(s.Platform).Embedded == nil {
		names = append(names, s.Runtime)
	}
	if slices.Contains(binaryNames(assets.Plugins...), "dhcp") {
		names = append(names, "dhcp")
	}
	return append(names, hostFeatures(s)...)
}

func staticFiles(feature string) ([]File, error) {
	var files []File
	err := fs.WalkDir(layers.FS, feature, func(name string, entry fs.DirEntry, err error) error {
		if name == feature && errors.Is(err, fs.ErrNotExist) {
			return nil // a platform may need no files of its own
		}
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := staticData(name)
		if err != nil {
			return err
		}
		file := dataFile(strings.TrimPrefix(name, feature), staticMode(name), data)
		files = append(append(files, file), enablingLinks(file)...)
		return nil
	})
	return files, err
}

// staticData ends a service with the sandbox. A drop-in for netlayer-.service would also bind users' own units.
func staticData(name string) ([]byte, error) {
	data, err := layers.FS.ReadFile(name)
	if err != nil || path.Ext(name) != ".service" {
		return data, err
	}
	sandbox, err := layers.FS.ReadFile("sandbox.conf")
	return slices.Concat(data, []byte("\n"), sandbox), err
}

// staticMode stands in for the modes that go:embed drops.
func staticMode(name string) fs.FileMode {
	if path.Ext(name) == ".sh" || strings.Contains(name, "/dispatcher.d/") {
		return executableMode
	}
	return plainMode
}

// enablingLinks does in /usr what systemctl enable would do in /etc. Presets
// are no option, as they apply on a machine's first boot only.
func enablingLinks(file File) []File {
	if path.Dir(file.Path) != unitDir {
		return nil
	}
	var links []File
	for line := range strings.Lines(string(file.data)) {
		if targets, found := strings.CutPrefix(line, "WantedBy="); found {
			for _, target := range strings.Fields(targets) {
				links = append(links, link(path.Join(unitDir, target+".wants", path.Base(file.Path)), file.Path))
			}
		}
	}
	return links
}
