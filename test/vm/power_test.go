//go:build linux

package vm

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
	suite "github.com/netlayer/netlayer/test/device"
)

func envNumber(t *testing.T, name, fallback string) uint64 {
	t.Helper()
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fallback), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}

// testPowerCuts keeps both addresses of pool in use, so a leak leaves a pod waiting.
func testPowerCuts(t *testing.T, n *node) {
	random := rand.New(rand.NewPCG(envNumber(t, "NETLAYER_VM_SEED", "1"), 0))
	moments := []struct {
		name  string
		reach func(*testing.T, *node, *rand.Rand)
	}{{"pod creation", reachPodCreation}, {"boot", reachBoot}, {"sync", reachSync}}

	n.ensureImage(t, second)
	n.WaitForPods(t, witness)
	cuts := int(envNumber(t, "NETLAYER_VM_POWER_CUTS", "3"))
	for cut := range cuts {
		moment := moments[cut%len(moments)]
		moment.reach(t, n, random)
		n.cutPower()
		t.Logf("cut %d, during %s, came %s into the boot",
			cut+1, moment.name, time.Since(n.poweredOn).Round(time.Millisecond))
		// The next cut falls in the boot that follows this one.
		if cut+1 < cuts && (cut+1)%len(moments) != 0 {
			continue
		}
		n.boot(t)
		n.WaitForPods(t, witness, "transient")
		n.wantExactLeases(t, witness, "transient")
	}
	n.WaitForWitness(t)
	n.DeletePods(t, "transient")
}

func reachPodCreation(t *testing.T, n *node, random *rand.Rand) {
	if n.HasPod("transient") {
		n.DeletePods(t, "transient")
	}
	n.createPod(t, "transient", "pool")
	n.Sh(t, "until grep -qs transient /run/netlayer/attachments/*; do sleep 0.1; done")
	time.Sleep(time.Duration(random.Int64N(int64(3 * time.Second))))
}

func reachBoot(t *testing.T, n *node, random *rand.Rand) {
	n.start(t)
	time.Sleep(time.Duration(random.Int64N(int64(20 * time.Second))))
}

// reachSync returns when sync has put back some, but most likely not all, of the NADs.
func reachSync(t *testing.T, n *node, random *rand.Rand) {
	some := 1 + random.IntN(len(n.Cluster.List(t, suite.NADsPath))/2)
	n.Cluster.Delete(t, "/apis/k8s.cni.cncf.io/v1/namespaces/default/network-attachment-definitions")
	n.start(t)
	testenv.Must(t, testenv.Poll(timeout, 25*time.Millisecond, func() error {
		if made := len(n.Cluster.List(t, suite.NADsPath)); made < some {
			return fmt.Errorf("sync has made %d of %d NADs", made, some)
		}
		return nil
	}))
}

// wantExactLeases checks that each pod has addresses of its own, on the primary network and on pool, and that
// host-local holds no other.
func (n *node) wantExactLeases(t *testing.T, pods ...string) {
	t.Helper()
	var used []string
	for _, pod := range pods {
		links := n.Links(t, pod)
		used = append(used, "primary/"+in(t, links["eth0"], "10.244.0.0/24").String(),
			"pool/"+in(t, links["net1"], "10.20.0.0/24").String())
	}
	slices.Sort(used)
	leased := strings.Fields(n.Sh(t, "cd /var/lib/cni/networks; echo primary/10.* pool/10.*"))
	slices.Sort(leased)
	if !slices.Equal(used, leased) {
		t.Fatalf("the pods have %v, and the leases are %v", used, leased)
	}
}
