package uplink

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

// state describes each link, with nothing that depends on when it was made.
func state() map[string]string {
	n := &node{links: testenv.Value(readLinks())}
	tags := testenv.Value(netlink.BridgeVlanList())
	name := func(index int) string {
		if l := n.at(index); l != nil {
			return l.name
		}
		return "none"
	}
	links := map[string]string{}
	for _, l := range n.links {
		links[l.name] = fmt.Sprintf("%s %v on %s in %s, up %t, mtu %d, filtering %t, %v, no IPv6 %s, VLANs",
			l.kind, l.identities.Names, name(l.lower), name(l.master), l.up, l.mtu, l.filtersVLANs, l.prefixes,
			valueIn(ipv6Setting(l.name, "disable_ipv6"), ""))
		for _, tag := range tags[int32(l.index)] {
			links[l.name] += fmt.Sprint(" ", tag.Vid)
		}
		if b := l.bond; b != nil && b.Mode == netlink.BOND_MODE_802_3AD {
			links[l.name] += fmt.Sprint(", LACP ", b.Miimon, b.LacpRate, b.XmitHashPolicy)
		} else if b != nil {
			links[l.name] += fmt.Sprint(", ", b.Mode, b.Miimon)
		}
		// A bond's MAC is that of its history, and so are its ports'.
		if strings.HasPrefix(l.name, "eth") && l.bondPort == nil {
			links[l.name] += ", " + valueIn("/sys/class/net/"+l.name+"/address", "")
		}
	}
	return links
}

// values are a site's random choices, by name. Like a real site's, most of them outlast a change.
type values struct {
	*rand.Rand
	chosen map[string]int
}

func pick[T any](v values, name string, choices ...T) T {
	if _, made := v.chosen[name]; !made || v.IntN(4) == 0 {
		v.chosen[name] = v.Int()
	}
	return choices[v.chosen[name]%len(choices)]
}

// nextUplinks are such as the build would pass. No interface is called eth9.
func (v values) nextUplinks() (uplinks []device.Uplink) {
	taken := map[string]bool{"": true}
	find := func(name string, ifInUse ...device.IfInUse) (device.Uplink, bool) {
		nic := pick(v, name, "eth1", "eth1", "eth2", "eth2", "eth3", "eth3", "eth4", "eth9", "")
		free := !taken[nic]
		taken[nic] = true
		return device.Uplink{Name: name, Match: names(nic), IfInUse: pick(v, name+" in use", ifInUse...)}, free
	}
	var spare []string
	for _, name := range []string{"a", "b", "c"} {
		if !pick(v, name+" exists", true, true, false) {
			continue
		}
		if port, found := find(name, "", device.Take); found {
			uplinks, spare = append(uplinks, port), append(spare, name)
		}
	}
	for _, name := range []string{"lab", "plant"} {
		u := device.Uplink{Name: name}
		if count := min(pick(v, name+" ports", 0, 0, 1, 2, 2), len(spare)); count > 0 {
			u.Bond, spare = v.nextBond(name, spare[:count]), spare[count:]
		} else if found, free := find(name, "", device.Take, device.Take, device.Share); free {
			u = found
		} else {
			continue
		}
		if u.IfInUse != device.Share {
			u.MTU = pick(v, name+" mtu", 0, 1400, 9000)
		}
		for _, vlan := range []int{0, 10, 20} {
			link := device.VLANLink(name, vlan) + " link"
			if vlan == 0 && u.IfInUse == device.Share || vlan != 0 && pick(v, link, true, false, false) {
				continue
			}
			if vlan != 0 {
				u.VLANs = append(u.VLANs, vlan)
			}
			b := device.Bridge{
				Name: pick(v, link+" bridge", "br-a", "br-b", "br-c", "br-d", ""), VLAN: vlan,
				MTU: pick(v, link+" mtu", u.MTU, u.MTU, 1300), Zone: "netlayer-1",
			}
			if first := pick(v, link+" trunk", 0, 40, 41, 44); vlan == 0 && first != 0 {
				b.Trunk = []device.VLANRange{{First: first, Last: first + v.IntN(3)}}
			}
			if !taken[b.Name] {
				u.Bridges, taken[b.Name] = append(u.Bridges, b), true
			}
		}
		uplinks = append(uplinks, u)
	}
	return uplinks
}

