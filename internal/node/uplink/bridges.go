package uplink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
)

// These follow the bridges, both the uplinks' and those that the bridge plugin makes.

// untagged is the VLAN of a port that has been given no other.
const untagged = 1

// track notes what the description will make of each bridge, and what is there before it does.
func (p planner) track() {
	for _, u := range p.host.Uplinks {
		for _, b := range u.Bridges {
			r := p.recordOf(b.Name)
			r.Zone, r.Sized = cmp.Or(r.Zone, b.Zone), r.Sized || b.MTU != 0
			for _, vlans := range b.Trunk {
				if !slices.Contains(r.Tags, vlans) {
					r.Tags = append(r.Tags, vlans)
				}
			}
			if l := p.named(b.Name); len(b.Trunk) > 0 && (l == nil || !l.filtersVLANs) {
				r.Filtered = true
			}
		}
	}
	for _, plugin := range p.plugins {
		if isBridgePlugin(plugin) {
			p.recordOf(plugin.Bridge)
		}
	}
	for name, r := range p.ledger.Bridges {
		var settings []string
		for _, plugin := range p.pluginsOn(name) {
			settings = append(settings, fmt.Sprint(plugin.MTU, plugin.PromiscMode, plugin.FiltersVLANs()))
			r.Filtered = r.Filtered || plugin.FiltersVLANs() && !r.Found
		}
		slices.Sort(settings)
		now := fmt.Sprint(slices.Compact(settings))
		r.Outdated = p.named(name) != nil && (r.Outdated || r.Settings != "" && r.Settings != now)
		r.Settings, r.Sized = now, r.Sized || r.Outdated && !r.Found
		p.trackGateways(name, r)
	}
}

func (p planner) recordOf(name string) *bridgeRecord {
	if p.ledger.Bridges[name] == nil {
		l := p.named(name)
		p.ledger.Bridges[name] = &bridgeRecord{Found: l != nil && !l.made}
	}
	return p.ledger.Bridges[name]
}

// isBridgePlugin leaves out the plugin's default bridge, which the primary network may use too.
func isBridgePlugin(plugin cniconf.Plugin) bool {
	return cniconf.LinkKey(plugin.Type) == cniconf.BridgeKey && plugin.Bridge != "" &&
		plugin.Bridge != cniconf.DefaultBridge
}

func (p planner) pluginsOn(bridge string) []cniconf.Plugin {
	return slices.DeleteFunc(slices.Clone(p.plugins), func(plugin cniconf.Plugin) bool {
		return !isBridgePlugin(plugin) || plugin.Bridge != bridge
	})
}

// knownBridges yields the bridges that exist and have a record, by name.
func (p planner) knownBridges(yield func(*link, *bridgeRecord) bool) {
	for _, name := range slices.Sorted(maps.Keys(p.ledger.Bridges)) {
		if l := p.named(name); l != nil && l.kind == "bridge" && !yield(l, p.ledger.Bridges[name]) {
			return
		}
	}
}

func (p planner) wantsFiltering(bridge string) bool {
	_, b, _ := p.wantedBridge(bridge)
	return len(b.Trunk) > 0 || slices.ContainsFunc(p.pluginsOn(bridge), cniconf.Plugin.FiltersVLANs)
}

// startFiltering cannot wait for the earlier pods to go: the plugin would put new ones on a VLAN that nothing enforces.
func (p planner) startFiltering() error {
	var errs []error
	for bridge, r := range p.knownBridges {
		if r.Outdated && r.Filtered && !bridge.filtersVLANs && p.wantsFiltering(bridge.name) {
			errs = append(errs, setFiltering(bridge.name, true))
		}
	}
	return errors.Join(errs...)
}

// oldTags are the VLANs that we have given the bridge's port, and that it still has though no network asks for them.
func (p planner) oldTags(bridge *link, r *bridgeRecord) (port *link, vlans []int) {
	_, b, _ := p.wantedBridge(bridge.name)
	if port = p.at(r.Port); port == nil || port.master != bridge.index {
		return nil, nil
	}
	for _, had := range r.Tags {
		if slices.Contains(b.Trunk, had) {
			continue
		}
		for vlan := max(had.First, untagged+1); vlan <= had.Last; vlan++ {
			covers := func(want device.VLANRange) bool { return want.First <= vlan && vlan <= want.Last }
			if !slices.ContainsFunc(b.Trunk, covers) && p.carries(port, vlan) {
				vlans = append(vlans, vlan)
			}
		}
	}
	slices.Sort(vlans)
	return port, slices.Compact(vlans)
}

// staleTags has up to two leftovers for a port: the VLANs that pods are in, and the others.
func (p planner) staleTags() (found []leftover) {
	for bridge, r := range p.knownBridges {
		port, old := p.oldTags(bridge, r)
		byUse := map[bool][]int{}
		for _, vlan := range old {
			inUse := p.pods().unsure ||
				slices.ContainsFunc(p.podPorts(bridge), func(l *link) bool { return p.carries(l, vlan) })
			byUse[inUse] = append(byUse[inUse], vlan)
		}
		for _, inUse := range []bool{false, true} {
			vlans := byUse[inUse]
			if len(vlans) == 0 {
				continue
			}
			what := fmt.Sprintf("VLAN %d", vlans[0])
			if len(vlans) > 1 {
				what = fmt.Sprintf("a set of %d VLANs from %d to %d", len(vlans), vlans[0], vlans[len(vlans)-1])
			}
			l := leftover{What: fmt.Sprintf("%s on the port %s of %s", what, port.name, bridge.name), ForPods: inUse}
			// The node may have a VLAN link of its own on the bridge.
			if upper := p.find(func(l *link) bool {
				return l.lower == bridge.index && slices.Contains(vlans, l.vlan)
			}); upper != nil {
				l.NodeUse = fmt.Sprintf("%s carries the interface %s", bridge.name, upper.name)
			}
			l.remove = func(context.Context) (err error) {
				for _, vlan := range vlans {
					err = errors.Join(err,
						netlink.BridgeVlanDel(port.handle(), uint16(vlan), false, false, false, true))
				}
				return err
			}
			found = append(found, l)
		}
	}
	return found
}

