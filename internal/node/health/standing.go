package health

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/status"
)

// standing is what an image with values gives this device. The history keeps it, so it holds no value itself.
type standing struct {
	// Given is a digest of what the device brings, but for its MACs, of which only the one that found the row counts.
	Given string `json:"given"`
	MAC   string `json:"mac,omitempty"`

	Problem bool `json:"problem,omitempty"`
	// Row is the site's name, if the table has it, and FromTable names the values that the row gave.
	Row       string   `json:"row,omitempty"`
	FromTable []string `json:"fromTable,omitempty"`
	Up        []string `json:"up,omitempty"`
}

func standingOf(state *host.SiteState) *standing {
	found := state.Site
	given, _ := json.Marshal(struct { // These are plain data.
		Credential, File []byte
		Identity         site.Identity
	}{
		bytes.TrimSpace(state.Credential.Text), bytes.TrimSpace(state.File.Text),
		site.Identity{Hostname: found.Identity.Hostname, Serials: found.Identity.Serials},
	})
	sum := sha256.Sum256(append(given, state.Credential.Failure+state.File.Failure...))
	s := &standing{Given: hex.EncodeToString(sum[:8]), Problem: found.Problem != nil, Up: idsOf(state.Setup.Networks)}
	if found.InTable {
		s.Row = found.Name
	}
	if mac, ok := strings.CutPrefix(found.NamedBy, site.MACColumn+" "); ok {
		s.MAC = mac
	}
	for _, value := range found.Values {
		if value.From == host.FromTable {
			s.FromTable = append(s.FromTable, value.Name)
		}
	}
	return s
}

func idsOf(networks []device.Network) (ids []string) {
	for _, network := range networks {
		ids = append(ids, network.ID())
	}
	return ids
}

// holdsFor reports whether the device has the same site file and identity as it had then.
func (s *standing) holdsFor(now *host.SiteState) bool {
	return s.Given == standingOf(now).Given && (s.MAC == "" || slices.Contains(now.Site.Identity.MACs, s.MAC))
}

// previous is what the device would have after a rollback.
type previous struct {
	standing
	// oneSite is the whole of an image with no values, if it could be read.
	oneSite *host.Layer
}

// loss says what the device has lost by the update, and is empty if the previous image would do no better.
func (p *previous) loss(now *host.SiteState) string {
	s := &now.Site
	noRow := "no row of the table has " + status.DescribeIdentity(s.Identity)
	lost := slices.IndexFunc(s.Waiting, func(waiting site.Waiting) bool { return p.hadUp(waiting, now) })
	switch {
	case p == nil || p.Problem:
	case s.Problem != nil:
		if p.Row != "" || lost >= 0 || p.oneSite != nil && !keeps(now.Setup, p.oneSite) {
			return "the device can no longer tell its values: " + s.Problem.Message
		}
	case p.Row != "" && !s.InTable && !p.isReplacedByFile(s):
		if !s.HasTable {
			noRow = "the image has no table"
		}
		return fmt.Sprintf("the device has lost its row of the site %s: %s", p.Row, noRow)
	case p.oneSite != nil && s.HasTable && !s.InTable && !isFromFile(s) && !keeps(now.Setup, p.oneSite):
		return noRow + ", and the defaults do not give the previous image's networks"
	case lost >= 0:
		return fmt.Sprintf("the network %s, which was up, lacks a value for %s",
			s.Waiting[lost].Network, strings.Join(s.Waiting[lost].Missing, ", "))
	}
	return ""
}

// hadUp reports whether a waiting network was up in the previous image.
func (p *previous) hadUp(waiting site.Waiting, now *host.SiteState) bool {
	up := idsOf(now.Setup.Networks)
	return p != nil && slices.ContainsFunc(p.Up, func(id string) bool {
		return host.MayName(waiting.Network, id) && !slices.Contains(up, id)
	})
}

// isReplacedByFile lets an owner move a device from the table to a site file.
func (p *previous) isReplacedByFile(s *host.Site) bool {
	return isFromFile(s) && !slices.ContainsFunc(s.Values, func(value host.SiteValue) bool {
		return value.From == host.FromDefault && slices.Contains(p.FromTable, value.Name)
	})
}

// isFromFile reports whether a site file has a say in a device that has no row.
func isFromFile(s *host.Site) bool {
	return s.Name != "" ||
		slices.ContainsFunc(s.Values, func(value host.SiteValue) bool { return value.From != host.FromDefault })
}

// keeps reports whether a setup has each of a layer's networks and bridges as it is there.
func keeps(setup *site.Setup, layer *host.Layer) bool {
	for _, nad := range layer.NADs {
		if !slices.ContainsFunc(setup.Objects.Items, func(o device.Object) bool {
			return o.ID() == nad.ID() && compact(o.Spec.Config) == compact(nad.Spec.Config)
		}) {
			return false
		}
	}
	for _, before := range layer.Pools {
		if !slices.ContainsFunc(setup.Pools, func(pool device.Pool) bool {
			return pool.Name == before.Name && pool.Uplink == before.Uplink && pool.Resource == before.Resource
		}) {
			return false
		}
	}
	return !slices.ContainsFunc(layer.Uplinks, func(before device.Uplink) bool {
		return !slices.ContainsFunc(setup.Uplinks, func(u device.Uplink) bool { return carries(u, before) })
	})
}

func carries(u, before device.Uplink) bool {
	return u.Name == before.Name && reflect.DeepEqual(u.Match, before.Match) && bondsAlike(u.Bond, before.Bond) &&
		!slices.ContainsFunc(before.Bridges, func(was device.Bridge) bool {
			return !slices.ContainsFunc(u.Bridges, func(b device.Bridge) bool {
				return b.Name == was.Name && b.VLAN == was.VLAN
			})
		})
}

// bondsAlike reports whether a bond suits the switch as the earlier one did: in the same mode, with each of its ports.
func bondsAlike(bond, before *device.Bond) bool {
	if bond == nil || before == nil {
		return bond == before
	}
	return bond.Mode == before.Mode &&
		!slices.ContainsFunc(before.Ports, func(port string) bool { return !slices.Contains(bond.Ports, port) })
}

func compact(config string) string {
	var text bytes.Buffer
	_ = json.Compact(&text, []byte(config)) // A NAD may have no config.
	return text.String()
}