func (v values) nextBond(name string, ports []string) *device.Bond {
	bond := &device.Bond{
		Ports: ports, Mode: pick(v, name+" mode", device.ActiveBackup, device.LACP),
		MIIMon: pick(v, name+" mii", 50, 100),
	}
	if bond.Mode == device.LACP {
		bond.LACPRate = pick(v, name+" rate", "slow", "fast")
		bond.XmitHashPolicy = pick(v, name+" hash", "layer2", "layer2+3", "layer3+4")
	}
	return bond
}

// startAfresh leaves the namespace as a boot does. Its interfaces differ in all that an uplink must restore.
func (b *testNode) startAfresh() {
	for _, l := range testenv.Value(readLinks()) {
		if l.name != "mgmt" && l.kind != "vlan" {
			testenv.Must(b.t, l.delete(b.t.Context()))
		}
	}
	testenv.Must(b.t, os.RemoveAll(b.runDir))
	b.Sh(`ip -batch - <<-END
		link add eth1 address 02:00:00:00:01:01 type veth peer name wire1 netns office
		link add eth2 address 02:00:00:00:01:02 up mtu 2000 type veth peer name wire2 netns office
		link add eth3 address 02:00:00:00:01:03 up type veth peer name wire3 netns office
		link add eth4 address 02:00:00:00:01:04 mtu 1450 type veth peer name wire4 netns office
		address add 198.51.100.7/24 dev eth3
		END`)
}

// watchPorts returns a function that fails the test if a bridge has had two ports at any moment.
func (b *testNode) watchPorts() func() {
	updates, done := make(chan netlink.LinkUpdate, 1<<16), make(chan struct{})
	testenv.Must(b.t, netlink.LinkSubscribeWithOptions(updates, done, netlink.LinkSubscribeOptions{
		ReceiveBufferSize: 1 << 24, ReceiveBufferForceSize: true,
	}))
	return func() {
		defer close(done)
		b.Sh("ip link set lo mtu 9999; ip link set lo mtu 65536")
		masters, bonds := map[int]int{}, map[int]bool{}
		for update := range updates {
			attrs := update.Attrs()
			if attrs.Name == "lo" && attrs.MTU == 9999 {
				return
			}
			bonds[attrs.Index] = bonds[attrs.Index] || update.Type() == "bond"
			delete(masters, attrs.Index)
			if update.Header.Type == unix.RTM_DELLINK || attrs.MasterIndex == 0 || bonds[attrs.MasterIndex] {
				continue
			}
			for _, master := range masters {
				if master == attrs.MasterIndex {
					b.t.Fatalf("%s became the second port of a bridge", attrs.Name)
				}
			}
			masters[attrs.Index] = attrs.MasterIndex
		}
		b.t.Fatal("the kernel's events broke off")
	}
}

func TestAnyHistoryEndsAsABootWould(t *testing.T) {
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, names())
		b.perSite = true
		b.plugManagement()
		// Each step is the end of one history.
		const seed, steps = 1, 40
		v := values{rand.New(rand.NewPCG(seed, 0)), map[string]int{}}
		var (
			hosts  [steps]device.Host
			states [steps]map[string]string
			logs   [steps]string
		)
		b.startAfresh()
		checkPorts := b.watchPorts()
		for i := range steps {
			b.host.Uplinks = v.nextUplinks()
			logs[i] = fmt.Sprintf("%s\n%s", testenv.Value(json.Marshal(b.host)), b.apply())
			hosts[i], states[i] = b.host, state()
		}
		b.expectKept()
		checkPorts()
		for i := range steps {
			b.startAfresh()
			b.host = hosts[i]
			b.apply()
			if diff := cmp.Diff(state(), states[i]); diff != "" {
				t.Fatalf("step %d (-after a boot +after the history):\n%s\n%s", i, diff, logs[:i+1])
			}
		}
	})
}

