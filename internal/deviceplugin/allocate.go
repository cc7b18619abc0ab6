package deviceplugin

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

const (
	vfioDir       = "/dev/vfio"
	vfioContainer = vfioDir + "/vfio"
)

// info is a VF's entry in the _INFO variable, as sriov-network-device-plugin writes it.
type info struct {
	Generic struct {
		DeviceID string `json:"deviceID"`
	} `json:"generic"`
	VFIO struct {
		DevMount string `json:"dev-mount"`
		Mount    string `json:"mount"`
	} `json:"vfio,omitzero"`
}

// variable is spelled as by sriov-network-device-plugin, which keeps hyphens.
func variable(resource string) string {
	return "PCIDEVICE_" + strings.ToUpper(strings.NewReplacer(".", "_", "/", "_").Replace(resource))
}

// allocate gives what one container needs to use the VFs.
func (o offer) allocate(resource string, ids []string) (*api.ContainerAllocateResponse, error) {
	response, infos := &api.ContainerAllocateResponse{}, map[string]info{}
	addNode := func(node string) {
		if !slices.ContainsFunc(response.Devices, func(d *api.DeviceSpec) bool { return d.HostPath == node }) {
			response.Devices = append(response.Devices,
				&api.DeviceSpec{HostPath: node, ContainerPath: node, Permissions: "rw"})
		}
	}
	var addresses []string
	for _, id := range ids {
		v, found := o.find(id)
		if !found {
			return nil, fmt.Errorf("%s has no VF %s; see netlayer-node status on the node", resource, id)
		}
		var entry info
		entry.Generic.DeviceID = v.PCIAddress
		if v.vfio {
			entry.VFIO.Mount, entry.VFIO.DevMount = vfioContainer, path.Join(vfioDir, v.IOMMUGroup)
			addNode(entry.VFIO.Mount)
			addNode(entry.VFIO.DevMount)
		}
		infos[v.PCIAddress], addresses = entry, append(addresses, v.PCIAddress)
	}
	encoded, err := json.Marshal(infos)
	response.Envs = map[string]string{
		variable(resource):           strings.Join(addresses, ","),
		variable(resource) + "_INFO": string(encoded),
	}
	return response, err
}
