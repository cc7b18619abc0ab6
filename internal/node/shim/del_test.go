package shim

import (
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/testenv"
)

// attachedNode has a running pod with the network red.
func attachedNode(t *testing.T) *testNode {
	n := newNode(t, "red")
	n.succeeds("ADD")
	return n
}

func TestDelNeedsNeitherTheAPINorThePrimarysConfig(t *testing.T) {
	n := attachedNode(t)
	n.setAPI(unavailable)
	n.remove(primaryPath)
	n.succeeds("DEL")
	n.wantCalls("release", "stop renewing", "DEL red net1", "DEL primary eth0")
	n.wantJournal("pod shop/web: detached")
	n.wantNothingLeft()

	n.succeeds("DEL")
	n.wantJournal("nothing to detach from")
}

func TestDelAfterAReboot(t *testing.T) {
	n := attachedNode(t)
	n.remove(device.RunDir)
	n.succeeds("DEL")
	n.wantCalls("stop renewing", "DEL red net1", "DEL primary eth0", "DEL primary eth0")

	n.setAPI(unavailable)
	n.succeeds("DEL")
	n.wantCalls("stop renewing", "DEL primary eth0")
}

func TestDelWithADamagedCacheFreesThePrimary(t *testing.T) {
	n := attachedNode(t)
	n.setAPI(unavailable)
	n.write(multusDir+"/sandbox", `[{"Na`)
	n.succeeds("DEL")
	n.wantCalls("release", "stop renewing", "DEL primary eth0")
	n.wantNothingLeft()
}

func TestAnExtraNetworkFailsDelOnlyTwice(t *testing.T) {
	n := attachedNode(t)
	n.fail("DEL red net1", 123, "busy")
	for attempt := 1; attempt <= 2; attempt++ {
		n.fails("DEL", 123, "busy")
		n.wantJournal("not detached")
		if got := n.wantAttached("shop/red").FailedDels; got != attempt {
			t.Errorf("the record counts %d of %d failures", got, attempt)
		}
	}
	n.succeeds("DEL")
	n.wantJournal("leaving the extra networks to end with the pod's namespace")
	n.wantNothingLeft()
}

func TestAnExtraNetworkDoesNotFailADelThatIsNotRetried(t *testing.T) {
	n := attachedNode(t)
	settings := cni.LoadSettings(n.root, platform.MicroShift)
	settings.NoDelRetry = true
	testenv.Must(t, settings.Save())
	n.fail("DEL red net1", 123, "busy")
	n.succeeds("DEL")
	n.wantJournal("leaving the extra networks")
	n.wantNothingLeft()
}

func TestThePrimaryFailsDelUntilItIsFreed(t *testing.T) {
	n := attachedNode(t)
	n.fail("DEL primary eth0", 123, "busy")
	for range delAttempts + 1 {
		n.fails("DEL", 123, "busy")
	}
	n.wantAttached("shop/red")
	n.remove(failDir)
	n.succeeds("DEL")
	n.wantCalls("release", "stop renewing", "DEL primary eth0")
	n.wantNothingLeft()
}

func TestDelGetsPastABrokenQueueAndDHCPDaemon(t *testing.T) {
	n := attachedNode(t)
	n.remove(cni.QueuePath)
	n.write(cni.QueuePath+"/in-the-way", "")
	n.fail("release", types.ErrInternal, "unreadable")
	n.succeeds("DEL")
	n.wantJournal("going on outside the queue", "release DHCP leases: unreadable")
	n.wantNothingLeft()
}
