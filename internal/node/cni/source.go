package cni

import (
	"encoding/json"
	"os"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
)

// SourcePath holds the saved Source, as JSON.
const SourcePath = device.RunDir + "/primary.json"

// Source is the runtime's own CNI settings.
type Source struct {
	ConfDir    string   `json:"confDir"`
	PluginDirs []string `json:"pluginDirs"`
	// Network, if set, is the only name that counts.
	Network string `json:"network,omitempty"`
	// SkipBroken passes over a config that cannot be used, as CRI-O does. containerd stops at it.
	SkipBroken bool `json:"skipBroken,omitempty"`
	// OneDel says that the runtime does not repeat a DEL that failed, as CRI-O does not.
	OneDel bool `json:"oneDel,omitempty"`
}

// UsualSource returns the platform's usual settings.
func UsualSource(on *platform.Platform) Source {
	return Source{ConfDir: on.Primary.ConfDir, PluginDirs: on.Primary.PluginDirs}
}

// LocateSource returns the settings saved when the runtime started, or else the usual ones.
func LocateSource(on *platform.Platform) Source {
	var saved Source
	if data, err := os.ReadFile(SourcePath); err != nil || json.Unmarshal(data, &saved) != nil {
		return UsualSource(on)
	}
	return saved
}

// Save keeps the settings for LocateSource, until the next boot.
func (s Source) Save() error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return host.WriteFile(SourcePath, data, 0o644)
}

// PluginPath is where plugins are looked for. The image's come first, so that
// a NAD runs the version that it was checked against.
func (s Source) PluginPath() []string {
	return append([]string{device.IPAMDir, device.BinDir}, s.PluginDirs...)
}
