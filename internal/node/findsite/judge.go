package findsite

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
)

// judge finds fault only where a site file has a part, since the build has judged the rest.
type judge struct {
	template  *site.Template
	protected device.Interfaces
	values    site.Values
	given     settings
}

func (j judge) problem() *host.SiteProblem {
	for _, slot := range j.template.Slots() {
		if err := slot.Check(j.values); err != nil {
			if problem := j.blame(err.Error(), site.Document{{Slot: slot}}); problem != nil {
				return problem
			}
		}
	}
	return cmp.Or(j.checkNames(), j.checkUplinks(), j.checkBridges(), j.checkBonds(), j.checkPools(),
		j.checkProtected())
}

// blame puts a message at the first value in the documents that a site file gives. With none it is nil.
func (j judge) blame(message string, documents ...site.Document) *host.SiteProblem {
	for _, piece := range slices.Concat(documents...) {
		if piece.Slot == nil {
			continue
		}
		for _, name := range piece.Slot.Names {
			if value, given := j.given.values[name]; given && strings.HasPrefix(message, name+" ") {
				return value.bad("%s", message)
			} else if given {
				return value.bad("with this %s, %s", name, message)
			}
		}
	}
	return nil
}

func (j judge) checkNames() *host.SiteProblem {
	taken := map[string]site.Network{}
	for _, n := range j.template.Networks {
		id := j.values.Fill(n.ID)
		if other, found := taken[id]; found {
			if problem := j.blame("two networks are named "+id, n.Metadata, other.Metadata); problem != nil {
				return problem
			}
		}
		taken[id] = n
	}
	return nil
}

func (j judge) checkUplinks() *host.SiteProblem {
	for _, name := range slices.Sorted(maps.Keys(j.template.Uplinks)) {
		document := j.template.Uplinks[name]
		if u, _ := fill[site.Uplink](document, j.values); u.MTU != 0 && device.IfInUse(u.IfInUse) == device.Share {
			message := fmt.Sprintf("the uplink %s is shared and has an MTU, which only the node may set", name)
			if problem := j.blame(message, document); problem != nil {
				return problem
			}
		}
	}
	return nil
}

func (j judge) checkBridges() *host.SiteProblem {
	ports := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(j.template.Bridges)) {
		b, filled := fill[site.Bridge](j.template.Bridges[name], j.values)
		if !filled {
			continue
		}
		uplink, known := j.template.Uplinks[b.Uplink]
		u, _ := fill[site.Uplink](uplink, j.values)
		port := device.VLANLink(b.Uplink, b.VLAN)
		var message string
		var other site.Document
		switch {
		case !known:
			message = fmt.Sprintf("is joined to the uplink %q; write one of %s", b.Uplink,
				strings.Join(slices.Sorted(maps.Keys(j.template.Uplinks)), ", "))
		case len(port) > site.MaxLinkNameLength:
			message = fmt.Sprintf("needs the link %s, whose name is longer than the kernel allows", port)
		case ports[port] != "":
			message = fmt.Sprintf("and the bridge %s both take %s; give each its own VLAN", ports[port], port)
			other = j.template.Bridges[ports[port]]
		case u.MTU != 0 && b.MTU > u.MTU:
			message, other = fmt.Sprintf("has an MTU of %d, above its uplink's %d", b.MTU, u.MTU), uplink
		case b.VLAN == 0 && device.IfInUse(u.IfInUse) == device.Share:
			message, other = fmt.Sprintf("takes all of %s, which the node shares; give it a VLAN", b.Uplink), uplink
		}
		if ports[port] = name; message == "" {
			continue
		}
		if problem := j.blame("the bridge "+name+" "+message, j.template.Bridges[name], other); problem != nil {
			return problem
		}
	}
	return nil
}

// checkProtected covers the one way to cut the node off that no guard stops when a pod starts.
func (j judge) checkProtected() *host.SiteProblem {
	for _, n := range j.template.Networks {
		for _, p := range j.pluginsOf(n) {
			if cniconf.LinkKey(p.Type) != cniconf.BridgeKey || !p.ForceAddress || !p.IsGateway && !p.IsDefaultGateway ||
				!j.protected.Selects(device.Interfaces{Names: []string{p.Bridge}}) {
				continue
			}
			deciding := slices.DeleteFunc(slices.Clone(n.Config), func(piece site.Piece) bool {
				return piece.Slot == nil || !slices.Contains(
					[]string{"bridge", "forceaddress", "isgateway", "isdefaultgateway"}, site.Key(piece.Slot.Key))
			})
			message := fmt.Sprintf("the network %s would replace the address of the protected bridge %s",
				j.values.Fill(n.ID), p.Bridge)
			if problem := j.blame(message, deciding); problem != nil {
				return problem
			}
		}
	}
	return nil
}

func (j judge) pluginsOf(n site.Network) []cniconf.Plugin {
	text, _ := fill[json.RawMessage](n.Config, j.values)
	config, _ := cniconf.Parse(string(text)) // One that waits, or has no config, has no plugins.
	return config.Plugins
}

// fill is false for a document that lacks a value.
func fill[T site.Uplink | site.Bridge | site.Pool | json.RawMessage](
	document site.Document, values site.Values,
) (table T, filled bool) {
	var text strings.Builder
	for _, piece := range document {
		text.WriteString(piece.JSON)
		if piece.Slot == nil {
			continue
		}
		value, err := piece.Slot.JSON(values)
		if err != nil || piece.Slot.Missing(values) != nil {
			return table, false
		}
		text.WriteString(value)
	}
	err := json.Unmarshal([]byte(text.String()), &table)
	return table, err == nil
}