// newSiteNode has the interface nic, whose site answers at 10.0.0.1 in each of the VLANs 10 and 20.
func newSiteNode(t *testing.T, m *machine.Machine) *testNode {
	b := newTestNode(t, m, names("nic"))
	b.perSite = true
	b.plugManagement()
	b.Plug("nic", plantMAC, "site")
	b.Sh(`for vlan in 10 20; do
			ip netns add vlan$vlan
			ip -n site link add link wire name eth0 netns vlan$vlan type vlan id $vlan
			ip -n vlan$vlan address add 10.0.0.1/24 dev eth0; ip -n vlan$vlan link set eth0 up
		done`)
	return b
}

// startPod takes the rest of an ip link add that makes net1.
func (b *testNode) startPod(name, link string) {
	b.Sh(`ip netns add %[1]s; ip link add %[2]s
		ip -n %[1]s address add 10.0.0.%[3]d/24 dev net1; ip -n %[1]s link set net1 up`, name, link, name[0])
}

func (b *testNode) startBridgePod(name string) {
	b.startPod(name, fmt.Sprintf("veth-%[1]s up master br-plant type veth peer name net1 netns %[1]s", name))
}

func (b *testNode) endPod(name string) {
	b.Sh("ip -n %[1]s link delete net1; ip netns delete %[1]s", name)
}

// expectReach has a pod ping the site, and wants the requests to arrive in that VLAN and not in the other.
func (b *testNode) expectReach(pod string, vlan int) {
	b.t.Helper()
	requests := func(vlan int) string {
		return b.Sh(`ip netns exec vlan%d awk '/^Icmp: [0-9]/ { print $2 }' /proc/net/snmp`, vlan)
	}
	own, other := requests(vlan), requests(30-vlan)
	b.Await("ip netns exec %s busybox ping -c1 -W1 10.0.0.1", pod)
	if requests(vlan) == own || requests(30-vlan) != other {
		b.t.Fatalf("the frames of %s are not in VLAN %d alone:\n%s", pod, vlan, b.Sh("ip link; bridge vlan"))
	}
}

func (b *testNode) expectKept(want ...string) {
	b.t.Helper()
	output := b.apply()
	if got := Kept(b.runDir); !slices.Equal(got, want) {
		b.t.Fatalf("kept %q, want %q; the run printed %q", got, want, output)
	}
}

func (b *testNode) expectNoLink(name string) {
	b.t.Helper()
	if _, found := state()[name]; found {
		b.t.Fatalf("%s is still there", name)
	}
}

func (b *testNode) bridgeOn(vlan int) {
	b.plant.VLANs, b.plant.Bridges[0].VLAN = []int{vlan}, vlan
}

func TestABridgeTakesItsPodsToTheNewVLAN(t *testing.T) {
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newSiteNode(t, m)
		b.bridgeOn(10)
		b.apply()
		b.startBridgePod("a")
		b.expectReach("a", 10)

		b.bridgeOn(20)
		b.expectKept()
		b.expectReach("a", 20)
		b.expectNoLink("plant.10")
		b.expectNoFaults()

		t.Log("With its value gone, the bridge stays for the pod.")
		b.host.Uplinks = nil
		b.expectKept("the port plant.20 of br-plant")
		b.expectReach("a", 20)
		b.endPod("a")
		b.expectKept()
		b.expectNoLink("plant.20")
		b.expectNoLink("br-plant")
	})
}

