package status

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/findsite"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

var (
	stores = &site.Table{Sites: []site.Site{
		{Name: "north", Values: site.Values{"till": "192.0.2.5/24"}, Devices: []site.Device{{Hostname: "edge-1"}}},
		{Name: "south", Values: site.Values{"vlan": "30"}, Devices: []site.Device{{Hostname: "edge-2"}}},
		{Name: "spare", Devices: []site.Device{{Hostname: "edge-2.example.com"}}},
	}}
	storeTemplate = devicedir.Template(site.Values{"vlan": "20", "note": ""}, map[string]string{
		"default/lan": `{"type":"bridge","bridge":"br-status-test","vlan":${vlan},"note":"${note}"}`,
		"default/pos": `{"type":"bridge","bridge":"br-status-test","till":"${till}"}`,
	})
)

// settle does what netlayer-site.service does.
func settle(t *testing.T, root, hostname string) *host.Layer {
	id := site.Identity{Hostname: hostname, Serials: []string{"SN\x1b1"}, MACs: []string{"02:00:00:00:00:01"}}
	image := testenv.Value(findsite.ReadImage(root))
	state := testenv.Value(image.Resolve(id, host.SiteSource{}, SiteFileIn(root)))
	state.Generation = rand.Text()
	testenv.Must(t, state.Save(root))
	return testenv.Value(host.LoadLayer(root))
}

// newStore returns a device of a fleet, whose cluster has its NADs.
func newStore(t *testing.T, table *site.Table, hostname, file string) *fakeDevice {
	d := newDevice(t, platform.Kubeadm)
	description := *d.layer.Description
	description.PerSite = true
	d.write(device.DescriptionPath, string(testenv.Value(json.Marshal(description))))
	d.write(device.TemplatePath, string(testenv.Value(json.Marshal(storeTemplate))))
	if table != nil {
		d.write(device.TablePath, string(testenv.Value(json.Marshal(table))))
	}
	if file != "" {
		d.write(device.SiteFilePath, file)
	}
	d.write("/sys/module/bridge/refcnt", "")
	d.layer = settle(t, d.dir.Root, hostname)
	d.write(device.SyncedPath, d.layer.Generation)
	for _, nad := range d.layer.NADs {
		d.objects[strings.TrimSuffix(lanPath, "lan")+nad.Metadata.Name] = string(testenv.Value(json.Marshal(nad)))
	}
	return d
}

func TestGoldenOutputOfASite(t *testing.T) {
	d := newStore(t, stores, "edge-2", "[values]\nnote = 'by hand'\ncolour = 'red'\n")
	for extension, args := range map[string][]string{".txt": nil, ".json": {"--format", "json"}} {
		out, _ := d.status(args...)
		testenv.Golden(t, "testdata/site"+extension, out)
	}
}

func TestFaultsOfASite(t *testing.T) {
	const posWaits = "error network-waiting default/pos"
	const allWait = "error network-waiting default/lan, " + posWaits
	for _, test := range []struct {
		name, hostname, file string
		noTable              bool
		change               func(*fakeDevice)
		want, text           string
	}{
		{name: "a row", hostname: "edge-1", text: "north, by hostname edge-1"},
		{name: "a file", file: "site = 'north'\n[values]\n", text: "north, by /etc/netlayer/site.toml:1"},
		{name: "an empty cell", hostname: "edge-2", want: posWaits, text: "fill in the site's cell"},
		{
			name: "no row", hostname: "edge-9", want: posWaits + ", warning no-row",
			text: `hostname edge-9; serial "SN\x1b1"; or MAC 02:00:00:00:00:01`,
		},
		{name: "no table", noTable: true, want: posWaits, text: "cure: give the value under [values]"},
		{name: "a bad file", file: "\nsite =", want: "error site-file-bad, " + allWait, text: "site.toml:2"},
		{name: "an unknown site", file: `site = "west"`, want: "error site-unknown, " + allWait, text: `"west"`},
		{name: "two rows", hostname: "edge-2.example.com", want: "error several-rows, " + allWait, text: "spare"},
		{name: "an unknown name", hostname: "edge-1", file: "a = 1", want: "warning site-file-unknown-name"},
		{
			name: "a new file", hostname: "edge-1", want: "warning site-file-changed", text: "netlayer-node apply",
			change: func(d *fakeDevice) { d.write(device.SiteFilePath, `site = "south"`) },
		},
		{
			name: "a removed file", file: `site = "north"`, want: "warning site-file-changed",
			change: func(d *fakeDevice) { d.remove(device.SiteFilePath) },
		},
		{
			name: "synced for earlier values", hostname: "edge-1", want: "error not-synced fails",
			change: func(d *fakeDevice) { d.write(device.SyncedPath, "earlier") },
		},
		{
			name: "not settled", hostname: "edge-1", want: "error site-unsettled fails, error not-synced fails",
			change: func(d *fakeDevice) {
				testenv.Must(t, os.Remove(d.layer.Path(host.SiteStatePath)))
				d.layer = testenv.Value(host.LoadLayer(d.dir.Root))
			},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			table := stores
			if test.noTable {
				table = nil
			}
			d := newStore(t, table, test.hostname, test.file)
			if test.change != nil {
				test.change(d)
			}
			if got := d.faults(); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
			out, _ := d.status()
			testenv.WantText(t, out, test.text)
		})
	}
}
