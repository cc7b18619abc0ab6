//go:build linux

package nodes

// image is the text of a spec.
type image string

// The images' networks. All but lab are macvlan on the plant segment, with addresses from whereabouts.
const (
	line  = "default/line"
	small = "default/small"
	side  = "default/side"
	tills = "shop/tills"
	lab   = "default/lab"
)

const (
	base image = ""
	// plain leaves whereabouts to the cluster.
	plain  = header + networks
	pooled = header + baked + networks
	// changed gives line, the last of the networks, another MTU.
	changed = pooled + "mtu = 1400\n"
	onRKE2  = identity + "platform = 'rke2'\n" + baked + networks
	strict  = pooled + `
[[network]]
name = "side"
type = "macvlan"
master = "plant"
annotations."netlayer.github.io/default-route" = "never"
[network.ipam]
type = "whereabouts"
range = "192.168.70.0/24"
range_end = "192.168.70.200"
gateway = "192.168.70.254"
routes = [{ dst = "0.0.0.0/0" }]

[[network]]
name = "tills"
namespace = "shop"
type = "macvlan"
master = "plant"
ipam = { type = "whereabouts", range = "192.168.80.0/24" }

[multus]
namespace_isolation = true
global_namespaces = ["default"]
keep_cluster_routes = true
cluster_ranges = ["10.244.0.0/16", "10.96.0.0/12"]
`

	identity = `name = "site"
base = "registry.example.com/os:1"
`
	header = identity + "platform = 'kubeadm'\n"
	baked  = `plugins = ["whereabouts"]
`
	networks = `
[[network]]
name = "lab"
type = "bridge"
bridge = "br-lab"
ipam = { type = "host-local", subnet = "172.20.0.0/24" }

[[network]]
name = "small"
type = "macvlan"
master = "plant"
ipam = { type = "whereabouts", range = "192.168.60.0/24", range_start = "192.168.60.10", range_end = "192.168.60.11" }

[[network]]
name = "line"
type = "macvlan"
master = "plant"
ipam = { type = "whereabouts", ipRanges = [{ range = "192.168.50.0/24" }, { range = "fd00:50::/112" }] }
`
)

var pooledNetworks = []string{line, small, side, tills}
