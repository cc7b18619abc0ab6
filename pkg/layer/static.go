package layer

import (
	"bytes"
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/layers"
)

const unitDir = "/usr/lib/systemd/system"

// staticFiles renders one directory of layers.FS.
func staticFiles(dir string, on *platform.Platform) ([]File, error) {
	var files []File
	fill := placeholders(on)
	err := fs.WalkDir(layers.FS, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := staticData(name)
		if err != nil {
			return err
		}
		for _, target := range forEachUnit(strings.TrimPrefix(name, dir), on) {
			file := NewFile(target, staticMode(name), []byte(fill.Replace(string(data))))
			files = append(append(files, file), enablingLinks(file)...)
		}
		return nil
	})
	return files, err
}

// placeholders are those that layers.FS documents.
func placeholders(on *platform.Platform) *strings.Replacer {
	var nodeUnits, datastoreUnits []string
	for _, runtime := range platform.Runtimes() {
		nodeUnits = append(nodeUnits, runtime.Unit())
	}
	named := slices.DeleteFunc(slices.Clone(platform.All), func(p *platform.Platform) bool {
		return p.OwnLayersOnly && p != on
	})
	byName := func(a, b *platform.Platform) int { return cmp.Compare(a.Name, b.Name) }
	for _, p := range slices.SortedFunc(slices.Values(named), byName) {
		nodeUnits = append(nodeUnits, p.Units()...)
	}
	for _, p := range named {
		if p.OwnsDatastore {
			datastoreUnits = append(datastoreUnits, p.ServerUnit)
		}
	}
	return strings.NewReplacer(
		"@PLATFORM@", on.Title,
		"@NODE_UNITS@", strings.Join(nodeUnits, " "),
		"@DATASTORE_UNITS@", strings.Join(datastoreUnits, " "),
		"@DEVICE_PLUGIN_DIR@", platform.DevicePluginDir,
	)
}

// forEachUnit gives a path that has @UNIT@ once for each of the platform's units.
func forEachUnit(target string, on *platform.Platform) []string {
	var targets []string
	for _, unit := range on.Units() {
		targets = append(targets, strings.ReplaceAll(target, "@UNIT@", unit))
	}
	return slices.Compact(targets)
}

// staticData ends a service with the sandbox. A drop-in for netlayer-.service would also bind users' own units.
// One that only unmounts at its stop gets none, as even a command with + would get mounts of its own.
func staticData(name string) ([]byte, error) {
	data, err := layers.FS.ReadFile(name)
	if err != nil || path.Ext(name) != ".service" || bytes.Contains(data, []byte("\nExecStop=+")) {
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
