package deviceplugin

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/netlayer/netlayer/internal/device"
)

const pciDevices = "/sys/bus/pci/devices"

// offer is the VFs of one resource. It is empty, and not nil, while its pools have none.
type offer []vf

type vf struct {
	device.VF
	vfio, healthy bool
	// renamed is true if the kubelet knows it by its OtherID.
	renamed bool
	// numaNode is negative if the machine does not say.
	numaNode int
}

// makeOffers joins the pools that have one resource.
func makeOffers(root string, pools []device.PoolState) map[string]offer {
	offers := map[string]offer{}
	for _, pool := range pools {
		if pool.Resource == "" {
			continue
		}
		vfs := append(offer{}, offers[pool.Resource]...)
		for _, ready := range pool.Ready {
			vfs = append(vfs, inspect(root, ready, pool.VFIO))
		}
		offers[pool.Resource] = vfs
	}
	return offers
}

// inspect ignores the carrier: VFs of one card still reach each other, and the kubelet would
// refuse for good the pods that return after a reboot with the cable out.
func inspect(root string, ready device.VF, vfio bool) vf {
	dir := filepath.Join(root, pciDevices, ready.PCIAddress)
	driver, err := os.Readlink(filepath.Join(dir, "driver"))
	found := vf{VF: ready, vfio: vfio, numaNode: -1}
	found.healthy = err == nil && (filepath.Base(driver) == device.VFIODriver) == vfio
	if text, err := os.ReadFile(filepath.Join(dir, "numa_node")); err == nil {
		if node, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			found.numaNode = node
		}
	}
	return found
}

func (v vf) id() string {
	if v.renamed {
		return v.OtherID()
	}
	return v.PCIAddress
}

func (o offer) find(id string) (vf, bool) {
	i := slices.IndexFunc(o, func(v vf) bool { return v.id() == id })
	if i < 0 {
		return vf{}, false
	}
	return o[i], true
}

func (o offer) devices() []*api.Device {
	var devices []*api.Device
	for _, v := range o {
		d := &api.Device{ID: v.id(), Health: api.Unhealthy}
		if v.healthy {
			d.Health = api.Healthy
		}
		if v.numaNode >= 0 {
			d.Topology = &api.TopologyInfo{Nodes: []*api.NUMANode{{ID: int64(v.numaNode)}}}
		}
		devices = append(devices, d)
	}
	return devices
}
