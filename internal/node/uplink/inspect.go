package uplink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

const (
	refreshCure = "run systemctl start netlayer-uplinks-refresh.service, and read its journal"
	failureCure = "correct the spec, or the device's own configuration"
)

// Faults compares the machine with the image's uplinks, and changes nothing.
// On a device, runDir is device.RunDir.
func Faults(ctx context.Context, described device.Host, runDir string) (faults []fault.Fault) {
	// The planner reports a ledger that cannot be read.
	l, _ := readLedger(runDir)
	if len(described.Uplinks) > 0 {
		faults = uplinkFaults(ctx, described, runDir)
	}
	for _, kept := range l.Kept {
		faults = append(faults, kept.fault())
	}
	return faults
}

// Interfaces gives the kernel's name of the interface that each of the layer's uplinks holds now. It changes nothing.
func Interfaces(layer *host.Layer, runDir string) (map[string]string, error) {
	records, err := readRecords(runDir)
	if err != nil {
		return nil, err
	}
	links, err := readLinks()
	if err != nil {
		return nil, err
	}
	p, held := planner{node: &node{links: links}, host: layer.Host, records: records}, map[string]string{}
	for _, u := range layer.Uplinks {
		if nic := p.heldAs(u.Name); nic != nil {
			held[u.Name] = nic.name
		}
	}
	return held, nil
}

func uplinkFaults(ctx context.Context, described device.Host, runDir string) (faults []fault.Fault) {
	p, err := newPlanner(ctx, &host.Layer{Description: &device.Description{Host: described}}, runDir)
	if err != nil {
		return []fault.Fault{fault.UplinkUnknown.New("cannot look at the uplinks: "+err.Error(), refreshCure)}
	}
	for _, u := range described.Uplinks {
		for _, found := range p.problems(ctx, u) {
			message := fmt.Sprintf("uplink %s: %s", u.Name, found.message)
			if found.kind.IsError() && len(u.Networks) > 0 {
				message += fmt.Sprintf("; pods on %s may not reach beyond the node", strings.Join(u.Networks, ", "))
			}
			f := found.kind.New(message, found.cure)
			if len(u.Networks) == 1 {
				f = f.On(u.Networks[0])
			}
			faults = append(faults, f)
		}
	}
	return faults
}

// problems leaves a port's to its bond.
func (p planner) problems(ctx context.Context, u device.Uplink) []problem {
	if u.Bond != nil {
		return p.bondProblems(ctx, u)
	} else if p.bondOf(u.Name) != "" {
		return nil
	}
	c := p.choose(u)
	found := c.problem
	if c.nic != nil {
		found = cmp.Or(p.checkSetup(ctx, u, c), noCarrier(c.nic), found)
	}
	if found == (problem{}) {
		return nil
	}
	return []problem{found}
}

func noCarrier(nic *link) problem {
	if nic.carrier {
		return problem{}
	}
	return problem{fault.UplinkNoCarrier, nic.name + " has no carrier", "check its cable and the switch's port"}
}

// checkSetup says what a bond, or an uplink that has its interface, still lacks.
func (p planner) checkSetup(ctx context.Context, u device.Uplink, c choice) problem {
	if failure := p.records[u.Name].Failure; failure != "" {
		return problem{fault.UplinkIncomplete, failure, failureCure}
	}
	if c.nic == nil {
		return problem{fault.UplinkIncomplete, "the bond is not made yet", refreshCure}
	}
	if c.held == nil || !c.nic.up {
		return problem{fault.UplinkIncomplete, c.nic.name + " is not set up yet", refreshCure}
	}
	for _, vlan := range u.VLANs {
		if name := device.VLANLink(u.Name, vlan); p.named(name) == nil && !slices.Contains(u.MovedToPods, name) {
			return problem{fault.UplinkIncomplete, name + " is missing", refreshCure}
		}
	}
	for _, b := range u.Bridges {
		bridge, port := p.named(b.Name), p.named(device.VLANLink(u.Name, b.VLAN))
		if bridge == nil || port == nil || port.master != bridge.index || !bridge.up || !port.up {
			return problem{
				fault.UplinkIncomplete, fmt.Sprintf("the bridge %s is down or is not joined to %s", b.Name, c.nic.name),
				refreshCure,
			}
		}
		if zone, err := zoneOf(ctx, b.Name); err == nil && zone == "" {
			return problem{
				fault.UplinkIncomplete,
				fmt.Sprintf("the bridge %s is in no zone, so firewalld may reject its traffic", b.Name), refreshCure,
			}
		}
	}
	return problem{}
}
