package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
)

// otherTypes are real plugins that would pass for typos of the known ones, by their names or their keys.
var otherTypes = []string{
	"accelerated-bridge", "antrea", "aws-cni", "azure-vnet", "calico", "calico-ipam", "cilium-cni", "dhcp6", "dpdk",
	"flannel", "ib-sriov", "ipoib", "ipvtap", "kube-ovn", "macvtap", "nv-ipam", "ovs-dpdk", "rdma", "spiderpool",
	"sriovdp", "veth", "vfio", "vpc", "vpp", "vxlan", "win-bridge", "wlan",
}

// mistakenTypes are what people call a plugin, where that is too far from its name to be guessed.
var mistakenTypes = map[string]string{
	"linux-bridge":   "bridge",
	"linuxbridge":    "bridge",
	"openvswitch":    "ovs",
	"ovs-cni":        "ovs",
	"sriov-cni":      "sriov",
	"ovn":            ovnOverlay,
	"ovn-k8s":        ovnOverlay,
	"ovn-k8s-cni":    ovnOverlay,
	"ovn-kubernetes": ovnOverlay,
	"localnet":       ovnOverlay,
	"local":          "host-local",
	"host":           "host-device",
	"portmapping":    "portmap",
	"portMappings":   "portmap",
	"sysctl":         "tuning",
}

// checkTypeName is for a plugin's config or its ipam, with a type.
func (c *checker) checkTypeName(holder config) {
	name, pos := holder.str("type"), holder.at("type")
	if strings.Contains(name, "/") {
		c.errorf(ruleTypeUnknown, pos,
			"libcni refuses the type %q, so pods would not start; give the binary's name without a directory", name)
	} else if meant := c.meantType(name); meant != "" {
		c.warnf(ruleTypeUnknown, pos, "pods start only if the node has a plugin named %q; %s",
			name, suggest.DidYouMean(meant))
	} else if c.spec == nil && !isRealType(name) {
		if fitting := typesWithKeys(holder); len(fitting) > 0 {
			c.warnf(ruleTypeUnknown, pos, "pods start only if the node has a plugin named %q; its keys are those of %s",
				name, strings.Join(fitting, " or "))
		}
	}
}

func isRealType(name string) bool {
	return cniconf.Known(name) || slices.Contains(otherTypes, name)
}

// meantType is the known plugin that name is a typo of, or empty.
func (c *checker) meantType(name string) string {
	if isRealType(name) || c.spec != nil && c.canBake(name) {
		return ""
	}
	meant, cached := c.meantTypes[name]
	if !cached {
		meant = cmp.Or(mistakenTypes[name],
			suggest.Closest(strings.TrimSpace(name), slices.Sorted(maps.Keys(pluginTypes))))
		c.meantTypes[name] = meant
	}
	return meant
}

// typesWithKeys lists the known plugins that have all of a config's keys, if it has any but the commonest.
func typesWithKeys(holder config) []string {
	own := slices.DeleteFunc(slices.Clone(holder.Fields), func(f source.Field) bool { return commonKeys.has(f.Key) })
	if !slices.ContainsFunc(own, func(f source.Field) bool {
		return !slices.Contains([]string{"mtu", "routes", "logLevel", "logFile", "deviceID"}, f.Key)
	}) {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(pluginTypes)), func(name string) bool {
		return slices.ContainsFunc(own, func(f source.Field) bool { return !pluginTypes[name].keys.has(f.Key) })
	})
}
