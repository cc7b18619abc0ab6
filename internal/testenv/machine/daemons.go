package machine

import "github.com/netlayer/netlayer/internal/testenv"

// StartBus starts the machine's own system bus.
func (m *Machine) StartBus() {
	m.t.Helper()
	// With no services to activate, no dispatcher script of the real machine runs.
	m.Sh("mkdir -p /run/dbus; mount -t tmpfs tmpfs /usr/share/dbus-1/system-services")
	m.Start("dbus-daemon --system --nofork --nopidfile --nosyslog")
	m.Await("busctl list")
}

// StartNetworkManager starts it as Fedora and RHEL set it up, which makes an
// automatic DHCP profile for each wired interface that has no other.
func (m *Machine) StartNetworkManager() (stop func()) {
	m.t.Helper()
	testenv.WriteFile(m.t, "/etc/NetworkManager/NetworkManager.conf", `[main]
plugins=keyfile
dns=none
hostname-mode=none
auth-polkit=root-only
# Pods' links, which a udev rule exempts on a real machine.
[keyfile]
unmanaged-devices=interface-name:veth*
`)
	stop = m.Start("NetworkManager --debug")
	m.Await("nmcli general status")
	return stop
}

// Plug adds an interface whose cable ends in a new namespace, at the link "wire".
func (m *Machine) Plug(name, mac, site string) {
	m.t.Helper()
	m.Sh(`ip netns add %[3]s
		ip link add %[1]s address %[2]s type veth peer name wire netns %[3]s
		ip -n %[3]s link set wire up`, name, mac, site)
}

// ServeDHCP makes a site the router, at prefix.1, of a /24.
func (m *Machine) ServeDHCP(site, prefix string) {
	m.t.Helper()
	m.Sh("ip -n %s address add %s.1/24 dev wire", site, prefix)
	m.Start("ip netns exec %[1]s dnsmasq --no-daemon --conf-file=/dev/null --port=0 --no-ping --dhcp-authoritative "+
		"--dhcp-leasefile=/run/%[1]s.leases --dhcp-range=%[2]s.100,%[2]s.200", site, prefix)
	m.Await("ip netns exec %s ss -Hlun sport = :67 | grep -q .", site)
}
