// Package site turns one image into what one site gets. The build and the device render with the same code, so what
// was checked is what runs.
package site

import (
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
)

// Template is a spec's networks, uplinks, bridges and pools, with slots for values.
type Template struct {
	// Names are the values that the slots use, sorted. Any other ${name} in a slot is plain text.
	Names    []string `json:"names,omitempty"`
	Defaults Values   `json:"defaults,omitempty"`

	// Namespaces are each a device.Metadata.
	Namespaces []Document `json:"namespaces,omitempty"`
	Networks   []Network  `json:"networks,omitempty"`
	// Uplinks, Bridges and Pools are each an Uplink, a Bridge or a Pool.
	Uplinks map[string]Document `json:"uplinks,omitempty"`
	Bridges map[string]Document `json:"bridges,omitempty"`
	Pools   map[string]Document `json:"pools,omitempty"`
}

// Network is a NAD with slots.
type Network struct {
	// ID is its namespace/name as written, and so may hold a ${name}.
	ID string `json:"id"`
	// Metadata is a device.Metadata, and Required is true or false.
	Metadata Document `json:"metadata"`
	Required Document `json:"required"`
	Config   Document `json:"config,omitempty"`
}

// Uplink is an [uplinks.NAME] table.
type Uplink struct {
	Match   device.Interfaces `json:"match"`
	MTU     int               `json:"mtu"`
	IfInUse string            `json:"if_in_use"`
	Bond    *Bond             `json:"bond"`
}

// Bond is an uplink's bond table.
type Bond struct {
	Mode           string   `json:"mode"`
	Ports          []string `json:"ports"`
	MIIMon         int      `json:"miimon"`
	LACPRate       string   `json:"lacp_rate"`
	XmitHashPolicy string   `json:"xmit_hash_policy"`

	// waiting is device.Bond's Waiting.
	waiting map[string][]string
}

// Pool is a [sriov.NAME] table.
type Pool struct {
	Uplink   string `json:"uplink"`
	VFs      int    `json:"vfs"`
	Driver   string `json:"driver"`
	Resource string `json:"resource"`
}

// Bridge is a [bridges.NAME] table.
type Bridge struct {
	Uplink string `json:"uplink"`
	VLAN   int    `json:"vlan"`
	MTU    int    `json:"mtu"`
}

// Document is JSON text in pieces. A slot always becomes one JSON value, so no value can add a key or a line.
type Document []Piece

// Piece is text that stands as it is, and then perhaps a slot.
type Piece struct {
	JSON string `json:"json,omitempty"`
	Slot *Slot  `json:"slot,omitempty"`
}

// Slots lists every slot, in a fixed order.
func (t *Template) Slots() []*Slot {
	documents := slices.Clone(t.Namespaces)
	for _, n := range t.Networks {
		documents = append(documents, n.Metadata, n.Required, n.Config)
	}
	for _, tables := range []map[string]Document{t.Uplinks, t.Bridges, t.Pools} {
		for _, name := range slices.Sorted(maps.Keys(tables)) {
			documents = append(documents, tables[name])
		}
	}
	var slots []*Slot
	for _, piece := range slices.Concat(documents...) {
		if piece.Slot != nil {
			slots = append(slots, piece.Slot)
		}
	}
	return slots
}

// Find returns the entry of Names that a user's spelling stands for.
func (t *Template) Find(spelling string) (name string, found bool) {
	key := Key(spelling)
	i := slices.IndexFunc(t.Names, func(name string) bool { return Key(name) == key })
	if i < 0 {
		return "", false
	}
	return t.Names[i], true
}

// ValuesOf lays a site's values over the defaults. With the zero Site, they are those of a device that has no row.
func (t *Template) ValuesOf(s Site) Values {
	values := make(Values, len(t.Names))
	maps.Copy(values, t.Defaults)
	maps.Copy(values, s.Values)
	if s.Name != "" {
		values[NameValue] = s.Name
	}
	return values
}

// ReadTemplate reads the file at path, which on a device is device.TemplatePath.
func ReadTemplate(path string) (*Template, error) { return device.ReadJSON[Template](path) }
