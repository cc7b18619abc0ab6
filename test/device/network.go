package device

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"

	baked "github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
)

// network is what a NAD's config promises a pod, and what a test pod on it could take from others.
type network struct {
	id   string
	main cniconf.Plugin
	// pool has no name unless the network draws on one.
	pool baked.Pool
	// subnets has a set for each address that a pod gets.
	subnets [][]netip.Prefix
	mtu     int
	sysctls map[string]string
	// takesIPs and takesMAC say that the pod may choose them.
	takesIPs, takesMAC bool
	// single says that it serves one pod, or gives each the same identity.
	single bool
	// reroutes says that it changes more of a pod than its own interface.
	reroutes bool
	isolates bool
	// untestable, if set, says why no pod of the suite can use it.
	untestable string
}

// pluginKeys are those that cniconf leaves out.
type pluginKeys struct {
	MTU           cniconf.Int
	MAC           string
	PortIsolation bool
	Sysctl        map[string]string
	Capabilities  struct{ IPs, MAC bool }
	Args          json.RawMessage
	IPAM          struct {
		Subnet    netip.Prefix
		Ranges    [][]struct{ Subnet netip.Prefix }
		Addresses []struct{ Address netip.Prefix }
		Provide   []json.RawMessage
	}
}

func readNetwork(nad baked.Object, pools ...baked.Pool) network {
	config, err := cniconf.ParseNAD(nad)
	if err != nil {
		return network{id: nad.ID(), untestable: "its NAD has no config"}
	}
	main := config.Main()
	n := network{
		id: nad.ID(), main: main, sysctls: map[string]string{},
		single:   main.Type == "host-device" || main.Type == "vlan" || cniconf.IsPassthru(main.Type, main.Mode),
		reroutes: main.IsDefaultGateway || len(main.IPAM.Routes) > 0,
	}
	for _, plugin := range config.Plugins {
		n.readPlugin(plugin)
	}
	if i := slices.IndexFunc(pools, func(p baked.Pool) bool { return p.Name == main.Pool }); i >= 0 {
		n.pool = pools[i]
	}
	switch {
	case nad.Metadata.Annotations[baked.ResourceNameAnnotation] != n.pool.Resource:
		n.untestable = "its device comes from a device plugin that is not netlayer's"
	case main.LinkInContainer:
		n.untestable = "its master is inside a pod"
	case n.needsAddress() && (!n.takesIPs || len(main.IPAM.Gateways()) > 0):
		n.untestable = "its pods bring addresses of the site's, and the suite knows no free one"
	}
	return n
}

func (n *network) readPlugin(plugin cniconf.Plugin) {
	var keys pluginKeys
	_ = json.Unmarshal(plugin.Text, &keys) // Another project's plugin may give a key another type.
	n.mtu = cmp.Or(int(keys.MTU), n.mtu)
	n.takesIPs, n.takesMAC = n.takesIPs || keys.Capabilities.IPs, n.takesMAC || keys.Capabilities.MAC
	n.isolates = n.isolates || keys.PortIsolation
	n.single = n.single || keys.MAC != "" || keys.Args != nil || len(keys.IPAM.Addresses)+len(keys.IPAM.Provide) > 0
	n.reroutes = n.reroutes || plugin.Type == "sbr" || plugin.Type == "vrf"
	maps.Copy(n.sysctls, keys.Sysctl)
	for key := range keys.Sysctl {
		n.reroutes = n.reroutes || !strings.Contains(key, "IFNAME")
	}
	if keys.IPAM.Subnet.IsValid() {
		n.subnets = append(n.subnets, []netip.Prefix{keys.IPAM.Subnet})
	}
	for _, address := range keys.IPAM.Addresses {
		n.subnets = append(n.subnets, []netip.Prefix{address.Address.Masked()})
	}
	for _, set := range keys.IPAM.Ranges {
		var subnets []netip.Prefix
		for _, entry := range set {
			subnets = append(subnets, entry.Subnet)
		}
		n.subnets = append(n.subnets, subnets)
	}
}

func (n network) hasPool() bool { return n.pool.Name != "" }

func (n network) request() Request {
	request := RequestFor(n.id)
	request.Resource = n.pool.Resource
	return request
}

func (n network) needsAddress() bool { return n.main.IPAM.Type == "static" && len(n.subnets) == 0 }

func (n network) nodeIsGateway() bool {
	return n.main.Type == "ptp" || n.main.Type == "bridge" && (n.main.IsGateway || n.main.IsDefaultGateway)
}

// gateways are those that a pod on the link must reach.
func (n network) gateways(link Link) []netip.Addr {
	found := slices.Clone(link.Routers)
	for _, address := range link.Addresses {
		named := slices.DeleteFunc(n.main.IPAM.Gateways(), func(a netip.Addr) bool { return !address.Contains(a) })
		if len(named) == 0 && n.nodeIsGateway() {
			named = []netip.Addr{address.Masked().Addr().Next()}
		}
		found = append(found, named...)
	}
	slices.SortFunc(found, netip.Addr.Compare)
	return slices.Compact(found)
}

// needsPeer reports whether only a second pod can show that traffic passes, and can do so.
func (n network) needsPeer() bool {
	main := n.main
	joinsPods := main.Type == "bridge" && !n.isolates || main.Type == "ipvlan" || n.hasPool() && !n.pool.VFIO ||
		main.Type == "macvlan" && cmp.Or(main.Mode, "bridge") == "bridge"
	hasServer := main.IPAM.Type == "dhcp" || n.nodeIsGateway() || len(main.IPAM.Gateways()) > 0
	return joinsPods && !hasServer && !n.single && main.IPAM.Type != ""
}

// pods is how many the suite puts on the network.
func (n network) pods() int {
	if n.needsPeer() {
		return 2
	}
	return 1
}

// sharesPodWith reports whether one pod can be on both networks, and send each one's traffic the right way.
func (n network) sharesPodWith(other network) bool {
	overlaps := slices.ContainsFunc(slices.Concat(n.subnets...), func(subnet netip.Prefix) bool {
		return slices.ContainsFunc(slices.Concat(other.subnets...), subnet.Overlaps)
	})
	return n.id != other.id && !n.reroutes && !other.reroutes && !overlaps
}
