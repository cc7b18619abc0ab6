package uplink

import (
	"errors"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

func TestReleaseRestoresTheInterface(t *testing.T) {
	machine.Run(t, nil, func(m *machine.Machine) {
		const describe = `cat /proc/sys/net/ipv6/conf/nic/disable_ipv6; ip -o link show nic | sed 's/state [A-Z]*//'
			ip -o address show nic | sed 's/ tentative//' | sort
			for family in -4 -6; do ip $family route show table all dev nic | grep -v 'table local' | sort; done`
		for name, setUp := range map[string]string{
			"IPv6 on":  "",
			"IPv6 off": "echo 1 >/proc/sys/net/ipv6/conf/nic/disable_ipv6",
			"the name": "ip link property add dev nic altname plant",
			"addresses and routes": `ip address add 198.51.100.7/24 broadcast + dev nic
				ip address add 198.51.100.8/24 dev nic label nic:1
				ip address add 2001:db8::7/64 dev nic nodad; ip route add 2001:db8:5::/64 via 2001:db8::1
				ip route add 203.0.113.1 dev nic; ip route add default via 203.0.113.1 metric 50 src 198.51.100.8
				ip route add 10.0.0.0/8 via 198.51.100.1 table 7 proto static mtu 1400`,
		} {
			b := newTestNode(t, m, names("nic"))
			b.plant.IfInUse, b.plant.MTU, b.host.Protected = device.Take, 9000, names("mgmt")
			b.Plug("nic", plantMAC, "site")
			b.Sh("ip link set nic up; %s", setUp)
			b.Await("ip link show nic | grep 'state UP'")
			before := b.Sh("%s", describe)
			b.expectJoined("nic")

			// A macvlan cannot be added to a bridge's port.
			b.Sh("ip link set nic nomaster; ip link add mgmt link nic type macvlan")
			b.apply()
			b.expectFault("uplink-in-use", "mgmt, which is protected")
			if changes := cmp.Diff(before, b.Sh("%s", describe)); changes != "" {
				t.Errorf("%s (-original +restored):\n%s", name, changes)
			}
			b.Sh("ip link delete nic; ip netns delete site")
		}

		b := newTestNode(t, m, names("nic"))
		b.plant.IfInUse = device.Take
		b.Plug("nic", plantMAC, "site")
		b.Sh("ip address add 198.51.100.7/24 dev nic")
		b.expectJoined("nic")
		b.Sh("ip link add br0 type bridge; ip link set nic master br0")
		if b.expectRefused("uplink-in-use", "a port of br0"); b.Succeeds("ip address show nic | grep 198.51.100.7") {
			t.Error("a port of the node's bridge has its old address back")
		}
	})
}

func TestReleaseToALateNetworkManager(t *testing.T) {
	needNetworkManager(t)
	machine.Run(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, names("nic"))
		b.plugManagement()
		b.Plug("nic", plantMAC, "site")
		b.expectJoined("nic")
		b.StartBus()
		b.StartNetworkManager()
		b.Await("nmcli -t -f DEVICE,STATE device | grep ^nic: | grep -v unmanaged")
		b.plant.IfInUse = device.Take
		b.expectJoined("nic")

		b.plant.IfInUse = ""
		b.Sh("nmcli connection add type ethernet con-name late ifname nic ip4 198.51.100.7/24")
		b.expectRefused("uplink-in-use", `profile "late"`)
		b.Sh("nmcli -t -f DEVICE,STATE device | grep ^nic: | grep -v unmanaged")
	})
}

func TestWithRunDirectoryFull(t *testing.T) {
	machine.Run(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, names("nic"))
		b.plugManagement()
		b.Plug("nic", plantMAC, "site")
		b.expectJoined("nic")

		// The first uplink's interface comes when there is no room to note how it was found.
		b.host.Uplinks = append([]device.Uplink{{Name: "probe", Match: names("usb")}}, b.host.Uplinks...)
		b.Plug("usb", "02:00:00:00:00:0c", "lab")
		b.runDir = m.Sh(`mkdir /run/small; mount -t tmpfs -o size=16k tmpfs /run/small; cp %s/* /run/small
			! cp /dev/zero /run/small/filler 2>/dev/null; ip link set nic nomaster; echo /run/small`, b.runDir)
		if err := b.converge(io.Discard); !errors.Is(err, unix.ENOSPC) {
			t.Errorf("with no room, the run gives %v", err)
		}
		if b.Succeeds("ip link show probe") {
			t.Error("an interface was taken with no record of it")
		}
		b.Sh("ip link show nic | grep 'master br-plant'")
		if files := b.Sh("ls -A /run/small | xargs"); files != "filler uplinks.json uplinks.lock" {
			t.Errorf("the run left %s", files)
		}

		b.Sh("rm /run/small/filler")
		b.apply()
		b.Sh("ip link show probe")
	})
}
