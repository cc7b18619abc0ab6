package uplink

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

const bondFleet = `
name = "site"
base = "registry.example.com/os:1"
values = { mode = "active-backup", second = "eth9" }
protected.names = ["mgmt"]
uplinks.a.match.names = ["eth1"]
uplinks.b.match.names = ["${second}"]
uplinks.lan.bond = { mode = "${mode}", ports = ["a", "b"], miimon = 20 }

[[network]]
name = "lan"
type = "macvlan"
master = "lan"
ipam = { type = "static", addresses = [{ address = "198.51.100.7/24", gateway = "198.51.100.1" }] }

[[network]]
name = "probe"
type = "host-device"
device = "usb0"
`

func TestAnImageWithABond(t *testing.T) {
	testenv.Tools(t, "busybox", "nsenter")
	machine.RunWithVLANs(t, []string{bondFleet}, func(m *machine.Machine) {
		m.Boot(0)
		m.Sh("grep -x bonding /usr/lib/modules-load.d/netlayer.conf")
		m.Plug("mgmt", "02:00:00:00:00:00", "office")
		m.Sh(`ip link set mgmt up; ip address add 192.0.2.10/24 dev mgmt; ip route add default via 192.0.2.1
			ip netns add site; ip -n site link add sw up address 02:00:00:00:00:fe type bridge
			ip -n site address add 198.51.100.1/24 dev sw`)
		const (
			ping     = "ip netns exec pod-lan busybox ping -c1 -W1 198.51.100.1"
			selftest = "netlayer-node selftest --network default/lan --format json --timeout "
			status   = "netlayer-node status --timeout 1s | grep -E '^(error|warning).*(uplink|bond)' || true"
		)
		setValues(t, m)
		attach(t, m, "ADD", "lan")
		t.Log("An empty bond is not taken for a cable that is out, which would roll nothing back.")
		testenv.WantText(t, m.Sh(selftest+"1s || true"), "the bond lan has no port", `"unplugged": false`)

		m.Sh(`for n in 1 2; do
				ip link add eth$n type veth peer name wire$n netns site; ip -n site link set wire$n master sw up
			done; netlayer-node uplinks`)
		m.Await(ping)
		testenv.WantText(t, m.Sh(status), "warning: network default/lan: uplink lan: port b: no interface matches")

		setValues(t, m, `second = "eth2"`)
		m.Sh("ip -n site link set wire1 down")
		m.Await(ping)
		m.Sh(selftest + "1m")
		const want = "warning: network default/lan: uplink lan: port a: eth1 has no carrier [bond-port-down]"
		if got := m.Sh(status); got != want {
			t.Errorf("status says %q", got)
		}
		testenv.WantText(t, m.Sh(`echo '{"cniVersion":"1.0.0","name":"greedy","type":"host-device","device":"eth2"}' |
			CNI_COMMAND=ADD %s/host-device || true`, device.IPAMDir), "it is a port of the bond lan")

		m.Sh("ip -n site link set wire2 down")
		m.Await("ip link show lan | grep NO-CARRIER")
		testenv.WantText(t, m.Sh(selftest+"1s || true"), `"unplugged": true`)

		setValues(t, m, `second = "eth2"`, `mode = "802.3ad"`)
		m.Sh("grep 802.3ad /sys/class/net/lan/bonding/mode; ip -n pod-lan link show net1")

		t.Log("The units' sandbox lets all of it be done.")
		m.Sh("ip link delete lan")
		t.Log(m.Systemctl("start netlayer-uplinks-refresh"))
		m.Sh("grep 802.3ad /sys/class/net/lan/bonding/mode; grep -x 'eth1 eth2' /sys/class/net/lan/bonding/slaves")
	})
}
