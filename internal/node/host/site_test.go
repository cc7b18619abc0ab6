package host_test

import (
	"os"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func TestALayerNeverFallsBackToTheDefaults(t *testing.T) {
	m := devicedir.New(t, platform.Kubeadm, "", "")
	layer := m.BootFleet(t, device.Description{}, devicedir.Template(site.Values{"vlan": "20"},
		map[string]string{"shop/pos": `{"vlan":${vlan}}`, "shop/plain": `{}`}), nil)
	if len(layer.NADs) != 1 || len(layer.Networks) != 1 || layer.Site.Problem.Kind != host.SiteNotSettled {
		t.Errorf("before the site is settled, the layer has %v and the site %+v", layer.NADs, layer.Site)
	}

	layer = m.SetSite(t, host.Site{Name: "north", Values: []host.SiteValue{{Name: "vlan", Text: "120"}}})
	if nad, _ := layer.NAD("shop/pos"); nad.Spec.Config != `{"vlan":120}` || len(layer.Networks) != 2 {
		t.Errorf("the site's layer has %v and %v", layer.NADs, layer.Networks)
	}
	if mode := testenv.Value(os.Stat(layer.Path(device.SiteStatePath))).Mode(); mode != 0o600 {
		t.Errorf("the values have the mode %v", mode)
	}

	m.Write(t, device.SiteStatePath, "{}")
	if _, err := host.LoadLayer(m.Root); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a damaged state gives %v", err)
	}
}
