//go:build linux

package vm

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// attach is a networks annotation that names each interface after its network.
// An entry may go on with more JSON keys, after a space.
func attach(networks ...string) string {
	var entries []string
	for _, network := range networks {
		name, more, _ := strings.Cut(network, " ")
		if more != "" {
			more = ", " + more
		}
		entries = append(entries,
			fmt.Sprintf(`{"name": %q, "interface": %q%s}`, name, strings.ReplaceAll(name, "-", "_"), more))
	}
	return "[" + strings.Join(entries, ", ") + "]"
}

func testNetworks(t *testing.T, n *node) {
	const mac = "02:00:00:00:21:0a"
	n.ensureImage(t, first)
	n.createPod(t, "left",
		attach(`fixed "ips": ["10.21.0.10/24"], "mac": "`+mac+`"`, "dual", "tuned", "vlan100", "lan", "aux-static"))
	n.createPod(t, "right", attach(`fixed "ips": ["10.21.0.20/24"]`, "dual", "tuned", "vlan100", "aux"))
	n.createPod(t, "other", attach("apart", "vlan200", "office", "spare"))
	n.waitForPods(t, "left", "right", "other")
	left, right, other := n.startedWith(t, "left"), n.startedWith(t, "right"), n.startedWith(t, "other")

	t.Run("FixedMACAndIP", func(t *testing.T) {
		testenv.WantText(t, n.sh(t, ping("right", "fixed", "10.21.0.10")+inPod("right")+"ip neighbour show 10.21.0.10"),
			mac)
	})
	t.Run("TwoBridges", func(t *testing.T) {
		n.sh(t, ping("other", "apart", "10.21.0.1")+pingFails("other", "apart", "10.21.0.10"))
	})
	t.Run("DualStackAndMTU", func(t *testing.T) {
		n.sh(t, ping("left", "dual", right.in(t, "dual", "10.22.0.0/24"), "-M do -s 8972")+
			ping("left", "dual", right.in(t, "dual", "fd22::/64"), "-M do -s 8952"))
	})
	t.Run("IPv6AndTuning", func(t *testing.T) {
		out := n.sh(t, ping("left", "tuned", right.in(t, "tuned", "fd23::/64"))+
			inPod("left")+"sh -c 'ip link show tuned; sysctl net.ipv6.conf.tuned.hop_limit'")
		testenv.WantText(t, out, "mtu 1400", "hop_limit = 42")
	})
	t.Run("VLAN", func(t *testing.T) {
		other.in(t, "vlan200", "10.24.0.0/24")
		peer := right.in(t, "vlan100", "10.24.0.0/24")
		out := n.sh(t, ping("left", "vlan100", peer)+pingFails("other", "vlan200", peer)+"bridge vlan show")
		testenv.WantText(t, out, "100 PVID", "200 PVID")
	})
	t.Run("DHCP", func(t *testing.T) {
		n.wantLease(t, "other", other, "office", "10.4.0.")
	})
	t.Run("Macvlan", func(t *testing.T) {
		n.wantLease(t, "left", left, "lan", "10.1.0.")
	})
	t.Run("Ipvlan", func(t *testing.T) {
		n.sh(t, ping("right", "aux", "10.2.0.1")+ping("left", "aux_static", right.in(t, "aux", "10.2.0.0/24")))
	})
	t.Run("HostDevice", func(t *testing.T) {
		n.sh(t, ping("other", "spare", "10.3.0.1")+"test ! -e /sys/class/net/ens6")
	})
	t.Run("Selftest", func(t *testing.T) {
		report := n.sh(t, "for name in aux aux-static vlan100 lan spare; "+
			"do netlayer-node selftest --network $name; done")
		testenv.WantText(t, report, "passed   default/aux:", "passed   default/aux-static:",
			"gateway 10.2.0.1 answered",
			"passed   default/vlan100:", "passed   default/lan:", "skipped  default/spare:")
		// The pods keep their addresses and devices.
		n.sh(t, ping("other", "spare", "10.3.0.1")+ping("left", "aux_static", "10.2.0.1")+
			ping("right", "aux", "10.2.0.1"))
	})
	if t.Failed() {
		return
	}
	n.deletePods(t, "left", "right", "other")
	n.sh(t, "test -e /sys/class/net/ens6")
}

// wantLease checks that the site's server leased the pod its address on a segment, and answers it there.
func (n *node) wantLease(t *testing.T, pod string, has addresses, segment, prefix string) {
	t.Helper()
	if address := has.in(t, segment, prefix+"0/24"); n.site.acks(segment, address) == 0 {
		t.Errorf("the server never leased %s on %s:\n%s", address, segment, n.site.dhcp.Tail())
	}
	n.sh(t, ping(pod, segment, prefix+"1"))
}

func testDHCPDaemon(t *testing.T, n *node) {
	n.ensureImage(t, first)
	n.createPod(t, "tenant", attach("office"))
	n.waitForPods(t, "tenant")
	address := n.startedWith(t, "tenant").in(t, "office", "10.4.0.0/24")
	for _, action := range []string{"kill --signal=KILL", "restart"} {
		n.sh(t, "systemctl "+action+" netlayer-dhcp.service")
		// The first is the new daemon taking the lease over, and the second a renewal.
		want := n.site.acks("office", address) + 2
		waitFor(t, "the lease is renewed after "+action, func() error {
			if got := n.site.acks("office", address); got < want {
				return fmt.Errorf("the server has sent %d of %d acknowledgements", got, want)
			}
			return nil
		})
	}
	n.sh(t, ping("tenant", "office", "10.4.0.1"))
	testenv.WantText(t, n.sh(t, "cat /proc/$(pgrep -xo dhcp)/status"), "NoNewPrivs:\t1", "Seccomp:\t2",
		"CapBnd:\t0000000000283400")
	n.deletePods(t, "tenant")
	testenv.WantText(t, n.site.dhcp.Log(), "DHCPRELEASE(office) "+address+" ")
}

func testUplink(slot int) func(*testing.T, *node) {
	return func(t *testing.T, n *node) {
		if n.plantSlot != slot {
			n.shutDown(t)
			n.plantSlot = slot
		}
		n.ensureImage(t, first)
		n.createPod(t, "plc", attach("plant", "plant42", "plant43", "plant44"))
		n.waitForPods(t, "plc")
		has := n.startedWith(t, "plc")
		for segment, number := range map[string]int{"plant": 5, "plant42": 42, "plant43": 43, "plant44": 44} {
			n.wantLease(t, "plc", has, segment, fmt.Sprintf("10.%d.0.", number))
			// The address comes from a router advertisement, which may take a while.
			n.waitForScript(t, "IPv6 passes on "+segment, ping("plc", segment, fmt.Sprintf("fd%02d::1", number)))
		}

		card := fmt.Sprint("ens", slot)
		testenv.WantText(t, n.sh(t, "systemctl is-active NetworkManager.service; ip link show plant"), card+":",
			"master br-plant")
		if own := n.sh(t,
			"ip -o address show scope global"); regexp.MustCompile(` (10\.(5|4[234])\.0\.|fd(05|4[234]):)`).
			MatchString(own) {
			t.Errorf("the node itself is on the plant's networks:\n%s", own)
		}
		n.deletePods(t, "plc")
		n.sh(t, "rm /run/observed/plc")
	}
}
