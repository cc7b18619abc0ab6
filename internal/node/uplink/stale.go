package uplink

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// These find the ports, interfaces and VLAN links that an earlier description has left.

// stalePorts are links of ours that are in a bridge of ours, where the description does not have them.
func (p planner) stalePorts() (found []leftover) {
	for _, port := range p.links {
		bridge := p.at(port.master)
		if bridge == nil || bridge.isOurBond() || !p.isOurs(bridge.name) || !p.isOurPort(port, bridge) {
			continue
		}
		u, b, wanted := p.wantedBridge(bridge.name)
		if wanted && p.isLinkOf(u, b.VLAN, port) {
			continue
		}
		effect := ""
		if len(p.podPorts(bridge)) > 0 {
			effect = "; the pods on the bridge keep their addresses, and leave that network"
		}
		found = append(found, leftover{
			effect:  effect,
			What:    fmt.Sprintf("the port %s of %s", port.name, bridge.name),
			NodeUse: p.nodeUse(bridge),
			// A bridge that is still wanted takes its pods along, as it cannot be on both networks.
			ForPods: !wanted && p.isSpare(port) && p.hasPods(bridge),
			remove:  func(context.Context) error { return netlink.LinkSetNoMaster(port.handle()) },
		})
	}
	return found
}

func (p planner) isOurPort(port, bridge *link) bool {
	r := p.ledger.Bridges[bridge.name]
	return port.made || p.isHeld(port) || r != nil && r.Port == port.index
}

func (p planner) wantedBridge(name string) (device.Uplink, device.Bridge, bool) {
	for _, u := range p.host.Uplinks {
		if i := slices.IndexFunc(u.Bridges, func(b device.Bridge) bool { return b.Name == name }); i >= 0 {
			return u, u.Bridges[i], true
		}
	}
	return device.Uplink{}, device.Bridge{}, false
}

func (p planner) wantedUplink(name string) (device.Uplink, bool) {
	if i := slices.IndexFunc(p.host.Uplinks, func(u device.Uplink) bool { return u.Name == name }); i >= 0 {
		return p.host.Uplinks[i], true
	}
	return device.Uplink{}, false
}

// isLinkOf reports whether l is the uplink's link for a VLAN, or for VLAN 0 its interface.
func (p planner) isLinkOf(u device.Uplink, vlan int, l *link) bool {
	nic := p.heldAs(u.Name)
	if vlan == 0 {
		return l == nic && !p.isLeaving(u.Name)
	}
	return nic != nil && !p.isDisplaced(u.Name) && l.lower == nic.index && l.vlan == vlan
}

// isSpare reports whether neither the description nor the node has another use for a bridge's port.
func (p planner) isSpare(port *link) bool {
	for _, u := range p.host.Uplinks {
		// Its interface may be one that it is yet to take.
		nics := append(p.matches(u), p.heldAs(u.Name))
		if slices.Contains(nics, p.at(port.lower)) && slices.Contains(u.VLANs, port.vlan) {
			return false
		}
		if slices.Contains(nics, port) && (p.heldAs(u.Name) != port || p.isLeaving(u.Name) || p.isUsedUntagged(u)) {
			return false
		}
	}
	for name, r := range p.records {
		if p.heldAs(name) == port && r.Taken != nil &&
			(p.isProtected(port) || p.checkInUse(r.Taken.uplink(name), port, true) != problem{}) {
			return false
		}
	}
	return true
}

func (p planner) isUsedUntagged(u device.Uplink) bool {
	return p.bondOf(u.Name) != "" ||
		slices.ContainsFunc(u.Bridges, func(b device.Bridge) bool { return b.VLAN == 0 }) ||
		slices.ContainsFunc(p.plugins, func(plugin cniconf.Plugin) bool { return plugin.Link() == u.Name })
}

// heldAs is the interface that was taken for an uplink, whatever the description says of that uplink.
func (p planner) heldAs(name string) *link {
	if taken := p.records[name].Taken; taken != nil {
		return p.heldLink(taken.uplink(name))
	}
	u, _ := p.wantedUplink(name)
	u.Name = name
	return p.heldLink(u)
}

func (p planner) isHeld(l *link) bool {
	return slices.ContainsFunc(l.identities.Names, func(name string) bool { return p.heldAs(name) == l })
}

// isDisplaced reports whether the uplink has gone, or has a new match that its interface does not fit.
func (p planner) isDisplaced(name string) bool {
	r, nic := p.records[name], p.heldAs(name)
	if nic == nil || r.Taken == nil {
		return false
	}
	u, wanted := p.wantedUplink(name)
	own := nic.identities
	if !r.Named {
		own.Names = slices.DeleteFunc(slices.Clone(own.Names), func(n string) bool { return n == name })
	}
	return !wanted || !reflect.DeepEqual(u.Match, r.Taken.Match) && !u.Match.Selects(own)
}

