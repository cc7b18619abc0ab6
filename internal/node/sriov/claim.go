package sriov

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/uplink"
)

// claim is a VF that is not free. It is made before the VF is changed, and goes only once the VF is as it was.
// Like the VF, it does not outlive a power cut.
type claim struct {
	PCIAddress string `json:"pciAddress"`
	PF         string `json:"pf"`
	Index      int    `json:"index"`
	holder

	Original settings `json:"original"`
	// OriginalLink is nil for vfio.
	OriginalLink *linkSettings `json:"originalLink,omitempty"`
	// Ended is true once the pod has gone. Failure then says why the VF could not be restored.
	Ended   bool   `json:"ended,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// holder is one interface of a pod.
type holder struct {
	ContainerID string   `json:"containerID"`
	IfName      string   `json:"ifName"`
	Netns       string   `json:"netns"`
	Pod         host.Pod `json:"pod"`
}

func (c claim) Key() string { return c.PCIAddress }

func (n node) claims() host.Store[claim] { return host.Store[claim]{Dir: n.path(VFDir)} }

func (n node) portOf(c claim) port { return port{n.function(c.PF), c.Index} }

// hasEnded also sees a pod whose DEL never came, as the runtime removes its namespace's file.
func (c claim) hasEnded() bool {
	_, err := os.Stat(c.Netns)
	return c.Ended || errors.Is(err, fs.ErrNotExist)
}

// claimOf passes over one that has ended, as selftest comes again under the same ID.
func (n node) claimOf(containerID, ifName string) (c claim, found bool) {
	claims, _ := n.claims().List() // One that cannot be read keeps its VF out of the pool.
	i := slices.IndexFunc(claims, func(c claim) bool {
		return c.ContainerID == containerID && c.IfName == ifName && !c.Ended
	})
	if i < 0 {
		return claim{}, false
	}
	return claims[i], true
}

// release frees the VF, or leaves that to a later call. A VF that is not back yet keeps its VLAN, as
// whoever has it must not get onto another.
func (n node) release(c claim) error {
	c.Ended, c.Failure = true, ""
	vf := n.function(c.PCIAddress)
	if !vf.exists() {
		return n.claims().Delete(c.Key())
	}
	if c.OriginalLink != nil && vf.link() == "" && vf.driver() != device.VFIODriver {
		return n.claims().Put(c)
	}
	if err := n.restore(c); err != nil {
		c.Failure = strings.ReplaceAll(err.Error(), "\n", "; ")
		return n.claims().Put(c)
	}
	return n.claims().Delete(c.Key())
}

func (n node) restore(c claim) error {
	vf, port := n.function(c.PCIAddress), n.portOf(c)
	if c.OriginalLink == nil || vf.link() == "" {
		return port.set(c.Original)
	}
	// Intel's and Broadcom's PFs report the MAC that the VF chose. To write that back would pin
	// it, and a later pod's tuning or bond could not change it. So the VF chooses it again.
	unpinned := c.Original
	if link, err := readLink(vf); err == nil && link.MAC != c.OriginalLink.MAC {
		unpinned.MAC = noMAC
	}
	err := errors.Join(port.set(unpinned), uplink.RestoreNames(n.path(device.RunDir)), setLink(vf, *c.OriginalLink))
	if err != nil || unpinned == c.Original {
		return err
	}
	return port.set(c.Original)
}

// restoreEnded goes only by Ended, since a unit may not see every namespace.
func (n node) restoreEnded() error {
	claims, err := n.claims().List()
	for _, c := range claims {
		if c.Ended {
			err = errors.Join(err, n.release(c))
		}
	}
	return err
}

// EndClaims is for a soft reboot, which ends all pods with no DEL.
func EndClaims(root string) error {
	store := nodeAt(root).claims()
	claims, err := store.List()
	for _, c := range claims {
		c.Ended = true
		err = errors.Join(err, store.Put(c))
	}
	return err
}

// isFree first takes the VF back from a pod that has gone. The caller has the lock.
func (n node) isFree(pool state, address string) bool {
	if c, err := n.claims().Get(address); err == nil && c.hasEnded() {
		_ = n.release(c) // The claim then stays.
	}
	vf := n.function(address)
	return !n.isClaimed(vf) && (pool.VFIO || vf.link() != "" && n.nodeUse(vf.link()) == "")
}

func (n node) isClaimed(vf function) bool {
	_, err := n.claims().Get(vf.address)
	return !errors.Is(err, fs.ErrNotExist)
}

// choose returns the VF at the address, or with none the first that is free.
func (n node) choose(pool state, address string) (device.VF, error) {
	if address == "" {
		if i := slices.IndexFunc(pool.Ready, func(vf device.VF) bool { return n.isFree(pool, vf.PCIAddress) }); i >= 0 {
			return pool.Ready[i], nil
		}
		return device.VF{}, cni.TryAgain(
			"the pool %s is empty: none of its %d VFs is free%s; end a pod, or raise sriov.%[1]s.vfs",
			pool.Name, len(pool.Ready), n.unrestored(pool.Ready...))
	}
	i := pool.find(address)
	switch {
	case i < 0:
		return device.VF{}, fmt.Errorf("the pod was given the device %s, which is not among the VFs of the pool %s; "+
			"make the pod again", address, pool.Name)
	case !n.isFree(pool, address):
		return device.VF{}, cni.TryAgain("the VF %s of the pool %s is not free yet%s",
			address, pool.Name, n.unrestored(pool.Ready[i]))
	}
	return pool.Ready[i], nil
}

// unrestored is a clause about the first of the VFs that is stuck, or "".
func (n node) unrestored(vfs ...device.VF) string {
	for _, vf := range vfs {
		if c, err := n.claims().Get(vf.PCIAddress); err == nil && c.Failure != "" {
			return fmt.Sprintf(", and %s could not be restored: %s", c.PCIAddress, c.Failure)
		}
	}
	return ""
}

// Attached is a VF in a pod.
type Attached struct{ IfName, PCIAddress, PF string }

// AttachedTo lists the VFs of a pod's sandbox.
func AttachedTo(root, containerID string) (attached []Attached) {
	claims, _ := nodeAt(root).claims().List() // status reports one that cannot be read.
	for _, c := range claims {
		if c.ContainerID == containerID && !c.Ended {
			attached = append(attached, Attached{c.IfName, c.PCIAddress, c.PF})
		}
	}
	return attached
}
