package uplink

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// LedgerFile tells of the bridges, so it must last as long as they do.
const LedgerFile = "links.json"

// ownGroup is the link group of the VLAN links, bridges and bonds that we make. The kernel sets it as it makes
// the link, and keeps it over a new name and a stay in a pod, so no record can be missing or out of date.
const ownGroup = 28268

// ledger holds what the kernel cannot tell: which part of a bridge's state is ours.
type ledger struct {
	Bridges map[string]*bridgeRecord `json:"bridges,omitempty"`
	// Kept is what the last run could not remove.
	Kept []leftover `json:"kept,omitempty"`

	saved []byte
	// lasts is false while the description cannot change and has no bond, and no earlier one has left anything.
	lasts bool
}

type bridgeRecord struct {
	// Found is true for a bridge that was there before we or the plugin had a use for it.
	Found bool `json:"found,omitempty"`

	// Zone is set once an uplink is to join it, and Port is the index of the link that did.
	Zone string `json:"zone,omitempty"`
	Port int    `json:"port,omitempty"`
	// Tags are the VLANs that we have given that port.
	Tags []device.VLANRange `json:"tags,omitempty"`
	// Sized and Filtered are true once its MTU and its VLAN filtering are ours.
	Sized    bool `json:"sized,omitempty"`
	Filtered bool `json:"filtered,omitempty"`

	// Settings are those that the plugin gives only to a bridge that it makes. Outdated is true once they have changed.
	Settings string     `json:"settings,omitempty"`
	Outdated bool       `json:"outdated,omitempty"`
	Gateways []*gateway `json:"gateways,omitempty"`
}

func readLedger(runDir string) (*ledger, error) {
	l := &ledger{Bridges: map[string]*bridgeRecord{}, saved: []byte("{}")}
	text, err := os.ReadFile(filepath.Join(runDir, LedgerFile))
	if err == nil {
		l.saved, l.lasts, err = text, true, json.Unmarshal(text, l)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l, fmt.Errorf("read %s: %w", LedgerFile, err)
	}
	return l, nil
}

func (l *ledger) save(runDir string) error {
	if l.lasts = l.lasts || len(l.Kept) > 0; !l.lasts {
		return nil
	}
	text, err := json.Marshal(l)
	if err != nil || bytes.Equal(text, l.saved) {
		return err
	}
	if err := host.WriteFile(filepath.Join(runDir, LedgerFile), text, 0o644); err != nil {
		return err
	}
	l.saved = text
	return nil
}

// Kept names what the last run has kept of an earlier description.
func Kept(runDir string) (names []string) {
	l, _ := readLedger(runDir) // Faults reports one that cannot be read.
	for _, kept := range l.Kept {
		names = append(names, kept.What)
	}
	return names
}
