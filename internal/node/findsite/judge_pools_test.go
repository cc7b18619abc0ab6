package findsite

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func TestValuesThatDoNotFitAPool(t *testing.T) {
	template := devicedir.Template(
		site.Values{"pf": "a", "driver": "kernel", "resource": "example.com/ru", "pool": "du"},
		map[string]string{"shop/plain": "{}", "shop/pos": `{"type":"sriov","pool":"${pool}","ipam":{"type":"dhcp"}}`})
	template.Names = []string{"driver", "pf", "pool", "resource"}
	template.Uplinks = map[string]site.Document{"lan": devicedir.Document(`{"bond":{"ports":["port"]}}`)}
	for _, name := range []string{"a", "b", "spare", "port"} {
		template.Uplinks[name] = devicedir.Document(`{}`)
	}
	template.Pools = map[string]site.Document{
		"du": devicedir.Document(`{"uplink":"${pf}","driver":"${driver}","resource":"example.com/du"}`),
		"ru": devicedir.Document(`{"uplink":"b","driver":"vfio-pci","resource":"${resource}"}`),
	}
	for value, want := range map[string]string{
		"pf = 'b'":            "the pool ru and the pool du both take b",
		"pf = 'lan'":          "is on the bond lan",
		"resource = ''":       "the pool ru is on vfio-pci and has no resource",
		"driver = 'vfio-pci'": "cannot get a DHCP lease",
		"pool = 'ru'":         "cannot get a DHCP lease",
	} {
		wantProblem(t, resolve(t, Image{Template: template}, site.Identity{}, "", "[values]\n"+value),
			host.BadSiteFile, "site.toml:2: ", want)
	}
	if s := resolve(t, Image{Template: template}, site.Identity{}, "", "values.pf = 'spare'").Site; s.Problem != nil {
		t.Error(s.Problem)
	}
}
