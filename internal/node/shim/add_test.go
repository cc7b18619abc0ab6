package shim

import (
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

// inBothModes runs a test with and without ignoreK8sAPI.
func inBothModes(t *testing.T, networks string, test func(*testing.T, *testNode)) {
	for name, ignore := range map[string]bool{"default": false, "ignoreK8sAPI": true} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, networks)
			n.config.IgnoreK8sAPI = ignore
			test(t, n)
		})
	}
}

func TestAdd(t *testing.T) {
	inBothModes(t, "red,site@cam0", func(t *testing.T, n *testNode) {
		n.succeeds("ADD")
		n.wantCalls("ADD primary eth0", "ADD red net1", "ADD site cam0")
		// The primary's version is 1.1.0.
		testenv.WantText(t, n.output.String(), `"cniVersion": "1.0.0"`, podAddress)
		n.wantJournal("pod shop/web: attached to the primary network, shop/red, shop/site\n")
		n.wantAttached("shop/red", "shop/site")
	})
}

func TestARepeatedAddLeavesThePodAlone(t *testing.T) {
	n := newNode(t, "red")
	n.succeeds("ADD")
	n.fails("ADD", types.ErrInternal, "container sandbox has eth0 already")
	n.wantCalls()
	n.wantAttached("shop/red")
}

func TestAddFailsBeforeAnyDelegateRuns(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*testNode)
		code   uint
		want   string
	}{
		"no pod in CNI_ARGS": {
			func(n *testNode) { n.args.Args = "" }, types.ErrInvalidEnvironmentVariables, "CNI_ARGS names no pod",
		},
		"annotations of the wrong type": {
			func(n *testNode) { n.config.RuntimeConfig[annotationsCapability] = []byte("[]") },
			types.ErrDecodingFailure, "read netlayer's CNI config",
		},
		"no primary network": {
			func(n *testNode) { n.remove(primaryPath) }, types.ErrTryAgainLater, "the primary network is not ready",
		},
		"no kubeconfig": {
			func(n *testNode) { n.remove(platform.MicroShift.NodeKubeconfig) },
			types.ErrTryAgainLater, "no credentials for the Kubernetes API yet",
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "red")
			c.change(n)
			n.fails("ADD", c.code, c.want)
			n.wantCalls()
		})
	}
}

func TestAddOfAnUnknownNetwork(t *testing.T) {
	inBothModes(t, "red,absent", func(_ *testing.T, n *testNode) {
		n.fails("ADD", types.ErrInvalidNetworkConfig, "the cluster has no network shop/absent")
		n.wantCalls()
	})
}

func TestAddOfAnUnknownPod(t *testing.T) {
	inBothModes(t, "red", func(_ *testing.T, n *testNode) {
		n.args.Args = "K8S_POD_NAMESPACE=shop;K8S_POD_NAME=deleted"
		n.fails("ADD", types.ErrTryAgainLater, "does not know this pod on this node")
		n.setAPI(refuse(http.StatusForbidden, "forbidden: no relationship found"))
		n.fails("ADD", types.ErrTryAgainLater, "does not know this pod on this node")
		n.wantCalls()
	})
}

func TestAFailedAddKeepsTheCodeAndIsRolledBack(t *testing.T) {
	inBothModes(t, "red", func(_ *testing.T, n *testNode) {
		n.fail("ADD red net1", 123, "Link not found")
		n.fail("DEL red net1", 124, "Link not found")
		n.fails("ADD", 123, `network "red": `, "Link not found; the node lacks an interface")
		n.wantCalls("ADD primary eth0", "ADD red net1", "stop renewing", "DEL red net1", "DEL primary eth0")
		n.wantJournal("not attached")

		// The runtime's DEL does not meet the broken network again.
		n.succeeds("DEL")
		n.wantCalls("stop renewing", "DEL primary eth0")
		n.wantNothingLeft()
	})
}

func TestAddWaitsForSync(t *testing.T) {
	inBothModes(t, "site", func(_ *testing.T, n *testNode) {
		n.remove(device.SyncedPath)
		n.fails("ADD", types.ErrTryAgainLater,
			"waiting for this image's networks", "netlayer-sync.service has not finished")
		n.write(device.SyncWaitingPath, "the CRD is missing\n")
		n.fails("ADD", types.ErrTryAgainLater, "reach the cluster: the CRD is missing")
		// An older runtime passes no annotations.
		n.config.RuntimeConfig = nil
		n.fails("ADD", types.ErrTryAgainLater, "reach the cluster: the CRD is missing")
		n.wantCalls()

		n.write(device.SyncedPath, "")
		n.succeeds("ADD")
		n.wantAttached("shop/site")
	})
}

