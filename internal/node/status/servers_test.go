package status

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func TestDisagreementWithAServer(t *testing.T) {
	api := cluster.Start(t)
	node := func(name, admin string) func(file string) *host.Layer {
		m := devicedir.New(t, platform.Kubeadm, api.AddNode(t, name), admin)
		return func(file string) *host.Layer {
			m.Write(t, device.SiteFilePath, file)
			bootID := testenv.Value(m.BootFleet(t, device.Description{Name: "stores"}, storeTemplate, stores).BootID())
			api.ReportStatus(t, kube.Nodes+"/"+name, fmt.Sprintf(`{"nodeInfo":{"bootID":%q}}`, bootID))
			layer := settle(t, m.Root, "")
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
			defer cancel()
			testenv.Must(t, nadsync.Run(ctx, layer, 0, io.Discard))
			return layer
		}
	}
	// want takes the number of site-disagrees faults, and then texts of the report.
	want := func(layer *host.Layer, disagreements int, texts ...string) {
		t.Helper()
		r := &inspection{system: realSystem, Report: &Report{Server: layer.IsServer()}}
		r.inspectSite(layer)
		for _, network := range layer.Networks {
			r.Networks = append(r.Networks, Network{ID: network.ID()})
		}
		r.inspectCluster(t.Context(), layer)
		var out strings.Builder
		testenv.Must(t, r.writeText(&out, layer.Title()))
		if got := strings.Count(out.String(), "[site-disagrees]"); got != disagreements {
			t.Errorf("got %d disagreements in\n%s", got, &out)
		}
		testenv.WantText(t, out.String(), texts...)
	}
	first, second, worker := node("first", api.AdminKubeconfig), node("second", api.AdminKubeconfig), node("worker", "")
	const north, south = `site = "north"`, `site = "south"`

	server := first(north)
	want(server, 0)
	want(worker(north), 0, "Server:  first agrees")
	want(worker(south), 1,
		"error: the server first disagrees: it has the site north, and this node has the site south",
		"[drift]\n  cure: compare netlayer-node status here and on first")
	want(worker(north+"\n[values]\nvlan = 7"), 1,
		"error: the server first disagrees: it has the site north too, but other values")
	want(worker(""), 1, "warning: the server first disagrees: it has the site north, and this node has no site")

	api.Kubectl(t, "", "patch", "net-attach-def", "lan", "--type=merge", "-p", `{"spec":{"config":"{}"}}`)
	want(worker(north), 0, "changed by kubectl-patch", "on a server, run systemctl restart netlayer-sync")
	want(server, 0, "to restore this site's version")

	want(second(south), 1, "warning: the server first disagrees")
	want(server, 1, "error: the server second disagrees: it has the site south")
}
