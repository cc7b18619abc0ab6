//go:build linux

package differential

import (
	"encoding/json"
	"testing"

	"github.com/netlayer/netlayer/pkg/source"
)

// testRareCases covers the edges that random configs seldom reach: here an error and a real failure must go together.
func testRareCases(t *testing.T, binDir string) {
	const (
		pool    = `"type":"host-local","subnet":"10.1.0.0/24"`
		static  = `"type":"static","addresses":[{"address":"10.1.0.2/24","gateway":"10.2.0.1"}]`
		withIPs = `{"type":"bridge","capabilities":{"ips":true},"ipam":{` + pool + `}}`
	)
	var trials []*trial
	for _, tc := range [][2]string{
		{`{"type":"bridge","cniVersion":"0.2.0"}`},
		{`{"type":"bridge","cniVersion":"","ipam":{` + pool + `}}`},
		{`{"type":"macvlan","cniVersion":""}`},
		{`{"type":"host-device","device":"lan1","cniVersion":""}`},
		{`{"cniVersion":"1.2.0","cniVersions":["1.0.0"],"plugins":[{"type":"bridge"}]}`},
		{`{"cniVersion":"","plugins":[{"type":"bridge","ipam":{` + pool + `}},{"type":"tuning","mtu":1400}]}`},
		{`{"Plugins":[{"type":"bridge"}]}`},
		{`{"type":"bridge","name":null}`},
		{`{"type":"bridge","bridge":"all"}`},
		{`{"type":"bridge","bridge":""}`},
		{`{"type":"macvlan","mac":"00:00:00:00:00:00"}`},
		{`{"type":"bridge","mtu":1000,"ipam":{"type":"host-local","subnet":"fd00::/64"}}`},
		{`{"type":"bridge","ipam":{` + static + `}}`},
		{`{"type":"bridge","isGateway":true,"ipam":{` + static + `}}`},
		{`{"type":"bridge","isDefaultGateway":true,"ipam":{` + static + `}}`},
		{`{"type":"ptp","ipam":{` + static + `}}`},
		{`{"type":"bridge","isDefaultGateway":true,"ipam":{` + pool + `,"routes":[{"dst":"0.0.0.0/0"}]}}`},
		{`{"type":"bridge","isDefaultGateway":true,"ipam":{` + pool +
			`,"routes":[{"dst":"0.0.0.0/0","gw":"10.1.0.1"}]}}`},
		{`{"type":"bridge","isGateway":true,"ipam":{"type":"host-local","ranges":[[{"subnet":"10.1.0.0/24"}],` +
			`[{"subnet":"10.2.0.0/24"}]]}}`},
		{`{"type":"bridge","isGateway":true,"forceAddress":true,"ipam":{"type":"host-local",` +
			`"ranges":[[{"subnet":"10.1.0.0/24"}],[{"subnet":"10.2.0.0/24"}]]}}`},
		{`{"type":"bridge","ipam":{` + pool + `,"routes":[{"dst":"10.2.0.1/32","scope":253}]}}`},
		{`{"type":"bridge","ipam":{` + pool + `,"routes":[{"dst":"10.2.0.0/24","gw":"0.0.0.0"}]}}`},
		{`{"type":"bridge","ipam":{` + pool + `,"routes":[{"dst":"10.1.0.0/24"},{"dst":"::/0"}]}}`},
		{`{"type":"bridge","ipam":{` + pool + `,"routes":[{"dst":"::/0","gw":"fe80::1"}]}}`},
		{`{"type":"bridge","ipam":{` + pool + `,"rangeStart":"10.1.0.1","rangeEnd":"10.1.0.1"}}`},
		{`{"type":"bridge","ipam":{"type":"host-local","ranges":[[{"subnet":"10.1.0.0/24","rangeStart":"10.1.0.1",` +
			`"rangeEnd":"10.1.0.1"},{"subnet":"10.2.0.0/24"}]]}}`},
		{`{"type":"macvlan","ipam":{"type":"static","addresses":[{"address":"10.1.0.2/32"}],` +
			`"routes":[{"dst":"10.2.0.1/32","scope":253},{"dst":"0.0.0.0/0","gw":"10.2.0.1"}]}}`},
		{`{"type":"macvlan","ipam":{"type":"static","addresses":[{"address":"10.1.0.2/32"}],` +
			`"routes":[{"dst":"10.2.0.1/32"},{"dst":"0.0.0.0/0","gw":"10.2.0.1"}]}}`},
		{`{"plugins":[{"type":"bridge","ipam":{` + pool + `}},{"type":"sbr","gateways":["10.2.0.1"]}]}`},
		{`{"plugins":[{"type":"bridge"},{"type":"bandwidth","ingressRate":5,"ingressBurst":80000}]}`},
		{`{"plugins":[{"type":"macvlan"},{"type":"bandwidth","ingressRate":80000,"ingressBurst":80000}]}`},
		{`{"plugins":[{"type":"bridge"},{"type":"tuning","sysctl":{"net.ipv4.conf.ifname.rp_filter":"0"}}]}`},
		{
			`{"plugins":[{"type":"bridge"},{"type":"tuning","sysctl":{"net.ipv4.conf.lab.0.rp_filter":"0"}}]}`,
			`{"interface":"lab.0"}`,
		},
		{withIPs, `{"ips":["10.1.0.9"]}`},
		{withIPs, `{"ips":["10.1.0.1"]}`},
		{withIPs, `{"ips":["10.1.0.9/24","10.1.0.10/24"]}`},
		{withIPs, `{"default-route":["10.1.0.1"]}`},
		{withIPs, `{"default-route":["10.2.0.1"]}`},
		{withIPs, `{"default-route":["10.1.0.1","10.1.0.3"]}`},
		{withIPs, `{"interface":"eth0"}`},
		{withIPs, `{"mac":"01:00:5e:00:00:01"}`},
		{`{"type":"ptp","ipam":{` + pool + `}}`, `{"mac":"01:00:5e:00:00:01"}`},
		{
			`{"plugins":[{"type":"bridge"},{"type":"portmap","capabilities":{"portMappings":true}}]}`,
			`{"portMappings":[{"containerPort":80}]}`,
		},
		{
			`{"plugins":[{"type":"bridge"},{"type":"bandwidth","capabilities":{"bandwidth":true}}]}`,
			`{"bandwidth":{"ingressRate":80000}}`,
		},
		{
			`{"plugins":[{"type":"bridge"},{"type":"bandwidth","capabilities":{"bandwidth":true}}]}`,
			`{"bandwidth":{"ingressRate":80000,"ingressBurst":80000}}`,
		},
		{withIPs, `{"portMappings":[{"hostPort":0,"containerPort":80}]}`},
	} {
		s := sample{object{"cniVersion": "1.0.0"}, object{"name": "lab"}}
		for i, part := range []*object{&s.config, &s.selection} {
			if err := json.Unmarshal([]byte(tc[i]), part); err != nil && tc[i] != "" {
				t.Fatal(err)
			}
		}
		trials = append(trials, newTrial(t, s.scenario()))
	}
	runTrials(t, binDir, trials)
	for _, tr := range trials {
		if (tr.findings.Count(source.Error) > 0) != (tr.outcome != outcome{}) {
			t.Error(tr.report())
		}
	}
}
