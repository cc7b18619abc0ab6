package shim

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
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

// barDefaultRoutes takes an interface's default routes out of the main table, and keeps routers from bringing more.
// Other tables, such as sbr's and a VRF's, serve only traffic that has chosen the network.
// DHCP needs no more, as a renewal sets no routes.
func (c *call) barDefaultRoutes(ifName string) error {
	err := c.inPod(func() error {
		link, err := netlinksafe.LinkByName(ifName)
		if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
			return nil // A vfio device has no interface.
		} else if err != nil || isInVRF(link) {
			return err
		}
		// First, so that no advertisement comes between the two.
		if err := ignoreAdvertisedDefaults(ifName); err != nil {
			return err
		}
		routes, err := mainRoutes()
		for _, route := range routes {
			if route.LinkIndex == link.Attrs().Index && device.IsDefaultRoute(destination(route)) {
				// An advertised one may have just run out.
				if failure := netlink.RouteDel(&route); !errors.Is(failure, unix.ESRCH) {
					err = errors.Join(err, failure)
				}
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.dropCachedDefaultRoutes(ifName)
}

func isInVRF(link netlink.Link) bool {
	_, enslaved := link.Attrs().Slave.(*netlink.VrfSlave)
	return enslaved
}

// ignoreAdvertisedDefaults leaves the rest of an advertisement in force.
func ignoreAdvertisedDefaults(ifName string) error {
	for setting, change := range map[string]func(int) int{
		// This covers a route option for ::/0 too.
		"accept_ra_defrtr":           func(int) int { return 0 },
		"accept_ra_rt_info_min_plen": func(length int) int { return max(length, 2) },
	} {
		path := filepath.Join("/proc/sys/net/ipv6/conf", ifName, setting)
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // The kernel lacks IPv6, or route options.
		} else if err != nil {
			return err
		}
		value, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		if err := os.WriteFile(path, []byte(strconv.Itoa(change(value))), 0); err != nil {
			return err
		}
	}
	return nil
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
