package sriov

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/containernetworking/plugins/pkg/netlinksafe"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/uplink"
)

// driverTimeout allows for udev loading the VFs' driver, and for drivers that make their interfaces later.
const driverTimeout = 20 * time.Second

// maxTries bounds the attempts to make a PF's VFs, as each may interrupt its own traffic.
const maxTries = 3

const autoprobe = "sriov_drivers_autoprobe"

const kernelLogCure = "read journalctl -k -b"

// setUp leaves a right count alone, since any other ends all VFs, also those in pods.
func (n node) setUp(ctx context.Context, s *state) {
	pf := n.function(s.PF)
	made := pf.count() != s.VFs
	if made {
		if user := n.userOf(pf); user != "" {
			s.fail("let only netlayer make them, or set sriov."+s.Name+".vfs to that count",
				"%s has %d VFs already, and %s", s.Link, pf.count(), user)
			return
		}
		if s.Tries == maxTries {
			return
		}
		if err := n.makeVFs(pf, s.Pool); err != nil {
			s.Tries++
			s.fail(kernelLogCure+"; the firmware may have SR-IOV off, or leave the VFs no address space",
				"make %d VFs on %s: %v", s.VFs, s.Link, err)
			return
		}
	}
	s.Tries, s.Failure, s.Cure = 0, "", ""
	// A run that was killed has left the drivers held back. If this fails, the VFs are reported as having none.
	_ = writeAttribute(pf.path(autoprobe), "1")
	failures := map[function]error{}
	for _, vf := range pf.vfs() {
		failures[vf] = n.bind(vf, s.VFIO)
	}
	if made && !s.VFIO {
		awaitLinks(ctx, pf)
	}
	for i, vf := range pf.vfs() {
		failure, cure := n.whyNotReady(vf, s.Pool)
		switch {
		case failure == "" && s.VFIO:
			s.Ready = append(s.Ready, device.VF{Index: i, PCIAddress: vf.address, IOMMUGroup: vf.iommuGroup()})
		case failure == "":
			s.Ready = append(s.Ready, device.VF{Index: i, PCIAddress: vf.address})
		case s.Failure == "" && failures[vf] != nil:
			s.fail(cure, "the VF %s %s: %v", vf.address, failure, failures[vf])
		case s.Failure == "":
			s.fail(cure, "the VF %s %s", vf.address, failure)
		}
	}
}

// makeVFs holds the drivers back, so that no interface appears before its VF is marked, or only to be unbound again.
func (n node) makeVFs(pf function, pool device.Pool) (err error) {
	if err := n.removeVFs(pf); err != nil {
		return err
	}
	if err := writeAttribute(pf.path(autoprobe), "0"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, writeAttribute(pf.path(autoprobe), "1")) }()
	if err := writeAttribute(pf.path("sriov_numvfs"), strconv.Itoa(pool.VFs)); err != nil {
		return err
	}
	// bnxt makes fewer, or none, with no error.
	if count := pf.count(); count != pool.VFs {
		err = fmt.Errorf("the driver made %d", count)
	}
	for _, vf := range pf.vfs() {
		// After a driver's reload, the records of the VFs that ended with it are still there.
		err = errors.Join(err, n.claims().Delete(vf.address), n.mark(vf))
		if pool.VFIO {
			err = errors.Join(err, writeAttribute(vf.path("driver_override"), device.VFIODriver))
		}
	}
	return err
}

func (n node) removeVFs(pf function) error {
	vfs := pf.vfs()
	if len(vfs) == 0 {
		return nil
	}
	if err := writeAttribute(pf.path("sriov_numvfs"), "0"); err != nil {
		return err
	}
	var errs []error
	for _, vf := range vfs {
		errs = append(errs, n.claims().Delete(vf.address), os.RemoveAll(n.markOf(vf)))
	}
	return errors.Join(errs...)
}

