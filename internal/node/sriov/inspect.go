package sriov

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

const refreshCure = "run systemctl start netlayer-sriov.service, and read its journal"

// Pool is what status shows of a pool. Add keys, and never change the meaning of one.
type Pool struct {
	Name string `json:"name"`
	// Interface is the PF's, and is empty if the uplink has none.
	Interface string `json:"interface,omitempty"`
	VFIO      bool   `json:"vfio"`
	Resource  string `json:"resource,omitempty"`
	Wanted    int    `json:"wanted"`
	// VFs are those that are ready.
	VFs []VF `json:"vfs"`
}

// VF is one of a pool's.
type VF struct {
	PCIAddress string `json:"pciAddress"`
	// Pod is the one that has it on a network.
	Pod string `json:"pod,omitempty"`
}

// InPods counts the VFs that pods have on a network.
func (p Pool) InPods() int {
	return len(slices.DeleteFunc(slices.Clone(p.VFs), func(vf VF) bool { return vf.Pod == "" }))
}

// Inspect compares the machine with the layer's pools, and changes nothing.
func Inspect(layer *host.Layer) (pools []Pool, faults []fault.Fault) {
	n := nodeAt(layer.Root)
	states, statesErr := n.states()
	claims, claimsErr := n.claims().List()
	if err := errors.Join(statesErr, claimsErr); err != nil {
		faults = append(faults, fault.Incomplete.New("cannot look at the pools: "+err.Error(), refreshCure))
	}
	pods := map[string]string{}
	for _, c := range claims {
		if !c.hasEnded() {
			pods[c.PCIAddress] = c.Pod.String()
		}
	}
	for _, described := range layer.Pools {
		s := stateOf(described.Name, states)
		pool := Pool{described.Name, s.Link, described.VFIO, described.Resource, described.VFs, []VF{}}
		for _, vf := range s.Ready {
			pool.VFs = append(pool.VFs, VF{vf.PCIAddress, pods[vf.PCIAddress]})
		}
		pools, faults = append(pools, pool), append(faults, n.faultsOf(described, s, pool)...)
	}
	for _, s := range states {
		if cure := "restart the pods that have them"; s.Kept {
			if s.isOffered() {
				cure = "run systemctl reboot"
			}
			faults = append(faults, fault.PoolKept.When(s.isOffered()).New("pool "+s.Name+": "+s.outcome(), cure))
		}
	}
	for _, c := range claims {
		if c.Failure != "" {
			faults = append(faults, fault.PoolIncomplete.When(false).New(
				fmt.Sprintf("the VF %s is not given out, as it could not be restored: %s", c.PCIAddress, c.Failure),
				"check the PF's cable, or "+kernelLogCure))
		}
	}
	return pools, faults
}

func (n node) faultsOf(described device.Pool, s state, pool Pool) []fault.Fault {
	kind, message, cure := fault.PoolIncomplete.When(len(s.Ready) == 0), "", refreshCure
	switch {
	case s.Name == "":
		message = "it is not set up yet"
	case s.Failure != "":
		message, cure = s.outcome(), s.Cure
	case len(s.Ready) > 0 && n.function(s.PF).count() == 0:
		kind, message = fault.PoolIncomplete.When(true), "its VFs have gone"
	// With a resource, the scheduler holds further pods back, and says why.
	case s.Resource == "" && len(s.Ready) > 0 && pool.InPods() == len(s.Ready):
		kind, message = fault.PoolEmpty, fmt.Sprintf("pods have all %d VFs, so another would wait", len(s.Ready))
		cure = "if one does, end a pod or raise sriov." + s.Name + ".vfs"
	default:
		return nil
	}
	f := kind.New("pool "+described.Name+": "+message, cure)
	if len(described.Networks) == 1 {
		f = f.On(described.Networks[0])
	}
	return []fault.Fault{f}
}

// Spare is what selftest may try of a pool.
type Spare struct {
	// PCIAddress is a VF that is free for now. It is empty for vfio, where no one can tell.
	PCIAddress string
	Ready      int
	// Unplugged says that the PF has no carrier.
	Unplugged bool
}

// SpareOf fails for a pool with no VFs, and with a cni.TryAgain for one that has none to spare.
func SpareOf(ctx context.Context, root, name string) (Spare, error) {
	n := nodeAt(root)
	unlock, err := n.lock(ctx)
	if err != nil {
		return Spare{}, err
	}
	defer unlock()
	pool, err := n.pool(name, "")
	if err != nil {
		return Spare{}, err
	}
	pf, err := netlink.LinkByIndex(pool.LinkIndex)
	spare := Spare{Ready: len(pool.Ready), Unplugged: err == nil && host.HasNoCarrier(pf)}
	if pool.VFIO {
		return spare, nil
	}
	vf, err := n.choose(pool, "")
	spare.PCIAddress = vf.PCIAddress
	return spare, err
}
