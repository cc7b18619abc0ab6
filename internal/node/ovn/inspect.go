package ovn

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Mapping is the state of one of the image's mappings.
type Mapping struct {
	Network string
	Bridge  string
	// Fault and Cure are empty while the mapping works.
	Fault string
	Cure  string
}

// Inspect compares the wanted mappings with the database at socket, and changes nothing.
func Inspect(ctx context.Context, socket string, wanted map[string]string) []Mapping {
	if len(wanted) == 0 {
		return nil
	}
	now, err := readOnce(ctx, socket)
	var mappings []Mapping
	for _, network := range slices.Sorted(maps.Keys(wanted)) {
		m := Mapping{Network: network, Bridge: wanted[network]}
		if err != nil {
			m.Fault, m.Cure = fmt.Sprintf("Open vSwitch does not answer: %v", err), "start Open vSwitch; the mapping follows within a minute"
		} else {
			m.Fault, m.Cure = diagnose(now, network, m.Bridge)
		}
		mappings = append(mappings, m)
	}
	return mappings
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

func diagnose(now snapshot, network, wanted string) (fault, cure string) {
	const edit = "external_ids:" + mappingsKey + " with ovs-vsctl"
	all := entries(now.externalIDs[mappingsKey])
	bridge, mapped := bridgeOf(all, network)
	if !mapped {
		return "the mapping is not in Open vSwitch", "run: systemctl start netlayer-ovn-refresh.service"
	}
	if bridge != wanted {
		return fmt.Sprintf("something else has mapped %s to %s", network, bridge), "change the spec, or remove that entry from " + edit
	}
	for _, entry := range all[:slices.Index(all, network+":"+bridge)] {
		if name, bridge, _ := strings.Cut(entry, ":"); name == "" || bridge == "" {
			return fmt.Sprintf("ovn-controller stops reading at the malformed entry %q", entry), "remove that entry from " + edit
		}
	}
	if !slices.Contains(now.bridges, bridge) {
		return fmt.Sprintf("Open vSwitch has no bridge %s, so pods start but reach nothing beyond the node", bridge), "create the bridge, or name one from ovs-vsctl list-br in the spec"
	}
	return "", ""
}
