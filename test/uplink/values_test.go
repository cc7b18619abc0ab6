package uplink

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

// bridgeFleet has no uplink, so all its links are the bridge plugin's.
const bridgeFleet = `
name = "site"
base = "registry.example.com/os:1"
values = { vlan = 0, mtu = 1500, bridge = "br-pos", subnet = "10.1.0.0/24", router = "10.1.0.1", six = "2001:db8::1" }

[[network]]
name = "pos"
type = "bridge"
bridge = "${bridge}"
vlan = "${vlan}"
mtu = "${mtu}"
isGateway = true
ipam.type = "host-local"
ipam.ranges = [[{ subnet = "${subnet}", gateway = "${router}" }], [{ subnet = "2001:db8::/64", gateway = "${six}" }]]
`

const uplinkFleet = `
name = "site"
base = "registry.example.com/os:1"
values = { nic = "eth1" }
protected.names = ["mgmt"]
uplinks.plant.match.names = ["${nic}"]
bridges.br-plant.uplink = "plant"

[[network]]
name = "plant"
type = "bridge"
bridge = "br-plant"
ipam = { type = "static", addresses = [{ address = "198.51.100.7/24" }] }
`

// setValues has the device take up a site file as apply does, but with no cluster to wait for.
func setValues(t *testing.T, m *machine.Machine, values ...string) {
	t.Helper()
	writeValues(t, values...)
	t.Log(m.Sh("rm -f %s; netlayer-node site --refresh", device.SiteStatePath))
}

func writeValues(t *testing.T, values ...string) {
	t.Helper()
	testenv.WriteFile(t, device.SiteFilePath, "[values]\n"+strings.Join(values, "\n"))
}

func TestTheBridgePluginFollowsTheValues(t *testing.T) {
	testenv.Tools(t, "busybox")
	machine.RunWithVLANs(t, []string{bridgeFleet}, func(m *machine.Machine) {
		m.Boot(0)
		reach := func(pod, address string) { m.Await("ip netns exec %s busybox ping -c1 -W1 %s", pod, address) }
		end := func(pods ...string) {
			for _, pod := range pods {
				attachPod(t, m, "DEL", "pos", pod)
			}
			t.Log(m.Sh("netlayer-node uplinks"))
		}
		expect := func(script, want string) {
			t.Helper()
			if got := m.Sh("(%s) | xargs", script); got != want {
				t.Fatalf("%s gives %q, want %q", script, got, want)
			}
		}
		const addresses = "ip -o address show scope global | awk '{ print $2, $4 }'"
		setValues(t, m)
		attachPod(t, m, "ADD", "pos", "a")

		t.Log("A new pod starts beside an earlier one, and each has its gateway.")
		subnet := []string{`subnet = "10.2.0.0/24"`, `router = "10.2.0.1"`, `six = "2001:db8::99"`}
		setValues(t, m, subnet...)
		attachPod(t, m, "ADD", "pos", "b")
		reach("a", "10.1.0.1")
		reach("b", "10.2.0.1")
		end("a")
		expect(addresses, "br-pos 10.2.0.1/24 br-pos 2001:db8::99/64")

		t.Log("So it does with another gateway in the same subnet.")
		subnet[1] = `router = "10.2.0.254"`
		setValues(t, m, subnet...)
		attachPod(t, m, "ADD", "pos", "c")
		reach("b", "10.2.0.1")
		end("b")
		expect(addresses, "br-pos 10.2.0.254/24 br-pos 2001:db8::99/64")

		t.Log("A first VLAN keeps the new pods apart from the earlier one.")
		setValues(t, m, "vlan = 10", "mtu = 1400")
		expect("cat /sys/class/net/br-pos/bridge/vlan_filtering", "1")
		attachPod(t, m, "ADD", "pos", "d")
		reach("d", "10.1.0.1")
		end("c")
		expect(addresses, "br-pos.10 10.1.0.1/24 br-pos.10 2001:db8::1/64")
		expect("cat /sys/class/net/br-pos/mtu", "1400")

		t.Log("Nothing stays of the VLAN, or of its MTU, though the bridge is never empty.")
		setValues(t, m, append(subnet, "mtu = 9000")...)
		attachPod(t, m, "ADD", "pos", "e")
		end("d")
		expect(addresses, "br-pos 10.2.0.254/24 br-pos 2001:db8::99/64")
		expect("cd /sys/class/net; cat br-pos/mtu br-pos/bridge/vlan_filtering; ls -d br-*", "9000 0 br-pos")

		t.Log("A bridge that is dropped goes with its last pod, but not one of the node's, or that one's address.")
		m.Sh("ip link add br-own type bridge; ip address add 10.1.0.1/24 dev br-own")
		setValues(t, m, `bridge = "br-own"`)
		reach("e", "10.2.0.254")
		end("e")
		writeValues(t, append(subnet, `bridge = "br-own"`)...)
		expect("netlayer-node apply --dry-run 2>&1 | grep -o 'needs a reboot: .* on br-own'",
			"needs a reboot: the gateway address 10.1.0.1/24 on br-own")
		setValues(t, m)
		expect(addresses+"; ls /sys/class/net | grep br-", "br-own 10.1.0.1/24 br-own")
	})
}

