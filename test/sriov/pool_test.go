//go:build linux

package sriov

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

// The images.
const (
	threeVFs = iota
	twoVFs
	tooMany
	offered
	onVFIO
	protectedVF
)

func spec(pool string) string {
	return `name = "site"
base = "registry.example.com/os:1"
host.iommu = true
uplinks.radio = { match.drivers = ["igb*"], if_in_use = "take" }
sriov.du = { uplink = "radio", ` + pool + ` }

[[network]]
name = "du"
type = "sriov"
pool = "du"
vlan = 100
ipam = { type = "host-local", subnet = "10.0.100.0/24", gateway = "10.0.100.1" }
`
}

// TestPool shares one boot. Each step leaves no pod.
func TestPool(t *testing.T) {
	specs := []string{
		threeVFs: spec("vfs = 3"), twoVFs: spec("vfs = 2"), tooMany: spec("vfs = 8"),
		offered:     spec(`vfs = 2, resource = "example.com/du"`),
		onVFIO:      spec(`vfs = 2, resource = "example.com/du", driver = "vfio-pci"`),
		protectedVF: spec(`vfs = 3`) + "[protected]\npaths = ['pci-0000:01:10.4']\n",
	}
	machine.RunWithIGB(t, specs, func(m *machine.Machine) {
		n := newNode(t, m)
		testenv.WantText(t, n.follow(threeVFs), "pool du: 3 VFs on eth0")
		for _, step := range []func(*node){
			setsAndRestoresEachKey, undoesAFailedAdd, givesNoVFTwice, takesBackFromAPodWithNoDEL, passesOnWithNoPool,
			sparesTheNodesVF, changesCountOnlyWhenIdle, followsTheKubelet, bindsVFIO,
		} {
			step(n)
		}
	})
}

func setsAndRestoresEachKey(n *node) {
	before := n.vfs()
	// The second round shows that the first has left the VF's MAC open to change.
	for _, mac := range []string{"02:00:00:00:00:0a", "02:00:00:00:00:0b"} {
		p := n.pod("a", pooled+`,"vlan":100,"vlanQoS":3,"mac":"02:00:00:00:00:01","mtu":1400,"max_tx_rate":100,`+
			`"spoofchk":"off","link_state":"auto"`)
		p.runtime.Args = append(p.runtime.Args, [2]string{"MAC", mac})
		link, vf := p.add(), testenv.Value(netlink.LinkByName("eth0")).Attrs().Vfs[0]
		got := fmt.Sprint(link.Mac, link.Mtu, " ", link.PciID, vf.Mac, vf.Vlan, vf.Qos, vf.MaxTxRate, vf.Spoofchk)
		if want := mac + "1400 0000:01:10.0" + mac + " 100 3 100 false"; got != want {
			n.t.Fatalf("the VF has %q, want %q", got, want)
		}
		testenv.WantText(n.t, n.Sh("ip -n a link show net1"), mac, "mtu 1400")
		p.awaitRouter()
		if n.Succeeds("ip -n a address add 10.0.200.9/24 dev net1; ip netns exec a ping -c 1 -W 1 10.0.200.1") {
			n.t.Fatal("the pod reaches another VLAN")
		}
		n.Sh("ip link set eth0 vf 0 mac 02:00:00:00:00:0c") // As ice reports a MAC that a trusted pod has set.
		testenv.Must(n.t, n.cni.CheckNetworkList(n.t.Context(), p.network, p.runtime))
		n.Sh("ip link set eth0 vf 0 vlan 200")
		testenv.WantError(n.t, n.cni.CheckNetworkList(n.t.Context(), p.network, p.runtime), "on VLAN 200")
		p.del()
		n.wantVFs(before)
		p.end()
	}
	// It is open to the VF too, as tuning and bond need.
	n.Sh(`cd /sys/class/net/eth0/device/virtfn0/net; link=$(ls); mac=$(cat $link/address)
		ip link set $link address 02:00:00:00:00:0d; ip link set $link address $mac`)

	// The router learns that an address has moved to another VF, with no word from the pod.
	n.Sh(`ip -n site address add fd00::1/64 dev vlan100 nodad
		for address in 10.0.100.50 fd00::50; do
			ip -n site neighbour replace $address lladdr 02:00:00:00:00:99 nud stale dev vlan100
		done`)
	p := n.pod("a", `"pool":"du","vlan":100,"trust":"on",`+
		`"ipam":{"type":"static","addresses":[{"address":"10.0.100.50/24"},{"address":"fd00::50/64"}]}`)
	n.Await("test $(ip -n site neighbour | grep -c '[.:]50 .*%s') = 2", p.add().Mac)
	testenv.WantText(n.t, n.Sh("ip link show eth0 | grep 'vf 0'"), "trust on")
	p.end()
	n.wantVFs(before)
	testenv.WantText(n.t, n.selftest(), "passed", "gateway 10.0.100.1 answered")
	n.wantVFs(before)
}

