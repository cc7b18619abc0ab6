package deviceplugin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"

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

// allocation is what the kubelet remembers of one container.
type allocation struct {
	// ids are sorted.
	ids   []string
	nodes string
}

// readAllocations leaves out whatever it cannot read, as the file is the kubelet's own.
func readAllocations(path, resource string) (allocations []allocation) {
	file, err := device.ReadJSON[checkpoint](path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			log.Printf("%s: cannot check the device nodes that the kubelet remembers: %v", resource, err)
		}
		return nil
	}
	for _, entry := range file.Data.PodDeviceEntries {
		ids := slices.Concat(slices.Collect(maps.Values(entry.DeviceIDs))...)
		slices.Sort(ids)
		remembered := &api.ContainerAllocateResponse{}
		if entry.ResourceName == resource && len(entry.AllocResp) > 0 &&
			proto.Unmarshal(entry.AllocResp, remembered) == nil {
			allocations = append(allocations, allocation{slices.Compact(ids), nodesOf(remembered)})
		}
	}
	return allocations
}

// names holds, by PCI address, whether a VF is renamed. That is decided once, or the kubelet could give
// a VF out under both its IDs.
type names map[string]bool

// apply renames each VF that a pod would get with the device nodes of an earlier boot. The kernel numbers IOMMU
// groups as devices appear, so a card that is gone shifts them. The kubelet cannot be told the new nodes, but it
// fails a pod whose device it no longer knows, and the pod's controller then makes another.
func (n names) apply(path, resource string, o offer) {
	allocations := sync.OnceValue(func() []allocation { return readAllocations(path, resource) })
	for _, v := range o {
		if _, decided := n[v.PCIAddress]; !decided {
			n[v.PCIAddress] = slices.ContainsFunc(allocations(), func(a allocation) bool {
				due, err := o.allocate(resource, a.ids)
				return slices.Contains(a.ids, v.OtherID()) ||
					slices.Contains(a.ids, v.PCIAddress) && err == nil && nodesOf(due) != a.nodes
			})
		}
	}
	for i, v := range o {
		o[i].renamed = n[v.PCIAddress]
	}
}

// checkRemembered is for groups that shift within a boot, as when a PF's driver is reloaded.
// It refuses a container that could get the VF of another pod.
func checkRemembered(path, resource string, ids []string, due *api.ContainerAllocateResponse) error {
	ids = slices.Sorted(slices.Values(ids))
	for _, a := range readAllocations(path, resource) {
		if slices.Equal(a.ids, ids) && a.nodes != nodesOf(due) {
			return fmt.Errorf("the kubelet remembers %s for %s, which now needs %s; "+
				"delete the pod, so that a new one gets its VFs afresh", a.nodes, strings.Join(ids, ", "), nodesOf(due))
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
