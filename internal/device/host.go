package device

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// Host is the node's side of the networks.
type Host struct {
	// BridgeMappings gives the Open vSwitch bridge of each physical network.
	BridgeMappings map[string]string `json:"bridgeMappings,omitempty"`
	Uplinks        []Uplink          `json:"uplinks,omitempty"`
	Pools          []Pool            `json:"pools,omitempty"`
	// Protected interfaces never become an uplink, and no pod may take one.
	Protected Interfaces `json:"protected,omitzero"`
}

// IfInUse says what becomes of an uplink's interface that the node itself uses.
type IfInUse string

// The values of IfInUse. With any other, the interface is left alone.
const (
	Share IfInUse = "share"
	Take  IfInUse = "take"
)

// Uplink is a name for an interface that differs from one device to the next.
type Uplink struct {
	Name    string     `json:"name"`
	Match   Interfaces `json:"match"`
	MTU     int        `json:"mtu,omitempty"`
	IfInUse IfInUse    `json:"ifInUse,omitempty"`
	// Bond, if set, makes the interface, and Match is empty.
	Bond *Bond `json:"bond,omitempty"`
	// VLANs get a link each, named by VLANLink.
	VLANs   []int    `json:"vlans,omitempty"`
	Bridges []Bridge `json:"bridges,omitempty"`
	// MovedToPods names the links, its own or its VLANs', that host-device moves into pods.
	MovedToPods []string `json:"lent,omitempty"`
	// Networks are the namespace/name of those that depend on it.
	Networks []string `json:"networks,omitempty"`
}

// Bond joins other uplinks. Its values are the kernel's, with the defaults filled in.
type Bond struct {
	Mode string `json:"mode"`
	// Ports are the names of uplinks.
	Ports []string `json:"ports"`
	// Waiting has the ports that are left out of Ports, with the values that each lacks.
	Waiting map[string][]string `json:"waiting,omitempty"`
	MIIMon  int                 `json:"miimon"`
	// LACPRate and XmitHashPolicy are empty unless Mode is LACP.
	LACPRate       string `json:"lacpRate,omitempty"`
	XmitHashPolicy string `json:"xmitHashPolicy,omitempty"`
}

// The values of Bond.Mode.
const (
	ActiveBackup = "active-backup"
	LACP         = "802.3ad"
)

// Bridge is a Linux bridge that an uplink joins.
type Bridge struct {
	Name string `json:"name"`
	// VLAN is 0 where the interface itself is the bridge's port.
	VLAN int `json:"vlan,omitempty"`
	MTU  int `json:"mtu,omitempty"`
	// Trunk holds the VLANs that networks ask the bridge plugin for. The port carries them tagged.
	Trunk []VLANRange `json:"trunk,omitempty"`
	// Zone is the firewalld zone that the layer ships for it.
	Zone string `json:"zone"`
}

// VLANRange is the VLANs from First to Last.
type VLANRange struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

// VLANLink names the link of a VLAN on an uplink. VLAN 0 is the uplink itself.
func VLANLink(uplink string, vlan int) string {
	if vlan == 0 {
		return uplink
	}
	return uplink + "." + strconv.Itoa(vlan)
}

// SplitVLANLink undoes VLANLink. It does not check the VLAN's range.
func SplitVLANLink(link string) (uplink string, vlan int) {
	uplink, suffix, _ := strings.Cut(link, ".")
	if vlan, err := strconv.Atoi(suffix); err == nil && VLANLink(uplink, vlan) == link {
		return uplink, vlan
	}
	return link, 0
}

// Interfaces selects each interface that matches any pattern of any list.
type Interfaces struct {
	Names   []string `json:"names,omitempty"`
	MACs    []string `json:"macs,omitempty"`
	Paths   []string `json:"paths,omitempty"`
	Drivers []string `json:"drivers,omitempty"`
}

// Selects reports whether the patterns select the interface that has the given identities.
func (patterns Interfaces) Selects(identities Interfaces) bool {
	return anyMatch(patterns.Names, identities.Names) || anyMatch(patterns.MACs, identities.MACs) ||
		anyMatch(patterns.Paths, identities.Paths) || anyMatch(patterns.Drivers, identities.Drivers)
}

func anyMatch(patterns, values []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.ContainsFunc(values, func(value string) bool {
			// the build refuses a bad pattern
			matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(value))
			return matched
		})
	})
}
