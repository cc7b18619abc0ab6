package upstream

var (
	rangeFull = plugins.declare("plugins/ipam/host-local/backend/allocator/allocator.go",
		"no IP addresses available")
	dhcpNoAnswer  = plugins.declare("plugins/ipam/dhcp/daemon.go", "no more tries")
	dhcpNoDaemon  = plugins.declare("plugins/ipam/dhcp/main.go", "error dialing DHCP daemon")
	dhcpRebinding = plugins.declare("plugins/ipam/dhcp/lease.go", "renewal time expired, rebinding")
	linkMissing   = netlink.declare("link_linux.go", "Link not found")
)

// IsRangeFull reports whether host-local has no address left to give.
func IsRangeFull(text string) bool { return rangeFull.in(text) }

// IsDHCPTimeout reports whether no server answered the DHCP daemon.
func IsDHCPTimeout(text string) bool { return dhcpNoAnswer.in(text) }

// IsDHCPDaemonDown reports whether the dhcp plugin could not reach its daemon.
func IsDHCPDaemonDown(text string) bool { return dhcpNoDaemon.in(text) }

// IsDHCPRebinding reports whether a line of the DHCP daemon's log says that a server has stopped renewing a lease.
func IsDHCPRebinding(line string) bool { return dhcpRebinding.ends(line) }

// IsLinkMissing reports whether a plugin did not find an interface that its config names.
func IsLinkMissing(text string) bool { return linkMissing.in(text) }
