package health

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/findsite"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/status"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

// image has the network default/pos. With no config it has no values, and that network is on the given VLAN.
type image struct {
	name     string
	config   string
	defaults site.Values
	table    *site.Table
	vlan     int
	// file is a site file that comes with the image.
	file string
}

const posConfig = `{"type":"bridge","vlan":${vlan}}`

func fleet(sites ...site.Site) image {
	return image{name: rand.Text(), config: posConfig, table: &site.Table{Sites: sites}}
}

func oneSite(vlan int) image { return image{name: rand.Text(), vlan: vlan} }

func (i image) withDefault() image { i.defaults = site.Values{"vlan": "20"}; return i }

func (i image) withoutTable() image { i.table = nil; return i }

func (i image) withConfig(config string) image { i.config = config; return i }

func (i image) withFile(text string) image { i.file = text; return i }

// store is a device of a fleet.
type store struct {
	t        *testing.T
	m        *devicedir.Machine
	identity site.Identity
	// node is empty while the API server does not answer.
	node     string
	onOstree bool
	// images are the booted one, and then the one that a rollback would boot.
	images []image
	// deployed counts the updates.
	deployed int
}

func newStore(t *testing.T, api *cluster.Cluster, onOstree bool) *store {
	s := &store{t: t, node: fmt.Sprintf("node-%x", rand.Text()[:8]), onOstree: onOstree}
	s.identity = site.Identity{Hostname: "edge-1", Serials: []string{"SN1"}, MACs: []string{"02:00:00:00:00:01"}}
	s.m = devicedir.New(t, platform.MicroShift, api.AddNode(t, s.node), "")
	return s
}

func dirOf(i image) string { return "/sysroot/ostree/deploy/os/deploy/" + i.name + ".0" }

func (s *store) writeFile(text string) { s.m.Write(s.t, device.SiteFilePath, text) }

// update boots a new deployment, and gives the verdict.
func (s *store) update(to image) []fault.Fault {
	s.deployed++
	s.m.Write(s.t, dirOf(to)+".origin", "")
	at := time.Unix(1e9+int64(s.deployed), 0)
	testenv.Must(s.t, os.Chtimes(s.m.Root+dirOf(to)+".origin", at, at))
	return s.switchTo(to)
}

func (s *store) rollBack() []fault.Fault { return s.switchTo(s.images[1]) }

func (s *store) switchTo(to image) []fault.Fault {
	if len(s.images) > 0 {
		for _, dir := range []string{"/usr", "/etc/netlayer"} {
			s.m.Remove(s.t, dirOf(s.images[0])+dir)
			testenv.Must(s.t, os.MkdirAll(s.m.Root+dir, 0o755))
			testenv.Must(s.t, os.CopyFS(s.m.Root+dirOf(s.images[0])+dir, os.DirFS(s.m.Root+dir)))
		}
		if s.images[0].file != "" {
			s.m.Remove(s.t, device.SiteFilePath)
		}
	}
	s.images = append([]image{to}, s.images[:min(1, len(s.images))]...)
	if s.onOstree {
		for i, deployed := range s.images {
			link := fmt.Sprintf("/ostree/boot.0/os/%s/0", deployed.name)
			s.m.Write(s.t, dirOf(deployed)+"/.keep", "")
			for _, root := range []string{"", "/sysroot"} {
				testenv.Must(s.t, os.MkdirAll(filepath.Dir(s.m.Root+root+link), 0o755))
				s.m.Remove(s.t, root+link)
				testenv.Must(s.t, os.Symlink(s.m.Root+dirOf(deployed), s.m.Root+root+link))
			}
			s.m.Write(s.t, fmt.Sprintf("/boot/loader/entries/ostree-%d.conf", 2-i),
				fmt.Sprintf("version %d\noptions rw ostree=%s\n", 2-i, link))
		}
		s.m.Write(s.t, "/proc/cmdline", "ostree=/ostree/boot.0/os/"+to.name+"/0")
	}
	return s.reboot()
}

func (s *store) reboot() []fault.Fault {
	c := &check{layer: s.boot(), log: io.Discard}
	return testenv.Value(c.compare(s.t.Context(), s.node))
}

func (s *store) boot() *host.Layer {
	i := s.images[0]
	description := device.Description{Name: i.name}
	if i.config == "" {
		description.Networks = []device.Network{{Namespace: "default", Name: "pos"}}
		return s.m.Boot(s.t, description,
			devicedir.NAD("default/pos", fmt.Sprintf(`{"type": "bridge", "vlan": %d}`, i.vlan)))
	}
	template := devicedir.Template(i.defaults, map[string]string{"default/pos": i.config})
	for _, slot := range template.Slots() {
		if slot.Key == "small" {
			slot.Min, slot.Max = 1, 9
		}
	}
	s.m.BootFleet(s.t, description, template, i.table)
	if i.file != "" {
		s.m.Write(s.t, "/usr"+device.SiteFilePath, i.file)
		s.writeFile(i.file)
	}
	return s.settle()
}

func (s *store) settle() *host.Layer {
	found := testenv.Value(findsite.ReadImage(s.m.Root))
	state := testenv.Value(found.Resolve(s.identity, host.SiteSource{}, status.SiteFileIn(s.m.Root)))
	state.Generation = rand.Text()
	testenv.Must(s.t, state.Save(s.m.Root))
	return testenv.Value(host.LoadLayer(s.m.Root))
}

func (s *store) wantPass(faults []fault.Fault) {
	s.t.Helper()
	if slices.ContainsFunc(faults, fault.Fault.FailsHealth) {
		s.t.Fatalf("health fails: %v", faults)
	}
}

func (s *store) wantFailure(faults []fault.Fault, text string) {
	s.t.Helper()
	if !slices.ContainsFunc(faults, fault.Fault.FailsHealth) {
		s.t.Fatalf("health passes: %v", faults)
	}
	testenv.WantText(s.t, fmt.Sprint(faults), "[site-lost]", text)
}
