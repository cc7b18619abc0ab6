package device

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/netlayer/netlayer/internal/device/platform"
)

// DescriptionFormat is the version of Description that this release writes.
// Images outlive releases: add keys, and never change the meaning of one.
const DescriptionFormat = 1

// Description is everything that the device, and a later diff, must know of the spec.
type Description struct {
	Format   int              `json:"format"`
	Name     string           `json:"name"`
	Version  string           `json:"version,omitempty"`
	Platform string           `json:"platform"`
	Runtime  platform.Runtime `json:"runtime"`

	IgnoreK8sAPI    bool `json:"ignoreK8sAPI,omitempty"`
	RemoveLeftovers bool `json:"removeLeftovers,omitempty"`
	Policy

	// Whereabouts says that the layer has netlayer's own build of it, and so runs it. A user's own is only a binary.
	Whereabouts bool `json:"whereabouts,omitempty"`

	// PerSite says that a device renders TemplatePath. Networks, Uplinks, Pools and ObjectsPath are then only those
	// of a device with no row and no site file.
	PerSite bool `json:"perSite,omitempty"`

	// KernelArgs are those that the image asks for on its architecture.
	KernelArgs []string `json:"kernelArgs,omitempty"`

	Components []Component `json:"components"`
	Networks   []Network   `json:"networks"`

	Host
}

// Bakes reports whether the layer holds a binary of that name.
func (d *Description) Bakes(binary string) bool {
	return slices.ContainsFunc(d.Components, func(c Component) bool { return slices.Contains(c.Binaries, binary) })
}

// Component is one upstream project in the layer.
type Component struct {
	Name     string   `json:"name"`
	Version  string   `json:"version"`
	Binaries []string `json:"binaries"`
}

// Network is what the build worked out about a NAD. Its config is in ObjectsPath.
type Network struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Required networks are probed by the health check.
	Required bool `json:"required,omitempty"`
	// Plugins are the binaries that the config runs, IPAM included.
	Plugins []string `json:"plugins,omitempty"`
	// Modules are the kernel modules that those plugins need.
	Modules []string `json:"modules,omitempty"`
}

// ID is the namespace/name by which pods ask for the network.
func (n Network) ID() string { return n.Namespace + "/" + n.Name }

// ReadDescription reads the file at path, which on a device is DescriptionPath.
func ReadDescription(path string) (*Description, error) {
	return ReadJSON[Description](path)
}

// ReadJSON reads one of the image's JSON files.
func ReadJSON[T any](path string) (*T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return &value, nil
}
