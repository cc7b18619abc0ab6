package uplink

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/fault"
)

// lacpDefaulted is the bit of a port's LACP state which says that it has heard from no partner.
const lacpDefaulted = 0x40

// bondProblems tell of the bond's ports too, as a port's fault is only as bad as the others are.
func (p planner) bondProblems(ctx context.Context, u device.Uplink) (found []problem) {
	c := p.choose(u)
	switch {
	case c.inPod:
		return nil
	case c.problem != (problem{}):
		return []problem{c.problem}
	}
	if incomplete := p.checkSetup(ctx, u, c); incomplete != (problem{}) {
		if found = append(found, incomplete); c.held == nil {
			return found
		}
	}
	var working []*link
	var failed []problem
	for _, name := range u.Bond.Ports {
		nic, why := p.checkPort(name, c.held)
		named := problem{why.kind, "port " + name + ": " + why.message, why.cure}
		if nic == nil {
			failed = append(failed, named)
			continue
		}
		if working = append(working, nic); why != (problem{}) {
			found = append(found, named)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(u.Bond.Waiting)) {
		failed = append(failed, problem{
			message: "port " + name + ": it waits for a value for " + strings.Join(u.Bond.Waiting[name], ", "),
			cure:    "give the value in the site's row or its site file",
		})
	}
	for _, why := range failed {
		if why.kind = fault.BondPortDown.When(len(working) == 0); len(working) == 0 {
			why.message += "; the bond has no port that works"
		}
		found = append(found, why)
	}
	if c.held.bond.Mode == netlink.BOND_MODE_802_3AD {
		found = append(found, checkLACP(working)...)
	}
	return found
}

// checkPort returns the port's interface if it works, and any problem that it has.
func (p planner) checkPort(name string, bond *link) (*link, problem) {
	u, wanted := p.wantedUplink(name)
	if !wanted {
		return nil, problem{message: "there is no such uplink", cure: "correct the bond's ports"}
	}
	c := p.choose(u)
	switch nic, failure := c.nic, p.records[name].Failure; {
	case c.inPod:
		return nil, problem{message: "an earlier pod has its interface", cure: "delete that pod"}
	// The node's use of the bond has kept it there.
	case nic == nil && c.held != nil && c.held.master == bond.index && c.held.carrier && p.bondUse(bond) != "":
		return c.held, problem{fault.LinkKept.When(true), c.problem.message + ", but stays in the bond, as " +
			p.bondUse(bond), "run systemctl reboot"}
	case nic == nil:
		return nil, c.problem
	case nic.master != bond.index && failure != "":
		return nil, problem{message: failure, cure: failureCure}
	case nic.master != bond.index || !nic.up || nic.bondPort == nil:
		return nil, problem{message: nic.name + " is not set up yet", cure: refreshCure}
	case !nic.carrier:
		return nil, noCarrier(nic)
	case nic.bondPort.MiiStatus != netlink.BondLinkUp:
		return nil, problem{
			message: nic.name + " has a carrier, but the bond counts it as down",
			cure:    "if that lasts, see that ethtool shows its speed and duplex, which 802.3ad needs",
		}
	}
	return c.nic, c.problem
}

// checkLACP only warns, since the kernel then uses one port or one group of them, which a switch may well let pass.
func checkLACP(working []*link) (found []problem) {
	var silent, answered []string
	aggregators := map[uint16]bool{}
	for _, nic := range working {
		if nic.bondPort.AdActorOperPortState&lacpDefaulted != 0 {
			silent = append(silent, nic.name)
		} else {
			answered, aggregators[nic.bondPort.AggregatorId] = append(answered, nic.name), true
		}
	}
	if len(silent) > 0 {
		found = append(found, problem{
			fault.BondNotAggregated, "the switch does not answer LACP on " + strings.Join(silent, ", "),
			`put the switch's ports into one LACP group, or set the bond's mode to "active-backup"`,
		})
	}
	if len(aggregators) > 1 {
		found = append(found, problem{
			fault.BondNotAggregated,
			strings.Join(answered, ", ") + " are in different aggregators, of which only one carries traffic",
			"plug them into one LACP group of one switch or stack, at one speed",
		})
	}
	return found
}
