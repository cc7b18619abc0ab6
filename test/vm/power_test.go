//go:build linux

package vm

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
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

	n.ensureImage(t, first)
	n.waitForPods(t, "sensor")
	for cut := range int(envNumber(t, "NETLAYER_VM_POWER_CUTS", "3")) {
		moment := moments[cut%len(moments)]
		moment.reach(t, n, random)
		n.cutPower()
		t.Logf("cut %d, during %s, came %s into the boot",
			cut+1, moment.name, time.Since(n.poweredOn).Round(time.Millisecond))
		n.boot(t)
		n.waitForPods(t, "sensor", "transient")
		n.wantExactLeases(t, "primary", "eth0", "10.244.0.0/24", "sensor", "transient")
		n.wantExactLeases(t, "pool", "net1", "10.20.0.0/24", "sensor", "transient")
	}
	n.waitForSensor(t)
	n.deletePods(t, "transient")
}

func reachPodCreation(t *testing.T, n *node, random *rand.Rand) {
	if _, ok := n.cluster.list(t, podsPath)["transient"]; ok {
		n.deletePods(t, "transient")
	}
	n.createPod(t, "transient", "pool")
	n.sh(t, "until grep -qs transient /run/netlayer/attachments/*; do sleep 0.1; done")
	time.Sleep(time.Duration(random.Int64N(int64(3 * time.Second))))
}

// reachBoot and reachSync get their boot from a further cut, of the running node.
func reachBoot(t *testing.T, n *node, random *rand.Rand) {
	n.cutPower()
	n.start(t)
	time.Sleep(time.Duration(random.Int64N(int64(20 * time.Second))))
}

// reachSync returns when sync has put back some, but most likely not all, of the NADs.
func reachSync(t *testing.T, n *node, random *rand.Rand) {
	n.cutPower()
	some := 1 + random.IntN(len(n.cluster.list(t, nadsPath))/2)
	n.cluster.do(t, http.MethodDelete, nadsPath, "")
	n.start(t)
	testenv.Must(t, testenv.Poll(timeout, 25*time.Millisecond, func() error {
		if made := len(n.cluster.list(t, nadsPath)); made < some {
			return fmt.Errorf("sync has made %d of %d NADs", made, some)
		}
		return nil
	}))
}

// wantExactLeases checks that each pod has an address of its own, and that host-local holds no other.
func (n *node) wantExactLeases(t *testing.T, network, ifName, subnet string, pods ...string) {
	t.Helper()
	var used []string
	for _, pod := range pods {
		used = append(used, n.startedWith(t, pod).in(t, ifName, subnet))
	}
	slices.Sort(used)
	leased := strings.Fields(n.sh(t, fmt.Sprintf("cd /var/lib/cni/networks/%s; echo 10.*", network)))
	slices.Sort(leased)
	if !slices.Equal(used, leased) {
		t.Fatalf("on %s the pods have %v, and the leases are %v", network, used, leased)
	}
}
