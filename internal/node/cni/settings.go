package cni

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
)

// SettingsPath holds the saved Settings, as JSON.
const SettingsPath = device.RunDir + "/primary.json"

// Settings are the container runtime's own CNI settings, which say where the primary network is.
type Settings struct {
	ConfDir    string   `json:"confDir"`
	PluginDirs []string `json:"pluginDirs"`
	// Network, if set, is the only name that counts.
	Network string `json:"network,omitempty"`
	// SkipBroken passes over a config that cannot be used, as CRI-O does. containerd stops at it.
	SkipBroken bool `json:"skipBroken,omitempty"`
	// NoDelRetry says that the runtime does not repeat a DEL that failed, as CRI-O does not.
	NoDelRetry bool `json:"oneDel,omitempty"`

	// Root is the directory that stands for / in a test. It is empty on a device.
	Root string `json:"-"`
}

// DefaultSettings returns the settings that the platform comes with.
func DefaultSettings(on *platform.Platform) Settings {
	return Settings{ConfDir: on.Primary.ConfDir, PluginDirs: on.Primary.PluginDirs}
}

// LoadSettings returns the settings saved when the runtime started, or else the defaults.
// The device's files are under root.
func LoadSettings(root string, on *platform.Platform) Settings {
	root = strings.TrimSuffix(root, "/")
	var s Settings
	if data, err := os.ReadFile(root + SettingsPath); err != nil || json.Unmarshal(data, &s) != nil {
		s = DefaultSettings(on)
	}
	s.Root = root
	return s
}

// Within returns the settings of a runtime that found our config in the primary network's own directory,
// and that has these plugin directories.
func (s Settings) Within(on *platform.Platform, confDir string, pluginDirs []string) Settings {
	s.ConfDir, s.PluginDirs = confDir, MergeDirs(pluginDirs, on.Primary.PluginDirs)
	return s
}

// Learn is Within for a call of the shim. It keeps the result for the commands, which no runtime calls.
func (s Settings) Learn(on *platform.Platform, confDir, cniPath string) Settings {
	learnt := s.Within(on, confDir, filepath.SplitList(cniPath))
	if !host.Exists(s.Root+SettingsPath) || s.ConfDir != learnt.ConfDir ||
		!slices.Equal(s.PluginDirs, learnt.PluginDirs) {
		_ = learnt.Save() // A full /run must not fail the call, and the next one tries again.
	}
	return learnt
}

// MergeDirs lists the runtime's own directories, then the platform's usual ones, each once.
func MergeDirs(configured, usual []string) []string {
	var dirs []string
	for _, dir := range slices.Concat(configured, usual) {
		if dir = filepath.Clean(dir); filepath.IsAbs(dir) && dir != device.BinDir && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Save keeps the settings for LoadSettings, until the next boot.
func (s Settings) Save() error {
	return host.WriteJSON(s.Root+SettingsPath, s, 0o644)
}

// PluginPath is where plugins are looked for. The image's come first, so that
// a NAD runs the version that it was checked against.
func (s Settings) PluginPath() []string {
	dirs := append([]string{device.IPAMDir, device.BinDir}, s.PluginDirs...)
	for i, dir := range dirs {
		dirs[i] = s.Root + dir
	}
	return dirs
}
