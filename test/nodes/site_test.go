//go:build linux

package nodes

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
	"github.com/netlayer/netlayer/internal/testenv/machine"
	suite "github.com/netlayer/netlayer/test/device"
)

const (
	// timeout is many times what an idle machine needs for any one step.
	timeout = 4 * time.Minute
	// nodeGrace is ten of a kubelet's heartbeats.
	nodeGrace = 20 * time.Second

	// management and plant are the site's segments, and the nodes' ports on them.
	management, plant = "mgmt", "plant"
	// router is the site's own address on the management segment, where the API server listens.
	router = "192.168.10.1"
)

// nodeNetwork sets up node 1 or 2, with a route to the pods of the other.
const nodeNetwork = `ip link set lo up; ip link set plant up; ip link set mgmt up
ip address add 192.168.10.1%[1]d/24 dev mgmt
ip route add default via ` + router + `
ip route add 10.244.%[2]d.0/24 via 192.168.10.1%[2]d
`

const primaryConfig = `{"cniVersion": "1.0.0", "name": "primary", "plugins": [{"type": "bridge", "bridge": "cni0",
	"isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.%d.0/24"}}]}`

// site has two switches, a control plane and two nodes, which have joined and are off. It has no route out.
type site struct {
	*machine.Machine
	cluster        *cluster.Cluster
	api            *suite.Cluster
	images         []image
	server, worker *node
}

// runSite builds the images, and calls body on a site of the test's own.
func runSite(t *testing.T, images []image, body func(*site)) {
	t.Helper()
	testenv.Tools(t, "/lib/systemd/systemd", "journalctl", "nsenter", "ping", "busybox", "containerd", "ctr", "runc",
		"kubelet", "kubectl", "etcd", "kube-apiserver", "kube-controller-manager")
	var specs []string
	for _, image := range images {
		specs = append(specs, string(image))
	}
	machine.Run(t, specs, func(m *machine.Machine) {
		m.Sh(`for name in %s %s; do ip link add $name up type bridge; done
			ip link set %[1]s address 02:00:00:00:00:01; ip address add %[3]s/24 dev %[1]s`, management, plant, router)
		s := &site{Machine: m, images: images, cluster: cluster.StartAt(t, netip.MustParseAddrPort(router+":6443"))}
		s.cluster.WatchNodes(t, nodeGrace)
		s.api = suite.NewCluster(t, []string{"kubectl", "--kubeconfig", s.cluster.AdminKubeconfig}, timeout)
		s.server, s.worker = s.newNode(t, "server", 1), s.newNode(t, "worker", 2)
		testenv.WriteFile(t, s.server.Disk+platform.Kubeadm.AdminKubeconfig,
			testenv.ReadFile(t, s.cluster.AdminKubeconfig))
		testenv.WriteFile(t, s.server.Disk+platform.Kubeadm.ServerSigns[0], "")
		t.Cleanup(func() {
			if t.Failed() {
				s.logState(t)
			}
		})
		body(s)
	})
}

func (s *site) newNode(t *testing.T, name string, number int) *node {
	t.Helper()
	n := &node{site: s, primary: fmt.Sprintf(primaryConfig, number)}
	n.Node = s.NewNode(name, fmt.Sprintf(nodeNetwork, number, 3-number),
		machine.Port{Name: management, Switch: management, MAC: fmt.Sprintf("02:00:00:00:%02x:01", number)},
		machine.Port{Name: plant, Switch: plant, MAC: fmt.Sprintf("02:00:00:00:%02x:02", number)})
	n.forgetPods()
	s.cluster.Join(t, name, n.Disk)
	testenv.WriteFile(t, n.Disk+primaryPath, n.primary)
	for _, plugin := range []string{"bridge", "host-local", "loopback"} {
		n.installPlugin(t, s.ImageFile(0, device.BinaryPath(plugin)))
	}
	return n
}

func (s *site) nodes() []*node { return []*node{s.server, s.worker} }

// boot takes nodes to an image, with a clean shutdown of those that run another, and waits until they are ready.
func (s *site) boot(t *testing.T, to image, nodes ...*node) {
	t.Helper()
	index := machine.Base
	if to != base {
		if index = slices.Index(s.images, to); index < 0 {
			t.Fatal("the site was not given this image")
		}
	}
	for _, n := range nodes {
		if n.IsOn() && n.image != to {
			n.Shutdown(t)
		}
		if !n.IsOn() {
			n.image = to
			n.Boot(t, index)
		}
	}
	for _, n := range nodes {
		n.awaitCondition(t, "True")
	}
}

// scene runs a subtest, after which the addresses must be sound. Its failure ends the test.
func (s *site) scene(t *testing.T, name string, play func(*testing.T, *site)) {
	t.Helper()
	if !t.Run(name, func(t *testing.T) {
		play(t, s)
		s.wantSoundAddresses(t)
		s.deletePods(t)
	}) {
		t.FailNow()
	}
}

// deletePods leaves the site with no pod, and the pools empty.
func (s *site) deletePods(t *testing.T) {
	t.Helper()
	s.api.Delete(t, suite.PodsPath)
	wait(t, "no pod is left", func() error {
		if left := s.api.List(t, suite.PodsPath); len(left) > 0 {
			return fmt.Errorf("%v are left", slices.Sorted(maps.Keys(left)))
		}
		return nil
	})
	s.awaitHolders(t)
	for _, n := range s.nodes() {
		n.forgetPods()
	}
}

func (s *site) logState(t *testing.T) {
	t.Helper()
	t.Logf("the pools hold %v", s.allocations(t))
	t.Log(s.cluster.Kubectl(t, "", "get", "nodes,pods", "--all-namespaces", "--output=wide"))
	t.Log(s.cluster.Kubectl(t, "", "events", "--all-namespaces", "--types=Warning"))
	for _, n := range s.nodes() {
		state, _ := n.Try("set +e; exec 2>&1; systemctl --failed; netlayer-node status") // It may be off.
		t.Logf("%s:\n%s\n%s\n%s", n.Name, state,
			n.Journal(t, "--lines=80", "--unit=netlayer-*"),
			n.Journal(t, "--lines=30", "--identifier=netlayer")+n.Journal(t, "--lines=30", "--identifier=systemd")+
				n.Journal(t, "--lines=30", "--unit=kubelet", "--unit=containerd"))
	}
}

func wait(t *testing.T, what string, try func() error) {
	t.Helper()
	suite.WaitFor(t, timeout, what, try)
}
