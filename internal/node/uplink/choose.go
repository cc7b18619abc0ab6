package uplink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vishvananda/netlink/nl"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/fault"
)

// problem is what is wrong, and its cure. The zero value is none.
type problem struct {
	kind          fault.Kind
	message, cure string
}

// choice is what should become of one uplink.
type choice struct {
	// nic is the interface to use, or nil.
	nic *link
	// held is the interface that we have used so far, or nil.
	held *link
	// inPod is true if host-device has the interface.
	inPod bool
	// problem can be set beside nic, for an uplink that works only until the next boot.
	problem problem
}

// planner is the description, the records and the node. What it finds or chooses, it leaves to others to change.
type planner struct {
	*node
	host device.Host
	// plugins are those of all the networks.
	plugins []cniconf.Plugin
	runDir  string
	records map[string]record
	ledger  *ledger
	pods    func() podUse
	// tags has each bridge port's VLANs.
	tags func() (map[int32][]*nl.BridgeVlanInfo, error)
}

func (p planner) choose(u device.Uplink) choice {
	c := choice{held: p.heldLink(u)}
	// One that is in a pod has the uplink's name with it, so no other can be taken.
	if r := p.records[u.Name]; c.held == nil &&
		(r.isInPod() || r.Held && slices.Contains(u.MovedToPods, u.Name) && r.isPluggedIn()) {
		return choice{inPod: true}
	}
	if u.Bond != nil {
		if c.nic = c.held; c.held == nil && p.named(u.Name) != nil {
			c.problem = nameTaken(p.named(u.Name), u.Name)
		}
		return c
	}
	nic, mismatch := p.match(u)
	if c.held != nil {
		// A second match that comes late must not take the network from running pods.
		if nic = c.held; len(p.matches(u)) > 1 {
			c.problem = problem{
				fault.UplinkAmbiguous.When(false),
				fmt.Sprintf("%s; it stays on %s only until the next boot", mismatch.message, nic.name), mismatch.cure,
			}
		}
	} else if nic == nil {
		return choice{problem: mismatch}
	}
	if inUse := p.checkInUse(u, nic, c.held != nil); inUse != (problem{}) {
		c.problem = inUse
		return c
	}
	c.nic = nic
	return c
}

func (p planner) heldLink(u device.Uplink) *link {
	if u.Bond != nil {
		return p.ourBond(u.Name)
	}
	l := p.named(u.Name)
	if l == nil || !p.records[u.Name].Held || l.name == u.Name && !u.Match.Selects(l.identities) {
		return nil
	}
	return l
}

func (p planner) matches(u device.Uplink) []*link {
	return slices.DeleteFunc(slices.Clone(p.links), func(l *link) bool {
		return l.renaming || l.isVF || p.isOurs(l.name) || p.isProtected(l) || !u.Match.Selects(l.identities)
	})
}

// match returns the one interface that is this uplink's alone, or why there is none.
func (p planner) match(u device.Uplink) (*link, problem) {
	ambiguous := fault.UplinkAmbiguous.When(true)
	narrow := "narrow uplinks." + u.Name + ".match, or list the wrong interface under [protected]"
	matches := p.matches(u)
	if len(matches) == 0 {
		if l := p.find(func(l *link) bool { return p.isProtected(l) && u.Match.Selects(l.identities) }); l != nil {
			return nil, problem{
				fault.UplinkNoMatch, fmt.Sprintf("no interface matches but %s, which is protected", l.name),
				"plug the interface in, or correct the spec",
			}
		}
		message := "no interface matches"
		if l := p.find(func(l *link) bool { return l.isVF && u.Match.Selects(l.identities) }); l != nil {
			message += fmt.Sprintf(" but %s, which is an SR-IOV virtual function", l.name)
		}
		return nil, problem{
			fault.UplinkNoMatch, message,
			fmt.Sprintf("plug it in, or add it to uplinks.%s.match; this device has %s", u.Name, p.inventory()),
		}
	}
	if len(matches) > 1 {
		var names []string
		for _, l := range matches {
			names = append(names, l.name)
		}
		return nil, problem{
			ambiguous, fmt.Sprintf("%d interfaces match: %s", len(names), strings.Join(names, ", ")), narrow,
		}
	}
	nic := matches[0]
	if other := p.named(u.Name); other != nil && other != nic {
		return nil, nameTaken(other, u.Name)
	}
	for _, other := range p.host.Uplinks {
		if held := p.heldLink(other); other.Name != u.Name &&
			(held == nic || held == nil && slices.Equal(p.matches(other), matches)) {
			return nil, problem{
				ambiguous, fmt.Sprintf("%s matches the uplink %s too", nic.name, other.Name),
				"give each uplink an interface of its own",
			}
		}
	}
	return nic, problem{}
}

func nameTaken(other *link, name string) problem {
	return problem{
		fault.UplinkAmbiguous.When(true),
		fmt.Sprintf("another interface, %s, already has the name %s", other.name, name),
		"give the uplink another name",
	}
}

