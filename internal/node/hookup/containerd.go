package hookup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/primary"
	"github.com/netlayer/netlayer/internal/node/state"
)

const (
	containerdConfigPath = device.RunDir + "/containerd.toml"
	containerdEnvPath    = device.RunDir + "/containerd.env"
)

// prepareContainerd writes containerd's effective config with the CNI folders changed.
// An import could not do that: in 1.7 it replaces the whole table of the CRI plugin.
func prepareContainerd(ctx context.Context, platform device.Platform) error {
	// Without systemd's answer there are no flags to keep.
	unit, _ := exec.CommandContext(ctx, "systemctl", "cat", "containerd.service").Output()
	configPath, flags := ownCommandLine(string(unit), os.Getenv)

	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "containerd", "--config", configPath, "config", "dump")
	cmd.Stderr = &stderr
	dump, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	config, source, err := redirectCNI(dump, primary.Usual(platform))
	if err != nil {
		return fmt.Errorf("read containerd's config: %w", err)
	}
	return errors.Join(
		source.Save(),
		// The config may hold a registry's password.
		state.WriteFile(containerdConfigPath, config, 0o600),
		state.WriteFile(containerdEnvPath, []byte(environmentLine("NETLAYER_CONTAINERD_FLAGS", strings.Join(flags, " "))), 0o644),
	)
}

// ownCommandLine finds the config file and the other flags of the ExecStart that our drop-in replaces.
func ownCommandLine(unit string, getenv func(string) string) (configPath string, flags []string) {
	var words []string
	for line := range strings.Lines(strings.ReplaceAll(unit, "\\\n", " ")) {
		key, value, _ := strings.Cut(line, "=")
		if strings.TrimSpace(key) == "ExecStart" && strings.TrimSpace(value) != "" && !strings.Contains(value, containerdConfigPath) {
			words = strings.Fields(os.Expand(value, getenv))
		}
	}
	configPath = "/etc/containerd/config.toml"
	for i := 1; i < len(words); i++ {
		name, value, hasValue := strings.Cut(words[i], "=")
		if name != "--config" && name != "-config" && name != "-c" {
			flags = append(flags, words[i])
			continue
		}
		if !hasValue && i+1 < len(words) {
			i++
			value = words[i]
		}
		configPath = strings.Trim(value, `"'`)
	}
	return configPath, flags
}

// table is a TOML table whose keys we pass on without knowing them.
type table = map[string]any

// redirectCNI changes the output of containerd config dump, and returns the settings that it replaced.
func redirectCNI(dump []byte, source primary.Source) ([]byte, primary.Source, error) {
	var config table
	if err := toml.Unmarshal(dump, &config); err != nil {
		return nil, source, err
	}
	// The dump holds them already, and loading them again would undo the change.
	delete(config, "imports")

	// There is no table while the CRI plugin is disabled, and no pod either.
	if cni := cniTable(config); cni != nil {
		confDir, _ := cni["conf_dir"].(string)
		source.ConfDir = cmp.Or(confDir, source.ConfDir)
		source.PluginDirs = mergeDirs(binDirs(cni), source.PluginDirs)
		cni["conf_dir"], cni["bin_dir"] = device.ConfDir, device.BinDir
		// From 2.1 on, which refuses to have both.
		if _, ok := cni["bin_dirs"]; ok {
			delete(cni, "bin_dir")
			cni["bin_dirs"] = []string{device.BinDir}
		}
	}
	changed, err := toml.Marshal(config)
	return changed, source, err
}

func cniTable(config table) table {
	plugins, _ := config["plugins"].(table)
	for _, name := range []string{"io.containerd.cri.v1.runtime", "io.containerd.grpc.v1.cri", "cri"} {
		cri, _ := plugins[name].(table)
		if cni, ok := cri["cni"].(table); ok {
			return cni
		}
	}
	return nil
}

func binDirs(cni table) []string {
	if dir, _ := cni["bin_dir"].(string); dir != "" {
		return []string{dir}
	}
	var dirs []string
	list, _ := cni["bin_dirs"].([]any)
	for _, item := range list {
		if dir, ok := item.(string); ok {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
