package uplink

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

// newBondNode has the bond plant of the ports a and b, which match eth1 and eth2 by their MACs. Neither is plugged in.
// Its site is a bridge, sw, that answers at 10.0.0.1 in each of the VLANs 10 and 20.
func newBondNode(t *testing.T, m *machine.Machine) *testNode {
	b := &testNode{Machine: m, t: t, runDir: t.TempDir(), perSite: true}
	b.host.Uplinks = []device.Uplink{{Name: "a", Match: byMAC(1)}, {Name: "b", Match: byMAC(2)}, {
		Name: "plant", Bridges: []device.Bridge{{Name: "br-plant"}}, Networks: []string{"default/plant"},
		Bond: &device.Bond{Mode: device.ActiveBackup, Ports: []string{"a", "b"}, MIIMon: 20},
	}}
	b.plant = &b.host.Uplinks[2]
	b.bridgeOn(10)
	b.plugManagement()
	b.Sh(`ip netns add site; ip -n site link add sw up address 02:00:00:00:00:fe type bridge
		for vlan in 10 20; do
			ip netns add vlan$vlan
			ip -n site link add link sw name eth0 netns vlan$vlan type vlan id $vlan
			ip -n vlan$vlan address add 10.0.0.1/24 dev eth0; ip -n vlan$vlan link set eth0 up
		done`)
	return b
}

func portMAC(number int) string { return fmt.Sprintf("02:00:00:00:01:%02d", number) }

func byMAC(number int) device.Interfaces { return device.Interfaces{MACs: []string{portMAC(number)}} }

// plugPorts adds each ethN, whose cable ends at the switch's wireN.
func (b *testNode) plugPorts(numbers ...int) {
	for _, n := range numbers {
		b.Sh(`ip link add eth%[1]d address %[2]s type veth peer name wire%[1]d netns site
			ip -n site link set wire%[1]d master sw up`, n, portMAC(n))
	}
}

func (b *testNode) read(link, file string) string {
	return valueIn("/sys/class/net/"+link+"/"+file, "")
}

func (b *testNode) expectPorts(want ...string) {
	b.t.Helper()
	output := b.apply()
	got := strings.Fields(b.read("plant", "bonding/slaves"))
	if slices.Sort(got); !slices.Equal(got, want) {
		b.t.Fatalf("the bond has the ports %q, want %q; the run printed %q", got, want, output)
	}
}

// awaitFaults waits for the kernel, which notices a link's change by itself. Each fault must have its text.
func (b *testNode) awaitFaults(texts ...string) {
	b.t.Helper()
	testenv.Wait(b.t, func() error {
		var got []string
		for _, f := range Faults(b.t.Context(), b.host, b.runDir) {
			if got = append(got, f.String()); f.FailsHealth() || f.IsTransient() || f.Cure() == "" {
				b.t.Fatalf("got %s", f)
			}
		}
		if !slices.EqualFunc(got, texts, strings.Contains) {
			return fmt.Errorf("got the faults %q, want %q", got, texts)
		}
		return nil
	})
}

