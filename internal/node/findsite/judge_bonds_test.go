package findsite

import (
	"testing"

	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

func TestValuesThatDoNotFitABond(t *testing.T) {
	template := devicedir.Template(site.Values{
		"miimon": "100", "port": "b", "use": "take", "mtu": "9000", "joined": "lan", "pf": "pf", "master": "lan",
		"device": "lan.5",
	}, map[string]string{
		"shop/plain": "{}",
		"shop/pos":   `{"type":"macvlan","master":"${master}"}`,
		"shop/probe": `{"type":"host-device","device":"${device}"}`,
	})
	template.Names = []string{"device", "joined", "master", "miimon", "mtu", "nic", "pf", "port", "use"}
	template.Uplinks = map[string]site.Document{}
	for name, text := range map[string]string{
		"lan": `{"mtu":${mtu},"bond":{"miimon":${miimon},"ports":["a","${port}"]}}`, "wan": `{"bond":{"ports":["c"]}}`,
		"a": `{"if_in_use":"${use}","mtu":9000}`, "b": `{}`, "c": `{}`, "pf": `{}`, "spare": `{}`,
		"late": `{"match":{"names":["${nic}"]}}`,
	} {
		template.Uplinks[name] = devicedir.Document(text)
	}
	template.Bridges = map[string]site.Document{"br": devicedir.Document(`{"uplink":"${joined}","vlan":7}`)}
	template.Pools = map[string]site.Document{"du": devicedir.Document(`{"uplink":"${pf}"}`)}
	// The first value is not at fault.
	const file = "[values]\nmiimon = 50\n"
	for value, want := range map[string]string{
		"port = 'x'":     `the bond lan has the port "x", which is no uplink`,
		"port = 'wan'":   "which is a bond",
		"port = 'a'":     "which the bond lan uses already",
		"port = 'c'":     `the bond wan has the port "c", which the bond lan uses already`,
		"use = 'share'":  "the uplink a is shared",
		"mtu = 1500":     "whose MTU is 9000; make it the bond's, 1500",
		"joined = 'b'":   "which the bridge br uses already",
		"pf = 'c'":       "which the pool du uses already",
		"master = 'a.9'": "which the network shop/pos uses already",
		"device = 'lan'": "shop/probe would move the bond lan into a pod",
	} {
		wantProblem(t, resolve(t, Image{Template: template}, site.Identity{}, "", file+value),
			host.BadSiteFile, "site.toml:3: ", want)
	}
	for _, value := range []string{"port = 'spare'", "port = 'late'"} {
		if s := resolve(t, Image{Template: template}, site.Identity{}, "", file+value).Site; s.Problem != nil {
			t.Errorf("%s: %v", value, s.Problem)
		}
	}
	template.Uplinks["b"] = devicedir.Document(`{"if_in_use":"${nic}"}`)
	wantProblem(t, resolve(t, Image{Template: template}, site.Identity{}, "", file+"nic = 'share'"),
		host.BadSiteFile, "site.toml:3: ", "which the node shares")
}