// isLeaving reports whether the uplink must give its interface back, if only to ask for it on other terms.
func (p planner) isLeaving(name string) bool {
	taken := p.records[name].Taken
	if taken == nil || p.heldAs(name) == nil {
		return false
	}
	u, _ := p.wantedUplink(name)
	shared := taken.IfInUse == device.Share
	return p.isDisplaced(name) || shared != (u.IfInUse == device.Share) ||
		taken.IfInUse == device.Take && u.IfInUse != device.Take
}

// staleInterfaces are those that their uplinks are leaving. Pods' macvlans, on one or on its VLAN links, outlast that.
func (p planner) staleInterfaces() (found []leftover) {
	for _, name := range slices.Sorted(maps.Keys(p.records)) {
		if !p.isLeaving(name) {
			continue
		}
		nic, before := p.heldAs(name), p.records[name]
		// An earlier stage has kept it in its bridge or bond, and says why.
		if master := p.at(nic.master); master != nil && p.isOurs(master.name) {
			continue
		}
		found = append(found, leftover{
			What: fmt.Sprintf("the uplink %s from %s", name, nic.name),
			remove: func(ctx context.Context) error {
				var err error
				// Left up, it would give the node an address from any router on the site's network.
				if before.Down && !before.Managed && p.isIdle(nic) {
					err = netlink.LinkSetDown(nic.handle())
				}
				if err := giveBack(ctx, p, before.Taken.uplink(name), nic, err); err != nil {
					return err
				}
				return p.save(name, record{})
			},
		})
	}
	return found
}

// isIdle reports whether neither the node nor a pod uses the interface, or anything that is built on it.
func (p planner) isIdle(nic *link) bool {
	return !nic.managed && !slices.ContainsFunc(p.lostWith(nic), func(l *link) bool {
		return l != nic && !p.isOurs(l.name) || len(l.addresses) > 0 || p.configuredUse(l) != "" || p.hasPods(l)
	})
}

// staleVLANLinks are those that we made and no uplink wants.
func (p planner) staleVLANLinks() []leftover {
	return p.staleVLANLinksOn(func(*link) bool { return true })
}

func (p planner) staleVLANLinksOn(isMeant func(parent *link) bool) (found []leftover) {
	for _, l := range p.links {
		wants := func(u device.Uplink) bool { return slices.Contains(u.VLANs, l.vlan) && p.isLinkOf(u, l.vlan, l) }
		if !l.made || l.kind != "vlan" || !isMeant(p.at(l.lower)) || slices.ContainsFunc(p.host.Uplinks, wants) {
			continue
		}
		// stalePorts has kept it, and says why.
		if bridge := p.at(l.master); bridge != nil && p.isOurs(bridge.name) {
			continue
		}
		found = append(found, leftover{
			What: "the VLAN link " + l.name, NodeUse: p.nodeUse(l), ForPods: p.podsBuildOn(l), remove: l.delete,
		})
	}
	return found
}

// nodeUse says how the node itself has come to use a link of ours, or "". Changing that link could cut it off.
func (p planner) nodeUse(ours *link) string {
	for _, l := range p.lostWith(ours) {
		if l.index == ours.master && !p.isOurs(l.name) {
			return fmt.Sprintf("%s is a port of %s", ours.name, l.name)
		}
		if l.lower == ours.index && !l.made {
			return fmt.Sprintf("%s carries the interface %s", ours.name, l.name)
		}
		if use := p.directUse(l); use != "" {
			return use
		}
	}
	return ""
}

// directUse is the part of nodeUse that leaves out what is built on the link.
func (p planner) directUse(l *link) string {
	if use := p.configuredUse(l); use != "" {
		return l.name + " " + use
	}
	for _, address := range l.addresses {
		if !p.isGateway(l, address) {
			return fmt.Sprintf("%s has the node's address %s", l.name, address)
		}
	}
	return ""
}

// configuredUse is the part of directUse that does not go by addresses.
func (p planner) configuredUse(l *link) string {
	switch {
	case p.isProtected(l):
		return "is protected"
	case len(l.defaultRoutes) > 0:
		return "has the node's default route"
	case l.networkFile != "":
		return "is configured by systemd-networkd"
	}
	for _, pr := range p.profiles {
		// NetworkManager makes up a profile under /run for any link that it finds set up.
		if pr["connection.interface-name"] == l.name && pr.saved() {
			return fmt.Sprintf("has the NetworkManager profile %q", pr["connection.id"])
		}
	}
	return ""
}
