package sriov

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/uplink"
)

// Command is netlayer-node pools.
func Command(ctx context.Context, args []string, stdout, _ io.Writer) error {
	if err := command.Parse(flag.NewFlagSet("pools", flag.ContinueOnError), args, stdout); err != nil {
		return err
	}
	return Converge(ctx, "/", stdout)
}

// Converge brings the VFs from any earlier description to that of the layer under root, once its uplinks are set up.
// It logs only what changes, since a timer repeats it. A pool's own fault is no error: Inspect reports it.
func Converge(ctx context.Context, root string, log io.Writer) error {
	n := nodeAt(root)
	unlock, err := n.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	// Read under the lock, or a run that had waited for it would undo an apply.
	layer, err := host.LoadLayer(root)
	if err != nil {
		return err
	}
	links, err := uplink.Interfaces(layer, n.path(device.RunDir))
	if err != nil {
		return err
	}
	n = n.protecting(layer.Protected)
	return errors.Join(n.converge(ctx, n.wanted(layer.Host, links), log), n.restoreEnded())
}

// wanted has each pool with its PF, or with the reason why it has none.
func (n node) wanted(described device.Host, links map[string]string) (states []state) {
	for _, pool := range described.Pools {
		s := state{PoolState: device.PoolState{Pool: pool}, Link: links[pool.Uplink]}
		for _, u := range described.Uplinks {
			if u.Name == pool.Uplink {
				s.MTU = u.MTU
			}
		}
		switch pf := functionOf(n.root, s.Link); {
		case s.Link == "":
			s.fail("cure the uplink's fault", "the uplink %s has no interface", pool.Uplink)
		case pf.address == "" || pf.limit() == 0:
			s.fail("switch SR-IOV on in the firmware of the machine and the card, or match another interface",
				"%s has no SR-IOV", s.Link)
		case slices.ContainsFunc(states, func(other state) bool { return other.PF == pf.address }):
			s.fail("keep one pool on this card", "%s is one PCI function with another pool's uplink", s.Link)
		case pf.limit() < pool.VFs:
			s.fail("lower sriov."+pool.Name+".vfs, or raise the limit in the card's firmware",
				"%s allows %d VFs, not %d", s.Link, pf.limit(), pool.VFs)
		default:
			s.PF, s.LinkIndex = pf.address, readNumber(n.path("sys/class/net/"+s.Link+"/ifindex"))
		}
		// The kubelet remembers a pod's IOMMU group over a reboot, and groups are numbered as their VFs are made.
		// So vfio goes first, where no change to a kernel pool moves it.
		if pool.VFIO {
			states = slices.Insert(states, 0, s)
		} else {
			states = append(states, s)
		}
	}
	return states
}

// follow takes over what one run must know of the last.
func (s *state) follow(last state) {
	if s.Logged = last.Logged; last.Tries > 0 && s.LinkIndex == last.LinkIndex && s.VFs == last.VFs {
		s.Tries, s.Failure, s.Cure = last.Tries, last.Failure, last.Cure
	}
}

func (s *state) fail(cure, format string, args ...any) {
	s.Failure, s.Cure = fmt.Sprintf(format, args...), cure
}

func (n node) converge(ctx context.Context, wanted []state, log io.Writer) error {
	earlier, err := n.states()
	if err != nil {
		return err
	}
	var states []state
	for _, old := range earlier {
		switch {
		case n.mustKeep(old, wanted):
			old.Kept, old.Failure, old.Cure = true, "", ""
			states = append(states, old)
		case old.PF != "" && !slices.ContainsFunc(wanted, func(s state) bool { return s.PF == old.PF }):
			if removeErr := n.removeVFs(n.function(old.PF)); removeErr != nil {
				err = errors.Join(err, fmt.Errorf("remove the VFs of %s: %w", old.Link, removeErr))
				states = append(states, old)
			} else {
				fmt.Fprintf(log, "removed the VFs of %s\n", old.Link)
			}
		}
	}
	kept := slices.Clone(states)
	for _, s := range wanted {
		if i := slices.IndexFunc(earlier, func(old state) bool { return old.Name == s.Name && !old.Kept }); i >= 0 {
			s.follow(earlier[i])
		}
		// It goes on as it was, or waits for the PF.
		if slices.ContainsFunc(kept, func(k state) bool { return k.PF == s.PF || k.Name == s.Name && k.isOffered() }) {
			continue
		}
		// The VFs on the PF that it has left are only waited for.
		for i := range kept {
			if states[i].Name == s.Name {
				states[i].Ready = nil
			}
		}
		if s.PF != "" {
			n.setUp(ctx, &s)
		}
		states = append(states, s)
	}
	for i, s := range states {
		if states[i].Logged = s.outcome(); states[i].Logged != s.Logged {
			fmt.Fprintf(log, "pool %s: %s\n", s.Name, states[i].Logged)
		}
	}
	return errors.Join(err, n.saveStates(states))
}

// mustKeep reports whether the description would take VFs from those who have them.
func (n node) mustKeep(old state, wanted []state) bool {
	pf := n.function(old.PF)
	if !pf.exists() || pf.count() == 0 {
		return false
	}
	i := slices.IndexFunc(wanted, func(s state) bool { return s.PF == old.PF })
	if i >= 0 && old.hasTermsOf(wanted[i].Pool) {
		return false
	}
	return old.isOffered() || (i < 0 || wanted[i].VFs != pf.count()) && n.userOf(pf) != ""
}

// hasTermsOf reports whether the pool could take these VFs over as they are.
func (s state) hasTermsOf(pool device.Pool) bool {
	return s.VFs == pool.VFs && s.VFIO == pool.VFIO && s.Resource == pool.Resource
}

func (s state) outcome() string {
	switch {
	case s.Kept && s.isOffered():
		return fmt.Sprintf("the earlier VFs of %s stay until the next boot, as the kubelet gives them out", s.Link)
	case s.Kept:
		return fmt.Sprintf("the earlier VFs of %s stay while any is in use", s.Link)
	case s.Failure != "":
		return fmt.Sprintf("%d of %d VFs are ready: %s", len(s.Ready), s.VFs, s.Failure)
	}
	return fmt.Sprintf("%d VFs on %s", len(s.Ready), s.Link)
}

// RebootNeeded says which pools cannot follow the description while the node runs. It changes nothing.
func RebootNeeded(root string, after device.Host) (needed []string) {
	states, _ := nodeAt(root).states() // Converge reports a file that cannot be read.
	for _, s := range states {
		if s.Kept = true; s.isOffered() && !slices.ContainsFunc(after.Pools, func(p device.Pool) bool {
			return p.Uplink == s.Uplink && s.hasTermsOf(p)
		}) {
			needed = append(needed, "pool "+s.Name+": "+s.outcome())
		}
	}
	return needed
}

// Installed reports whether the layer under root has the unit that runs Converge.
func Installed(root string) bool {
	return host.Exists(nodeAt(root).path("usr/lib/systemd/system/netlayer-sriov.service"))
}
