//go:build linux

package netns

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/types"
	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
)

const annotationsCapability = "io.kubernetes.cri.pod-annotations"

// pod is a sandbox, and an object in the cluster.
type pod struct {
	libcni.RuntimeConf
	node            *node
	namespace, name string
}

// newPod makes a pod in default that asks for the networks.
func (n *node) newPod(tb testing.TB, networks string) *pod {
	tb.Helper()
	return n.newPodIn(tb, "default", map[string]string{device.NetworksAnnotation: networks})
}

func (n *node) newPodIn(tb testing.TB, namespace string, annotations map[string]string) *pod {
	tb.Helper()
	p := n.newSandbox(tb, namespace, annotations)
	uid := n.cluster.CreatePod(tb, namespace, p.name, annotations).Metadata.UID
	p.Args = append(p.Args, [2]string{"K8S_POD_UID", uid})
	return p
}

// newSandbox makes a pod that the cluster does not know.
func (n *node) newSandbox(tb testing.TB, namespace string, annotations map[string]string) *pod {
	tb.Helper()
	id := strings.ToLower(rand.Text())
	p := &pod{node: n, namespace: namespace, name: "pod-" + id[:8]}
	p.RuntimeConf = libcni.RuntimeConf{
		ContainerID: id, NetNS: "/run/netns/cni-" + id, IfName: "eth0",
		Args: [][2]string{
			{"IgnoreUnknown", "1"}, {"K8S_POD_NAMESPACE", namespace}, {"K8S_POD_NAME", p.name},
			{"K8S_POD_INFRA_CONTAINER_ID", id},
		},
		CapabilityArgs: map[string]any{annotationsCapability: annotations},
	}
	testenv.Run(tb, "ip", "netns", "add", filepath.Base(p.NetNS))
	tb.Cleanup(func() {
		if exists(p.NetNS) {
			if _, err := p.record(); err == nil {
				_ = p.del(tb)
			}
			testenv.Run(tb, "ip", "netns", "delete", filepath.Base(p.NetNS))
		}
	})
	return p
}

// recreate makes another sandbox for the same pod, as the kubelet does after a reboot.
func (p *pod) recreate(tb testing.TB) *pod {
	tb.Helper()
	next := p.node.newSandbox(tb, p.namespace, nil)
	next.name, next.Args, next.CapabilityArgs = p.name, slices.Clone(p.Args), p.CapabilityArgs
	next.Args[3][1] = next.ContainerID
	return next
}

// runtimeCNI is libcni with the layer's config, and no plugin directory but the layer's.
func runtimeCNI(tb testing.TB) (*libcni.CNIConfig, *libcni.NetworkConfigList) {
	tb.Helper()
	list, err := libcni.LoadNetworkConf(device.ConfDir, device.NetworkName)
	testenv.Must(tb, err)
	return libcni.NewCNIConfig([]string{device.BinDir}, nil), list
}

// isSlow spots Multus giving up on a request after 250 ms, as it may on a loaded machine.
func isSlow(err error) bool {
	return err != nil &&
		(strings.Contains(err.Error(), "deadline") || strings.Contains(strings.ToLower(err.Error()), "timeout"))
}

// add is ADD, repeated as the kubelet would if the machine was too slow for it.
func (p *pod) add(tb testing.TB) (result types.Result, err error) {
	tb.Helper()
	cni, list := runtimeCNI(tb)
	for range 50 {
		if result, err = cni.AddNetworkList(context.Background(), list, &p.RuntimeConf); !isSlow(err) {
			break
		}
	}
	return result, err
}

// addWithAPI is add, repeated if the machine was so slow that under ignore_k8s_api the API seemed down.
func (p *pod) addWithAPI(tb testing.TB) (err error) {
	tb.Helper()
	testenv.Wait(tb, func() error {
		_, err = p.add(tb)
		if record, _ := p.record(); record.WithoutAPI != "" {
			testenv.Must(tb, p.del(tb))
			return fmt.Errorf("started without the API: %s", record.WithoutAPI)
		}
		return nil
	})
	return err
}

func (p *pod) del(tb testing.TB) error {
	cni, list := runtimeCNI(tb)
	return cni.DelNetworkList(context.Background(), list, &p.RuntimeConf)
}

// start attaches the pod, and wants it to have exactly these interfaces beside eth0.
func (p *pod) start(tb testing.TB, extra ...string) *pod {
	tb.Helper()
	_, err := p.add(tb)
	testenv.Must(tb, err)
	p.wantLinks(tb, append([]string{"eth0"}, extra...)...)
	return p
}

// stop detaches the pod, and wants nothing to be left.
func (p *pod) stop(tb testing.TB) {
	tb.Helper()
	testenv.Must(tb, p.del(tb))
	p.wantLinks(tb)
	p.wantNoStateLeft(tb)
}