// staleFiltering waits until no port is in a VLAN, as ending it would join the VLANs.
func (p planner) staleFiltering() (found []leftover) {
	for bridge, r := range p.knownBridges {
		if !r.Filtered || !bridge.filtersVLANs || p.wantsFiltering(bridge.name) {
			continue
		}
		tags, err := p.tags()
		if err != nil || p.pods().unsure || slices.ContainsFunc(p.portsOf(bridge), func(port *link) bool {
			return slices.ContainsFunc(tags[int32(port.index)], func(tag *nl.BridgeVlanInfo) bool {
				return tag.Vid != untagged
			})
		}) {
			continue
		}
		found = append(found, leftover{
			What:   "VLAN filtering from " + bridge.name,
			remove: func(context.Context) error { return setFiltering(bridge.name, false) },
		})
	}
	return found
}

// staleBridges are the empty ones that nothing wants, or that the plugin would make otherwise.
func (p planner) staleBridges() (found []leftover) {
	for bridge, r := range p.knownBridges {
		_, _, joined := p.wantedBridge(bridge.name)
		current := len(p.pluginsOn(bridge.name)) > 0 && !r.Outdated && !bridge.made
		if joined || current || r.Found || p.nodeUse(bridge) != "" {
			continue
		}
		gatewayLinks := p.gatewayLinks(bridge, r)
		if len(p.portsOf(bridge)) > len(gatewayLinks) || p.podsBuildOn(bridge) ||
			slices.ContainsFunc(gatewayLinks, func(l *link) bool { return p.nodeUse(l) != "" }) {
			continue
		}
		found = append(found, leftover{
			What: "the bridge " + bridge.name,
			remove: func(ctx context.Context) (err error) {
				for _, l := range append(gatewayLinks, bridge) {
					err = errors.Join(err, l.delete(ctx))
				}
				return err
			},
		})
	}
	return found
}

// resizeBridges does what the kernel does until a bridge's MTU is first set: it follows the smallest port.
func (p planner) resizeBridges() error {
	var errs []error
	for bridge, r := range p.knownBridges {
		if _, b, _ := p.wantedBridge(bridge.name); !r.Sized || b.MTU != 0 {
			continue
		}
		mtu := site.EthernetMTU
		if ports := p.portsOf(bridge); len(ports) > 0 {
			mtu = slices.MinFunc(ports, func(a, b *link) int { return a.mtu - b.mtu }).mtu
		}
		errs = append(errs, setMTU(bridge.index, bridge.name, bridge.mtu, mtu))
	}
	return errors.Join(errs...)
}

// zonedBridges are those that the firewall must let through: the description's, and any that pods have kept joined.
func (p planner) zonedBridges() (bridges []device.Bridge) {
	for _, u := range p.host.Uplinks {
		bridges = append(bridges, u.Bridges...)
	}
	for bridge, r := range p.knownBridges {
		if _, _, wanted := p.wantedBridge(bridge.name); !wanted && r.Zone != "" {
			bridges = append(bridges, device.Bridge{Name: bridge.name, Zone: r.Zone})
		}
	}
	return bridges
}

// forget drops the records, and the zones, of what has gone.
func (r *run) forget(ctx context.Context) error {
	var errs []error
	for name, record := range r.ledger.Bridges {
		_, b, joined := r.wantedBridge(name)
		bridge, port := r.named(name), r.at(record.Port)
		if bridge == nil || port == nil || port.master != bridge.index {
			record.Port, record.Tags = 0, b.Trunk
		} else if _, old := r.oldTags(bridge, record); len(old) == 0 {
			record.Tags = b.Trunk
		}
		if record.Zone != b.Zone && (joined || record.Port == 0) {
			if err := unbindZone(ctx, name, record.Zone); err != nil {
				errs = append(errs, fmt.Errorf("take %s out of its zone: %w", name, err))
				continue
			}
			record.Zone = b.Zone
		}
		record.Gateways = slices.DeleteFunc(record.Gateways, func(g *gateway) bool { return r.isGone(name, g) })
		if bridge == nil {
			*record = bridgeRecord{Settings: record.Settings, Gateways: record.Gateways}
		}
		unused := !joined && record.Port == 0 && len(r.pluginsOn(name)) == 0 && len(record.Gateways) == 0
		if unused && (bridge == nil || record.Found && (!record.Filtered || !bridge.filtersVLANs)) {
			delete(r.ledger.Bridges, name)
		}
	}
	for name, before := range r.records {
		_, wanted := r.wantedUplink(name)
		if !wanted && r.heldAs(name) == nil && r.ourBond(name) == nil && !before.isInPod() {
			errs = append(errs, r.save(name, record{}))
		}
	}
	return errors.Join(errs...)
}
