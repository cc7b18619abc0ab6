package shim

import (
	"net/http"
	"testing"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

// settle gives the node a site that has shop/red, and in which the named networks wait.
func (n *testNode) settle(generation string, waiting ...string) {
	n.config.PerSite = true
	n.write(device.DescriptionPath, marshal(device.Description{PerSite: true, Platform: n.config.Platform}))
	state := host.SiteState{Generation: generation, Setup: &site.Setup{}}
	state.Setup.Objects.Items = []device.Object{nad("red", "1.0.0")}
	for _, network := range waiting {
		state.Site.Waiting = append(state.Site.Waiting, site.Waiting{Network: network, Missing: []string{"till"}})
	}
	testenv.Must(n.t, state.Save(n.root))
	n.write(device.SyncedPath, generation)
}

func TestAWaitingNetworkHoldsBackItsPods(t *testing.T) {
	inBothModes(t, "red,blue", func(_ *testing.T, n *testNode) {
		n.settle("1", "shop/blue")
		healthy := *n.api.Load()
		const reason = "network shop/blue is waiting: it has no value for till; set it under [values] in /etc/netlayer"
		n.setAPI(unavailable)
		n.fails("ADD", types.ErrTryAgainLater, reason)
		// An older runtime passes no annotations.
		n.setAPI(healthy)
		n.config.RuntimeConfig = nil
		n.fails("ADD", types.ErrTryAgainLater, reason)
		n.wantCalls()

		n.settle("2", "shop/green")
		n.succeeds("ADD")
	})
}

func TestANameThatLacksAValueHoldsBackNoOtherNetwork(t *testing.T) {
	inBothModes(t, "red,site", func(_ *testing.T, n *testNode) {
		n.settle("1", "shop/${till}")
		healthy := *n.api.Load()
		earlier := nad("site", "1.0.0")
		earlier.Metadata.Annotations = map[string]string{kube.NetworkKey: "shop/site"}
		n.setAPI(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(marshal(earlier))) })
		n.fails("ADD", types.ErrTryAgainLater, "network shop/site is waiting")

		n.setAPI(healthy)
		n.succeeds("ADD")
		n.wantAttached("shop/red", "shop/site")
	})
}

func TestNoPodStartsAcrossAChangeOfSite(t *testing.T) {
	inBothModes(t, "red,site", func(_ *testing.T, n *testNode) {
		n.settle("2")
		n.write(host.SiteChangingPath, "")
		n.fails("ADD", types.ErrTryAgainLater, "changing to other site values")
		n.remove(host.SiteChangingPath)
		n.write(device.SyncedPath, "1")
		n.fails("ADD", types.ErrTryAgainLater, "waiting for this image's networks")
		n.wantCalls()

		n.settle("2")
		healthy, state := *n.api.Load(), testenv.Value(host.LoadSiteState(n.root))
		state.Generation = "3"
		n.setAPI(func(w http.ResponseWriter, r *http.Request) {
			_ = state.Save(n.root) // The ADD would succeed.
			healthy(w, r)
		})
		n.fails("ADD", types.ErrTryAgainLater, "changing to other site values")
		n.succeeds("DEL")
		n.wantNothingLeft()
	})
}

func TestWithoutTheAPIPodsGetOnlyTheSitesNADs(t *testing.T) {
	n := newNode(t, "red,blue")
	n.settle("1")
	n.config.IgnoreK8sAPI = true
	n.setAPI(unavailable)
	n.succeeds("ADD")
	n.wantAttached("shop/red")
}

func TestAPodWithNoNADNeedsNoSite(t *testing.T) {
	inBothModes(t, "", func(_ *testing.T, n *testNode) {
		n.settle("1")
		n.write(host.SiteChangingPath, "")
		n.write(device.SiteStatePath, "damaged")
		n.succeeds("ADD")
	})
}