func TestAPodWithNoNADDoesNotWaitForSync(t *testing.T) {
	inBothModes(t, "", func(_ *testing.T, n *testNode) {
		n.remove(device.SyncedPath)
		n.succeeds("ADD")
		n.wantCalls("ADD primary eth0")
	})
}

func TestABakedNADWaitsForSyncUnlessIgnoringTheAPI(t *testing.T) {
	n := newNode(t, "red")
	n.remove(device.SyncedPath)
	n.fails("ADD", types.ErrTryAgainLater, "waiting for this image's networks")
	n.config.IgnoreK8sAPI = true
	n.succeeds("ADD")
	n.wantAttached("shop/red")
}

func TestAnOutageFailsAddUntilItEnds(t *testing.T) {
	n := newNode(t, "red")
	healthy := *n.api.Load()
	n.setAPI(unavailable)
	n.fails("ADD", types.ErrTryAgainLater, "cannot read the pod from the Kubernetes API: etcd is down")
	n.wantCalls()
	n.setAPI(healthy)
	n.succeeds("ADD")
	n.wantAttached("shop/red")
}

func TestTheShimReadsThePodWhenMultusCannot(t *testing.T) {
	n := newNode(t, "")
	healthy := *n.api.Load()
	n.setAPI(func(w http.ResponseWriter, r *http.Request) {
		if r.UserAgent() == kube.FieldManager {
			healthy(w, r)
		} else {
			refuse(http.StatusGatewayTimeout, "context deadline exceeded")(w, r)
		}
	})
	n.succeeds("ADD")
	n.wantAttached()
	if _, err := os.Stat(n.path(slowAPIPath)); err != nil {
		t.Errorf("later pods are not told: %v", err)
	}
}

func TestIgnoringAnOutageGivesTheBakedNetworks(t *testing.T) {
	for reason, api := range map[string]http.HandlerFunc{
		"etcd is down":         unavailable,
		"Unauthorized":         refuse(http.StatusUnauthorized, "Unauthorized"),
		"reach the API server": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(reason, func(t *testing.T) {
			n := newNode(t, "site,red")
			n.config.IgnoreK8sAPI = true
			n.setAPI(api)
			n.succeeds("ADD")
			// Skipping site does not rename red's interface.
			n.wantCalls("ADD primary eth0", "ADD red net2")
			n.wantJournal("without the Kubernetes API: "+reason, "skipped shop/site: it is not in the image")
			record := n.wantAttached("shop/red")
			testenv.WantText(t, record.WithoutAPI, reason)
			if !slices.Equal(record.Skipped, []host.Skipped{{Network: "shop/site", Reason: "it is not in the image"}}) {
				t.Errorf("the record skips %v", record.Skipped)
			}
		})
	}
}

func TestAnAPIThatHangsIsAnOutage(t *testing.T) {
	n := newNode(t, "red")
	n.config.IgnoreK8sAPI, n.shortTimeout = true, time.Millisecond
	n.setAPI(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	n.succeeds("ADD")
	testenv.WantText(t, n.wantAttached("shop/red").WithoutAPI, "no answer within 1ms")
}

func TestIgnoringAnOutageSkipsAFailingNetworkButNotThePrimary(t *testing.T) {
	n := newNode(t, "red,blue")
	n.config.IgnoreK8sAPI = true
	n.setAPI(unavailable)
	n.fail("ADD red net1", 123, "no cable")
	n.succeeds("ADD")
	n.wantCalls(
		"ADD primary eth0", "ADD red net1",
		"stop renewing", "DEL blue net2", "DEL red net1", "DEL primary eth0",
		"ADD primary eth0", "ADD blue net2",
	)
	n.wantJournal(`skipped shop/red: network "red": `, "no cable")
	n.wantAttached("shop/blue")

	n.succeeds("DEL")
	n.fail("ADD primary eth0", 124, "no subnet")
	n.fails("ADD", 124, `network "primary": `, "no subnet")
}
