//go:build linux

package sriov

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/containernetworking/cni/libcni"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/machine"
)

// node has the PF eth0. The other card is the site, with a router on each of VLANs 100 and 200.
type node struct {
	*machine.Machine
	t   *testing.T
	cni *libcni.CNIConfig
}

func newNode(t *testing.T, m *machine.Machine) *node {
	m.Sh(`ip netns add site; ip link set eth1 netns site; ip -n site link set eth1 up
		for vlan in 100 200; do
			ip -n site link add link eth1 name vlan$vlan up type vlan id $vlan
			ip -n site address add 10.0.$vlan.1/24 dev vlan$vlan
		done`)
	return &node{m, t, libcni.NewCNIConfigWithCacheDir([]string{device.IPAMDir, device.BinDir}, "/run/cache", nil)}
}

// follow does what the units do for the image at an index, and returns what the pools' unit logs.
func (n *node) follow(image int) string {
	n.t.Helper()
	n.Boot(image)
	n.Sh("netlayer-node uplinks")
	n.Await("ip link show radio | grep -q LOWER_UP")
	return n.Sh("netlayer-node pools")
}

// pod is a namespace that asks for the network with the given keys.
type pod struct {
	*node
	name    string
	network *libcni.NetworkConfigList
	runtime *libcni.RuntimeConf
}

const pooled = `"pool":"du","ipam":{"type":"host-local","subnet":"10.0.100.0/24","gateway":"10.0.100.1"}`

func (n *node) pod(name, keys string) pod {
	n.t.Helper()
	n.Sh("ip netns add %s", name)
	network := testenv.Value(libcni.NetworkConfFromBytes(
		fmt.Appendf(nil, `{"cniVersion":"1.1.0","name":"du","plugins":[{"type":"sriov",%s}]}`, keys)))
	return pod{n, name, network, &libcni.RuntimeConf{
		ContainerID: name, NetNS: "/run/netns/" + name, IfName: "net1",
		Args: [][2]string{{"IgnoreUnknown", "1"}, {"K8S_POD_NAMESPACE", "default"}, {"K8S_POD_NAME", name}},
	}}
}

func (p pod) try() (*types100.Interface, error) {
	added, err := p.cni.AddNetworkList(p.t.Context(), p.network, p.runtime)
	if err != nil {
		return nil, err
	}
	return testenv.Value(types100.NewResultFromResult(added)).Interfaces[0], nil
}

func (p pod) add() *types100.Interface {
	p.t.Helper()
	link, err := p.try()
	testenv.Must(p.t, err)
	return link
}

func (p pod) refused(parts ...string) {
	p.t.Helper()
	_, err := p.try()
	testenv.WantError(p.t, err, parts...)
	p.end()
}

func (p pod) del() {
	p.t.Helper()
	testenv.Must(p.t, p.cni.DelNetworkList(p.t.Context(), p.network, p.runtime))
}

func (p pod) end() {
	p.t.Helper()
	p.del()
	p.Sh("ip netns delete %s", p.name)
}

func (p pod) awaitRouter() {
	p.t.Helper()
	p.Await("ip netns exec %s ping -c 1 -W 1 10.0.100.1", p.name)
}

// vfs is all that a pod's stay may change: each VF's settings on the PF, and the name, MAC and MTU of its interface.
func (n *node) vfs() string {
	n.t.Helper()
	var text strings.Builder
	for _, vf := range testenv.Value(netlink.LinkByName("eth0")).Attrs().Vfs {
		fmt.Fprintln(&text, vf.ID, vf.Mac, vf.Vlan, vf.Qos, vf.MaxTxRate, vf.Spoofchk, vf.Trust)
	}
	return text.String() + n.Sh("grep -sH . /sys/class/net/eth0/device/virtfn*/net/*/address "+
		"/sys/class/net/eth0/device/virtfn*/net/*/mtu || true")
}

func (n *node) wantVFs(want string) {
	n.t.Helper()
	if got := n.vfs(); got != want {
		n.t.Fatalf("the VFs are\n%s\nwant\n%s", got, want)
	}
}

func (n *node) wantCount(want string) {
	n.t.Helper()
	if got := n.Sh("cat /sys/class/net/eth0/device/sriov_numvfs"); got != want {
		n.t.Fatalf("eth0 has %s VFs, want %s", got, want)
	}
}

// wantFaults takes the name and a part of the message of each fault of a pool.
func (n *node) wantFaults(want ...string) {
	n.t.Helper()
	// There is no cluster, so status always fails.
	out, _ := exec.Command("netlayer-node", "status", "--format", "json", "--timeout", "1ms").Output()
	var report struct {
		Faults []struct{ Kind, Severity, Message string }
	}
	testenv.Must(n.t, json.Unmarshal(out, &report))
	var got []string
	for _, f := range report.Faults {
		if strings.HasPrefix(f.Kind, "pool-") {
			got = append(got, f.Severity+" "+f.Kind+": "+f.Message)
		}
	}
	if len(got) != min(len(want), 1) {
		n.t.Fatalf("the pools have the faults %q, want %q", got, want)
	}
	testenv.WantText(n.t, strings.Join(got, ""), want...)
}

func (n *node) selftest() string {
	out, _ := exec.Command("netlayer-node", "selftest").CombinedOutput() // The text has the verdict.
	return string(out)
}
