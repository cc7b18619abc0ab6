package site

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
)

// Table is the site table as an image holds it.
type Table struct {
	// Sites are sorted by name.
	Sites []Site `json:"sites"`
}

// Site is the rows that share a name.
type Site struct {
	Name string `json:"name"`
	// Values are the cells that are not empty.
	Values  Values   `json:"values,omitempty"`
	Devices []Device `json:"devices,omitempty"`
}

// Device is what tells a device its row. Any one of the three does.
type Device struct {
	Hostname string `json:"hostname,omitempty"`
	Serial   string `json:"serial,omitempty"`
	// MAC is in lower case, with colons.
	MAC string `json:"mac,omitempty"`
}

// The columns of a Device.
const (
	HostnameColumn = "hostname"
	SerialColumn   = "serial"
	MACColumn      = "mac"
)

// DeviceColumns lists the columns of a Device.
func DeviceColumns() []string { return []string{HostnameColumn, SerialColumn, MACColumn} }

// Cells are in the order of DeviceColumns.
func (d Device) Cells() []string { return []string{d.Hostname, d.Serial, d.MAC} }

// Identity is what a device knows of itself.
type Identity struct {
	Hostname string   `json:"hostname,omitempty"`
	Serials  []string `json:"serials,omitempty"`
	MACs     []string `json:"macs,omitempty"`
}

// Match is a row that fits a device, and the cell by which it does.
type Match struct {
	Site         Site
	Column, Cell string
}

// Named finds a site, in any letter case.
func (t *Table) Named(name string) (Site, bool) {
	i := slices.IndexFunc(t.Sites, func(s Site) bool { return strings.EqualFold(s.Name, name) })
	if i < 0 {
		return Site{}, false
	}
	return t.Sites[i], true
}

// Matches lists the rows that fit a device. Letter case does not count, and a hostname with no dot fits any domain.
func (t *Table) Matches(id Identity) []Match {
	short, _, _ := strings.Cut(id.Hostname, ".")
	among := func(cell string, own ...string) bool {
		return cell != "" && slices.ContainsFunc(own, func(text string) bool { return strings.EqualFold(cell, text) })
	}
	var matches []Match
	for _, s := range t.Sites {
		for _, d := range s.Devices {
			switch {
			case among(d.Serial, id.Serials...):
				matches = append(matches, Match{s, SerialColumn, d.Serial})
			case among(d.MAC, id.MACs...):
				matches = append(matches, Match{s, MACColumn, d.MAC})
			case among(d.Hostname, id.Hostname, short):
				matches = append(matches, Match{s, HostnameColumn, d.Hostname})
			}
		}
	}
	return matches
}

// ReadTable reads the file at path, which on a device is device.TablePath.
func ReadTable(path string) (*Table, error) { return device.ReadJSON[Table](path) }