func (n node) markOf(vf function) string { return n.path(VFDir + "/" + vf.address) }

// mark keeps the node's network managers off the VF's interface.
func (n node) mark(vf function) error {
	if host.Exists(n.markOf(vf)) {
		return nil
	}
	return host.WriteFile(n.markOf(vf), nil, 0o644)
}

// bind leaves a VF that is in use as it is.
func (n node) bind(vf function, vfio bool) error {
	if vf.driver() != "" && n.useOf(vf) != "" {
		return nil
	}
	if err := n.mark(vf); err != nil {
		return err
	}
	if vfio {
		if err := writeAttribute(vf.path("driver_override"), device.VFIODriver); err != nil {
			return err
		}
		if err := vf.unbind(); err != nil {
			return err
		}
	}
	if vf.driver() != "" || vfio && vf.iommuGroup() == "" {
		return nil
	}
	return vf.probe()
}

func awaitLinks(ctx context.Context, pf function) {
	ctx, cancel := context.WithTimeout(ctx, driverTimeout)
	defer cancel()
	lacksLink := func(vf function) bool { return vf.link() == "" }
	for slices.ContainsFunc(pf.vfs(), lacksLink) && command.Sleep(ctx, 50*time.Millisecond) {
		continue
	}
}

// whyNotReady is empty for a VF that the pool may give out, or has.
func (n node) whyNotReady(vf function, pool device.Pool) (failure, cure string) {
	driver, link, vfio := vf.driver(), vf.link(), pool.VFIO
	switch {
	case link != "" && n.nodeUse(link) != "":
		return "is the node's: " + n.nodeUse(link), "remove the configuration that claims " + link
	case vfio && vf.iommuGroup() == "":
		return "has no IOMMU, which vfio needs",
			"set iommu = true under [host], and switch VT-d, AMD-Vi or the SMMU on in the firmware"
	case vfio && vf.groupMate() != "":
		return "shares its IOMMU group with " + vf.groupMate(), "move the card to a slot that has ACS"
	case driver == "" && vfio:
		return "is not taken by " + device.VFIODriver, kernelLogCure
	case driver == "":
		return "has no driver", "add the VFs' kernel module to the base, or " + kernelLogCure
	case vfio && driver != device.VFIODriver:
		return "is still on " + driver, "restart the pod that has it"
	case !vfio && vf.override() != "" && link == "":
		return "has been bound to " + driver, "remove what binds it, and reboot"
	// One with a resource stays, as the kubelet would fail for good a pod whose VF is only late.
	case pool.Resource == "" && link == "" && !n.isClaimed(vf):
		return "has no interface on the node", kernelLogCure
	}
	return "", ""
}

// userOf says who would lose a VF if the PF's count changed, or "".
func (n node) userOf(pf function) string {
	for _, vf := range pf.vfs() {
		if use := n.useOf(vf); use != "" {
			return use
		}
	}
	return ""
}

// useOf also asks the kernel, and so sees those who did not get the VF from us.
func (n node) useOf(vf function) string {
	if c, err := n.claims().Get(vf.address); err == nil && !c.hasEnded() {
		return "a pod has " + vf.address // It may not have been moved yet.
	} else if link := vf.link(); link != "" {
		return n.nodeUse(link)
	} else if vf.driver() != "" {
		return "a pod or a program has " + vf.address
	}
	return ""
}

func nodeUse(name string, protected device.Interfaces) string {
	link, err := netlinksafe.LinkByName(name)
	if err != nil {
		return "" // It is on its way to a pod, or being renamed.
	}
	if uplink.IsSelected(link, protected) {
		return name + " is protected"
	}
	// A pool's own are always down on the node. Any other may carry an address or a VLAN, or wait for a lease.
	if link.Attrs().Flags&net.FlagUp != 0 || link.Attrs().MasterIndex != 0 {
		return name + " is up, or a port of another link"
	}
	return ""
}
