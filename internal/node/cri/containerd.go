package cri

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/cni"
)

const (
	containerdConfigPath = device.RunDir + "/containerd.toml"
	containerdEnvPath    = device.RunDir + "/containerd.env"
)

// prepareContainerd writes containerd's effective config with the CNI directories changed.
// An import could not do that: in 1.7 it replaces the whole table of the CRI plugin.
func prepareContainerd(ctx context.Context, on *platform.Platform, warnings io.Writer) error {
	args, err := ownArguments(ctx)
	if err != nil {
		fmt.Fprintf(warnings,
			"containerd starts with its default config file and no flags, as its own ExecStart is unknown: %v\n", err)
	}
	configPath, flags := cutConfigFlag(args)
	dump, err := effectiveConfig(ctx, configPath)
	if err != nil {
		return err
	}
	config, settings, err := redirectCNI(dump, cni.DefaultSettings(on))
	if err != nil {
		return fmt.Errorf("read containerd's config: %w", err)
	}
	return errors.Join(
		saveSettings(ctx, settings, warnings),
		// The config may hold a registry's password.
		save(ctx, containerdConfigPath, config, 0o600, warnings),
		save(ctx, containerdEnvPath, []byte(environmentLine("NETLAYER_CONTAINERD_FLAGS", joinWords(flags))), 0o644,
			warnings),
	)
}

// ownArguments are those that containerd gets from the ExecStart that our drop-in replaces.
func ownArguments(ctx context.Context) ([]string, error) {
	files, err := unitFiles(ctx, "containerd.service")
	if err != nil {
		return nil, err
	}
	var own string
	for _, file := range files {
		for _, line := range execStarts(file) {
			if line != "" && !strings.Contains(line, containerdConfigPath) {
				own = line
			}
		}
	}
	words, err := commandWords(own, os.LookupEnv)
	if err != nil {
		return nil, fmt.Errorf("ExecStart=%s: %w", own, err)
	}
	// What comes before it, such as env or nice, has arguments that containerd would refuse.
	if i := slices.IndexFunc(words, regexp.MustCompile(`^(/\S*bin/)?containerd[^\s/]*$`).MatchString); i >= 0 {
		return words[i+1:], nil
	}
	// A program of another name that takes long flags is containerd, or passes them on to it.
	if len(words) > 1 && strings.HasPrefix(words[1], "--") {
		return words[1:], nil
	}
	return nil, fmt.Errorf("ExecStart=%s does not run containerd itself", own)
}

// cutConfigFlag returns the config file that the arguments name, or "", and the other flags.
func cutConfigFlag(args []string) (configPath string, flags []string) {
	for i := 0; i < len(args); i++ {
		name, value, hasValue := strings.Cut(args[i], "=")
		if !slices.Contains([]string{"--config", "-config", "--c", "-c"}, name) {
			flags = append(flags, args[i])
			continue
		}
		if !hasValue && i+1 < len(args) {
			i++
			value = args[i]
		}
		configPath = value
	}
	return configPath, flags
}

// effectiveConfig has containerd print the config that it would run on.
func effectiveConfig(ctx context.Context, namedPath string) ([]byte, error) {
	path := cmp.Or(namedPath, "/etc/containerd/config.toml")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		// As the daemon has it. dump wants the file in 1.x, and in 2.x does not miss even a named one.
		if namedPath != "" {
			return nil, fmt.Errorf("containerd.service names a config that is missing: %w", err)
		}
		return output(ctx, "containerd", "config", "default")
	}
	dump, err := output(ctx, "containerd", "--config", path, "config", "dump")
	var header struct{ Version int }
	if err != nil || toml.Unmarshal(dump, &header) != nil || header.Version != 3 {
		return dump, err
	}
	// The dump of an early 2.0 has defaults in place of an older config's CRI settings.
	// Later versions keep to dump, as their migrate is meant to stop printing the defaults.
	return output(ctx, "containerd", "--config", path, "config", "migrate")
}

// table is a TOML table whose keys we pass on without knowing them.
type table = map[string]any

// redirectCNI changes the output of containerd config dump, and returns the settings that it replaced.
func redirectCNI(dump []byte, settings cni.Settings) ([]byte, cni.Settings, error) {
	var config table
	if err := toml.Unmarshal(dump, &config); err != nil {
		return nil, settings, err
	}
	// The dump holds them already, and loading them again would undo the change.
	delete(config, "imports")

	// There is no table while the CRI plugin is disabled, and no pod either.
	if own := cniTable(config); own != nil {
		confDir, _ := own["conf_dir"].(string)
		settings.ConfDir = cmp.Or(confDir, settings.ConfDir)
		settings.PluginDirs = cni.MergeDirs(binDirs(own), settings.PluginDirs)
		own["conf_dir"], own["bin_dir"] = device.ConfDir, device.BinDir
		// From 2.1 on, which refuses to have both.
		if _, ok := own["bin_dirs"]; ok {
			delete(own, "bin_dir")
			own["bin_dirs"] = []string{device.BinDir}
		}
	}
	restoreVersion1(config)
	changed, err := toml.Marshal(config)
	return changed, settings, err
}

// restoreVersion1 mends the dump of containerd 1.x, which calls every config version 2 but leaves its lists of
// plugins as they were. Version 2 refuses a short name there, and obeys a long one that version 1 ignores.
func restoreVersion1(config table) {
	plugins, _ := config["plugins"].(table)
	disabled, required := stringsOf(config["disabled_plugins"]), stringsOf(config["required_plugins"])
	hasShort := slices.ContainsFunc(slices.Concat(disabled, required), func(name string) bool {
		return !strings.HasPrefix(name, "io.containerd.")
	})
	hasIgnored := slices.ContainsFunc(disabled, func(name string) bool { return plugins[name] != nil })
	if config["version"] != int64(2) || !hasShort && !hasIgnored {
		return
	}
	byShortName := table{}
	for name, settings := range plugins {
		byShortName[name[strings.LastIndex(name, ".")+1:]] = settings
	}
	config["version"], config["plugins"] = 1, byShortName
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
	return stringsOf(cni["bin_dirs"])
}

func stringsOf(array any) (texts []string) {
	items, _ := array.([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}
