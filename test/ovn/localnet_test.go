package ovn

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

const (
	exampleImage = iota
	thirdVLANImage
	noMappingImage
)

func TestLocalnetExample(t *testing.T) {
	testenv.Tools(t, "ovsdb-server", "ovs-vswitchd", "ovn-northd", "ovn-controller", "ping", "tcpdump",
		"systemd-analyze", "nsenter")
	example := fmt.Sprintf("extends = %q\n", testenv.Repo(t, "examples", "localnet", "netlayer.toml"))
	specs := []string{exampleImage: example, thirdVLANImage: example + `
		[[network]]
		name = "tenant-blue-7"
		type = "ovn-k8s-cni-overlay"
		topology = "localnet"
		physicalNetworkName = "tenantblue"
		vlanID = 7
		subnets = "192.100.200.0/24"
		excludeSubnets = "192.100.200.1/32"`,
		noMappingImage: "name = 'plain'\nbase = 'registry.example.com/base:1'\nplatform = 'kubeadm'",
	}
	machine.Run(t, specs, func(m *machine.Machine) {
		s := site{m, t}
		m.Boot(exampleImage)
		s.expect("systemd-analyze verify /usr/lib/systemd/system/netlayer-ovn* 2>&1 | grep netlayer-ovn || true", "")
		s.start()
		// As on RHEL, where Open vSwitch has a user of its own.
		m.Sh("chown nobody:nogroup /run/openvswitch/db.sock; chmod 750 /run/openvswitch/db.sock")
		m.Systemctl("start netlayer-ovn")
		const both = "physnet:breth0,tenantblue:breth0"
		s.expectMappings(both)

		networks := s.bakedNetworks()
		blue123, blue321 := networks["default/tenantblue123"], networks["default/tenantblue321"]
		s.serve(blue123, "pod123", 123)
		s.serve(blue321, "pod321", 321)
		s.expectPort("tenantblue123_ovn_localnet_port", 123)
		s.expectPort("tenantblue321_ovn_localnet_port", 321)
		s.expect("ovs-vsctl list-ports breth0",
			"nic\npatch-tenantblue123_ovn_localnet_port-to-br-int\npatch-tenantblue321_ovn_localnet_port-to-br-int")

		// With addresses in one subnet, only the VLANs can keep pods apart.
		s.addPod(blue123, "neighbour", "192.100.200.50/24")
		s.addPod(blue321, "stranger", "192.100.200.60/24")
		m.Sh("ip -n stranger address add 192.150.250.60/24 dev net1")
		m.Await("ip netns exec neighbour ping -c1 -W1 192.100.200.2")
		m.Await("ip netns exec stranger ping -c1 -W1 192.150.250.1")
		if m.Succeeds("ip netns exec stranger ping -c3 -i0.2 -W1 192.100.200.2") {
			t.Error("a pod in VLAN 321 reached one in VLAN 123")
		}

		m.Boot(thirdVLANImage)
		if changes := m.Systemctl("start netlayer-ovn-refresh"); changes != "" {
			t.Errorf("a third VLAN changed the mappings: %s", changes)
		}
		s.serve(s.bakedNetworks()["default/tenant-blue-7"], "pod7", 7)
		s.expectPort("tenant.blue.7_ovn_localnet_port", 7)

		// OVN-Kubernetes deletes the key when it cleans a node, and writes its own entry when it starts again.
		m.Sh("ovs-vsctl remove open . external_ids ovn-bridge-mappings")
		m.Await("test $(ovs-vsctl list-ports breth0 | wc -l) = 1")
		m.Sh("ovs-vsctl set open . external_ids:ovn-bridge-mappings=physnet:breth0")
		const status = "netlayer-node status --timeout 60s | grep 'bridge mapping' || true"
		s.expect(status, "error: bridge mapping tenantblue: it is not in Open vSwitch [mapping-missing]")
		m.Systemctl("start netlayer-ovn-refresh")
		s.expect(status, "")
		s.expectMappings(both)
		m.Await("ip netns exec pod123 ping -c1 -W1 192.100.200.1")

		m.Systemctl("stop netlayer-ovn")
		s.expectMappings("physnet:breth0")

		// A power cut skips ExecStop, and the next image has no mappings.
		m.Systemctl("start netlayer-ovn")
		s.expectMappings(both)
		m.Boot(noMappingImage)
		m.Sh("test -e /usr/lib/systemd/system/multi-user.target.wants/netlayer-ovn-withdraw.service")
		m.Systemctl("start netlayer-ovn-withdraw")
		s.expectMappings("physnet:breth0")
		s.expect("ovs-vsctl get open . external_ids | grep -c netlayer || true", "0")
	})
}

// site is a node with OVN, cabled to a switch that has a router in each VLAN.
type site struct {
	*machine.Machine
	t *testing.T
}

