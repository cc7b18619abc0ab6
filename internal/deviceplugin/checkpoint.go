package deviceplugin

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
)

const checkpointPath = platform.DevicePluginDir + "/kubelet_internal_checkpoint"

// checkpoint is where the kubelet keeps each answer to Allocate for the life of the pod, also over a reboot.
type checkpoint struct {
	Data struct {
		PodDeviceEntries []struct {
			ResourceName string
			// DeviceIDs are by NUMA node.
			DeviceIDs map[string][]string
			AllocResp []byte
		}
	}
}

// checkRemembered refuses a container whose device nodes are those of an earlier boot. The kernel numbers IOMMU
// groups as devices appear, so once another pool has grown, the old number may be the VF of another pod.
// The file is the kubelet's own, so whatever cannot be read of it refuses nothing.
func checkRemembered(path, resource string, ids []string, due *api.ContainerAllocateResponse) error {
	file, err := device.ReadJSON[checkpoint](path)
	if err != nil {
		log.Printf("%s: cannot check the device nodes that the kubelet remembers: %v", resource, err)
		return nil
	}
	ids = slices.Sorted(slices.Values(ids))
	for _, entry := range file.Data.PodDeviceEntries {
		held := slices.Concat(slices.Collect(maps.Values(entry.DeviceIDs))...)
		slices.Sort(held)
		remembered := &api.ContainerAllocateResponse{}
		if entry.ResourceName != resource || !slices.Equal(slices.Compact(held), ids) ||
			len(entry.AllocResp) == 0 || proto.Unmarshal(entry.AllocResp, remembered) != nil {
			continue
		}
		if was, is := nodesOf(remembered), nodesOf(due); was != is {
			return fmt.Errorf("the kubelet remembers %s for %s, which now needs %s; "+
				"delete the pod, so that a new one gets its VFs afresh", was, strings.Join(ids, ", "), is)
		}
	}
	return nil
}

func nodesOf(response *api.ContainerAllocateResponse) string {
	var nodes []string
	for _, d := range response.Devices {
		if d.HostPath != vfioContainer {
			nodes = append(nodes, d.HostPath)
		}
	}
	slices.Sort(nodes)
	return cmp.Or(strings.Join(nodes, ", "), "no device node")
}
