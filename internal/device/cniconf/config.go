// Package cniconf reads a NAD's CNI config as Multus and the plugins do, and says what each plugin is.
package cniconf

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/netlayer/netlayer/internal/device"
)

// Config is a CNI config as a list, whichever way it was written.
type Config struct {
	Name, CNIVersion string
	// Plugins has at least one plugin, unless there was an error.
	Plugins []Plugin
}

// Plugin has the keys that tie a network to the node. Like the plugins, it matches keys in any case.
// A value of another type is left at zero, since another plugin may give the key another meaning.
type Plugin struct {
	// Binary is the type as written. Type is the plugin of which that may be an alias.
	Binary string `json:"type"`
	Type   string `json:"-"`
	// Text is the whole plugin, as written.
	Text json.RawMessage `json:"-"`

	Master, Mode    string
	VlanID          Int
	LinkInContainer bool
	MTU             Int

	Bridge                      string
	VLAN                        Int
	VLANTrunk                   []struct{ ID, MinID, MaxID Int }
	IsGateway, IsDefaultGateway bool
	ForceAddress                bool
	PromiscMode                 bool
	DisableContainerInterface   bool

	Device, HWAddr, KernelPath, PCIBusID string
	DeviceID                             string
	RuntimeConfig                        struct{ DeviceID string }

	// Pool is empty unless the plugin is SRIOV.
	Pool string

	IngressRate, EgressRate Int

	IPAM IPAM
}

// Int is a whole number. It takes 100.0 and 1e6 too, since libcni encodes a config anew before a plugin sees it.
type Int int64

// ParseInt reads a JSON number that is whole.
func ParseInt(text string) (int64, bool) {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number, true
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) >= math.MaxInt64 {
		return 0, false
	}
	return int64(number), true
}

// UnmarshalJSON never fails, as that would keep the keys after it from being read.
func (i *Int) UnmarshalJSON(text []byte) error {
	number, _ := ParseInt(string(text))
	*i = Int(number)
	return nil
}

// Parse reads a config. It fails only for text that is not JSON: pkg/check judges the values.
func Parse(text string) (Config, error) {
	var top struct {
		Name, CNIVersion string
		CNIVersions      []string
		Plugins          []json.RawMessage
		Plugin
	}
	top.Text = json.RawMessage(text)
	if err, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(top.Text, &top)); broken {
		return Config{}, err
	}
	config := Config{Name: top.Name, CNIVersion: top.CNIVersion}
	if config.CNIVersion == "" && len(top.CNIVersions) > 0 {
		config.CNIVersion = slices.Max(top.CNIVersions)
	}
	// A type at the top makes Multus ignore any list.
	if top.Binary != "" || len(top.Plugins) == 0 {
		config.Plugins = []Plugin{top.as(top.Binary)}
		return config, nil
	}
	for _, text := range top.Plugins {
		plugin := decode(text)
		config.Plugins = append(config.Plugins, plugin.as(plugin.Binary))
	}
	return config, nil
}

// ParseNAD reads a baked NAD's config, and names the network as Multus would.
func ParseNAD(nad device.Object) (Config, error) {
	if nad.Spec.Config == "" {
		return Config{}, errors.New("the NAD has no config of its own")
	}
	config, err := Parse(nad.Spec.Config)
	config.Name = cmp.Or(config.Name, nad.Metadata.Name)
	return config, err
}

// ParseInput reads what a binary gets on its standard input, whatever type that names.
func ParseInput(binary string, text []byte) Plugin { return decode(text).as(binary) }

func decode(text []byte) Plugin {
	plugin := Plugin{Text: text}
	_ = json.Unmarshal(text, &plugin) // The plugin refuses what it cannot read.
	return plugin
}

func (p Plugin) as(binary string) Plugin {
	p.Binary, p.Type = binary, Canonical(binary)
	// It says where the master is, and plugins that have none ignore it.
	p.LinkInContainer = p.LinkInContainer && LinkKey(p.Type) == MasterKey
	if p.Type != SRIOV {
		p.Pool = ""
	}
	return p
}

// Program is the binary that does the plugin's work. For a pool, netlayer-node stands in front of it.
func (p Plugin) Program() string {
	if p.Pool != "" {
		return HostDevice
	}
	return p.Binary
}

// Main is the plugin that makes the pod's interface.
func (c Config) Main() Plugin { return c.Plugins[0] }

// Binaries are those that the config runs, IPAM included, each once.
func (c Config) Binaries() []string {
	var names []string
	for _, plugin := range c.Plugins {
		for _, name := range []string{plugin.Program(), plugin.IPAM.Type} {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Modules lists, sorted, the kernel modules without which the network cannot attach.
func (c Config) Modules() []string {
	var modules []string
	for _, plugin := range c.Plugins {
		kind := Lookup(plugin.Type)
		modules = append(modules, kind.Modules...)
		if kind.ModulesByKeys != nil {
			modules = append(modules, kind.ModulesByKeys(plugin)...)
		}
	}
	slices.Sort(modules)
	return slices.Compact(modules)
}

// NeedsAPI names a plugin of the config that would wait minutes for the Kubernetes API, if there is one.
func (c Config) NeedsAPI() string {
	for _, name := range c.Binaries() {
		if Lookup(name).NeedsAPI != "" {
			return name
		}
	}
	return ""
}

// FiltersVLANs reports whether the bridge plugin needs a bridge that keeps VLANs apart.
func (p Plugin) FiltersVLANs() bool { return p.VLAN != 0 || len(p.VLANTrunk) > 0 }

// Link is the name that the plugin gives for a link of the node, and is empty if it gives none.
func (p Plugin) Link() string {
	switch key := LinkKey(p.Type); {
	case key == BridgeKey:
		return p.Bridge
	case key == DeviceKey:
		return p.Device
	case p.LinkInContainer:
		return ""
	}
	return p.Master
}

// ExpectedInterface is the name, such as net2, that a config's sysctls take the pod's interface to have, if any.
func ExpectedInterface(config string) string {
	if sysctl := regexp.MustCompile(`[./](net\d+)[./]`).FindStringSubmatch(config); sysctl != nil {
		return sysctl[1]
	}
	return ""
}
