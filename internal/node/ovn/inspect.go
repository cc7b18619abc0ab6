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
	current, err := readOnce(ctx, socket)
	if err != nil {
		return []fault.Fault{fault.OVSUnreachable.New(
			"Open vSwitch does not answer, so no bridge mapping is applied: "+err.Error(),
			"start Open vSwitch; the mappings follow within a minute",
		)}
	}
	var faults []fault.Fault
	for _, network := range slices.Sorted(maps.Keys(wanted)) {
		faults = append(faults, diagnose(current, network, wanted[network])...)
	}
	return faults
}

func readOnce(ctx context.Context, socket string) (snapshot, error) {
	db, err := dial(ctx, socket)
	if err != nil {
		return snapshot{}, err
	}
	defer db.conn.Close()
	return db.read()
}

// diagnose returns the first fault of one mapping, if it has any.
func diagnose(current snapshot, network, wanted string) []fault.Fault {
	const removal = "remove that entry from external_ids:" + mappingsKey + " with ovs-vsctl"
	found := func(kind fault.Kind, message, cure string) []fault.Fault {
		return []fault.Fault{kind.New("bridge mapping "+network+": "+message, cure)}
	}
	all := entries(current.externalIDs[mappingsKey])
	bridge, mapped := bridgeOf(all, network)
	if !mapped {
		return found(fault.MappingMissing, "it is not in Open vSwitch",
			"run systemctl start netlayer-ovn-refresh.service, and read its journal")
	}
	if bridge != wanted {
		message := fmt.Sprintf("something else has mapped it to %s, not %s", bridge, wanted)
		return found(fault.MappingConflict, message, "change the spec, or "+removal)
	}
	for _, entry := range all[:slices.Index(all, network+":"+bridge)] {
		if name, bridge, _ := strings.Cut(entry, ":"); name == "" || bridge == "" {
			message := fmt.Sprintf("ovn-controller stops reading before it, at the malformed entry %q", entry)
			return found(fault.MappingConflict, message, removal)
		}
	}
	if !slices.Contains(current.bridges, bridge) {
		message := fmt.Sprintf("Open vSwitch has no bridge %s, so pods start but reach nothing beyond the node", bridge)
		return found(fault.MappingBridgeMissing, message,
			"create the bridge, or name one from ovs-vsctl list-br in the spec")
	}
	return nil
}
