// Package ovn keeps the image's bridge mappings in Open vSwitch, beside everyone else's.
package ovn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Socket is where Open vSwitch's database listens, also when it runs in a pod.
const Socket = "/run/openvswitch/db.sock"

const (
	mappingsKey = "ovn-bridge-mappings"
	// recordKey lists the entries that we added. It is written in the same
	// transaction, so no power cut can leave one without the other.
	recordKey = "netlayer-bridge-mappings"
)

// apply makes wanted the only mappings of ours. It returns the new value of
// ovn-bridge-mappings, and whether it had to write.
func apply(ctx context.Context, socket string, wanted map[string]string) (value string, changed bool, err error) {
	db, err := dial(ctx, socket)
	if err != nil {
		return "", false, err
	}
	defer db.conn.Close()
	for {
		before, err := db.read()
		if err != nil {
			return "", false, fmt.Errorf("read %s: %w", socket, err)
		}
		value, record := merge(before.externalIDs[mappingsKey], before.externalIDs[recordKey], wanted)
		if value == before.externalIDs[mappingsKey] && record == before.externalIDs[recordKey] {
			return value, false, nil
		}
		err = db.write(before, map[string]string{mappingsKey: value, recordKey: record})
		if err == nil {
			return value, true, nil
		}
		if !errors.Is(err, errChanged) {
			return "", false, fmt.Errorf("write %s: %w", socket, err)
		}
	}
}

// merge keeps the others' entries as they are and puts ours after them. A name
// that another has mapped stays theirs, even if they chose the same bridge.
func merge(value, record string, wanted map[string]string) (newValue, newRecord string) {
	recorded := entries(record)
	theirs := slices.DeleteFunc(entries(value), func(entry string) bool { return slices.Contains(recorded, entry) })
	var ours []string
	for _, network := range slices.Sorted(maps.Keys(wanted)) {
		if _, mapped := bridgeOf(theirs, network); !mapped {
			ours = append(ours, network+":"+wanted[network])
		}
	}
	return strings.Join(slices.Concat(theirs, ours), ","), strings.Join(ours, ",")
}

func entries(value string) []string {
	if value == "" {
		return nil
	}
	return strings.Split(value, ",")
}

func bridgeOf(entries []string, network string) (bridge string, mapped bool) {
	for _, entry := range entries {
		if bridge, mapped = strings.CutPrefix(entry, network+":"); mapped {
			return bridge, true
		}
	}
	return "", false
}
