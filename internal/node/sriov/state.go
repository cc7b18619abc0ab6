// Package sriov makes the virtual functions (VFs) of the image's pools, and gives them to pods.
package sriov

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

// VFDir holds a claim for each VF that a pod has, and an empty file for each VF of a pool, which a udev rule looks
// for. It must last as long as the VFs do.
const VFDir = device.RunDir + "/vfs"

// state is a pool as the last run left it. The device plugin reads only the PoolState.
type state struct {
	device.PoolState
	// Link and LinkIndex are the PF's interface.
	Link      string `json:"link,omitempty"`
	LinkIndex int    `json:"linkIndex,omitempty"`
	// MTU is the uplink's, if the spec sets one.
	MTU int `json:"mtu,omitempty"`
	// Failure says why not all VFs are ready, and Cure what to do.
	Failure string `json:"failure,omitempty"`
	Cure    string `json:"cure,omitempty"`
	// Tries counts the attempts to make the VFs that have failed.
	Tries int `json:"tries,omitempty"`
	// Kept is true if the description has moved on, and these VFs could not follow.
	Kept bool `json:"kept,omitempty"`
	// Logged is its last line in the journal.
	Logged string `json:"logged,omitempty"`
}

// isOffered reports whether the kubelet may have given its VFs out, to pods that we may never hear of.
func (s state) isOffered() bool { return s.Resource != "" && len(s.Ready) > 0 }

// node is the machine whose files are under root.
type node struct {
	root string
	// nodeUse says how the node itself uses an interface, or "".
	nodeUse func(link string) string
}

func nodeAt(root string) node { return node{root: root}.protecting(device.Interfaces{}) }

// protecting is for setting the pools up. A VF that is left out then is never offered to a pod.
func (n node) protecting(protected device.Interfaces) node {
	n.nodeUse = func(link string) string { return nodeUse(link, protected) }
	return n
}

func (n node) path(onDevice string) string { return filepath.Join(n.root, onDevice) }

func (n node) function(address string) function { return function{n.root, address} }

// lock guards the states, the claims, and the settings of every VF.
func (n node) lock(ctx context.Context) (unlock func(), err error) {
	return host.AwaitLock(ctx, n.path(device.RunDir+"/pools.lock"))
}

func (n node) states() ([]state, error) {
	states, err := device.ReadJSON[[]state](n.path(device.PoolsPath))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return *states, nil
}

func (n node) saveStates(states []state) error {
	text, err := json.Marshal(states)
	if err != nil || string(text) == readText(n.path(device.PoolsPath)) {
		return err
	}
	return host.WriteFile(n.path(device.PoolsPath), text, 0o644)
}

// pool fails for one that has no VF to give. Pools with one resource are one to the kubelet, so
// the pool of a VF that it has chosen stands in for the others.
func (n node) pool(name, chosen string) (state, error) {
	states, err := n.states()
	if err != nil {
		return state{}, err
	}
	named := stateOf(name, states)
	for _, s := range states {
		if s.Resource != "" && s.Resource == named.Resource && s.find(chosen) >= 0 {
			return s, nil
		}
	}
	switch {
	case named.Name == "":
		return named, fmt.Errorf("this device has no pool %q; netlayer-node status lists those that it has", name)
	case len(named.Ready) == 0:
		return named, fmt.Errorf("pool %s: %s", name, named.outcome())
	}
	return named, nil
}

// stateOf prefers the state that gives out VFs, and then the latest.
func stateOf(name string, states []state) (found state) {
	for _, s := range states {
		if s.Name == name && len(found.Ready) == 0 {
			found = s
		}
	}
	return found
}

// find gives a VF's place in Ready, or -1.
func (s state) find(address string) int {
	return slices.IndexFunc(s.Ready, func(vf device.VF) bool { return vf.PCIAddress == address })
}
