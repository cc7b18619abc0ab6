package uplink

import (
	"io"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

const (
	mgmtMAC  = "02:00:00:00:00:0a"
	plantMAC = "02:00:00:00:00:0b"
)

// testNode is a machine with the uplink plant, which joins br-plant. Its interfaces are veths.
type testNode struct {
	*machine.Machine
	t     *testing.T
	host  device.Host
	plant *device.Uplink
	// networks are the configs of its NADs.
	networks []string
	runDir   string
	// perSite is for a test in which the description changes.
	perSite bool
}

func newTestNode(t *testing.T, m *machine.Machine, match device.Interfaces) *testNode {
	b := &testNode{Machine: m, t: t, runDir: t.TempDir()}
	b.host.Uplinks = []device.Uplink{{
		Name: "plant", Match: match, Bridges: []device.Bridge{{Name: "br-plant"}}, Networks: []string{"default/plant"},
	}}
	b.plant = &b.host.Uplinks[0]
	return b
}

func names(patterns ...string) device.Interfaces { return device.Interfaces{Names: patterns} }

// plugManagement adds a statically configured way to the node.
func (b *testNode) plugManagement() {
	b.Plug("mgmt", mgmtMAC, "office")
	b.Sh("ip link set mgmt up; ip address add 192.0.2.10/24 dev mgmt; ip route add default via 192.0.2.1")
}

func (b *testNode) layer() *host.Layer {
	layer := &host.Layer{Description: &device.Description{Host: b.host, PerSite: b.perSite}}
	for _, config := range b.networks {
		layer.NADs = append(layer.NADs, devicedir.NAD("default/lan", config))
	}
	return layer
}

func (b *testNode) converge(log io.Writer) error {
	return converge(b.t.Context(), func() (*host.Layer, error) { return b.layer(), nil }, b.runDir, log)
}

func (b *testNode) apply() string {
	b.t.Helper()
	var out strings.Builder
	if err := b.converge(&out); err != nil {
		b.t.Fatal(err)
	}
	return out.String()
}

func (b *testNode) expectFault(kind, text string) {
	b.t.Helper()
	faults := Faults(b.t.Context(), b.host, b.runDir)
	if len(faults) == 0 || faults[0].Name() != kind || !strings.Contains(faults[0].Message(), text) ||
		faults[0].Cure() == "" {
		b.t.Fatalf("got the faults %+v, want %s with %q", faults, kind, text)
	}
}

func (b *testNode) expectRefused(kind, text string) {
	b.t.Helper()
	b.apply()
	b.expectFault(kind, text)
	if ports := b.Sh("ip -brief link show master br-plant"); ports != "" || b.Succeeds("ip link show plant") {
		b.t.Fatalf("an interface was taken all the same: %s", b.Sh("ip link"))
	}
}

func (b *testNode) expectJoined(name string) {
	b.t.Helper()
	output := b.apply()
	if got := b.Sh("ip address show plant || true"); !strings.Contains(got, name+"@") ||
		!strings.Contains(got, "master br-plant") || strings.Contains(got, "inet") {
		b.t.Fatalf("want %s in br-plant with no address; the run printed %q and left\n%s", name, output, got)
	}
	b.expectNoFaults()
}

func (b *testNode) expectNoFaults() {
	b.t.Helper()
	if faults := Faults(b.t.Context(), b.host, b.runDir); len(faults) > 0 {
		b.t.Fatalf("got the faults %+v", faults)
	}
	if output := b.apply(); output != "" {
		b.t.Fatalf("a second run printed %q", output)
	}
}

func (b *testNode) expectHeld(want map[string]string) {
	b.t.Helper()
	if got := testenv.Value(Interfaces(b.layer(), b.runDir)); !maps.Equal(got, want) {
		b.t.Fatalf("the uplinks hold %v, want %v", got, want)
	}
}

func TestInterfacesComeAndGo(t *testing.T) {
	machine.Run(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, names("enp2s0", "eth*"))
		b.plant.MTU = 9000
		b.plugManagement()
		b.expectRefused("uplink-no-match", "default/plant")

		b.Plug("eth1", plantMAC, "site1")
		b.Plug("eth2", "02:00:00:00:00:0c", "site2")
		b.expectRefused("uplink-ambiguous", "eth1, eth2")

		b.Sh("ip link delete eth2")
		b.expectFault("uplink-incomplete", "not set up yet")
		b.expectJoined("eth1")
		b.Sh("ip link show eth1 | grep 'mtu 9000'")

		b.Sh("ip link set eth1 nomaster")
		b.expectFault("uplink-incomplete", "br-plant")
		b.expectJoined("eth1")

		b.Sh("ip -n site1 link set wire down")
		b.expectFault("uplink-no-carrier", "eth1")
		b.Sh("ip -n site1 link set wire up")

		b.Plug("enp2s0", "02:00:00:00:00:0d", "site3")
		b.apply()
		b.expectFault("uplink-ambiguous", "stays on eth1")
		b.expectHeld(map[string]string{"plant": "eth1"})
		b.Sh("ip link delete eth1")
		b.expectHeld(nil)
		b.expectJoined("enp2s0")

		// Something other than NetworkManager gives it an address, late.
		b.Sh("ip address add 198.51.100.7/24 dev enp2s0")
		b.expectRefused("uplink-in-use", "198.51.100.7")
		b.Sh("ip address show enp2s0 | grep 198.51.100.7; ip link show enp2s0 | grep 'mtu 1500'")
	})
}

