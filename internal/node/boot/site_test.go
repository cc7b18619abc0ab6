package boot

import (
	"io"
	"slices"
	"strconv"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/uplink"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func TestSoftRebootOfAFleet(t *testing.T) {
	// Any other step gives the site that MTU: after a boot by settling it, and otherwise by an apply.
	const softReboot, defaultMTU = 0, 1500
	for name, c := range map[string]struct {
		steps []int
		want  string
	}{
		"the site's value again":    {[]int{9000, softReboot, 9000}, ""},
		"the default in its place":  {[]int{9000, softReboot, defaultMTU}, "bridge br"},
		"no site yet":               {[]int{9000, softReboot}, ""},
		"an apply after it":         {[]int{9000, softReboot, 9000, 1400}, ""},
		"an apply before it":        {[]int{9000, 1400, softReboot, 1400}, ""},
		"an apply that is undone":   {[]int{9000, 1400, softReboot, 9000}, "bridge br"},
		"an apply between two":      {[]int{9000, softReboot, 9000, 1400, softReboot, 1400}, ""},
		"an apply that cures":       {[]int{9000, softReboot, 1400, 9000}, ""},
		"an apply that cures not":   {[]int{9000, softReboot, 1400, 1300}, "bridge br"},
		"two before it is settled":  {[]int{9000, softReboot, softReboot, 1400}, "bridge br"},
		"an apply with none at all": {[]int{9000, 1400}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := devicedir.New(t, platform.Kubeadm, "", "")
			m.BootFleet(t, device.Description{}, devicedir.Template(site.Values{"mtu": strconv.Itoa(defaultMTU)},
				map[string]string{"shop/pos": `{"type":"bridge","bridge":"br","mtu":${mtu}}`}), nil)
			m.Remove(t, "/run")
			m.Write(t, "/sys/class/net/br", "")
			for i, step := range slices.Insert(c.steps, 0, softReboot) {
				if step != softReboot {
					m.SetSite(t, host.Site{Values: []host.SiteValue{{Name: "mtu", Text: strconv.Itoa(step)}}})
					testenv.Must(t, RecordSite(m.Root))
					continue
				}
				if i > 0 {
					m.Write(t, device.SiteStatePath, "of another release")
				}
				testenv.Must(t, begin(testenv.Value(loadWithoutSite(m.Root)), false, io.Discard))
			}
			if got := left(testenv.Value(host.LoadLayer(m.Root))); got != c.want {
				t.Errorf("what is left is %q, want %q", got, c.want)
			}
		})
	}
}

func TestSoftRebootWithLinksKeptForPods(t *testing.T) {
	for unit, want := range map[string]string{"netlayer-uplinks.service": "", "other.service": keptSetup.Kind} {
		m := devicedir.New(t, platform.Kubeadm, "", "")
		m.Write(t, "/usr/lib/systemd/system/"+unit, "")
		image{}.start(t, m)
		m.Write(t, device.RunDir+"/"+uplink.LedgerFile, `{"kept":[{"what":"the VLAN link plant.10"}]}`)
		layer := image{}.start(t, m)
		if got := left(layer); got != want || len(uplink.Kept(layer.Path(device.RunDir))) != 1 {
			t.Errorf("with %s, what is left is %q, want %q and the ledger", unit, got, want)
		}
	}
}
