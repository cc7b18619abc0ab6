// Package status looks at a device, and says what is wrong and how to cure it. It changes nothing.
package status

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/boot"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/node/ovn"
	"github.com/netlayer/netlayer/internal/node/sriov"
	"github.com/netlayer/netlayer/internal/node/uplink"
)

// Report is what status prints as JSON. Add keys, and never change the meaning of one.
type Report struct {
	Name       string             `json:"name"`
	Version    string             `json:"version,omitempty"`
	Platform   string             `json:"platform"`
	Runtime    platform.Runtime   `json:"runtime"`
	Components []device.Component `json:"components"`

	// Node is empty if the API server did not answer.
	Node   string `json:"node,omitempty"`
	Server bool   `json:"server"`
	Synced bool   `json:"synced"`

	// Site is nil unless the layer has values.
	Site *Site `json:"site,omitempty"`

	// KernelArgs are those that the image asks for.
	KernelArgs []Dependency `json:"kernelArgs,omitempty"`

	Networks []Network         `json:"networks"`
	Pools    []sriov.Pool      `json:"pools,omitempty"`
	Dropped  []nadsync.Dropped `json:"dropped"`
	Faults   []fault.Fault     `json:"faults"`

	// Whereabouts is nil unless the layer runs it, and its pools could be read.
	Whereabouts *Whereabouts `json:"whereabouts,omitempty"`

	// AwaitsPod says that a pod is due, and that none has shown yet whether the runtime calls the shim.
	AwaitsPod bool `json:"-"`
}

// Network is one of the image's networks.
type Network struct {
	ID        string          `json:"network"`
	Required  bool            `json:"required"`
	Plugins   []Dependency    `json:"plugins"`
	Modules   []Dependency    `json:"modules"`
	Interface *host.Interface `json:"interface,omitempty"`
	Cluster   NADState        `json:"cluster"`
	Changed   *nadsync.Change `json:"changed,omitempty"`
	// Pods are those on this node.
	Pods []string `json:"pods"`
}

// Dependency is a plugin, a kernel module or a kernel argument.
type Dependency struct {
	Name  string   `json:"name"`
	State Presence `json:"state"`
}

// Presence says whether a Dependency is there.
type Presence string

// The values of Presence.
const (
	Present Presence = "present"
	Absent  Presence = "missing"
	Broken  Presence = "broken"
	Unknown Presence = "unknown"
)

// NADState says how the cluster's NAD compares with the image's.
type NADState string

// The values of NADState.
const (
	NADSame    NADState = "same"
	NADDrifted NADState = "drifted"
	NADMissing NADState = "missing"
	NADUnknown NADState = "unknown"
)

// Inspector reports on one boot, as often as it is asked.
type Inspector struct {
	system system
	layer  *host.Layer
	image  func() image
}

// NewInspector returns an Inspector. The image cannot change, so it is looked at only once, under ctx.
func NewInspector(ctx context.Context, layer *host.Layer) *Inspector {
	return realSystem.newInspector(ctx, layer)
}

func (s system) newInspector(ctx context.Context, layer *host.Layer) *Inspector {
	return &Inspector{s, layer, sync.OnceValue(func() image { return s.inspectImage(ctx, layer) })}
}

// ImageFaults are those that show with no cluster, and that no wait will cure.
func (i *Inspector) ImageFaults() []fault.Fault { return i.image().faults }

// inspection is a Report in the making.
type inspection struct {
	*Report
	system
	settings cni.Settings
	// bypassCure is set if a setting is known that would explain a pod that bypasses the shim.
	bypassCure string
}

// Report looks at everything. An API server that does not answer within the timeout is a fault.
func (i *Inspector) Report(ctx context.Context, timeout time.Duration) *Report {
	layer := i.layer
	r := &inspection{system: i.system, Report: &Report{
		Name:       layer.Name,
		Version:    layer.Version,
		Platform:   layer.Platform.Name,
		Runtime:    layer.Runtime,
		Components: layer.Components,
		Server:     layer.IsServer(),
		Synced:     layer.IsSynced(),
		Networks:   []Network{},
		Dropped:    []nadsync.Dropped{},
		Faults:     append([]fault.Fault{}, i.ImageFaults()...),
	}}
	r.settings = cni.LoadSettings(layer.Root, layer.Platform)
	r.inspectSite(layer)
	r.inspectHook(ctx, layer)
	for _, network := range layer.Networks {
		r.addNetwork(layer, i.image(), network)
	}
	r.add(boot.Faults(layer)...)
	r.inspectServices(ctx, layer)
	r.inspectDevicePlugin(ctx, layer)
	r.inspectGreenboot(layer)
	r.inspectPrimary(layer)
	r.inspectAttachments(layer)
	r.inspectLeases(layer)
	r.inspectSweep(layer)
	r.inspectLeftoverFiles(layer)
	r.inspectManifests(layer)
	r.inspectRunSpace(layer)
	r.inspectKernel(layer)
	r.add(uplink.Faults(ctx, layer.Host, layer.Path(device.RunDir))...)
	pools, poolFaults := sriov.Inspect(layer)
	r.Pools = pools
	r.add(poolFaults...)
	r.add(ovn.Faults(ctx, layer.Path(ovn.Socket), layer.BridgeMappings)...)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	r.inspectCluster(ctx, layer)
	slices.SortStableFunc(r.Faults, func(a, b fault.Fault) int { return rank(a) - rank(b) })
	return r.Report
}

func rank(f fault.Fault) int {
	if f.IsError() {
		return 0
	}
	return 1
}

func (r *inspection) add(faults ...fault.Fault) { r.Faults = append(r.Faults, faults...) }