func TestPodsKeepTheirVLAN(t *testing.T) {
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newSiteNode(t, m)
		b.plant.VLANs, b.plant.Bridges = []int{10}, nil
		b.apply()
		b.startPod("a", "link plant.10 name net1 netns a type macvlan")
		b.plant.VLANs = []int{20}
		b.expectKept("the VLAN link plant.10")
		b.expectFault("link-kept", "plant.10 stays while earlier pods use it")
		b.startPod("b", "link plant.20 name net1 netns b type ipvlan mode l2")
		b.expectReach("a", 10)
		b.expectReach("b", 20)
		b.endPod("a")

		t.Log("A pod that is starting may be about to use it.")
		attachments := host.Attachments(b.runDir + "/attachments")
		starting := host.Attachment{ContainerID: "c", Netns: "/run/netns/c", Created: time.Now()}
		testenv.Must(t, attachments.Put(starting))
		b.expectKept("the VLAN link plant.10")
		t.Log("So may one whose namespace cannot be seen.")
		starting.Complete = true
		testenv.WriteFile(t, starting.Netns, "")
		testenv.Must(t, attachments.Put(starting))
		b.expectKept("the VLAN link plant.10")
		testenv.Must(t, attachments.Delete(starting.Key()))
		b.expectKept()
		b.expectNoLink("plant.10")

		b.Sh("rm %s", starting.Netns)

		t.Log("The uplink moves to another interface, and back.")
		b.Plug("nic2", "02:00:00:00:00:0c", "site2")
		b.plant.Match = names("nic2")
		b.apply()
		b.expectFault("link-kept", "the VLAN link old")
		b.Sh("ip link show plant.20 | grep @nic2")
		b.expectReach("b", 20)
		b.plant.Match = names("nic")
		b.expectKept()
		b.expectReach("b", 20)
		b.endPod("b")

		t.Log("A trunk keeps a pod's VLAN, and one that is not ours.")
		trunk := func(vlan int) []device.VLANRange { return []device.VLANRange{{First: vlan, Last: vlan}} }
		b.plant.VLANs, b.plant.Bridges = nil, []device.Bridge{{Name: "br-plant", Trunk: trunk(10)}}
		b.apply()
		b.startBridgePod("c")
		b.Sh("bridge vlan add dev veth-c vid 10 pvid untagged; bridge vlan add dev nic vid 99")
		b.plant.Bridges[0].Trunk = trunk(20)
		b.expectKept("VLAN 10 on the port nic of br-plant")
		b.expectReach("c", 10)
		b.endPod("c")
		b.expectKept()
		if got := state()["nic"]; !strings.HasSuffix(got, "VLANs 1 20 99") {
			t.Errorf("the port is %s", got)
		}
	})
}

func TestWhatTheNodeUsesStays(t *testing.T) {
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newSiteNode(t, m)
		b.plant.IfInUse = device.Share
		b.bridgeOn(10)
		b.plant.VLANs = []int{10, 30, 40}
		b.Sh("ip link add link nic name plant.40 type vlan id 40")
		b.apply()
		b.Sh("ip address add 10.0.0.9/24 dev br-plant; ip address add 10.3.0.9/24 dev plant.30")
		before := b.layer()
		before.Uplinks = []device.Uplink{*b.plant}
		b.plant.Bridges = slices.Clone(b.plant.Bridges)
		b.bridgeOn(20)

		root := t.TempDir()
		before.Root = root
		b.Sh("mkdir %s/run; ln -s %s %[1]s%[3]s", root, b.runDir, device.RunDir)
		links := state()
		want := []string{
			"the port plant.10 of br-plant stays until the next boot, as br-plant has the node's address 10.0.0.9",
			"the VLAN link plant.30 stays until the next boot, as plant.30 has the node's address 10.3.0.9",
		}
		if diff := cmp.Diff(want, testenv.Value(RebootNeeded(t.Context(), before, b.layer()))) +
			cmp.Diff(links, state()); diff != "" {
			t.Error(diff)
		}

		b.expectKept("the port plant.10 of br-plant", "the VLAN link plant.30")
		b.Await("busybox ping -c1 -W1 10.0.0.1")
		b.Sh("ip link show plant.40; test $(ls /sys/class/net/br-plant/brif) = plant.10")
		for _, f := range Faults(t.Context(), b.host, b.runDir) {
			if f.FailsHealth() || !f.IsError() {
				t.Errorf("got %s", f)
			}
		}

		b.Sh("ip address flush br-plant; ip address flush plant.30")
		b.expectKept()
		b.Sh("ip link show plant.40; test $(ls /sys/class/net/br-plant/brif) = plant.20")
	})
}