func TestABondOutlastsItsPorts(t *testing.T) {
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newBondNode(t, m)
		const warning, failure = "warning: network default/plant: uplink plant: ", "error: network default/plant: "
		b.plant.VLANs, b.plant.MTU = []int{10, 20}, 1400
		b.awaitFaults("the bond is not made yet")
		b.expectPorts()
		b.awaitFaults(failure+"uplink plant: port a: no interface matches; the bond has no port that works", failure)
		b.startBridgePod("a")
		b.startPod("b", "link plant.20 name net1 netns b type macvlan")

		b.plugPorts(2)
		b.awaitFaults(failure, "port b: eth2 is not set up yet")
		b.expectPorts("eth2")
		mac := b.read("plant", "address")
		b.awaitFaults(warning + "port a: no interface matches [bond-port-down]")
		reach := func() {
			t.Helper()
			b.expectReach("a", 10)
			b.expectReach("b", 20)
			if got := b.read("plant", "address"); got != mac || got == portMAC(2) {
				t.Fatalf("the bond's MAC was %s, and is %s", mac, got)
			}
		}
		reach()

		b.plugPorts(1)
		b.expectPorts("eth1", "eth2")
		b.awaitFaults()
		b.expectNoFaults()
		b.expectHeld(map[string]string{"a": "eth1", "b": "eth2", "plant": "plant"})
		b.Sh(`ip link show eth1 | grep 'mtu 1400'
			for link in eth1 eth2 plant plant.20; do grep -x 1 /proc/sys/net/ipv6/conf/$link/disable_ipv6; done
			grep -x 0 /proc/sys/net/ipv6/conf/plant/accept_ra`)

		t.Log("Failing over takes no run, and tells the switch of a macvlan pod that has never sent a frame.")
		b.Sh(`ip netns add silent; ip link add link plant.20 name net1 netns silent address %s type macvlan
			ip -n silent link set net1 addrgenmode none; ip -n silent link set net1 up
			ip -n silent address add 10.0.0.2/24 dev net1`, portMAC(9))
		b.Await("ip link show eth1 | grep 'state UP' && bridge -n site link show dev wire1 | grep forwarding")
		b.Sh("! bridge -n site fdb | grep %s", portMAC(9))
		b.Sh("ip -n site link set wire2 down")
		b.Await("bridge -n site fdb | grep '%s dev wire1'", portMAC(9))
		b.awaitFaults(warning + "port b: eth2 has no carrier")
		reach()
		b.Sh("ip -n site link set wire1 down")
		b.awaitFaults(failure+"uplink plant: port a: eth1 has no carrier", "port b: eth2 has no carrier")
		b.Sh("ip -n site link set wire2 up")
		reach()

		t.Log("Both cards go, and the other comes back.")
		b.Sh("ip link delete eth1; ip link delete eth2")
		b.plugPorts(1)
		b.expectPorts("eth1")
		reach()

		t.Log("A pod that has the whole bond keeps the MAC that it sets.")
		b.startPod("c", "link plant name net1 netns c type macvlan mode passthru")
		b.Sh("ip -n c link set net1 address %s", portMAC(8))
		b.apply()
		b.Sh("ip -n c link show net1 | grep %s", portMAC(8))
		b.endPod("c")
		reach()

		t.Log("Each boot gives the same MAC.")
		b.plugPorts(2)
		var macs []string
		for range 2 {
			b.Sh("ip link delete plant; rm %s/*.json", b.runDir)
			b.expectPorts("eth1", "eth2")
			macs = append(macs, b.read("plant", "address"))
		}
		if macs[0] != macs[1] {
			t.Errorf("the MACs are %q", macs)
		}
	})
}

func TestLACP(t *testing.T) {
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newBondNode(t, m)
		bond := b.plant.Bond
		bond.Mode, bond.LACPRate, bond.XmitHashPolicy = device.LACP, "fast", "layer3+4"
		b.plugPorts(1, 2)
		b.expectPorts("eth1", "eth2")
		b.Sh("ip -details link show plant | grep 'mode 802.3ad.*miimon 20.*layer3+4.*lacp_rate fast'")
		b.awaitFaults("warning: network default/plant: uplink plant: the switch does not answer LACP on eth1, eth2")

		group := func(wire, group int) {
			b.Sh(`ip -n site link show lag%[2]d ||
					ip -n site link add lag%[2]d up master sw type bond mode 802.3ad miimon 20 lacp_rate fast
				ip -n site link set wire%[1]d down; ip -n site link set wire%[1]d master lag%[2]d`, wire, group)
		}
		group(1, 1)
		b.awaitFaults("the switch does not answer LACP on eth2 [bond-not-aggregated]")
		group(2, 2)
		b.awaitFaults("eth1, eth2 are in different aggregators")
		group(2, 1)
		b.awaitFaults()
		b.Await("grep -x 2 /sys/class/net/plant/bonding/ad_num_ports")
		b.startBridgePod("a")
		b.expectReach("a", 10)
		b.Sh("ip -n site link set wire1 down")
		b.awaitFaults("port a: eth1 has no carrier")
		b.expectReach("a", 10)
		b.Sh("ip -n site link set wire1 up; ip -n site link set wire2 down")
		b.awaitFaults("port b: eth2 has no carrier")
		b.expectReach("a", 10)
	})
}

