package uplink

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

const spec = `
name = "site"
base = "registry.example.com/os:1"
protected.names = ["mgmt"]
uplinks.plant.match.names = ["eth1", "enp2s0"]
uplinks.lab.match.macs = ["02:00:00:00:00:02"]
uplinks.probe.match.names = ["usb*"]
bridges.br-plant.uplink = "plant"

[[network]]
name = "plant"
type = "bridge"
bridge = "br-plant"
ipam = { type = "static", addresses = [{ address = "198.51.100.7/24" }, { address = "2001:db8:1::7/64" }] }

[[network]]
name = "leased"
type = "bridge"
bridge = "br-plant"
ipam = { type = "dhcp" }

[[network]]
name = "lab"
type = "macvlan"
master = "lab"
ipam = { type = "static", addresses = [{ address = "203.0.113.7/24" }] }

[[network]]
name = "probe"
type = "host-device"
device = "probe"
ipam = { type = "static", addresses = [{ address = "10.7.0.7/24" }] }
`

func TestPodsReachTheSite(t *testing.T) {
	testenv.Tools(t, "NetworkManager", "nmcli", "firewalld", "firewall-cmd", "nft", "dbus-daemon", "busctl", "dnsmasq",
		"ping", "ss", "systemd-analyze", "nsenter", "shellcheck")
	machine.Run(t, []string{spec}, func(m *machine.Machine) {
		m.Boot(0)
		m.Sh("shellcheck /usr/lib/NetworkManager/dispatcher.d/90-netlayer-uplinks; " +
			"test -x /usr/lib/NetworkManager/dispatcher.d/90-netlayer-uplinks")
		if warnings := m.Sh(
			"systemd-analyze verify /usr/lib/systemd/system/netlayer-uplinks* 2>&1 | " +
				"grep netlayer-uplinks || true"); warnings != "" {
			t.Error(warnings)
		}
		// As k3s and kubeadm have it.
		m.Sh("echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables; " +
			"echo 1 >/proc/sys/net/bridge/bridge-nf-call-ip6tables")
		m.Plug("mgmt", "02:00:00:00:00:00", "office")
		m.Plug("eth7", "02:00:00:00:00:02", "lab")
		m.Plug("usb0", "02:00:00:00:00:03", "probe")
		m.ServeDHCP("office", "192.0.2")
		m.ServeDHCP("probe", "10.7.0")
		m.Sh("ip -n lab address add 203.0.113.1/24 dev wire")
		m.StartBus()
		m.Start("firewalld --nofork --nopid --log-target console")
		m.Await("firewall-cmd --state")
		m.StartNetworkManager()
		m.Await("ip route | grep 'default.*mgmt'")
		m.Systemctl("start netlayer-uplinks")

		t.Log("A pod starts on the bridge before the interface is there.")
		attach(t, m, "ADD", "plant")
		const status = "netlayer-node status --timeout 60s | grep -i uplink || true"
		if output := m.Sh(status); !strings.Contains(output,
			"error: uplink plant: no interface matches; pods on default/leased, default/plant") {
			t.Errorf("with no interface, status says %q", output)
		}
		m.Plug("enp2s0", "02:00:00:00:00:01", "plant")
		m.ServeDHCP("plant", "198.51.100")
		m.Sh("ip -n plant address add 2001:db8:1::1/64 dev wire nodad")
		m.Await("ip address show enp2s0 | grep 'inet 198.51.100'")
		m.Systemctl("start netlayer-uplinks-refresh")
		const ping4, ping6 = "ip netns exec pod-plant ping -c1 -W1 198.51.100.1", "ip netns exec pod-plant ping -c1 " +
			"-W1 2001:db8:1::1"
		m.Await(ping4)
		m.Await(ping6)
		m.Await("ip netns exec plant ping -c1 -W1 2001:db8:1::7")
		// The pod's namespace is mounted after the daemon's sandbox is made.
		m.Systemctl("start netlayer-dhcp")
		attach(t, m, "ADD", "leased")
		m.Await("grep $(ip netns exec pod-leased cat /sys/class/net/net1/address) /run/plant.leases")

		t.Log("Both measures for firewalld are needed, and both come back.")
		m.Sh("nft delete table ip6 netlayer")
		if m.Succeeds(ping6) {
			t.Error("IPv6 passes firewalld's reverse-path filter with no rule of ours")
		}
		m.Sh("firewall-cmd --reload")
		if m.Succeeds(ping4) {
			t.Error("IPv4 passes firewalld after a reload has taken the bridge from its zone")
		}
		m.Systemctl("start netlayer-uplinks-refresh")
		m.Await(ping4)
		m.Await(ping6)
		if rules := m.Sh("ip -6 rule | grep -c fwmark"); rules != "1" {
			t.Errorf("%s routing rules after three runs", rules)
		}

		attach(t, m, "ADD", "lab")
		m.Await("ip netns exec pod-lab ping -c1 -W1 203.0.113.1")

		for range 2 {
			attach(t, m, "ADD", "probe")
			m.Await("ip netns exec pod-probe ping -c1 -W1 10.7.0.1")
			if output := m.Systemctl("start netlayer-uplinks-refresh"); output != "uplink probe: in a pod" {
				t.Errorf("with the interface in a pod, the run printed %q", output)
			}
			attach(t, m, "DEL", "probe")
			// NetworkManager takes it for a new interface.
			m.Await("ip address show probe | grep 'inet 10.7.0'")
			m.Systemctl("start netlayer-uplinks-refresh")
			if link := m.Sh("ip address show probe"); strings.Contains(link, "inet") ||
				!strings.Contains(link, "usb0") {
				t.Errorf("back from the pod, the interface is %s", link)
			}
		}

		if output := m.Sh(status); output != "" {
			t.Errorf("with all in place, status says %q", output)
		}
		m.Sh("ping -c1 -W30 192.0.2.1")
		if written := m.Sh("grep -rlE 'netlayer|plant' /run/etc/upper /var/lib || true"); written != "" {
			t.Errorf("these would outlive the layer: %s", written)
		}
	})
}

// attach runs the image's plugin on a network's baked config, for the pod pod-NETWORK.
func attach(t *testing.T, m *machine.Machine, command, network string) {
	t.Helper()
	attachPod(t, m, command, network, "pod-"+network)
}

func attachPod(t *testing.T, m *machine.Machine, command, network, pod string) {
	t.Helper()
	nad, _ := testenv.Value(host.LoadLayer("/")).NAD("default/" + network)
	config := nad.Spec.Config
	var plugin struct{ Type string }
	testenv.Must(t, json.Unmarshal([]byte(config), &plugin))
	testenv.WriteFile(t, "/run/config.json", config)
	m.Sh(`test -e /run/netns/%[2]s || ip netns add %[2]s
		CNI_COMMAND=%[1]s CNI_CONTAINERID=%[2]s CNI_NETNS=/run/netns/%[2]s CNI_IFNAME=net1 \
			CNI_PATH=%[5]s:%[3]s %[3]s/%[4]s </run/config.json`,
		command, pod, device.BinDir, plugin.Type, device.IPAMDir)
}
