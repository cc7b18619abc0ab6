package try

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/spec"
)

// job is all that a sandbox is told. One with no NAD only shows that a sandbox can be made.
type job struct {
	NAD     device.Object
	Request request
	// Plugins names the binaries that it may run. Binaries are those that follow the job on the sandbox's input.
	Plugins  []string
	Binaries []binary
	// Link is nil if the network needs none.
	Link *link
	// PrimaryMTU is 0 for the default.
	PrimaryMTU int
	// DHCPSocket is where the plugin looks for its daemon, if the network uses DHCP.
	DHCPSocket string
	// Lease and Router are what the DHCP server hands out.
	Lease  netip.Prefix
	Router netip.Addr
	// EmptyFiles are those of a device that the config reads.
	EmptyFiles []string
	MadeUp     []string
	// Unloaded are the kernel modules that the trial must not cause to load.
	Unloaded []string
	Timeout  time.Duration
}

type binary struct {
	Name    string
	Size    int64
	content []byte
}

// keys are those of a plugin that matter only here.
type keys struct {
	Capabilities map[string]bool
	Backend      string
	Sysctl       map[string]string
	Owner, Group cniconf.Int
	Args         struct{ CNI struct{ IPs []string } }
	IPAM         struct {
		DaemonSocketPath, ResolvConf string
		Routes                       []struct{ Dst, GW string }
	}
}

func keysOf(plugin cniconf.Plugin) (k keys) {
	_ = json.Unmarshal(plugin.Text, &k) // The plugin refuses what it cannot read.
	return k
}

// plan returns the job for a NAD, or else why there can be none.
func plan(o Options, nad device.Object) (j *job, whyNot string) {
	config, err := cniconf.ParseNAD(nad)
	if err != nil {
		return nil, err.Error()
	}
	if whyNot := obstacle(nad, config, o.Assets.Spec); whyNot != "" {
		return nil, whyNot
	}
	j = &job{NAD: nad, Plugins: config.Binaries(), Timeout: o.Timeout}
	if slices.ContainsFunc(j.Plugins, func(name string) bool { return !cniassets.IsReference(name) }) {
		// A user's own plugin may run any other.
		j.Plugins = slices.Concat(j.Plugins, cniassets.DefaultPlugins(), o.Assets.Plugins, o.Assets.Spec.Plugins,
			slices.Collect(maps.Keys(o.Assets.Spec.Assets)))
	}
	j.planLink(config, o.Setup.Uplinks)
	j.planRequest(config, o.Read)
	for _, plugin := range config.Plugins {
		switch ipam := keysOf(plugin).IPAM; {
		case plugin.IPAM.Type == "dhcp" && j.DHCPSocket == "":
			j.DHCPSocket = cmp.Or(ipam.DaemonSocketPath, cniconf.DHCPSocket)
			j.planLease()
		case plugin.IPAM.Type == "host-local" && path.IsAbs(ipam.ResolvConf):
			j.EmptyFiles = append(j.EmptyFiles, ipam.ResolvConf)
			j.madeUp("an empty %s", ipam.ResolvConf)
		}
	}
	return j, ""
}

// planLease takes the gateway that a pod asks for as a sign of the site's subnet.
func (j *job) planLease() {
	j.Lease, j.Router = leased, router
	for _, gateway := range j.Request.DefaultRoute {
		if gateway.Is4() && isOnSubnet(gateway) {
			j.Lease, j.Router = neighbour(gateway, j.Request.DefaultRoute), gateway
		}
	}
	j.madeUp("a DHCP server, which leases %s with the router %s", j.Lease, j.Router)
}

func (j *job) madeUp(format string, args ...any) {
	j.MadeUp = append(j.MadeUp, fmt.Sprintf(format, args...))
}

// obstacle is what keeps a network from a trial on any machine.
func obstacle(nad device.Object, config cniconf.Config, s *spec.Spec) string {
	main := config.Main()
	resource := nad.Metadata.Annotations[device.ResourceNameAnnotation]
	switch {
	case main.Type == cniconf.SRIOV:
		return "it needs a virtual function of an SR-IOV card"
	case config.NeedsAPI() != "":
		return "there is no Kubernetes API here, and " + cniconf.Lookup(config.NeedsAPI()).NeedsAPI
	case main.Type == "ipvlan" && main.IPAM.Type == "dhcp":
		return "whether a DHCP offer reaches ipvlan depends on the site's server, so a made-up one would prove nothing"
	case main.Type == "ovs":
		return "it needs the device's Open vSwitch"
	case main.Type == "bond":
		return "it joins interfaces that a pod's other networks bring"
	case resource != "" && (main.Type == cniconf.HostDevice || !cniassets.IsReference(main.Type)):
		return "its device comes from the device plugin of " + resource
	case main.Type == cniconf.HostDevice && needsHardware(main):
		return "it finds its device on a bus, and only a name or a MAC address can be made up"
	}
	for _, plugin := range config.Plugins {
		switch k := keysOf(plugin); {
		case plugin.Type == "firewall" && k.Backend == "firewalld":
			return "it needs the device's firewalld"
		case plugin.Type == "tap" && (k.Owner != 0 || k.Group != 0):
			return "its tap belongs to a user or group, and the namespaces have only root"
		case plugin.Type == "tuning" && namesGroups(k.Sysctl):
			return "its ping_group_range names groups, and the namespaces have only root"
		}
	}
	for _, name := range config.Binaries() {
		if _, own := s.Assets[name]; !own && !cniassets.IsReference(name) {
			return fmt.Sprintf("the plugin %s is not baked, so only the base can have it", name)
		}
	}
	return ""
}

func namesGroups(sysctls map[string]string) bool {
	for name, value := range sysctls {
		if strings.HasSuffix(name, "ping_group_range") &&
			slices.ContainsFunc(strings.Fields(value), func(group string) bool { return group != "0" }) {
			return true
		}
	}
	return false
}

func needsHardware(p cniconf.Plugin) bool {
	named := p.Device != "" || p.HWAddr != ""
	return p.PCIBusID != "" || p.RuntimeConfig.DeviceID != "" ||
		!named && (strings.HasPrefix(p.KernelPath, "/sys/devices/") || keysOf(p).Capabilities["deviceID"])
}