func TestABondLeavesTheNodeItsInterfaces(t *testing.T) {
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newBondNode(t, m)
		b.plugPorts(1, 2, 3)
		b.Sh("ip link set eth2 up mtu 2000")
		before := state()["eth2"]
		refused := func(name, want string) {
			t.Helper()
			index := (&node{links: testenv.Value(readLinks())}).named(name).index
			if err := admit(b.host, request{Index: index}, nil); want == "" && err != nil ||
				want != "" && !strings.Contains(fmt.Sprint(err), want) {
				t.Fatalf("a pod that asks for %s gets %v, want %q", name, err, want)
			}
		}
		refused("eth1", "it is a port of the bond plant")

		b.Sh("ip link add plant type bond")
		b.expectPorts()
		b.awaitFaults("another interface, plant, already has the name plant")
		b.Sh("ip link delete plant")

		b.host.Protected, b.host.Uplinks[0].Match = names("mgmt"), names("mgmt")
		b.expectPorts("eth2")
		b.awaitFaults("port a: no interface matches but mgmt, which is protected")
		b.host.Uplinks[0].Match, b.host.Uplinks[0].IfInUse = byMAC(1), device.Share
		b.expectPorts("eth2")
		b.awaitFaults("port a: eth1 cannot join the bond, as it is shared with the node")
		b.host.Uplinks[0].IfInUse = ""
		b.expectPorts("eth1", "eth2")
		refused("eth2", "it is a port of the bond plant")
		refused("plant", "a bond cannot leave the node")
		refused("plant.10", "")
		refused("eth3", "")

		t.Log("A port that the node comes to use is given back as it was, with what the node has given it.")
		b.Sh("ip address add 198.51.100.7/24 dev eth2; ip route add 203.0.113.0/24 via 198.51.100.1")
		b.expectPorts("eth1")
		b.awaitFaults("port b: eth2 carries the node's address 198.51.100.7")
		b.Sh("ip route show 203.0.113.0/24 | grep eth2; ip address delete 198.51.100.7/24 dev eth2")
		if after := state()["eth2"]; after != before {
			t.Errorf("the interface was %s, and is %s", before, after)
		}
		b.Sh("ip address add 198.51.100.7/24 dev eth2")
		b.host.Uplinks[1].IfInUse = device.Take
		b.expectPorts("eth1", "eth2")
		b.Sh("! ip address show eth2 | grep inet")

		t.Log("A bond that the node comes to use changes only with a reboot.")
		b.Sh("ip address add 10.0.0.9/24 dev br-plant")
		earlier := b.layer()
		earlier.Uplinks, earlier.Root = slices.Clone(earlier.Uplinks), t.TempDir()
		b.Sh("mkdir %s/run; ln -s %s %[1]s%[3]s", earlier.Root, b.runDir, device.RunDir)
		b.plant.Bond = &device.Bond{
			Mode: device.LACP, Ports: []string{"a"}, MIIMon: 20, LACPRate: "slow", XmitHashPolicy: "layer2",
		}
		b.plant.MTU = 1400
		const why = " stays until the next boot, as br-plant has the node's address 10.0.0.9"
		want := []string{"the port eth2 of plant" + why, "the setting mode active-backup, mtu 1500 of plant" + why}
		links := state()
		if diff := cmp.Diff(want, testenv.Value(RebootNeeded(t.Context(), earlier, b.layer()))); diff != "" {
			t.Error(diff)
		}
		b.expectKept("the setting mode active-backup, mtu 1500 of plant", "the port eth2 of plant")
		b.host.Uplinks = nil
		b.expectKept("the port plant.10 of br-plant", "the bond plant")
		if diff := cmp.Diff(links, state()); diff != "" {
			t.Error(diff)
		}
		b.host.Uplinks = earlier.Uplinks
		b.Sh("ip address add 198.51.100.8/24 dev eth1")
		b.expectPorts("eth1", "eth2")
		b.awaitFaults("198.51.100.8, but stays in the bond")
		b.Await("busybox ping -c1 -W1 10.0.0.1")

		t.Log("Nor does it join a bridge, which would end its address.")
		b.Sh("ip address flush eth1; ip address flush br-plant; ip address add 10.9.0.9/24 dev plant")
		b.host.Uplinks[2].Bridges = []device.Bridge{{Name: "br-plant"}}
		b.apply()
		b.awaitFaults("join br-plant: plant has the node's address 10.9.0.9")
	})
}

