package shim

import (
	"encoding/json"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/podroute"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/relay"
)

// findNeverDefault lists the pod's NADs that never take the default route, and refuses a pod that wants one to.
func (c *call) findNeverDefault(api *relay.Relay) (ids []string, err error) {
	const key, never = device.DefaultRouteAnnotation, device.DefaultRouteNever
	for _, s := range cni.Requested(api.Annotations(), c.pod.Namespace) {
		switch value := api.NADAnnotations(s)[key]; {
		case value == "":
		case value != never:
			return nil, refusal("network %s has the annotation %s = %q, which this node does not know; "+
				"set it to %q, or remove it", s.ID(), key, value, never)
		case s.IsPrimary:
			return nil, refusal("network %s never takes the default route (%s), so it cannot be the pod's default "+
				"network; ask for it in %s instead", s.ID(), key, device.NetworksAnnotation)
		case s.WantsDefaultRoute:
			return nil, refusal("network %s never takes the default route (%s); "+
				"remove default-route from the pod's annotation", s.ID(), key)
		default:
			ids = append(ids, s.ID())
		}
	}
	return ids, nil
}

func (c *call) barDefaultRoutes(ifName string) error {
	if err := c.inPod(func() error { return podroute.BarDefault(ifName) }); err != nil {
		return err
	}
	return c.dropCachedDefaultRoutes(ifName)
}

// dropCachedDefaultRoutes keeps a plugin's CHECK from looking for the routes that are gone.
func (c *call) dropCachedDefaultRoutes(ifName string) error {
	paths := c.cachedResults()
	i := slices.IndexFunc(paths, func(path string) bool { return strings.HasSuffix(path, c.ContainerID+"-"+ifName) })
	if i < 0 {
		return nil
	}
	data, err := os.ReadFile(paths[i])
	if err != nil {
		return err
	}
	var cached, result map[string]json.RawMessage
	var routes []json.RawMessage
	if json.Unmarshal(data, &cached) != nil || json.Unmarshal(cached["result"], &result) != nil ||
		json.Unmarshal(result["routes"], &routes) != nil {
		return nil // It has no routes.
	}
	// What was read as JSON can be written again.
	result["routes"], _ = json.Marshal(slices.DeleteFunc(routes, func(text json.RawMessage) bool {
		var route struct{ Dst netip.Prefix }
		return json.Unmarshal(text, &route) == nil && device.IsDefaultRoute(route.Dst)
	}))
	cached["result"], _ = json.Marshal(result)
	data, _ = json.Marshal(cached)
	return host.WriteFile(paths[i], data, 0o600)
}
