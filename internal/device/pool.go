package device

import (
	"cmp"
	"strings"
)

// VFIODriver is the driver that leaves a device to a program in the pod.
const VFIODriver = "vfio-pci"

// KernelDriver is the spec's word for the card's own network driver.
const KernelDriver = "kernel"

// DriverName is a pool's driver as the spec writes it.
func DriverName(vfio bool) string {
	if vfio {
		return VFIODriver
	}
	return KernelDriver
}

// Pool is the SR-IOV virtual functions (VFs) of one uplink.
type Pool struct {
	Name string `json:"name"`
	// Uplink has the physical function (PF).
	Uplink string `json:"uplink"`
	VFs    int    `json:"vfs"`
	// VFIO binds the VFs to VFIODriver instead of the kernel's network driver.
	VFIO bool `json:"vfio,omitempty"`
	// Resource, if set, is the name under which the kubelet gives the VFs out.
	Resource string `json:"resource,omitempty"`
	// Networks are the namespace/name of those that draw on it.
	Networks []string `json:"networks,omitempty"`
}

// PoolState is a pool as it has been set up in this boot.
type PoolState struct {
	Pool
	// PF is a PCI address. It is empty while the pool has no VFs of its own.
	PF string `json:"pf,omitempty"`
	// Ready are the VFs that are bound to the pool's driver, whether or not a pod has them.
	Ready []VF `json:"ready,omitempty"`
}

// VF is one virtual function.
type VF struct {
	// Index is its number on the PF.
	Index      int    `json:"index"`
	PCIAddress string `json:"pciAddress"`
	// IOMMUGroup names its node under /dev/vfio, and is empty unless the pool is VFIO.
	IOMMUGroup string `json:"iommuGroup,omitempty"`
}

// OtherID is the VF's name to a kubelet that remembers its PCI address with the device nodes of an earlier boot.
func (vf VF) OtherID() string { return vf.PCIAddress + "@" + cmp.Or(vf.IOMMUGroup, KernelDriver) }

// PCIAddressOf takes either of the IDs by which the kubelet may know a VF.
func PCIAddressOf(id string) string {
	address, _, _ := strings.Cut(id, "@")
	return address
}
