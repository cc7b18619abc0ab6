//go:build linux

package netns

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/testenv"
)

func (n *node) newPods(tb testing.TB, count int, networks string) []*pod {
	pods := make([]*pod, count)
	for i := range pods {
		pods[i] = n.newPod(tb, networks)
	}
	return pods
}

// addAtOnce starts one ADD for each pod, and kills those that still run when the context ends.
func addAtOnce(ctx context.Context, tb testing.TB, pods []*pod) (wait func() []error) {
	cni, list := runtimeCNI(tb)
	failures := make([]error, len(pods))
	var adding sync.WaitGroup
	for i, p := range pods {
		adding.Go(func() { _, failures[i] = cni.AddNetworkList(ctx, list, &p.RuntimeConf) })
	}
	return func() []error {
		adding.Wait()
		return failures
	}
}

// processes lists the directories in /proc of what runs on the node, except the test.
func processes() (dirs []string) {
	own, _ := os.Readlink("/proc/self/ns/mnt")
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range all {
		if namespace, _ := os.Readlink(dir + "/ns/mnt"); namespace == own &&
			filepath.Base(dir) != fmt.Sprint(os.Getpid()) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// running counts the processes that were started under that name.
func running(name string) (count int) {
	for _, dir := range processes() {
		if commandLine, _ := os.ReadFile(dir +
			"/cmdline"); filepath.Base(strings.TrimRight(string(commandLine), "\x00")) == name {
			count++
		}
	}
	return count
}

// fillQueue takes every slot of the node, and returns when the ADDs of all the pods are in the queue.
func fillQueue(t *testing.T, pods []*pod) (release func(), wait func() []error) {
	t.Helper()
	var held []cni.Slot
	for range cni.SlotCount() {
		held = append(held, testenv.Value(cni.AcquireSlot(cni.QueuePath, "test")))
	}
	release = func() {
		for _, slot := range held {
			slot.Release()
		}
	}
	t.Cleanup(release)
	wait = addAtOnce(t.Context(), t, pods)
	testenv.WaitUntil(t, "every pod is in the queue", func() bool {
		queued := slices.DeleteFunc(processes(), func(dir string) bool {
			files, _ := filepath.Glob(dir + "/fd/*")
			return !slices.ContainsFunc(files, func(file string) bool {
				target, _ := os.Readlink(file)
				return target == cni.QueuePath
			})
		})
		return len(queued) == len(pods)
	})
	return release, wait
}

func testQueue(t *testing.T, n *node) {
	t.Run("many pods at once", func(t *testing.T) {
		pods := n.newPods(t, 3*cni.SlotCount(), "red")
		release, wait := fillQueue(t, pods)
		if count := running("multus"); count != 0 {
			t.Errorf("%d pods started without a slot", count)
		}
		release()
		testenv.Must(t, errors.Join(wait()...))
		addresses := map[string]bool{}
		for _, p := range pods {
			addresses[p.address(t, "net1")] = true
		}
		if len(addresses) != len(pods) {
			t.Errorf("%d pods share %v", len(pods), addresses)
		}
	})
	t.Run("a killed shim leaves no child and holds no slot", func(t *testing.T) {
		resume := setProbe(t, "probed", "ADD", "hold")
		pods := n.newPods(t, cni.SlotCount()+1, "probed")
		ctx, kill := context.WithCancel(t.Context())
		wait := addAtOnce(ctx, t, pods)
		testenv.WaitUntil(t, "every slot is taken", func() bool { return running(probeType) == cni.SlotCount() })
		kill()
		wait()
		testenv.WaitUntil(t, "their children end", func() bool { return running(probeType)+running("multus") == 0 })
		resume()
		for _, p := range pods {
			p.stop(t)
		}
		n.newPod(t, "probed").start(t, "net1").stop(t)
	})
	t.Run("a silent DHCP server blocks no other pod", func(t *testing.T) {
		activateDHCP(t)
		pods, other := n.newPods(t, 2*cni.SlotCount(), "leased"), n.newPod(t, "red")
		wait := addAtOnce(t.Context(), t, pods)
		asking := func() []dhcp.Lease { return testenv.Value(dhcp.Leases().List()) }
		testenv.WaitUntil(t, "pods ask for leases", func() bool { return len(asking()) == cni.SlotCount() })
		before := asking()
		other.start(t, "net1").stop(t)
		if after := asking(); !slices.EqualFunc(before, after, func(a, b dhcp.Lease) bool {
			return a.Key() == b.Key()
		}) {
			t.Errorf("want the same %d pods to be asking still, got %v", len(before), after)
		}
		startDHCPServer(t, "100")
		testenv.Must(t, errors.Join(wait()...))
		for _, p := range pods {
			p.stop(t)
		}
	})
	t.Run("the queue waits once for a silent API", func(t *testing.T) {
		pods := n.newPods(t, 3*cni.SlotCount(), "red")
		release, wait := fillQueue(t, pods)
		defer freeze(t, n)()
		release()
		var reasons []string
		for _, err := range wait() {
			wantCode(t, err, types.ErrTryAgainLater, "cannot read the pod from the Kubernetes API: no answer")
			reasons = append(reasons, err.Error())
		}
		wantFastFailure(t, reasons)
	})
}

// wantFastFailure wants some of the queued pods to have reused the timeout of an earlier one.
func wantFastFailure(t *testing.T, reasons []string) {
	t.Helper()
	testenv.WantText(t, strings.Join(reasons, "\n"), "no answer within", "no answer to another pod's request")
}

func testQueueIgnoringAPI(t *testing.T, n *node) {
	n.applyNAD(t, "cluster-only", onBridge("br-cluster", "10.14.0.0/24"))
	t.Run("the queue waits once for a silent API", func(t *testing.T) {
		pods := n.newPods(t, 3*cni.SlotCount(), "red")
		release, wait := fillQueue(t, pods)
		defer freeze(t, n)()
		release()
		testenv.Must(t, errors.Join(wait()...))
		var reasons []string
		for _, p := range pods {
			p.wantLinks(t, "eth0", "net1")
			reasons = append(reasons, testenv.Value(p.record()).WithoutAPI)
		}
		wantFastFailure(t, reasons)
	})
	t.Run("the queue waits once for a silent DHCP server", func(t *testing.T) {
		pods := n.newPods(t, 3*cni.SlotCount(), "leased")
		t.Run("while it is silent", func(t *testing.T) {
			shortenDHCPTimeout(t)
			activateDHCP(t)
			release, wait := fillQueue(t, pods)
			release()
			failures := wait()
			for _, err := range failures {
				testenv.WantError(t, err, "no DHCP server answered")
			}
			testenv.WantError(t, errors.Join(failures...), "no answer to another pod's request")
		})
		t.Run("once it is back", func(t *testing.T) {
			activateDHCP(t)
			startDHCPServer(t, "100")
			pods[0].recreate(t).start(t, "net1").stop(t)
		})
	})
	t.Run("neither the queue nor a slow API under load is an outage", func(t *testing.T) {
		pods := n.newPods(t, 2*cni.SlotCount(), "cluster-only")
		release, wait := fillQueue(t, pods)
		n.cluster.Freeze(t)
		// The delays are the fault under test: each is longer than a single pod waits.
		time.Sleep(1600 * time.Millisecond)
		release()
		time.Sleep(1700 * time.Millisecond)
		n.cluster.Thaw(t)
		testenv.Must(t, errors.Join(wait()...))
		for _, p := range pods {
			p.wantStatus(t, "default/cluster-only")
		}
	})
}
