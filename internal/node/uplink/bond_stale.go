package uplink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device"
)

// These find the bonds, their ports and their options that an earlier description has left.

// ourBonds yields each bond that we made, with its uplink. That has no Bond if the description wants none.
func (p planner) ourBonds(yield func(*link, device.Uplink) bool) {
	for _, l := range p.links {
		if u, _ := p.wantedUplink(l.name); l.isOurBond() && !yield(l, u) {
			return
		}
	}
}

// staleBondPorts are those that a bond is no longer to have. Pods move with a bond that is still wanted.
func (p planner) staleBondPorts() (found []leftover) {
	for bond, u := range p.ourBonds {
		for _, port := range p.portsOf(bond) {
			if !p.isHeld(port) || p.staysInBond(u, bond, port) {
				continue
			}
			found = append(found, leftover{
				What: fmt.Sprintf("the port %s of %s", port.name, bond.name), NodeUse: p.bondUse(bond),
				remove: func(context.Context) error { return release(port) },
			})
		}
	}
	return found
}

func (p planner) staysInBond(u device.Uplink, bond, port *link) bool {
	if u.Bond != nil {
		return slices.ContainsFunc(u.Bond.Ports, func(name string) bool {
			return p.heldAs(name) == port && !p.isLeaving(name)
		})
	}
	// It goes with the bond, of which staleBonds tells, unless it is needed otherwise.
	return p.bondUse(bond) != "" || p.isSpare(port) && !slices.ContainsFunc(p.host.Uplinks,
		func(other device.Uplink) bool { return p.heldAs(other.Name) == port && len(other.VLANs) > 0 })
}

// staleBonds are those that no uplink wants. Their VLAN links go with them.
func (p planner) staleBonds() (found []leftover) {
	for bond, u := range p.ourBonds {
		if u.Bond != nil {
			continue
		}
		found = append(found, leftover{
			What: "the bond " + bond.name, NodeUse: p.bondUse(bond),
			ForPods: slices.ContainsFunc(p.lostWith(bond), p.hasPods),
			remove: func(ctx context.Context) error {
				if err := p.releaseAll(bond); err != nil {
					return err
				}
				return bond.delete(ctx)
			},
		})
	}
	return found
}

func (p planner) releaseAll(bond *link) (err error) {
	for _, port := range p.portsOf(bond) {
		err = errors.Join(err, release(port))
	}
	return err
}

// staleBondOptions are changed in place, so that what is built on the bond stays.
func (p planner) staleBondOptions() (found []leftover) {
	for bond, u := range p.ourBonds {
		if u.Bond == nil {
			continue
		}
		old, restart := oldOptions(bond.bond, u.Bond)
		use := p.bondUse(bond)
		// Otherwise connectBond sets it, as a port may refuse it, which is the uplink's own fault.
		if use != "" && u.MTU != 0 && u.MTU != bond.mtu {
			old = append(old, fmt.Sprintf("mtu %d", bond.mtu))
		}
		if len(old) == 0 {
			continue
		}
		found = append(found, leftover{
			What: fmt.Sprintf("the setting %s of %s", strings.Join(old, ", "), bond.name), NodeUse: use,
			ForPods: restart && p.podsHaveVLANsOn(bond),
			remove:  func(context.Context) error { return p.setOptions(bond, u.Bond, restart) },
		})
	}
	return found
}

// oldOptions lists those that differ, by the spec's names, and says whether the bond must go down for them.
func oldOptions(has *netlink.Bond, want *device.Bond) (old []string, restart bool) {
	differs := func(key string, has, want string) bool {
		if has != want {
			old = append(old, key+" "+has)
		}
		return has != want
	}
	restart = differs("mode", has.Mode.String(), want.Mode)
	if !restart && want.Mode == device.LACP {
		restart = differs("lacp_rate", has.LacpRate.String(), want.LACPRate)
		differs("xmit_hash_policy", has.XmitHashPolicy.String(), want.XmitHashPolicy)
	}
	differs("miimon", fmt.Sprint(has.Miimon), fmt.Sprint(want.MIIMon))
	return old, restart
}

// setOptions leaves it to setUp to bring the bond up again, with its MAC and its ports.
func (p planner) setOptions(bond *link, want *device.Bond, restart bool) error {
	if restart {
		if err := errors.Join(p.releaseAll(bond), netlink.LinkSetDown(bond.handle())); err != nil {
			return err
		}
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name = bond.name // With no index, for the reason in setFiltering.
	return netlink.LinkModify(withOptions(attrs, want, restart))
}

// podsHaveVLANsOn finds the one kind of pod that suffers if the bond goes down: a VLAN link goes down with its parent,
// and so loses its routes.
func (p planner) podsHaveVLANsOn(bond *link) bool {
	use := p.pods()
	return use.unsure || slices.ContainsFunc(p.lostWith(bond), func(l *link) bool {
		return l.kind != "bridge" && slices.Contains(use.vlanLowers, l.index)
	})
}

// stalePortVLANs are the stale VLAN links that would keep an interface from joining its bond.
func (p planner) stalePortVLANs() []leftover {
	var nics []*link
	for _, u := range p.host.Uplinks {
		if p.bondOf(u.Name) != "" {
			nics = append(nics, p.choose(u).nic)
		}
	}
	return p.staleVLANLinksOn(func(parent *link) bool { return parent != nil && slices.Contains(nics, parent) })
}
