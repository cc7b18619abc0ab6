package findsite

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
)

// uplinkUse is one thing's use of an uplink.
type uplinkUse struct {
	uplink, by string
	// whole is true if a pod is to have the interface itself.
	whole    bool
	document site.Document
}

func (j judge) checkBonds() *host.SiteProblem {
	uses := j.uplinkUses()
	for _, name := range slices.Sorted(maps.Keys(j.template.Uplinks)) {
		document := j.template.Uplinks[name]
		bond, _ := fill[site.Uplink](document, j.values)
		if bond.Bond == nil {
			continue
		}
		for _, use := range uses {
			if use.uplink != name || !use.whole {
				continue
			}
			message := fmt.Sprintf("%s would move the bond %s into a pod; give it a VLAN on the bond", use.by, name)
			if problem := j.blame(message, j.naming(name, use.document)); problem != nil {
				return problem
			}
		}
		for _, port := range bond.Bond.Ports {
			message, deciding := j.whyNoPort(port, bond, uses)
			if message != "" {
				message = fmt.Sprintf("the bond %s has the port %q, %s", name, port, message)
				if problem := j.blame(message, j.naming(port, document), deciding, document); problem != nil {
					return problem
				}
			}
			uses = append(uses, uplinkUse{uplink: port, by: "the bond " + name, document: document})
		}
	}
	return nil
}

// whyNoPort is empty for an uplink that can be the bond's port, or that waits for a value.
func (j judge) whyNoPort(name string, bond site.Uplink, uses []uplinkUse) (message string, deciding site.Document) {
	document, known := j.template.Uplinks[name]
	port, filled := fill[site.Uplink](document, j.values)
	other := slices.IndexFunc(uses, func(use uplinkUse) bool { return use.uplink == name })
	switch mtu := cmp.Or(bond.MTU, site.EthernetMTU); {
	case !known:
		return "which is no uplink; name one that has a match", nil
	case !filled:
		return "", nil
	case port.Bond != nil:
		return "which is a bond; name an uplink that has a match", nil
	case other >= 0:
		return fmt.Sprintf("which %s uses already; give each its own uplink", uses[other].by),
			j.naming(name, uses[other].document)
	case device.IfInUse(port.IfInUse) == device.Share:
		return "which the node shares; a bond needs all of it", document
	case port.MTU != 0 && port.MTU != mtu:
		return fmt.Sprintf("whose MTU is %d; make it the bond's, %d", port.MTU, mtu), document
	}
	return "", nil
}

// uplinkUses are those of the bridges, pools and networks that have their values.
func (j judge) uplinkUses() (uses []uplinkUse) {
	for _, name := range slices.Sorted(maps.Keys(j.template.Bridges)) {
		if b, filled := fill[site.Bridge](j.template.Bridges[name], j.values); filled {
			uses = append(uses, uplinkUse{b.Uplink, "the bridge " + name, false, j.template.Bridges[name]})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.template.Pools)) {
		if pool, filled := fill[site.Pool](j.template.Pools[name], j.values); filled {
			uses = append(uses, uplinkUse{pool.Uplink, "the pool " + name, false, j.template.Pools[name]})
		}
	}
	for _, n := range j.template.Networks {
		for _, p := range j.pluginsOf(n) {
			uplink, vlan := device.SplitVLANLink(p.Link())
			whole := vlan == 0 && cniconf.LinkKey(p.Type) == cniconf.DeviceKey
			uses = append(uses, uplinkUse{uplink, "the network " + j.values.Fill(n.ID), whole, n.Config})
		}
	}
	return uses
}

// naming keeps the slots whose values name the uplink, or a VLAN on it.
func (j judge) naming(uplink string, document site.Document) site.Document {
	return slices.DeleteFunc(slices.Clone(document), func(piece site.Piece) bool {
		if piece.Slot == nil {
			return true
		}
		named, _ := device.SplitVLANLink(j.values.Fill(piece.Slot.Text))
		return named != uplink
	})
}
