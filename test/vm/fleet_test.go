//go:build linux

package vm

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

// The tables know the first machine as north by a MAC, and the second as south by its serial.
const (
	north       = "north"
	south       = "south"
	southSerial = "SN-SOUTH"
	// credential is the second machine's. Only the second image uses the value.
	credential = "[values]\nadded = \"10.36.0.0/24\"\n"
)

// fleetVLANs has the tens of each network's VLAN, and rowVLANs the ones, as the tables give them.
var (
	fleetVLANs = map[string]int{"till": 50, "scale": 60, "kiosk": 70}
	rowVLANs   = map[image]map[string]int{first: {north: 1, south: 2}, second: {north: 3, south: 4}}
)

// peers has, for each VLAN that a network may be on, the address that answers there and nowhere else. All of them
// are in the subnet of the network's pods.
func peers(network string) map[int]netip.Addr {
	found := map[int]netip.Addr{}
	for _, table := range rowVLANs {
		for _, ones := range table {
			vlan := fleetVLANs[network] + ones
			found[vlan] = netip.AddrFrom4([4]byte{10, byte(fleetVLANs[network]), byte(vlan), 1})
		}
	}
	return found
}

// fleetSegment is the site's end of a VLAN that one of those networks may be on.
type fleetSegment struct {
	name string
	vlan uint16
	peer netip.Addr
}

func fleetSegments() (all []fleetSegment) {
	for network := range fleetVLANs {
		for vlan, peer := range peers(network) {
			all = append(all, fleetSegment{fmt.Sprint(network, vlan), uint16(vlan), peer})
		}
	}
	return all
}

// vlan is the one that the image's table gives a site for a network.
func (i image) vlan(siteName, network string) int { return fleetVLANs[network] + rowVLANs[i][siteName] }

// firmware is what the machine's SMBIOS tables say.
func (n *node) firmware() []string {
	if n.plantSlot == firstMachine {
		return nil
	}
	return []string{
		"-smbios", "type=1,serial=" + southSerial,
		"-smbios", "type=11,value=io.systemd.credential.binary:" + device.SiteCredential + "=" +
			base64.StdEncoding.EncodeToString([]byte(credential)),
	}
}

// ownSite is the site that the device should have, and how it should know.
func (n *node) ownSite(t *testing.T) (name, by string) {
	t.Helper()
	switch {
	case n.Succeeds(t, "grep -s "+north+" "+device.SiteFilePath):
		return north, device.SiteFilePath + ":1"
	case n.plantSlot == secondMachine:
		return south, "serial " + southSerial
	}
	return north, "mac 52:54:00:00:00:06"
}

func (n *node) writeSiteFile(t *testing.T, text string) {
	t.Helper()
	// A power cut may follow.
	n.ShWithInput(t, "install -D /dev/stdin "+device.SiteFilePath+"; sync "+device.SiteFilePath, text)
}

// wantOnVLANs checks that a pod reaches the peer on the site's VLAN of each network, and no other VLAN's.
func (n *node) wantOnVLANs(t *testing.T, pod, siteName string, networks ...string) {
	t.Helper()
	t.Logf("the site is %s, in the %s image", siteName, n.image)
	var places []place
	for _, network := range networks {
		link := n.LinkTo(t, pod, "default/"+network)
		places = append(places, place{link, n.image.vlan(siteName, network), peers(network)})
	}
	n.wantOnlyOn(t, places...)
}

// place is the VLAN that a link should be on, among those of the peers.
type place struct {
	link  suite.Link
	vlan  int
	peers map[int]netip.Addr
}

func (n *node) wantOnlyOn(t *testing.T, places ...place) {
	t.Helper()
	var reach, strays string
	var want int
	for _, p := range places {
		link, others := p.link, maps.Clone(p.peers)
		link.In(t, netip.PrefixFrom(p.peers[p.vlan], 24))
		reach += link.Ping(p.peers[p.vlan])
		delete(others, p.vlan)
		for _, peer := range others {
			strays += fmt.Sprintf("%sping -q -c 1 -w 3 -I %s %s &\n", link.Enter(), link.Name, peer)
		}
		want += len(others)
		t.Logf("%s of %s must reach VLAN %d, and none of %v",
			link.Name, link.Pod, p.vlan, slices.Sorted(maps.Keys(others)))
	}
	if out := n.Sh(t, reach+strays+"wait"); strings.Count(out, " 0 received") != want {
		t.Fatalf("a pod reaches another VLAN:\n%s", out)
	}
}

// wantSite checks the device's site by status, which it returns, and by a pod's traffic.
func (n *node) wantSite(t *testing.T, pod string, networks ...string) (status string) {
	t.Helper()
	name, by := n.ownSite(t)
	n.wantOnVLANs(t, pod, name, networks...)
	status = n.Sh(t, "netlayer-node status")
	wantRows(t, status, fmt.Sprintf("Site: %s, by %s", name, by),
		fmt.Sprintf("vlan %d table", n.image.vlan(name, "till")))
	return status
}

// wantRows looks for whole lines of a table, whatever its columns' widths.
func wantRows(t *testing.T, table string, rows ...string) {
	t.Helper()
	table = regexp.MustCompile(" +").ReplaceAllString(table, " ")
	for _, row := range rows {
		testenv.WantText(t, table, "\n"+row+"\n")
	}
}