func TestTheFirewallFollowsTheValues(t *testing.T) {
	testenv.Tools(t, "firewalld", "firewall-cmd", "nft", "dbus-daemon", "busctl", "ping", "nsenter")
	machine.Run(t, []string{uplinkFleet}, func(m *machine.Machine) {
		m.Boot(0)
		m.Plug("mgmt", "02:00:00:00:00:00", "office")
		m.Plug("eth1", "02:00:00:00:00:01", "first")
		m.Plug("eth2", "02:00:00:00:00:02", "second")
		m.Sh(`ip link set mgmt up; ip address add 192.0.2.10/24 dev mgmt; ip route add default via 192.0.2.1
			ip -n first address add 198.51.100.1/24 dev wire; ip -n second address add 198.51.100.2/24 dev wire
			echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables`)
		m.StartBus()
		m.Start("firewalld --nofork --nopid --log-target console")
		m.Await("firewall-cmd --state")
		setValues(t, m)
		attach(t, m, "ADD", "plant")
		m.Await("ip netns exec pod-plant ping -c1 -W1 198.51.100.1")

		setValues(t, m, `nic = "eth2"`)
		m.Await("ip netns exec pod-plant ping -c1 -W1 198.51.100.2")
		if link := m.Sh("ip link show eth1"); strings.Contains(link, "plant") || strings.Contains(link, "UP") {
			t.Errorf("the interface that was given back is %s", link)
		}

		t.Log("With no values, the pod keeps its bridge, and the bridge its zone.")
		setValues(t, m, "broken")
		m.Await("ip netns exec pod-plant ping -c1 -W1 198.51.100.2")
		m.Sh("netlayer-node status --timeout 1s | grep link-kept")

		t.Log("From its sandbox, the refresh sees what a pod has built on a link.")
		m.Sh("ip link add link br-plant name net2 netns pod-plant type macvlan; ip -n pod-plant link delete net1")
		if output := m.Systemctl("start netlayer-uplinks-refresh"); output != "" {
			t.Errorf("with a pod's macvlan on the bridge, the run printed %q", output)
		}
		m.Sh("ip -n pod-plant link delete net2")
		t.Log(m.Systemctl("start netlayer-uplinks-refresh"))
		if left := m.Sh(`(ip link; ip -6 rule; ip -6 route show table all; nft list tables
			firewall-cmd --get-active-zones) | grep -E 'plant|netlayer|fwmark' || true`); left != "" {
			t.Errorf("with the pod gone, these stay:\n%s", left)
		}
	})
}