func (p planner) inventory() string {
	var found []string
	for _, l := range p.links {
		if ids := l.identities; l.isPort() && l.kind != "veth" && !l.isVF {
			found = append(found,
				fmt.Sprintf("%s (%s)", l.name, strings.Join(slices.Concat(ids.MACs, ids.Paths, ids.Drivers), " ")))
		}
	}
	if len(found) == 0 {
		return "no physical interface"
	}
	return strings.Join(found, ", ")
}

// checkInUse says why the interface must be left to the node.
func (p planner) checkInUse(u device.Uplink, nic *link, held bool) problem {
	if master := p.find(func(l *link) bool { return l.index == nic.master }); master != nil && !p.isOurs(master.name) {
		return problem{
			fault.UplinkInUse, fmt.Sprintf("%s is a port of %s", nic.name, master.name),
			"match another interface, or the bond or bridge itself with if_in_use = \"share\"",
		}
	}
	if upper := p.find(func(l *link) bool { return l.lower == nic.index && p.isProtected(l) }); upper != nil &&
		u.IfInUse != device.Share {
		return problem{
			fault.UplinkInUse, fmt.Sprintf("%s carries %s, which is protected", nic.name, upper.name),
			"match another interface, or set if_in_use = \"share\"",
		}
	}
	if u.IfInUse == device.Share || u.IfInUse == device.Take {
		return problem{}
	}
	if p.managerErr != nil {
		if held {
			return problem{}
		}
		return problem{
			fault.UplinkInUse, fmt.Sprintf("cannot tell whether NetworkManager claims %s: %v", nic.name, p.managerErr),
			"start NetworkManager",
		}
	}
	explicit := fmt.Sprintf(`set uplinks.%s.if_in_use to "share" or "take"`, u.Name)
	if use := p.use(nic); use != "" {
		return problem{fault.UplinkInUse, nic.name + " " + use, "free it, match another interface, or " + explicit}
	}
	// Only a link that NetworkManager manages and has no profile for is sure to get no address.
	mayGetAddress := !nic.managed ||
		slices.ContainsFunc(p.profiles, func(pr profile) bool { return pr.automatic() && pr.appliesTo(nic) })
	if !held && mayGetAddress && p.find(func(l *link) bool { return l != nic && p.isManagementLink(l) }) == nil {
		return problem{
			fault.UplinkInUse,
			nic.name + " may be the way to this node, since no other interface is known to be",
			"list the interface that has the default route under [protected], or give it a saved profile, or " +
				explicit,
		}
	}
	return problem{}
}

// use says how the node uses an interface, or means to. An automatic profile's idle lease does not count.
func (p planner) use(nic *link) string {
	for _, pr := range p.profiles {
		if !pr.automatic() && pr.appliesTo(nic) && !p.isOurs(pr["connection.interface-name"]) &&
			!p.isActiveElsewhere(pr, nic) {
			return fmt.Sprintf("is claimed by the NetworkManager profile %q", pr["connection.id"])
		}
	}
	if nic.networkFile != "" {
		return "is claimed by systemd-networkd's " + nic.networkFile
	}
	if upper := p.find(func(l *link) bool { return l.lower == nic.index && !p.isOurs(l.name) }); upper != nil {
		return "carries the interface " + upper.name
	}
	if len(nic.addresses) > 0 && (nic.hasSockets || !p.runsAutomaticProfile(nic)) {
		return fmt.Sprintf("carries the node's address %s", nic.addresses[0])
	}
	return ""
}

// isActiveElsewhere reports whether a profile that applies to one link at a time is active on another.
func (p planner) isActiveElsewhere(pr profile, nic *link) bool {
	single := strings.HasPrefix(pr["connection.multi-connect"], "0") ||
		strings.HasPrefix(pr["connection.multi-connect"], "1")
	return single && pr["connection.type"] == "802-3-ethernet" &&
		p.find(func(l *link) bool { return l != nic && l.profile == pr["connection.uuid"] }) != nil
}

func (p planner) runsAutomaticProfile(l *link) bool {
	return slices.ContainsFunc(p.profiles, func(pr profile) bool {
		return pr.automatic() && pr["connection.uuid"] == l.profile
	})
}

// isManagementLink reports whether the link is configured as the way to the node,
// and works. A modem or a tunnel may be only a fallback, so the spec must name it.
func (p planner) isManagementLink(l *link) bool {
	return len(l.defaultRoutes) > 0 && l.carrier && (p.isProtected(l) || l.wired && !p.runsAutomaticProfile(l))
}

func (p planner) isProtected(l *link) bool { return p.host.Protected.Selects(l.identities) }

// isOurs reports whether the name is that of a bridge, bond or VLAN link that we make or join, or once did.
func (p planner) isOurs(name string) bool {
	if l := p.named(name); l != nil && l.made {
		return true
	}
	if p.ledger != nil && p.ledger.Bridges[name] != nil && p.ledger.Bridges[name].Port != 0 {
		return true
	}
	parent, vlan := device.SplitVLANLink(name)
	return slices.ContainsFunc(p.host.Uplinks, func(u device.Uplink) bool {
		return u.Name == parent && slices.Contains(u.VLANs, vlan) ||
			slices.ContainsFunc(u.Bridges, func(b device.Bridge) bool { return b.Name == name })
	})
}