func TestMatchKinds(t *testing.T) {
	machine.Run(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, device.Interfaces{})
		b.plugManagement()
		b.host.Protected = device.Interfaces{MACs: []string{mgmtMAC}}
		b.plant.Match, b.plant.IfInUse = names("mgmt"), device.Take
		b.expectRefused("uplink-no-match", "mgmt, which is protected")
		b.plant.IfInUse = ""

		for _, match := range []device.Interfaces{
			{MACs: []string{strings.ToUpper(plantMAC)}},
			{Paths: []string{"pci-0000:03:00.?"}},
			{Drivers: []string{"igb", "veth"}},
			names("other"),
		} {
			b.plant.Match = match
			b.Plug("nic", plantMAC, "site")
			b.Sh(`ip link property add dev nic altname other
				mkdir -p /run/udev/data
				echo E:ID_PATH=pci-0000:03:00.1 >/run/udev/data/n$(cat /sys/class/net/nic/ifindex)`)
			b.expectJoined("nic")
			b.Sh("ip link delete nic; ip netns delete site")
		}

		b.Plug("other", plantMAC, "site")
		b.host.Uplinks = append(b.host.Uplinks, device.Uplink{
			Name: "lab", Match: device.Interfaces{MACs: []string{plantMAC}},
		})
		b.expectRefused("uplink-ambiguous", "the uplink lab too")
	})
}

func TestInterfaceInUse(t *testing.T) {
	machine.Run(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, names("nic"))
		b.perSite = true
		b.Plug("nic", plantMAC, "site")
		b.expectRefused("uplink-in-use", "may be the way to this node")
		b.plugManagement()

		b.Sh("ip link add br0 type bridge; ip link set nic master br0")
		b.expectRefused("uplink-in-use", "a port of br0")
		b.Sh("ip link delete br0; ip link add upper link nic type macvlan")
		b.expectRefused("uplink-in-use", "carries the interface upper")
		b.Sh("ip link delete upper; mkdir -p /run/systemd/netif/links; " +
			"echo NETWORK_FILE=/etc/a.network >/run/systemd/netif/links/$(cat /sys/class/net/nic/ifindex)")
		b.expectRefused("uplink-in-use", "/etc/a.network")
		b.Sh("rm -r /run/systemd/netif; ip link set nic up; ip address add 2001:db8::7/64 dev nic nodad")
		b.expectRefused("uplink-in-use", "2001:db8::7")

		bridges := b.plant.Bridges
		b.plant.IfInUse, b.plant.Bridges = device.Share, nil
		b.Sh("ip address add 198.51.100.7/24 dev nic")
		b.apply()
		b.expectNoFaults()
		b.Sh("ip address show plant | grep 2001:db8::7; ip address show plant | grep 198.51.100.7")

		b.plant.IfInUse, b.plant.Bridges = device.Take, bridges
		b.Sh(`ip link add br-plant type bridge
			ip link add second link mgmt master br-plant type macvlan mode passthru`)
		b.apply()
		b.expectFault("uplink-incomplete", "could make a loop")
		b.Sh("ip link delete second")
		b.expectJoined("nic")
	})
}