func undoesAFailedAdd(n *node) {
	before := n.vfs()
	for keys, cause := range map[string]string{
		pooled + `,"vlan":100,"link_state":"disable"`:                   "eth0 refuses link_state for VF 0",
		`"pool":"du","vlan":100,"ipam":{"type":"host-local"}`:           "no IP ranges",
		`"pool":"du","vlan":100,"mac":"02:00:00:00:00:01","mtu":100000`: "set the MTU",
		`"pool":"du","trust":"yes"`:                                     `trust cannot be "yes"`,
		`"pool":"du","deviceID":"0000:01:00.0"`:                         "not among the VFs of the pool du",
		`"pool":"ru"`:                                                   `this device has no pool "ru"`,
	} {
		p := n.pod("a", keys)
		_, err := p.try()
		testenv.WantError(n.t, err, cause)
		n.wantVFs(before)
		n.Sh("ip netns delete a")
	}
	// A pod can set its runtime's deviceID, by which host-device would take the PF.
	p := n.pod("a", `"pool":"du","device":"eth0","capabilities":{"deviceID":true}`)
	p.runtime.CapabilityArgs = map[string]any{"deviceID": "0000:01:00.0"}
	p.add()
	testenv.WantText(n.t, n.Sh("ip -n a -details link show net1"), "0000:01:10.0")
	p.end()
}

func givesNoVFTwice(n *node) {
	before := n.vfs()
	var pods []pod
	for i := range 5 {
		pods = append(pods, n.pod(fmt.Sprint("p", i), pooled+`,"vlan":100`))
	}
	addresses, errs := make([]string, len(pods)), make([]error, len(pods))
	var burst sync.WaitGroup
	for i, p := range pods {
		burst.Go(func() {
			if link, err := p.try(); err == nil {
				addresses[i] = link.PciID
			} else {
				errs[i] = err
			}
		})
	}
	burst.Wait()
	running, waiting := map[string]pod{}, []pod{}
	for i, p := range pods {
		if errs[i] == nil {
			running[addresses[i]] = p
			continue
		}
		testenv.WantError(n.t, errs[i], "the pool du is empty: none of its 3 VFs is free")
		p.del()
		waiting = append(waiting, p)
	}
	if len(running) != 3 || len(waiting) != 2 {
		n.t.Fatalf("the pods got %q: %v", addresses, errs)
	}
	n.wantFaults("warning pool-empty")
	testenv.WantText(n.t, n.selftest(), "skipped", "pods have all")
	if logged := n.follow(threeVFs); logged != "" {
		n.t.Errorf("with nothing changed, the unit logs %q", logged)
	}
	running["0000:01:10.2"].end()
	running["0000:01:10.2"] = waiting[0]
	if got := waiting[0].add().PciID; got != "0000:01:10.2" {
		n.t.Fatalf("the waiting pod got %s", got)
	}
	for p := range maps.Values(running) {
		p.awaitRouter()
		p.end()
	}
	waiting[1].end()
	n.wantVFs(before)
	n.wantFaults()
}

func takesBackFromAPodWithNoDEL(n *node) {
	before := n.vfs()
	back := "ls /sys/bus/pci/devices/0000:01:10.0/net/*"
	lost := n.pod("lost", pooled+`,"vlan":200,"mac":"02:00:00:00:00:01"`)
	lost.add()
	n.Sh("ip netns delete lost")
	n.Await("%s", back)
	n.Sh("ip link set net1 up") // As a plugin leaves it that is killed while it resets the VF.
	next := n.pod("next", pooled+`,"vlan":100`)
	if got := next.add().PciID; got != "0000:01:10.0" {
		n.t.Fatalf("the next pod got %s", got)
	}
	// Its DEL comes late, as after a power cut. It frees its address, and not the VF.
	lost.del()
	next.awaitRouter()
	next.end()
	n.wantVFs(before)
	if leases := n.Sh("ls /var/lib/cni/networks/du | grep -c ^10 || true"); leases != "0" {
		n.t.Errorf("%s addresses are still taken", leases)
	}

	// A namespace that outlasts its file keeps the VF, and so its VLAN.
	kept := n.pod("kept", pooled+`,"vlan":200`)
	kept.add()
	stop := n.Start("ip netns exec kept sleep inf")
	n.Await("ip netns pids kept | grep -q .")
	n.Sh("ip netns delete kept")
	kept.del()
	n.Sh("netlayer-node pools")
	testenv.WantText(n.t, n.Sh("ip link show eth0 | grep 'vf 0'"), "vlan 200")
	stop()
	n.Await("%s", back)
	n.Sh("netlayer-node pools")
	n.wantVFs(before)
}

