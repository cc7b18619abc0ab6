//go:build linux

package vm

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

// networksAsTheSiteSeesThem goes on with the suite's pods.
func networksAsTheSiteSeesThem(t *testing.T, n *node, play func()) {
	if play(); t.Failed() {
		return
	}
	t.Run("TwoBridges", func(t *testing.T) {
		apart := n.link(t, "apart")
		n.Sh(t, pingFails(apart, n.link(t, "fixed").In(t, apart.Addresses...)))
	})
	t.Run("VLAN", func(t *testing.T) {
		other := n.link(t, "vlan200")
		out := n.Sh(t, pingFails(other, n.link(t, "vlan100").In(t, other.Addresses...))+"bridge vlan show")
		testenv.WantText(t, out, "100 PVID", "200 PVID")
	})
	t.Run("DHCP", func(t *testing.T) {
		n.wantLease(t, "office", "10.4.0.")
		n.wantLease(t, "lan", "10.1.0.")
	})
	t.Run("UplinkOnFirstMachine", func(t *testing.T) { n.wantUplink(t) })
	spare, aux := n.link(t, "spare"), n.link(t, "aux")
	n.Sh(t, "test ! -e /sys/class/net/ens6")
	t.Run("SelftestBesidePods", func(t *testing.T) {
		report := n.Sh(t, "for name in aux aux-static vlan100 lan spare; "+
			"do netlayer-node selftest --network $name; done")
		testenv.WantText(t, report, "passed   default/aux:", "passed   default/aux-static:",
			"gateway 10.2.0.1 answered",
			"passed   default/vlan100:", "passed   default/lan:", "skipped  default/spare:")
		// The pods keep their addresses and devices.
		n.Sh(t, ping(spare, "10.3.0.1")+ping(n.link(t, "aux-static"), "10.2.0.1")+ping(aux, "10.2.0.1"))
	})
}

// wantLease checks that the site's server leased a pod its address on the segment of that name, and answers it there.
func (n *node) wantLease(t *testing.T, network, prefix string) suite.Link {
	t.Helper()
	link := n.link(t, network)
	if address := in(t, link, prefix+"0/24"); n.site.acks(network, address) == 0 {
		t.Errorf("the server never leased %s on %s:\n%s", address, network, n.site.dhcp.Tail())
	}
	n.Sh(t, ping(link, prefix+"1"))
	return link
}

func testDHCPDaemon(t *testing.T, n *node) {
	n.ensureImage(t, second)
	n.createPod(t, "tenant", "office")
	n.WaitForPods(t, "tenant")
	link := n.link(t, "office")
	address := in(t, link, "10.4.0.0/24")

	for _, action := range []string{"kill --signal=KILL", "restart"} {
		n.Sh(t, "systemctl "+action+" netlayer-dhcp.service")
		// The first is the new daemon taking the lease over, and the second a renewal.
		want := n.site.acks("office", address) + 2
		waitFor(t, "the lease is renewed after "+action, func() error {
			if got := n.site.acks("office", address); got < want {
				return fmt.Errorf("the server has sent %d of %d acknowledgements", got, want)
			}
			return nil
		})
	}
	n.Sh(t, ping(link, "10.4.0.1"))
	testenv.WantText(t, n.Sh(t, "cat /proc/$(pgrep -xo dhcp)/status"), "NoNewPrivs:\t1", "Seccomp:\t2",
		"CapBnd:\t0000000000283400")

	n.DeletePods(t, "tenant")
	testenv.WantText(t, n.site.dhcp.Log(), fmt.Sprintf("DHCPRELEASE(office) %s ", address))
}

// testUplinkOnSecondMachine has one pod serve the uplink and the sites, as each takes long to start.
func testUplinkOnSecondMachine(t *testing.T, n *node) {
	if n.plantSlot != secondMachine {
		n.shutDown(t)
		n.plantSlot = secondMachine
	}
	n.ensureImage(t, second)
	n.createPod(t, "plc", "plant", "plant42", "plant43", "plant44", "till", "scale", "kiosk")
	n.WaitForPods(t, "plc")
	n.wantUplink(t)
	n.moveBySiteFile(t, "plc")
}

// wantUplink needs a pod on each of the plant's networks.
func (n *node) wantUplink(t *testing.T) {
	t.Helper()
	for segment, number := range map[string]int{"plant": 5, "plant42": 42, "plant43": 43, "plant44": 44} {
		link := n.wantLease(t, segment, fmt.Sprintf("10.%d.0.", number))
		// The address comes from a router advertisement, which may take a while.
		n.WaitForScript(t, "IPv6 passes on "+segment, ping(link, fmt.Sprintf("fd%02d::1", number)))
	}
	testenv.WantText(t, n.Sh(t, "systemctl is-active NetworkManager.service; ip link show plant"),
		fmt.Sprintf("ens%d:", n.plantSlot), "master br-plant")
	own := n.Sh(t, "ip -o address show scope global")
	if regexp.MustCompile(` (10\.(5|4[234])\.0\.|fd(05|4[234]):)`).MatchString(own) {
		t.Errorf("the node itself is on the plant's networks:\n%s", own)
	}
}
