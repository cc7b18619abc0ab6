package site

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// Setup is what a device gets with one set of values. Its lists are sorted, so that moving a NAD between files
// changes nothing on a device.
type Setup struct {
	Objects  device.ObjectList `json:"objects"`
	Networks []device.Network  `json:"networks"`
	Uplinks  []device.Uplink   `json:"uplinks,omitempty"`
	Pools    []device.Pool     `json:"pools,omitempty"`
	// Waiting are left out of the rest.
	Waiting []Waiting `json:"waiting,omitempty"`
}

// Waiting is a network that lacks values, or whose uplink, bridge or pool does.
type Waiting struct {
	// Network is its namespace/name, with a ${name} left in it if that is among the missing.
	Network  string   `json:"network"`
	Missing  []string `json:"missing"`
	Required bool     `json:"required,omitempty"`
}

// network is a NAD with its config read.
type network struct {
	device.Object
	required bool
	config   cniconf.Config
}

// renderer keeps the first error, after which its results mean nothing.
type renderer struct {
	values Values
	err    error
	// waitingLinks has what each uplink or bridge lacks, and waitingPools what each pool does.
	waitingLinks, waitingPools map[string][]string
}

// Render fills in the values, and leaves out whatever needs one that is not among them.
// For a value of the wrong JSON type, the error is a *ValueError. Slot.Check judges the rest of a value's form.
func (t *Template) Render(values Values) (*Setup, error) {
	r := &renderer{values: values, waitingLinks: map[string][]string{}, waitingPools: map[string][]string{}}
	setup := &Setup{
		Objects:  device.ObjectList{APIVersion: "v1", Kind: "List", Items: r.namespaces(t.Namespaces)},
		Networks: []device.Network{},
	}
	uplinks, bridges, pools := r.uplinks(t.Uplinks), r.bridges(t.Bridges), r.pools(t.Pools)
	var networks []network
	for _, written := range t.Networks {
		if n, missing := r.network(written); missing == nil {
			networks = append(networks, n)
		} else {
			setup.Waiting = append(setup.Waiting, Waiting{values.Fill(written.ID), missing, n.required})
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	slices.SortFunc(networks, func(a, b network) int { return cmp.Compare(a.ID(), b.ID()) })
	slices.SortFunc(setup.Waiting, func(a, b Waiting) int { return cmp.Compare(a.Network, b.Network) })
	for _, n := range networks {
		setup.Objects.Items = append(setup.Objects.Items, withResource(n, pools))
		setup.Networks = append(setup.Networks, device.Network{
			Namespace: n.Metadata.Namespace, Name: n.Metadata.Name, Required: n.required,
			Plugins: n.config.Binaries(), Modules: n.config.Modules(),
		})
	}
	setup.Pools = describePools(pools, networks)
	setup.Uplinks = describeUplinks(uplinks, bridges, t.Zones(), networks)
	addPoolNetworks(setup.Uplinks, setup.Pools)
	return setup, nil
}

// Describe returns a layer's description with the setup's networks, uplinks and pools.
func (s *Setup) Describe(layer *device.Description) *device.Description {
	described := *layer
	described.Networks, described.Uplinks, described.Pools = s.Networks, s.Uplinks, s.Pools
	return &described
}

func (r *renderer) namespaces(documents []Document) []device.Object {
	objects := []device.Object{}
	for _, document := range documents {
		if metadata, missing := decode[device.Metadata](r, document); missing == nil {
			objects = append(objects, device.Object{APIVersion: "v1", Kind: device.KindNamespace, Metadata: metadata})
		}
	}
	slices.SortStableFunc(objects, func(a, b device.Object) int {
		return cmp.Compare(a.Metadata.Name, b.Metadata.Name)
	})
	return objects
}

func (r *renderer) uplinks(documents map[string]Document) map[string]Uplink {
	uplinks := map[string]Uplink{}
	for name, document := range documents {
		if u, missing := decode[Uplink](r, document); missing == nil {
			uplinks[name] = u
		} else {
			r.waitingLinks[name] = missing
		}
	}
	r.leaveOutWaitingPorts(uplinks)
	return uplinks
}

func (r *renderer) bridges(documents map[string]Document) map[string]Bridge {
	bridges := map[string]Bridge{}
	for name, document := range documents {
		b, missing := decode[Bridge](r, document)
		if missing = append(missing, r.waitingLinks[b.Uplink]...); missing == nil {
			bridges[name] = b
		} else {
			r.waitingLinks[name] = missing
		}
	}
	return bridges
}

func (r *renderer) network(written Network) (n network, missing []string) {
	n.APIVersion, n.Kind = device.NADAPIVersion, device.KindNAD
	var lacks [3][]string
	n.Metadata, lacks[0] = decode[device.Metadata](r, written.Metadata)
	n.required, lacks[1] = decode[bool](r, written.Required)
	n.Spec.Config, lacks[2] = r.text(written.Config)
	missing = slices.Concat(lacks[:]...)

	n.config, _ = cniconf.Parse(n.Spec.Config) // A NAD with no config has no plugins.
	for _, plugin := range n.config.Plugins {
		uplink, _ := device.SplitVLANLink(plugin.Link())
		missing = slices.Concat(missing, r.waitingLinks[plugin.Link()], r.waitingLinks[uplink],
			r.waitingPools[plugin.Pool])
	}
	return n, sortedSet(missing)
}

// text has null in each slot that lacks a value.
func (r *renderer) text(document Document) (text string, missing []string) {
	var out strings.Builder
	for _, piece := range document {
		out.WriteString(piece.JSON)
		if piece.Slot == nil {
			continue
		}
		value := "null"
		if lacks := piece.Slot.Missing(r.values); lacks != nil {
			missing = append(missing, lacks...)
		} else if filled, err := piece.Slot.JSON(r.values); err == nil {
			value = filled
		} else if r.err == nil {
			r.err = err
		}
		out.WriteString(value)
	}
	return out.String(), missing
}

func decode[T device.Metadata | Uplink | Bridge | Pool | bool](
	r *renderer, document Document,
) (value T, missing []string) {
	text, missing := r.text(document)
	if err := json.Unmarshal([]byte(text), &value); err != nil && r.err == nil {
		r.err = fmt.Errorf("read %s: %w", text, err)
	}
	return value, missing
}

func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