func passesOnWithNoPool(n *node) {
	p := n.pod("own", `"deviceID":"0000:01:10.0"`)
	_, err := p.try()
	testenv.WantError(n.t, err, "names no pool", `failed to find plugin "sriov"`)
	testenv.WriteFile(n.t, "/run/own/sriov", `#!/bin/sh
		cat >/run/own/config; printf '{"code":99,"msg":"own %s"}' "$CNI_COMMAND"; exit 1`)
	n.Sh("chmod 755 /run/own/sriov")
	path := n.cni.Path
	n.cni.Path = append(slices.Clone(path), "/run/own")
	_, err = p.try()
	testenv.WantError(n.t, err, "own ADD")
	testenv.WantText(n.t, n.Sh("cat /run/own/config; ip netns delete own"), `"deviceID":"0000:01:10.0"`)
	n.cni.Path = path
}

func sparesTheNodesVF(n *node) {
	link := n.Sh("ls /sys/class/net/eth0/device/virtfn0/net")
	n.Sh("ip link set %s up", link)
	p := n.pod("a", pooled)
	if got := p.add().PciID; got != "0000:01:10.2" {
		n.t.Fatalf("the pod got %s", got)
	}
	p.end()
	n.follow(threeVFs)
	n.wantFaults("warning pool-incomplete", "2 of 3 VFs are ready", "0000:01:10.0 is the node's")
	// Without our record, the count is someone else's.
	n.Sh("rm /run/netlayer/pools.json")
	n.follow(twoVFs)
	n.wantFaults("error pool-incomplete", "eth0 has 3 VFs already", link+" is up")
	n.Sh("ip link set %s down", link)
	n.follow(protectedVF)
	n.wantFaults("warning pool-incomplete", "2 of 3 VFs are ready", "0000:01:10.4 is the node's", "is protected")
	n.follow(threeVFs)
	n.wantFaults()
}

func changesCountOnlyWhenIdle(n *node) {
	p := n.pod("a", pooled+`,"vlan":100`)
	p.add()
	testenv.WantText(n.t, n.follow(twoVFs), "the earlier VFs of eth0 stay while any is in use")
	n.wantFaults("warning pool-kept")
	n.wantCount("3")
	p.awaitRouter()
	p.end()
	testenv.WantText(n.t, n.follow(twoVFs), "pool du: 2 VFs on eth0")
	n.wantFaults()

	testenv.WantText(n.t, n.follow(tooMany), "removed the VFs of eth0")
	n.wantCount("0")
	n.wantFaults("error pool-incomplete", "eth0 allows 7 VFs, not 8")
	n.pod("a", pooled).refused("eth0 allows 7 VFs, not 8")
	testenv.WantText(n.t, n.selftest(), "failed", "eth0 allows 7 VFs")
	if left := n.Sh("ls /run/netlayer/vfs"); left != "" {
		n.t.Errorf("the VFs have left %s", left)
	}
}

func followsTheKubelet(n *node) {
	n.follow(offered)
	n.pod("forgot", pooled).refused("requested no VF", "example.com/du: 1")
	chosen := pooled + `,"vlan":100,"deviceID":"0000:01:10.2"`
	p := n.pod("a", chosen)
	if got := p.add().PciID; got != "0000:01:10.2" {
		n.t.Fatalf("the pod got %s", got)
	}
	n.pod("early", chosen).refused("0000:01:10.2 of the pool du is not free yet")
	p.awaitRouter()
	p.end()
	testenv.WantText(n.t, n.selftest(), "passed", "gateway 10.0.100.1 answered")
	n.follow(onVFIO)
	n.wantFaults("error pool-kept", "until the next boot")
}

func bindsVFIO(n *node) {
	// As in a new boot in which something else has made the VFs.
	n.Sh("rm /run/netlayer/pools.json")
	for range 2 {
		n.follow(onVFIO)
		n.wantFaults()
		n.Sh(`for vf in /sys/class/net/eth0/device/virtfn*; do
				group=$(readlink $vf/iommu_group); group=${group##*/}
				: </dev/vfio/$group; grep -q "\"iommuGroup\":\"$group\"" /run/netlayer/pools.json
			done`)
		before := n.vfs()
		p := n.pod("a", pooled+`,"vlan":100,"mac":"02:00:00:00:00:01","deviceID":"0000:01:10.2@9"`)
		if link := p.add(); link.Mac != "02:00:00:00:00:01" || link.PciID != "0000:01:10.2" {
			n.t.Fatalf("the pod got %v", link)
		}
		testenv.WantText(n.t, n.Sh("ip link show eth0 | grep 'vf 1'"), "02:00:00:00:00:01", "vlan 100")
		p.end()
		n.wantVFs(before)
		testenv.WantText(n.t, n.selftest(), "passed", "2 VFs are on vfio-pci")
		// The second round makes them anew, as after a reload of the PF's driver.
		n.Sh("echo 0 >/sys/class/net/eth0/device/sriov_numvfs")
		n.wantFaults("error pool-incomplete", "have gone")
	}
}
