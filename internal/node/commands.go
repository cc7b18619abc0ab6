package node

import (
	"github.com/netlayer/netlayer/internal/node/apply"
	"github.com/netlayer/netlayer/internal/node/boot"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/cri"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/health"
	"github.com/netlayer/netlayer/internal/node/ippool"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/node/ovn"
	"github.com/netlayer/netlayer/internal/node/selftest"
	"github.com/netlayer/netlayer/internal/node/sriov"
	"github.com/netlayer/netlayer/internal/node/status"
	"github.com/netlayer/netlayer/internal/node/uplink"
)

type entry struct {
	name    string
	summary string
	run     command.Func
}

// commands are listed in the help in this order.
func commands() []entry {
	return []entry{
		// For people.
		{"status", "show the networks, what is wrong, and the cure", status.Command},
		{"selftest", "attach each network to a scratch namespace and probe it", selftest.Command},
		{"health", "decide whether this boot is good, for greenboot", health.Command},
		{"apply", "take up a changed site file, with no reboot", apply.Command},
		{"sweep", "free the whereabouts addresses of pods that are gone or finished", ippool.Command},

		// For units.
		{"boot", "drop the state that a soft reboot has kept", boot.Command},
		{"site", "find this device's site and values", apply.Settle},
		{"bridge-mappings", "merge the image's OVN bridge mappings into Open vSwitch, or withdraw them", ovn.Run},
		{"uplinks", "find the uplinks' interfaces, and join them to their VLANs and bridges", uplink.Run},
		{"pools", "make the pools' SR-IOV VFs, and bind them to their driver", sriov.Command},
		{"prepare", "lead the container runtime to netlayer's CNI config", cri.Prepare},
		{"unprepare", "take netlayer out of the CNI directories again, at shutdown", cri.Unprepare},
		{"dhcp", "run the DHCP daemon on the socket that systemd passes", dhcp.Daemon},
		{"sync", "put this image's networks into the cluster", nadsync.Command},
	}
}
