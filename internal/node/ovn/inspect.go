package ovn

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/node/fault"
)

// Faults compares the wanted mappings with the database at socket, and changes nothing.
func Faults(ctx context.Context, socket string, wanted map[string]string) []fault.Fault {
	if len(wanted) == 0 {
		return nil
	}
	now, err := readOnce(ctx, socket)
	if err != nil {
		return []fault.Fault{{
			Kind: "ovs-unreachable", Severity: fault.Error, Transient: true,
			Message: fmt.Sprintf("Open vSwitch does not answer, so no bridge mapping is applied: %v", err),
			Cure:    "start Open vSwitch; the mappings follow within a minute",
		}}
	}
	var faults []fault.Fault
	for _, network := range slices.Sorted(maps.Keys(wanted)) {
		if f := diagnose(now, network, wanted[network]); f.Kind != "" {
			f.Severity, f.Message = fault.Error, fmt.Sprintf("bridge mapping %s: %s", network, f.Message)
			faults = append(faults, f)
		}
	}
	return faults
}

func readOnce(ctx context.Context, socket string) (snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	db, err := dial(ctx, socket)
	if err != nil {
		return snapshot{}, err
	}
	defer db.conn.Close()
	return db.read()
}

func diagnose(now snapshot, network, wanted string) fault.Fault {
	const removal = "remove that entry from external_ids:" + mappingsKey + " with ovs-vsctl"
	all := entries(now.externalIDs[mappingsKey])
	bridge, mapped := bridgeOf(all, network)
	if !mapped {
		return fault.Fault{Kind: "mapping-missing", Transient: true, Message: "it is not in Open vSwitch", Cure: "run systemctl start netlayer-ovn-refresh.service, and read its journal"}
	}
	if bridge != wanted {
		return fault.Fault{Kind: "mapping-conflict", Message: fmt.Sprintf("something else has mapped it to %s, not %s", bridge, wanted), Cure: "change the spec, or " + removal}
	}
	for _, entry := range all[:slices.Index(all, network+":"+bridge)] {
		if name, bridge, _ := strings.Cut(entry, ":"); name == "" || bridge == "" {
			return fault.Fault{Kind: "mapping-conflict", Message: fmt.Sprintf("ovn-controller stops reading before it, at the malformed entry %q", entry), Cure: removal}
		}
	}
	if !slices.Contains(now.bridges, bridge) {
		return fault.Fault{
			Kind: "mapping-bridge-missing", Transient: true,
			Message: fmt.Sprintf("Open vSwitch has no bridge %s, so pods start but reach nothing beyond the node", bridge),
			Cure:    "create the bridge, or name one from ovs-vsctl list-br in the spec",
		}
	}
	return fault.Fault{}
}
