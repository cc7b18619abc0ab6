package cni

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// UnusableConfigError is a config that would be the primary network's, if it parsed and had its plugins.
type UnusableConfigError struct {
	Path string
	Err  error
}

func (e *UnusableConfigError) Error() string { return e.Path + ": " + e.Err.Error() }

// PrimaryNetwork returns the primary network as it is now, or an error that says why there is none.
func (s Settings) PrimaryNetwork() (*libcni.NetworkConfigList, error) {
	paths, err := libcni.ConfFiles(s.Root+s.ConfDir, []string{".conf", ".conflist", ".json"})
	if err != nil {
		return nil, err
	}
	var firstErr error
	for _, path := range paths {
		network, err := loadConfig(path)
		if isMultus(path, network) || err == nil && !s.selects(network) {
			continue
		}
		if err == nil {
			err = s.findPlugins(network)
		}
		if err == nil {
			return network, nil
		}
		firstErr = cmp.Or[error](firstErr, &UnusableConfigError{path, err})
		if !s.SkipBroken {
			break
		}
	}
	if s.Network != "" {
		return nil, cmp.Or(firstErr, fmt.Errorf("%s has no config named %q", s.ConfDir, s.Network))
	}
	return nil, cmp.Or(firstErr, fmt.Errorf("%s has no config for it", s.ConfDir))
}

func (s Settings) selects(network *libcni.NetworkConfigList) bool {
	if s.Network != "" {
		return network.Name == s.Network
	}
	first := network.Plugins[0].Network.Type
	return first != device.ShimName && cniconf.Lookup(first).Role != cniconf.Standalone
}

func (s Settings) findPlugins(network *libcni.NetworkConfigList) error {
	for _, plugin := range network.Plugins {
		if _, err := invoke.FindInPath(plugin.Network.Type, s.PluginPath()); err != nil {
			return err
		}
	}
	return nil
}

// isMultus reports whether the file is the CNI config of a thin or thick Multus, whole or cut short.
func isMultus(path string, network *libcni.NetworkConfigList) bool {
	if network == nil {
		return strings.Contains(filepath.Base(path), "multus")
	}
	return slices.ContainsFunc(network.Plugins, func(plugin *libcni.PluginConfig) bool {
		return slices.Contains(cniconf.MultusTypes(), plugin.Network.Type)
	})
}

// loadConfig reads a list with its drop-ins, or a single config as a list of one.
func loadConfig(path string) (*libcni.NetworkConfigList, error) {
	if filepath.Ext(path) == ".conflist" {
		return libcni.NetworkConfFromFile(path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	plugin, err := libcni.NetworkPluginConfFromBytes(data)
	if err != nil {
		return nil, err
	}
	return &libcni.NetworkConfigList{
		Name: plugin.Network.Name, CNIVersion: plugin.Network.CNIVersion, Plugins: []*libcni.PluginConfig{plugin},
	}, nil
}

// InlineConfig returns the network as one self-contained list, in which each plugin
// has the part of runtimeConfig that it declares. Multus forwards only some of
// those keys, and it forwards them to the pod's other networks as well.
func InlineConfig(
	network *libcni.NetworkConfigList, runtimeConfig map[string]json.RawMessage,
) (json.RawMessage, error) {
	list := struct {
		CNIVersion   string                       `json:"cniVersion"`
		Name         string                       `json:"name"`
		DisableCheck bool                         `json:"disableCheck,omitempty"`
		Plugins      []map[string]json.RawMessage `json:"plugins"`
	}{
		// On DEL, Multus strips the plugins' own keys from a list that has no version.
		CNIVersion: cmp.Or(network.CNIVersion, "0.1.0"), Name: network.Name, DisableCheck: network.DisableCheck,
	}
	for _, plugin := range network.Plugins {
		var keys map[string]json.RawMessage
		err := json.Unmarshal(plugin.Bytes, &keys)
		if err != nil {
			return nil, err
		}
		declared := map[string]json.RawMessage{}
		for capability, value := range runtimeConfig {
			if plugin.Network.Capabilities[capability] {
				declared[capability] = value
			}
		}
		if len(declared) > 0 {
			if keys["runtimeConfig"], err = json.Marshal(declared); err != nil {
				return nil, err
			}
		}
		list.Plugins = append(list.Plugins, keys)
	}
	return json.Marshal(list)
}