func TestABondFollowsTheValues(t *testing.T) {
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newBondNode(t, m)
		b.plugPorts(1, 2, 3)
		before := state()
		b.plant.VLANs = []int{10, 20}
		b.expectPorts("eth1", "eth2")
		mac := b.read("plant", "address")
		b.startBridgePod("a")
		b.startPod("b", "link plant.20 name net1 netns b type ipvlan mode l2")

		t.Log("Pods move with the bond to other ports.")
		b.host.Uplinks[0].Match = byMAC(3)
		b.plant.Bond.Ports, b.plant.Bond.Waiting = []string{"a"}, map[string][]string{"b": {"nic"}}
		b.host.Uplinks = slices.Delete(b.host.Uplinks, 1, 2)
		b.plant = &b.host.Uplinks[1]
		b.expectPorts("eth3")
		b.awaitFaults("warning: network default/plant: uplink plant: port b: it waits for a value for nic")
		b.plant.Bond.Waiting = nil
		b.expectReach("a", 10)
		b.expectReach("b", 20)

		t.Log("Another mode waits only for a pod that has a VLAN link.")
		b.startPod("c", "link plant name net1 netns c type vlan id 30")
		bond := b.plant.Bond
		bond.Mode, bond.LACPRate, bond.XmitHashPolicy = device.LACP, "slow", "layer2"
		b.expectKept("the setting mode active-backup of plant")
		b.endPod("c")
		b.expectKept()
		b.awaitFaults("the switch does not answer LACP on eth3")
		bond.Mode, bond.LACPRate, bond.XmitHashPolicy = device.ActiveBackup, "", ""
		b.expectKept()
		b.expectReach("a", 10)
		b.expectReach("b", 20)

		t.Log("With its values gone, the bond stays for the pods.")
		uplinks := b.host.Uplinks
		b.host.Uplinks = nil
		b.expectKept("the port plant.10 of br-plant", "the bond plant", "the VLAN link plant.20")
		b.expectReach("a", 10)
		b.host.Uplinks = uplinks
		b.expectKept()
		if got := b.read("plant", "address"); got != mac {
			t.Errorf("the bond's MAC was %s, and is %s", mac, got)
		}
		b.endPod("a")

		t.Log("But not its port, if that is needed otherwise.")
		b.host.Uplinks = []device.Uplink{{Name: "a", Match: byMAC(3), VLANs: []int{10}}}
		b.expectKept("the bond plant", "the VLAN link plant.20")
		b.expectPorts()
		b.endPod("b")
		b.startPod("d", "link a.10 name net1 netns d type macvlan")

		t.Log("An interface joins only once the earlier pods have left it.")
		b.host.Uplinks = uplinks
		b.expectPorts()
		b.awaitFaults("port a: eth3 cannot join the bond, as it still carries a.10", "the VLAN link a.10 stays")
		b.expectReach("d", 10)
		b.startPod("e", "link a name net1 netns e type macvlan")
		b.endPod("d")
		b.expectPorts()
		b.awaitFaults("it still carries an earlier pod's interface")
		b.endPod("e")
		b.expectPorts("eth3")

		b.host.Uplinks = nil
		b.expectKept()
		if diff := cmp.Diff(before, state()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestTheNodesOwnBondIsAnUplinkLikeAnyOther(t *testing.T) {
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newBondNode(t, m)
		b.plugPorts(1, 2)
		b.Sh(`ip link add team up type bond mode balance-xor miimon 50
			ip link set eth1 master team; ip link set eth2 master team; ip -n site link set wire2 nomaster down`)
		before := state()
		b.expectPorts()
		b.awaitFaults("port a: eth1 is a port of team", "port b: eth2 is a port of team")

		b.plant.Bond, b.plant.Match = nil, names("team")
		b.host.Uplinks = b.host.Uplinks[2:]
		b.expectKept()
		b.expectNoFaults()
		b.startBridgePod("a")
		b.expectReach("a", 10)
		b.endPod("a")
		b.host.Uplinks = nil
		b.expectKept()
		if diff := cmp.Diff(before, state()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestNetworkManagerLeavesABondAlone(t *testing.T) {
	needNetworkManager(t)
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newBondNode(t, m)
		b.host.Protected = names("mgmt")
		b.plugPorts(1, 2)
		b.StartBus()
		stop := b.StartNetworkManager()
		b.Await("nmcli -t -f DEVICE,STATE device | grep -c '^eth.:connecting' | grep -x 2")
		b.expectPorts("eth1", "eth2")
		b.Await("nmcli -t -f DEVICE,STATE device | grep -c '^eth.:unmanaged' | grep -x 2")
		b.startBridgePod("a")
		b.expectReach("a", 10)

		stop()
		b.StartNetworkManager()
		b.Await("nmcli -t -f DEVICE,STATE device | grep -Fx 'plant:connected (externally)'")
		b.expectReach("a", 10)
		b.expectNoFaults()

		b.Sh("nmcli connection add type ethernet con-name late ethernet.mac-address %s ip4 198.51.100.7/24", portMAC(2))
		b.expectPorts("eth1")
		b.awaitFaults(`port b: eth2 is claimed by the NetworkManager profile "late"`)
		b.Await("ip address show eth2 | grep 198.51.100.7")
		b.expectReach("a", 10)
	})
}