func (s site) start() {
	s.Sh(`mkdir -p /run/openvswitch /run/ovn
		ovsdb-tool create /var/lib/conf.db /usr/share/openvswitch/vswitch.ovsschema
		ovsdb-tool create /var/lib/nb.db /usr/share/ovn/ovn-nb.ovsschema
		ovsdb-tool create /var/lib/sb.db /usr/share/ovn/ovn-sb.ovsschema`)
	s.Start("ovsdb-server /var/lib/conf.db --remote=punix:/run/openvswitch/db.sock")
	s.Start("ovsdb-server /var/lib/nb.db --remote=punix:/run/ovn/ovnnb_db.sock")
	s.Start("ovsdb-server /var/lib/sb.db --remote=punix:/run/ovn/ovnsb_db.sock")
	s.Await("ovs-vsctl --no-wait init; ovn-nbctl init; ovn-sbctl init")
	s.Start("ovs-vswitchd")
	s.Start("ovn-northd")
	s.Sh(`ip link add nic up type veth peer name wire
		ip link set wire up
		for bridge in br-int breth0 switch; do ovs-vsctl add-br $bridge -- set bridge $bridge datapath_type=netdev; done
		ovs-vsctl set-fail-mode br-int secure -- add-port breth0 nic -- add-port switch wire
		ovs-vsctl set open . external_ids:system-id=node external_ids:ovn-remote=unix:/run/ovn/ovnsb_db.sock \
			external_ids:ovn-encap-type=geneve external_ids:ovn-encap-ip=127.0.0.1 \
			external_ids:ovn-bridge-datapath-type=netdev external_ids:ovn-bridge-mappings=physnet:breth0`)
	s.Start("ovn-controller")
}

// localnet holds the keys that OVN-Kubernetes reads from a localnet's NAD.
type localnet struct {
	Name, Topology, NetAttachDefName, PhysicalNetworkName, Subnets, ExcludeSubnets string
	VLANID                                                                         int
}

func (n localnet) scoped(name string) string {
	return strings.ReplaceAll(n.Name, "-", ".") + "_" + name
}

func (s site) bakedNetworks() map[string]localnet {
	objects, err := device.ReadObjects(device.ObjectsPath)
	testenv.Must(s.t, err)
	networks := map[string]localnet{}
	for _, object := range objects.Items {
		var n localnet
		if err := json.Unmarshal([]byte(object.Spec.Config), &n); err != nil || n.NetAttachDefName != object.ID() ||
			n.Topology != "localnet" {
			s.t.Fatalf("OVN-Kubernetes would refuse %s (%v): %s", object.ID(), err, object.Spec.Config)
		}
		networks[object.ID()] = n
	}
	return networks
}

// serve stands in for OVN-Kubernetes's localnet controller, whose module is not
// available. It then shows that a pod's frames cross the cable with the given tag.
func (s site) serve(n localnet, pod string, tag int) {
	s.Sh(`ovn-nbctl ls-add %[1]s -- set logical_switch %[1]s other_config:subnet=%[2]s \
		-- lsp-add %[1]s %[3]s -- lsp-set-type %[3]s localnet -- lsp-set-addresses %[3]s unknown \
		-- lsp-set-options %[3]s network_name=%[4]s -- set logical_switch_port %[3]s tag_request=%[5]d`,
		n.scoped("ovn_localnet_switch"), n.Subnets, n.scoped("ovn_localnet_port"),
		cmp.Or(n.PhysicalNetworkName, n.Name), n.VLANID)
	router := netip.MustParsePrefix(n.ExcludeSubnets).Addr()
	s.addPod(n, pod, router.Next().String()+"/24")
	s.addHost(fmt.Sprint("router", tag), router.String()+"/24")
	s.Sh("ovs-vsctl add-port switch router%[1]d tag=%[1]d", tag)
	s.Await("ip netns exec %s ping -c1 -W1 %s", pod, router)

	stop := s.Start("ip netns exec %s ping -i0.1 %s", pod, router)
	defer stop()
	mac := s.Sh("ip netns exec %s cat /sys/class/net/net1/address", pod)
	if frame := s.Sh("timeout 120 tcpdump -c1 -enl --immediate-mode -i wire ether src %s",
		mac); !strings.Contains(frame, fmt.Sprintf("vlan %d,", tag)) {
		s.t.Errorf("the frame lacks the tag %d: %s", tag, frame)
	}
}

func (s site) addHost(name, address string) {
	s.Sh(`ip netns add %[1]s
		ip link add %[1]s up type veth peer name net1 netns %[1]s
		ip -n %[1]s address add %[2]s dev net1
		ip -n %[1]s link set net1 up`, name, address)
}

func (s site) addPod(n localnet, name, address string) {
	s.addHost(name, address)
	s.Sh(
		`ovn-nbctl lsp-add %[1]s %[2]s -- \
			lsp-set-addresses %[2]s "$(ip netns exec %[2]s cat /sys/class/net/net1/address) %[3]s"
		ovs-vsctl add-port br-int %[2]s -- set interface %[2]s external_ids:iface-id=%[2]s`,
		n.scoped("ovn_localnet_switch"), name, netip.MustParsePrefix(address).Addr())
}

func (s site) expect(script, want string) {
	s.t.Helper()
	if got := s.Sh("%s", script); got != want {
		s.t.Errorf("%s\ngot  %q\nwant %q", script, got, want)
	}
}

func (s site) expectMappings(want string) {
	s.t.Helper()
	s.expect("ovs-vsctl get open . external_ids:ovn-bridge-mappings", `"`+want+`"`)
}

// expectPort reads the port as ovn-northd has passed it on to the nodes.
func (s site) expectPort(name string, tag int) {
	s.t.Helper()
	s.expect("ovn-sbctl get port_binding "+name+" type options:network_name tag",
		fmt.Sprintf("localnet\ntenantblue\n%d", tag))
}
