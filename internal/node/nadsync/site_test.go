package nadsync_test

import (
	"context"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func bootFleet(t *testing.T, m *devicedir.Machine) *devicedir.Machine {
	m.BootFleet(t, device.Description{Name: "stores"}, devicedir.Template(nil,
		configs{"store/plain": "plain", "store/pos": `"${site}"`, "store/till-${site}": "till"}), nil)
	return m
}

// moveTo leaves a device with no values if the name is empty.
func moveTo(t *testing.T, m *devicedir.Machine, name string) *host.Layer {
	s := host.Site{Name: name}
	if name != "" {
		s.Values = []host.SiteValue{{Name: "site", Text: name}}
	}
	return m.SetSite(t, s)
}

func nadsOf(name string) configs {
	return configs{"store/plain": "plain", "store/pos": `"` + name + `"`, "store/till-" + name: "till"}
}

func (s testCluster) waitingNetworks(t *testing.T) {
	m := bootFleet(t, s.server(t))
	sync(t, moveTo(t, m, "north"))
	sync(t, moveTo(t, m, ""))
	s.wantNADs(t, "store", nadsOf("north"))

	t.Run("nor does another server prune them", func(t *testing.T) {
		sync(t, boot(t, devicedir.New(t, platform.Kubeadm, s.join(t, "second"), s.AdminKubeconfig), "1", nil))
		s.wantNADs(t, "store", nadsOf("north"))
	})
	sync(t, moveTo(t, m, "south"))
	s.wantNADs(t, "store", nadsOf("south"))
}

func (s testCluster) syncWithEarlierValues(t *testing.T) {
	m := bootFleet(t, devicedir.New(t, platform.Kubeadm, "", s.AdminKubeconfig))
	earlier := moveTo(t, m, "north")
	done := start(t, earlier, 0)
	testenv.WaitUntil(t, "sync waits", func() bool { return earlier.Has(device.SyncWaitingPath) })
	later := moveTo(t, m, "south")
	m.Write(t, platform.Kubeadm.NodeKubeconfig, testenv.ReadFile(t, s.NodeKubeconfig))
	done()
	s.wantNADs(t, "store", nadsOf("south"))
	if got := testenv.ReadFile(t, later.Path(device.SyncedPath)); got != later.Generation {
		t.Errorf("sync vouches for %q, want %q", got, later.Generation)
	}
}

func (s testCluster) sitesThatDisagree(t *testing.T) {
	sync(t, moveTo(t, bootFleet(t, s.server(t)), "north"))
	second := bootFleet(t, devicedir.New(t, platform.Kubeadm, s.join(t, "second"), s.AdminKubeconfig))
	testenv.WantText(t, sync(t, moveTo(t, second, "south")), "this server has the site south", "has the site north")

	kubeconfig := s.join(t, "worker")
	worker, node := bootFleet(t, devicedir.New(t, platform.Kubeadm, kubeconfig, "")), s.Client(t, kubeconfig)
	layer := moveTo(t, worker, "north")
	south := nadsync.ServerSite{Node: "second", Site: "south"}
	for _, admin := range []*kube.Client{nil, s.Admin} {
		got := testenv.Value(nadsync.ServerSites(t.Context(), node, admin, layer))
		if len(got) != 2 || !slices.Contains(got, south) {
			t.Errorf("with the admin %v, the servers are %v", admin, got)
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	testenv.WantError(t, nadsync.Await(ctx, layer, cancelOnWrite(cancel)),
		"this node has the site north, and the server second has the site south")
	if layer.Has(device.SyncedPath) || layer.Has(device.SyncWaitingPath) {
		t.Error("a wait that failed has left a mark")
	}
	ctx, cancel = context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	testenv.Must(t, nadsync.Await(ctx, moveTo(t, worker, "south"), io.Discard))
}

// cancelOnWrite ends a wait at its first reason.
type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(text []byte) (int, error) {
	cancel()
	return len(text), nil
}