func TestLinksOfAnEarlierReleaseAreAdopted(t *testing.T) {
	machine.RunWithVLANs(t, nil, func(m *machine.Machine) {
		b := newSiteNode(t, m)
		b.Sh(`ip link property add dev nic altname plant; ip link add br-plant type bridge
			ip link add link nic name plant.10 master br-plant type vlan id 10`)
		testenv.WriteFile(t, b.runDir+"/"+RecordsFile, `{"plant":{"held":true,"mtu":1500,"said":"on nic"}}`)
		b.bridgeOn(10)
		b.apply()
		b.bridgeOn(20)
		b.expectKept()
		b.expectNoLink("plant.10")
		b.expectNoFaults()
	})
}

func TestAnUnsettledSiteRemovesNothing(t *testing.T) {
	machine.Run(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, names("nic"))
		b.perSite = true
		b.plugManagement()
		b.Plug("nic", plantMAC, "site")
		b.expectJoined("nic")
		before := state()
		testenv.Must(t, converge(t.Context(), func() (*host.Layer, error) {
			return &host.Layer{
				Description: &device.Description{},
				Site:        &host.Site{Problem: &host.SiteProblem{Kind: host.SiteNotSettled}},
			}, nil
		}, b.runDir, os.Stdout))
		if diff := cmp.Diff(before, state()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAnInterfaceInAPodIsGivenBackOnItsReturn(t *testing.T) {
	machine.Run(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, names("nic"))
		b.perSite = true
		b.plant.Bridges, b.plant.MovedToPods, b.plant.MTU = nil, []string{"plant"}, 9000
		b.plugManagement()
		b.Plug("nic", plantMAC, "site")
		b.Plug("nic2", "02:00:00:00:00:0c", "site2")
		before := state()["nic"]
		b.apply()
		b.Sh("ip netns add pod; ip link set nic netns pod")

		b.plant.Match = names("nic2")
		if output := b.apply(); output != "uplink plant: in a pod\n" {
			t.Errorf("the run printed %q", output)
		}
		b.host.Uplinks = nil
		b.apply()
		b.Sh("ip -n pod link set nic netns 1")
		b.apply()
		if after := state()["nic"]; after != before {
			t.Errorf("the interface was %s, and is %s", before, after)
		}
	})
}

func TestOnlyAFleetStartsALedger(t *testing.T) {
	machine.Run(t, nil, func(m *machine.Machine) {
		b := newTestNode(t, m, names("nic"))
		b.plugManagement()
		b.Plug("nic", plantMAC, "site")
		ledger := b.runDir + "/" + LedgerFile
		for _, b.perSite = range []bool{false, false, true} {
			if b.apply(); host.Exists(ledger) != b.perSite {
				t.Fatalf("with values %t, there is a ledger: %t", b.perSite, host.Exists(ledger))
			}
			b.expectJoined("nic")
		}

		// An image that follows by a soft reboot keeps it up to date.
		b.perSite, b.host.Uplinks = false, nil
		if b.apply(); testenv.ReadFile(t, ledger) != "{}" {
			t.Errorf("the ledger has %s", testenv.ReadFile(t, ledger))
		}
	})
}