// moveBySiteFile takes the second machine from south to north, and leaves the file for the boots that follow.
// The pod is on plant42 and each of the fleet's networks, and is deleted.
func (n *node) moveBySiteFile(t *testing.T, pod string) {
	const (
		fromCredential = "added 10.36.0.0/24 credential " + device.SiteCredential + ":2"
		identity       = "cat /proc/sys/kernel/random/boot_id; systemctl show -P InvocationID containerd kubelet"
	)
	networks := slices.Sorted(maps.Keys(fleetVLANs))
	wantRows(t, n.wantSite(t, pod, networks...), fromCredential)
	before := n.Sh(t, identity)
	n.wantBadFileRefused(t)

	n.writeSiteFile(t, `site = "north"`)
	said := n.Sh(t, "netlayer-node apply --timeout 4m")
	nads := n.Cluster.List(t, suite.NADsPath)
	t.Logf("apply says:\n%s", said)
	testenv.WantText(t, nads["default/till"].Spec.Config, "10.50.53.5/16")
	testenv.WantText(t, nads["default/added"].Spec.Config, "10.36.0.0/24")
	testenv.WantText(t, said, suite.Namespace+"/"+pod)

	n.createPod(t, "moved", networks...)
	// Even the unit, whose sandbox hides much of a pod, must leave it the VLAN that it builds on.
	const refresh = "systemctl start netlayer-uplinks-refresh.service\n"
	n.Sh(t, refresh+n.LinkTo(t, pod, "default/scale").Ping(peers("scale")[64])+ping(n.link(t, "plant42"), "10.42.0.1"))
	n.Cluster.Delete(t, suite.PodsPath+"/"+pod)
	n.WaitForPods(t, "moved")
	wantRows(t, n.wantSite(t, "moved", networks...), fromCredential)
	n.DeletePods(t, pod, "moved")

	left := regexp.MustCompile(`plant\.[56]4\b| 74\b`)
	if links := n.Sh(t, refresh+"ip -br link; bridge vlan show"); left.MatchString(links) {
		t.Errorf("a VLAN of south's is left:\n%s", links)
	}
	if after := n.Sh(t, identity); after != before {
		t.Errorf("the boot, the runtime and the kubelet went from\n%sto\n%s", before, after)
	}
}

func (n *node) wantBadFileRefused(t *testing.T) {
	t.Helper()
	const state = "cat " + device.SiteStatePath + " " + device.SyncedPath + "; ip -o link; bridge vlan show"
	before, nads := n.Sh(t, state), n.Cluster.List(t, suite.NADsPath)
	n.writeSiteFile(t, "site = \"north\"\n[values]\nvlan = 5000\n")
	testenv.WantText(t, n.Sh(t, "netlayer-node apply 2>&1 || echo exit $?"), device.SiteFilePath+":3: ", "exit 1\n")
	if after := n.Sh(t, state); after != before {
		t.Errorf("a bad file took the device from\n%sto\n%s", before, after)
	}
	if !reflect.DeepEqual(nads, n.Cluster.List(t, suite.NADsPath)) {
		t.Error("a bad file changed the cluster's NADs")
	}
}

func rollbackToTheEarlierTable(t *testing.T, n *node, play func()) {
	if n.image != second || n.rollback != first {
		n.ensureImage(t, first)
		n.ensureImage(t, second)
	}
	n.nextBoot = func() {
		n.createPod(t, "till", "till")
		n.boot(t)
	}
	play()
	n.WaitForPods(t, "till")
	if status := n.wantSite(t, "till", "till"); n.plantSlot == secondMachine {
		testenv.WantText(t, status, "warning: credential "+device.SiteCredential+`:2: this image uses no value "added"`)
	}
	n.DeletePods(t, "till")
}

// brokenLayerThatLostTheRow shows a second fault of the broken image in the same boot.
func brokenLayerThatLostTheRow(t *testing.T, n *node, play func()) {
	if n.image != first {
		n.ensureImage(t, second)
	}
	// From the next boot, only the tables tell the site.
	n.Sh(t, "rm -f "+device.SiteFilePath)
	var own string
	n.beforeRollback = func() {
		own, _ = n.ownSite(t)
		n.createPod(t, "till", "till")
		const multus = device.BinDir + "/multus"
		n.Sh(t, "mount --bind \"$(find /sysroot/ostree/deploy/edge/deploy/*.?"+multus+" -size +2M)\" "+multus)
		n.WaitForPods(t, witness)
		n.waitForEvent(t, "till", "network default/till is waiting: it has no value for till, vlan, "+
			"as the device edge has no row in the site table")
		n.wantNotStarted(t, "till")
		said := n.Sh(t, suite.HealthCheck+" 2>&1 || echo exit $?")
		t.Logf("with a whole Multus, the health check says:\n%s", said)
		testenv.WantText(t, said, "exit 1\n",
			"unhealthy: with this update, the device has lost its row of the site "+own)
	}
	play()
	n.WaitForPods(t, "till")
	n.wantOnVLANs(t, "till", own, "till")
	n.DeletePods(t, "till")
}
