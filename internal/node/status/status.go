// Package status looks at a device, and says what is wrong and how to cure it. It changes nothing.
package status

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/nadsync"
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

	Networks []Network         `json:"networks"`
	Dropped  []nadsync.Dropped `json:"dropped"`
	Faults   []fault.Fault     `json:"faults"`

	// AwaitsPod says that a pod is due, and that none has shown yet whether the runtime calls the shim.
	AwaitsPod bool `json:"-"`
}

// Network is one of the image's networks.
type Network struct {
	ID        string          `json:"network"`
	Required  bool            `json:"required"`
	Plugins   []Need          `json:"plugins"`
	Modules   []Need          `json:"modules"`
	Interface *host.Interface `json:"interface,omitempty"`
	Cluster   Copy            `json:"cluster"`
	Changed   *nadsync.Change `json:"changed,omitempty"`
	// Pods are those on this node.
	Pods []string `json:"pods"`
}

// Need is a plugin or a kernel module.
type Need struct {
	Name  string   `json:"name"`
	State Presence `json:"state"`
}

// Presence says whether a Need is met.
type Presence string

// The values of Presence.
const (
	Present Presence = "present"
	Absent  Presence = "missing"
	Broken  Presence = "broken"
	Unknown Presence = "unknown"
)

// Copy says how the cluster's NAD compares with the image's.
type Copy string

// The values of Copy.
const (
	Same    Copy = "same"
	Drifted Copy = "drifted"
	NoCopy  Copy = "missing"
	Unread  Copy = "unknown"
)

// Inspector reports on one boot, as often as it is asked.
type Inspector struct {
	layer *host.Layer
	image func() image
}

// NewInspector returns an Inspector. The image cannot change, so it is looked at only once, under ctx.
func NewInspector(ctx context.Context, layer *host.Layer) *Inspector {
	return &Inspector{layer, sync.OnceValue(func() image { return inspectImage(ctx, layer) })}
}

// ImageFaults are those that show with no cluster, and that no wait will cure.
func (i *Inspector) ImageFaults() []fault.Fault { return i.image().faults }

// Report looks at everything. What the API server does not tell within patience becomes a fault.
func (i *Inspector) Report(ctx context.Context, patience time.Duration) *Report {
	layer := i.layer
	r := &Report{
		Name: layer.Name, Version: layer.Version, Platform: layer.Platform.Name, Runtime: layer.Runtime, Components: layer.Components,
		Server: layer.IsServer(), Synced: layer.Has(device.SyncedPath),
		Networks: []Network{}, Dropped: []nadsync.Dropped{}, Faults: append([]fault.Fault{}, i.ImageFaults()...),
	}
	for _, network := range layer.Networks {
		r.addNetwork(layer, i.image(), network)
	}
	r.inspectServices(ctx, layer)
	r.inspectPrimary(layer)
	r.inspectAttachments()
	r.inspectLeftoverFiles(layer)
	r.inspectManifests(layer)
	r.inspectRun(layer)
	r.add(hostFaults(ctx, layer)...)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r.inspectCluster(ctx, layer)
	slices.SortStableFunc(r.Faults, func(a, b fault.Fault) int { return rank(a) - rank(b) })
	return r
}

func rank(f fault.Fault) int {
	if f.IsError() {
		return 0
	}
	return 1
}

func (r *Report) add(faults ...fault.Fault) { r.Faults = append(r.Faults, faults...) }
