package status

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/ippool"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

const plantConfig = `{"type":"macvlan","ipam":{"type":"whereabouts",
	"ipRanges":[{"range":"10.1.0.1-10.1.0.10/24"},{"range":"fd00::/64"}]}}`

// newWhereaboutsDevice has a range of ten addresses, of which the pods p1 and up use some.
func newWhereaboutsDevice(t *testing.T, used int) *fakeDevice {
	d := newDevice(t, platform.Kubeadm)
	d.layer.Whereabouts = true
	d.layer.NADs = append(d.layer.NADs, devicedir.NAD("default/plant", plantConfig))
	var allocations []string
	for i := 1; i <= used; i++ {
		allocations = append(allocations, fmt.Sprintf(`"%d":{"id":"c","podref":"shop/p%[1]d"}`, i))
	}
	d.objects[whereabouts.GrantPath] = `{"metadata":{"annotations":{"` + whereabouts.NamespaceKey + `":"ipam"}}}`
	d.objects[whereabouts.ReservationsPath("ipam")] = `{}`
	d.objects[whereabouts.PoolsPath("ipam")] = `{"items":[{"metadata":{"name":"10.1.0.0-24"},
		"spec":{"range":"10.1.0.0/24","allocations":{` + strings.Join(allocations, ",") + `}}}]}`
	return d
}

func TestFaultsOfWhereabouts(t *testing.T) {
	for used, want := range map[int]string{
		8: "", 9: "warning range-nearly-full default/plant", 10: "warning range-full default/plant",
	} {
		if got := newWhereaboutsDevice(t, used).faults(); got != want {
			t.Errorf("with %d in use: got %q, want %q", used, got, want)
		}
	}

	d := newWhereaboutsDevice(t, 0)
	want := func(faults string) {
		t.Helper()
		if got := d.faults(); got != faults {
			t.Errorf("got %q, want %q", got, faults)
		}
	}
	d.failedUnits = []string{ippool.Unit + " loaded failed failed"}
	want("warning unit-failed")
	// The same device as a server, whose admin has no kubeconfig.
	server := *d.layer
	server.Platform = platform.MicroShift
	for range failedSweeps {
		_, err := ippool.Sweep(t.Context(), &server, 0, io.Discard)
		testenv.WantError(t, err, "set up whereabouts")
		if ippool.LoadFailures(&server).Count < failedSweeps {
			want("")
		}
	}
	want("warning sweep-failing")

	d = newWhereaboutsDevice(t, 0)
	d.refusals[whereabouts.PoolsPath("ipam")] = http.StatusInternalServerError
	want("warning incomplete")
	d.refusals[whereabouts.GrantPath] = http.StatusForbidden
	want("error whereabouts-not-granted")
}

func TestGoldenWhereabouts(t *testing.T) {
	worker, server := newWhereaboutsDevice(t, 2), newWhereaboutsDevice(t, 9)
	admin, _ := server.layer.AdminKubeconfig()
	testenv.Must(t, os.Symlink(server.layer.NodeKubeconfig(), admin))
	server.objects[kube.DaemonSets] = `{}`
	server.objects[kube.NADs] = fmt.Sprintf(`{"items":[{"metadata":{"namespace":"default","name":"plant"},
		"spec":{"config":%q}},
		{"metadata":{"namespace":"shop","name":"by-hand"},"spec":{"config":%[1]q}}]}`, plantConfig)
	server.objects[kube.Nodes] = `{"items":[
		{"metadata":{"name":"node-1"},"status":{"conditions":[{"type":"Ready","status":"True"}]}},
		{"metadata":{"name":"node-2"},"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}]}`
	server.objects[kube.Pods] = `{"items":[{"metadata":{"namespace":"shop","name":"p1"},"spec":{"nodeName":"node-1"}},
		{"metadata":{"namespace":"shop","name":"p2"},"spec":{"nodeName":"node-2"}}]}`
	testenv.Golden(t, "testdata/whereabouts-worker.txt", testenv.Value(worker.status()))
	testenv.Golden(t, "testdata/whereabouts-server.txt", testenv.Value(server.status()))
	testenv.Golden(t, "testdata/whereabouts-server.json", testenv.Value(server.status("--format", "json")))
}
