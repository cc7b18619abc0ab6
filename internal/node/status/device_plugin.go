package status

import (
	"cmp"
	"context"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

// inspectDevicePlugin reports each resource that no pod can be given.
func (r *inspection) inspectDevicePlugin(ctx context.Context, layer *host.Layer) {
	var resources []string
	for _, pool := range layer.Pools {
		if pool.Resource != "" && !slices.Contains(resources, pool.Resource) {
			resources = append(resources, pool.Resource)
		}
	}
	if resources == nil {
		return
	}
	const unit = device.DevicePluginUnit
	state := r.systemctl(ctx, "show", "--property=ActiveState", "--value", unit)
	isDown := len(state) > 0 && state[0] != "active"
	registrations, err := device.ReadJSON[device.Registrations](layer.Path(device.RegistrationsPath))
	for _, resource := range resources {
		problem, cure := "", "see journalctl -b -u "+unit
		switch {
		case isDown:
			problem, cure = unit+" is "+state[0], cure+", and start it"
		case err != nil:
			problem = "the device plugin has not reported: " + err.Error()
		case (*registrations)[resource].Taken:
			continue
		default:
			problem = cmp.Or((*registrations)[resource].Problem, "its pool has not been set up")
		}
		r.add(fault.ResourceNotOffered.When(isDown).New("the kubelet lacks "+resource+": "+problem, cure))
	}
}
