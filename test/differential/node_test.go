//go:build linux

package differential

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

// scenario is some networks, named by networkNames, and a pod's annotation that asks for them.
type scenario struct {
	configs    []object
	annotation list
}

var networkNames = []string{"lab", "shop"}

func (s scenario) String() string { return encode(s.configs) + " for " + encode(s.annotation) }

func (s scenario) objects() []object {
	all := []object{{"apiVersion": "v1", "kind": "Pod", "metadata": object{
		"name":        "pod",
		"namespace":   "default",
		"annotations": object{"k8s.v1.cni.cncf.io/networks": encode(s.annotation)},
	}}}
	for i, config := range s.configs {
		all = append(all, object{
			"apiVersion": "k8s.cni.cncf.io/v1",
			"kind":       "NetworkAttachmentDefinition",
			"metadata":   object{"name": networkNames[i], "namespace": "default"},
			"spec":       object{"config": encode(config)},
		})
	}
	return all
}

// ServeHTTP stands in for the API server, which stores these objects without reading them.
func (s scenario) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	name := path.Base(strings.TrimSuffix(r.URL.Path, "/status"))
	for _, o := range s.objects() {
		if o["metadata"].(object)["name"] == name && strings.Contains(r.URL.Path, "/namespaces/default/") {
			_, _ = w.Write([]byte(encode(o)))
			return
		}
	}
	w.WriteHeader(http.StatusNotFound)
}

// installPlugins returns a directory with Multus and every reference plugin.
func installPlugins(t *testing.T) string {
	testenv.Root(t)
	testenv.Tools(t, "go", "ip", "iptables", "nft")
	set, err := cniassets.Obtain(t.Context(), cniassets.Request{
		Arch: runtime.GOARCH, Plugins: cniassets.ReferencePlugins(),
	})
	testenv.Must(t, err)
	dir := t.TempDir()
	for _, asset := range append(slices.Clone(set.Plugins), set.Multus) {
		for _, binary := range asset.Binaries {
			testenv.Must(t, os.WriteFile(filepath.Join(dir, binary.Name), []byte(testenv.ReadFile(t, binary.Path)),
				0o755))
		}
	}
	return dir
}

// outcome is empty if the pod got what the scenario asks for.
type outcome struct{ failure, misbehaviour string }

func (o outcome) String() string { return strings.TrimSpace(o.failure + o.misbehaviour) }

const podNetNS = "/run/pod"

// runScenario starts a pod through real Multus, on a node that exists only for this scenario.
func runScenario(ctx context.Context, binDir string, s scenario) (result outcome, err error) {
	err = onNode(s, func() (err error) {
		if result.failure, err = startPod(ctx, binDir, s, object{}); result.failure == "" && err == nil {
			result.misbehaviour, err = inspect(s)
		}
		return err
	})
	return result, err
}

func onNode(s scenario, do func() error) (err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Never unlocked, so the thread and its namespaces end with the goroutine.
		runtime.LockOSThread()
		if err = enterNode(s); err == nil {
			err = do()
		}
	}()
	<-done
	return err
}

// The main thread cannot end, so no scenario may take it into a namespace.
func init() { runtime.LockOSThread() }

func enterNode(s scenario) error {
	skipDAD := func() error { return os.WriteFile("/proc/sys/net/ipv6/conf/default/accept_dad", []byte("0"), 0o644) }
	for i, step := range []func() error{
		func() error { return syscall.Unshare(syscall.CLONE_NEWNS | syscall.CLONE_NEWNET) },
		func() error { return syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "") },
		func() error { return syscall.Mount("tmpfs", "/run", "tmpfs", 0, "") },
		func() error { return syscall.Mount("tmpfs", "/var/lib", "tmpfs", 0, "") },
		skipDAD,
		func() error { return os.WriteFile(podNetNS, nil, 0o644) },
		func() error { return syscall.Mount("/proc/thread-self/ns/net", podNetNS, "", syscall.MS_BIND, "") },
		func() error { return syscall.Unshare(syscall.CLONE_NEWNET) },
		skipDAD,
		func() error { return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}) },
		func() error { return addNIC("primary") },
		func() error { return addNIC("wan0") },
		func() error { return routeByDefault("wan0") },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("step %d of making the node: %w", i+1, err)
		}
	}
	// The node has whatever interface a config names, unless no node could.
	for _, name := range s.values("master", "device") {
		if name, isString := name.(string); isString && name != "" {
			_ = addNIC(name)
		}
	}
	return nil
}

func addNIC(name string) error {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.Flags = name, 65535, net.FlagUp
	veth := netlink.NewVeth(attrs)
	veth.PeerName = "peer%d"
	if err := netlink.LinkAdd(veth); err != nil {
		return err
	}
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: link.Attrs().ParentIndex}})
}

func routeByDefault(name string) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	return netlink.RouteAdd(&netlink.Route{
		LinkIndex: link.Attrs().Index, Dst: &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)},
	})
}

// values lists what the configs hold under the keys, at any depth and in any case.
func (s scenario) values(keys ...string) (found list) {
	for _, config := range s.configs {
		for _, at := range slots(config) {
			if slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, at.key) }) {
				found = append(found, at.value)
			}
		}
	}
	return found
}

// startPod gives eth0 what ipam says.
func startPod(ctx context.Context, binDir string, s scenario, ipam object) (failure string, err error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: s}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	kubeconfig := object{
		"current-context": "node",
		"contexts":        list{object{"name": "node", "context": object{"cluster": "node"}}},
		"clusters": list{object{
			"name": "node", "cluster": object{"server": "http://" + listener.Addr().String()},
		}},
	}
	if err := os.WriteFile("/run/kubeconfig", []byte(encode(kubeconfig)), 0o600); err != nil {
		return "", err
	}

	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	multus := exec.CommandContext(ctx, filepath.Join(binDir, "multus"))
	multus.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	multus.Cancel = func() error { return syscall.Kill(-multus.Process.Pid, syscall.SIGKILL) }
	multus.Env = []string{
		"PATH=" + os.Getenv("PATH"), "CNI_COMMAND=ADD", "CNI_CONTAINERID=pod", "CNI_NETNS=" + podNetNS,
		"CNI_IFNAME=eth0", "CNI_PATH=" + binDir,
		"CNI_ARGS=IgnoreUnknown=1;K8S_POD_NAMESPACE=default;K8S_POD_NAME=pod",
	}
	multus.Stdin = strings.NewReader(encode(object{
		"cniVersion": "1.0.0", "name": "multus", "type": "multus", "kubeconfig": "/run/kubeconfig", "binDir": binDir,
		"delegates": list{object{
			"cniVersion": "1.0.0", "name": "primary", "type": "macvlan", "master": "primary", "ipam": ipam,
		}},
	}))
	output, err := multus.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && ctx.Err() == nil {
		return fmt.Sprintf("%s: %s", exit, strings.Join(strings.Fields(string(output)), " ")), nil
	}
	return "", err
}
