package cri

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
)

const crioEnvPath = device.RunDir + "/crio.env"

func prepareCRIO(ctx context.Context, on *platform.Platform, warnings io.Writer) error {
	settings := readCRIOConfig("/etc/crio", cni.DefaultSettings(on))
	if err := saveSettings(ctx, settings, warnings); err != nil {
		return err
	}
	return save(ctx, crioEnvPath, []byte(crioEnvironment(settings)), 0o644, warnings)
}

// readCRIOConfig applies CRI-O's files in its order. A broken one is for CRI-O to report.
func readCRIOConfig(dir string, settings cni.Settings) cni.Settings {
	paths := []string{filepath.Join(dir, "crio.conf")}
	_ = filepath.WalkDir(filepath.Join(dir, "crio.conf.d"), func(path string, _ fs.DirEntry, _ error) error {
		paths = append(paths, path)
		return nil
	})
	var configured []string
	for _, path := range paths {
		var file struct {
			Crio struct {
				Network struct {
					Default    *string  `toml:"cni_default_network"`
					Dir        string   `toml:"network_dir"`
					PluginDirs []string `toml:"plugin_dirs"`
				}
			}
		}
		if _, err := toml.DecodeFile(path, &file); err != nil {
			continue
		}
		network := file.Crio.Network
		settings.ConfDir = cmp.Or(network.Dir, settings.ConfDir)
		if network.PluginDirs != nil {
			configured = network.PluginDirs
		}
		// A drop-in left by microshift-multus hides the primary network's name.
		if network.Default != nil && *network.Default != "multus-cni-network" &&
			*network.Default != device.NetworkName {
			settings.Network = *network.Default
		}
	}
	settings.PluginDirs = cni.MergeDirs(configured, settings.PluginDirs)
	settings.SkipBroken, settings.NoDelRetry = true, true
	return settings
}

// crioEnvironment keeps the platform's plugin directories, for pods that are older than the layer.
func crioEnvironment(settings cni.Settings) string {
	dirs := []string{device.BinDir}
	for _, dir := range settings.PluginDirs {
		// CRI-O creates a missing directory, and dies if the file system is read-only.
		if host.Exists(dir) || strings.HasPrefix(dir, "/run/") {
			dirs = append(dirs, dir)
		}
	}
	return environmentLine("CONTAINER_CNI_CONFIG_DIR", device.ConfDir) +
		environmentLine("CONTAINER_CNI_DEFAULT_NETWORK", device.NetworkName) +
		environmentLine("CONTAINER_CNI_PLUGIN_DIR", strings.Join(dirs, ","))
}

// environmentLine is one assignment in a systemd EnvironmentFile.
func environmentLine(name, value string) string {
	return name + "=" + quote(value) + "\n"
}
