package status

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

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
			name: "a new file that is bad", hostname: "edge-1", want: "warning site-file-changed",
			text:   "the next boot will have no values: /etc/netlayer/site.toml:2",
			change: func(d *fakeDevice) { d.write(device.SiteFilePath, "\nsite = 'west'") },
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
				testenv.Must(t, os.Remove(d.layer.Path(device.SiteStatePath)))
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

// ostree keeps an /etc for each deployment, so a rollback undoes a move that was made since the update.
func TestASiteFileThatARollbackUndoes(t *testing.T) {
	const (
		north, south = `site = "north"`, `site = "south"`
		other        = "/sysroot/ostree/deploy/os/deploy/other.0"
		ownMade      = 2
	)
	for _, test := range []struct {
		name string
		// The times are those of the other deployment, its file and ours.
		ours, theirs             string
		made, changed, ownChange int64
		inImage, warns           bool
	}{
		{name: "a new file", theirs: south, made: 4, changed: 5, warns: true},
		{name: "a changed file", ours: north, theirs: south, made: 4, changed: 5, ownChange: 3, warns: true},
		{name: "a removed file", ours: north, made: 4, ownChange: 3, warns: true},
		{name: "the same file", ours: north, theirs: north, made: 4, changed: 5, ownChange: 3},
		{name: "ours is touched since", ours: north, theirs: south, made: 4, changed: 5, ownChange: 6},
		{name: "the other is the earlier one", theirs: south, made: 1, changed: 1},
		{name: "the file is the image's", theirs: south, made: 4, changed: 4, inImage: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := newStore(t, stores, "edge-1", test.ours)
			write := func(path, text string, at int64) {
				d.write(path, text)
				testenv.Must(t, os.Chtimes(d.layer.Path(path), time.Time{}, time.Unix(1e9+at, 0)))
			}
			for name, made := range map[string]int64{"own": ownMade, "other": test.made} {
				dir := "/ostree/deploy/os/deploy/" + name + ".0"
				write("/sysroot"+dir+".origin", "", made)
				d.write("/sysroot"+dir+"/.keep", "")
				d.write("/boot/loader/entries/"+name+".conf", "options ostree="+dir)
			}
			testenv.Must(t, os.Symlink("sysroot/ostree/deploy/os/deploy/own.0", d.layer.Path("/booted")))
			d.write("/proc/cmdline", "ostree=/booted")
			if test.ours != "" {
				write(device.SiteFilePath, test.ours, test.ownChange)
			}
			if test.theirs != "" {
				write(other+device.SiteFilePath, test.theirs, test.changed)
			}
			if test.inImage {
				d.write(other+"/usr"+device.SiteFilePath, test.theirs)
			}
			if got := d.faults(); (got == "warning site-file-rolled-back") != test.warns || !test.warns && got != "" {
				t.Errorf("got the faults %q", got)
			}
			if out, _ := d.status(); test.warns {
				testenv.WantText(t, out, other+device.SiteFilePath)
			}
		})
	}
}
