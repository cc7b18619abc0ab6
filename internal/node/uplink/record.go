package uplink

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// RecordsFile tells of the links, so it must last as long as they do.
const RecordsFile = "uplinks.json"

// record is what one run leaves for the next, and for Faults.
type record struct {
	Held bool `json:"held,omitempty"`
	original
	// Taken is nil in the record of a release that kept none.
	Taken *terms `json:"taken,omitempty"`
	// MAC is a bond's, from its first port on.
	MAC string `json:"mac,omitempty"`
	// Failure is the last run's error, and Logged is its line for the journal.
	Failure string `json:"failure,omitempty"`
	Logged  string `json:"said,omitempty"`
}

// terms are those on which an uplink holds its interface.
type terms struct {
	Match   device.Interfaces `json:"match"`
	MTU     int               `json:"mtu,omitempty"`
	IfInUse device.IfInUse    `json:"ifInUse,omitempty"`
	// Lent is true if host-device may move it into a pod.
	Lent bool `json:"lent,omitempty"`
}

func termsOf(u device.Uplink) *terms {
	return &terms{u.Match, u.MTU, u.IfInUse, slices.Contains(u.MovedToPods, u.Name)}
}

func (t *terms) uplink(name string) device.Uplink {
	return device.Uplink{Name: name, Match: t.Match, MTU: t.MTU, IfInUse: t.IfInUse}
}

// isInPod is for an interface that is not on the node.
func (r record) isInPod() bool { return r.Held && r.Taken != nil && r.Taken.Lent && r.isPluggedIn() }

func (r record) isPluggedIn() bool { return r.Sysfs == "" || host.Exists(r.Sysfs) }

func readRecords(runDir string) (map[string]record, error) {
	records := map[string]record{}
	text, err := os.ReadFile(filepath.Join(runDir, RecordsFile))
	if err == nil {
		err = json.Unmarshal(text, &records)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s: %w", RecordsFile, err)
	}
	return records, nil
}

// save drops a record that is empty.
func (p planner) save(name string, r record) error {
	if reflect.DeepEqual(p.records[name], r) {
		return nil
	}
	changed := maps.Clone(p.records)
	changed[name] = r
	maps.DeleteFunc(changed, isEmpty)
	if err := host.WriteJSON(filepath.Join(p.runDir, RecordsFile), changed, 0o644); err != nil {
		return err
	}
	p.records[name] = r
	maps.DeleteFunc(p.records, isEmpty)
	return nil
}

func isEmpty(_ string, r record) bool { return reflect.DeepEqual(r, record{}) }