func needNetworkManager(t *testing.T) {
	testenv.Tools(t, "NetworkManager", "nmcli", "dbus-daemon", "busctl", "dnsmasq", "ss")
}

func (b *testNode) awaitLease(name string) {
	b.t.Helper()
	b.Await("nmcli -t -f DEVICE,STATE device | grep -x %s:connected", name)
}

func TestAutomaticProfiles(t *testing.T) {
	needNetworkManager(t)
	machine.Run(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, names("nic"))
		b.Plug("mgmt", mgmtMAC, "office")
		b.Plug("nic", plantMAC, "site")
		b.ServeDHCP("office", "192.0.2")
		b.Sh("ip -n site link set wire down")
		b.StartBus()
		stop := b.StartNetworkManager()
		b.awaitLease("mgmt")

		// Nothing tells the two apart, so nic may be the one whose address comes late.
		b.expectRefused("uplink-in-use", "may be the way to this node")
		b.ServeDHCP("site", "198.51.100")
		b.Sh("ip -n site link set wire up")
		b.awaitLease("nic")
		b.expectRefused("uplink-in-use", "may be the way to this node")

		b.host.Protected = names("mgmt")
		address, _, _ := strings.Cut(b.Sh("nmcli -g IP4.ADDRESS device show nic"), "/")
		kubelet, err := net.Listen("tcp", address+":0")
		if err != nil {
			t.Fatal(err)
		}
		b.expectRefused("uplink-in-use", "the node's address "+address)
		kubelet.Close()
		b.expectJoined("nic")
		b.awaitLease("mgmt")

		stop()
		b.expectJoined("nic")
		b.StartNetworkManager()
		b.awaitLease("mgmt")
		b.expectJoined("nic")
		if files := b.Sh("find /etc/NetworkManager/system-connections /var/lib/NetworkManager -name '*.nmconnection' " +
			"-o -name no-auto-default.state"); files != "" {
			t.Errorf("these would outlive the layer: %s", files)
		}

		// A profile that comes late gets its interface back.
		b.Sh("nmcli connection add type ethernet con-name late ifname nic")
		b.expectRefused("uplink-in-use", `profile "late"`)
		b.Await("nmcli -t -f DEVICE,STATE,CONNECTION device | grep -x nic:connected:late")
	})
}

func TestSavedProfiles(t *testing.T) {
	needNetworkManager(t)
	machine.Run(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, names("nic"))
		b.Plug("mgmt", mgmtMAC, "office")
		b.Plug("nic", plantMAC, "site")
		b.Sh("ip -n site link set wire down")
		b.StartBus()
		stop := b.StartNetworkManager()
		b.Sh(
			`nmcli connection add type ethernet con-name mgmt ifname mgmt \
				ip4 192.0.2.10/24 gw4 192.0.2.1 ipv6.method disabled
			nmcli connection up mgmt`)

		// With no carrier, none of these has given it an address yet.
		for _, settings := range []string{
			"type ethernet ifname nic",
			"type ethernet ethernet.mac-address " + plantMAC,
			"type ethernet match.interface-name 'eth*,ni?'",
			"type ethernet match.driver veth",
			"type vlan dev nic id 10 autoconnect no",
		} {
			b.Sh("nmcli connection add con-name 'the: one' %s", settings)
			b.expectRefused("uplink-in-use", `profile "the: one"`)
			b.Sh("nmcli connection delete 'the: one'")
		}
		b.Sh("nmcli connection add type ethernet con-name others match.interface-name '!nic' autoconnect no; " +
			"ip -n site link set wire up")
		b.expectJoined("nic")

		stop()
		b.Sh("ip link delete nic")
		b.Plug("nic", plantMAC, "site2")
		b.expectRefused("uplink-in-use", "cannot tell whether NetworkManager claims nic")
	})
}

func TestMatchList(t *testing.T) {
	for list, want := range map[string]bool{
		"": true, "eth1": true, "eth2": false, "eth2,|eth*": true, "!eth1": false, "!eth2": true,
		"eth*,!eth1": false, "eth2,|!eth3": true, "&eth*,&*2": false, "eth[!2]": true, "eth[": true,
	} {
		if got := matchList(list, []string{"eth1"}); got != want {
			t.Errorf("%q gives %v for eth1, want %v", list, got, want)
		}
	}
}