// wantRefused wants ADD to fail with the code and the text, and to have attached nothing.
func (p *pod) wantRefused(tb testing.TB, code uint, text ...string) {
	tb.Helper()
	wantCode(tb, p.addWithAPI(tb), code, text...)
	p.wantLinks(tb)
	testenv.Must(tb, p.del(tb))
	p.wantNoStateLeft(tb)
}

func wantCode(tb testing.TB, err error, code uint, text ...string) {
	tb.Helper()
	reported, ok := errors.AsType[*types.Error](err)
	if !ok || reported.Code != code {
		tb.Fatalf("want CNI error %d, got %#v: %v", code, reported, err)
	}
	testenv.WantText(tb, reported.Error(), text...)
}

func (p *pod) wantNoStateLeft(tb testing.TB) {
	tb.Helper()
	for _, dir := range []string{device.RunDir, "/var/lib/cni", "/var/lib/leases"} {
		_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if content, _ := os.ReadFile(path); strings.Contains(path+string(content), p.ContainerID) {
					tb.Errorf("%s is left", path)
				}
			}
			return nil
		})
	}
}

func (p *pod) record() (host.Attachment, error) {
	return host.Attachments(host.AttachmentDir).Get(host.AttachmentKey(p.ContainerID, p.IfName))
}

func (p *pod) lease(tb testing.TB) dhcp.Lease {
	tb.Helper()
	lease, err := dhcp.Leases().Get(host.AttachmentKey(p.ContainerID, "net1"))
	testenv.Must(tb, err)
	return lease
}

func (p *pod) journalField() string { return "NETLAYER_POD=" + p.namespace + "/" + p.name }

type link struct {
	Name      string                          `json:"ifname"`
	MAC       string                          `json:"address"`
	Type      string                          `json:"link_type"`
	Addresses []struct{ Local, Scope string } `json:"addr_info"`
}

func (l link) ips() []string {
	var ips []string
	for _, address := range l.Addresses {
		if address.Scope == "global" {
			ips = append(ips, address.Local)
		}
	}
	return ips
}

// links are the pod's Ethernet interfaces, by name.
func (p *pod) links(tb testing.TB) map[string]link {
	tb.Helper()
	var all []link
	testenv.Must(tb, json.Unmarshal([]byte(p.ip(tb, "-json", "address")), &all))
	links := map[string]link{}
	for _, l := range all {
		if l.Type == "ether" {
			links[l.Name] = l
		}
	}
	return links
}

func (p *pod) ip(tb testing.TB, args ...string) string {
	tb.Helper()
	return testenv.Run(tb, "ip", append([]string{"-netns", filepath.Base(p.NetNS)}, args...)...)
}

func (p *pod) wantLinks(tb testing.TB, want ...string) {
	tb.Helper()
	var got []string
	for name := range p.links(tb) {
		got = append(got, name)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		tb.Fatalf("the pod has the interfaces %v, want %v", got, want)
	}
}

func (p *pod) address(tb testing.TB, ifName string) string {
	tb.Helper()
	ips := p.links(tb)[ifName].ips()
	if len(ips) == 0 {
		tb.Fatalf("%s has no address", ifName)
	}
	return ips[0]
}

func (p *pod) ping(ifName, address string) error {
	output, err := exec.Command("ip", "netns", "exec", filepath.Base(p.NetNS), "ping", "-c1", "-W1", "-I", ifName,
		address).CombinedOutput()
	if err != nil {
		return fmt.Errorf("ping %s by %s: %w\n%s", address, ifName, err, output)
	}
	return nil
}

func (p *pod) wantReachable(tb testing.TB, ifName, address string) {
	tb.Helper()
	testenv.Wait(tb, func() error { return p.ping(ifName, address) })
}

// wantStatus wants network-status to say what the kernel has, for the primary and then the NADs on net1 and up.
func (p *pod) wantStatus(tb testing.TB, networks ...string) {
	tb.Helper()
	type status struct {
		Name, Interface, MAC string
		IPs                  []string
		Default              bool
	}
	links := p.links(tb)
	want := []status{{"cluster", "eth0", links["eth0"].MAC, links["eth0"].ips(), true}}
	for i, network := range networks {
		l := links[fmt.Sprintf("net%d", i+1)]
		want = append(want, status{network, l.Name, l.MAC, l.ips(), false})
	}
	var got []status
	testenv.Must(tb, json.Unmarshal([]byte(p.networkStatus(tb)), &got))
	if changes := cmp.Diff(want, got); changes != "" {
		tb.Errorf("network-status (-want +got):\n%s", changes)
	}
}

func (p *pod) networkStatus(tb testing.TB) string {
	tb.Helper()
	return p.node.cluster.Pod(tb, p.namespace, p.name).Metadata.Annotations["k8s.v1.cni.cncf.io/network-status"]
}
