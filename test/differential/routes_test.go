//go:build linux

package differential

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/containernetworking/plugins/pkg/ns"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
)

// testRoutes asks the kernel which way a pod's packet takes. A finding must go with a way other than the one meant.
func testRoutes(t *testing.T, binDir string) {
	const (
		service, far, far6 = "10.43.0.10", "203.0.113.9", "2001:db8:7::9"
		v4                 = `"type":"host-local","subnet":"10.1.0.0/24"`
		v6                 = `"type":"host-local","subnet":"fd00:1::/64"`
		other              = `"type":"host-local","subnet":"10.2.0.0/24"`
		static             = `"type":"static"`
		written            = static + `,"addresses":[{"address":"10.1.0.7/24","gateway":"10.1.0.1"}]`
		ips, ips6          = `"ips":["10.1.0.2/24"]`, `"ips":["fd00:1::2/64"]`
		reply, reply6      = far + " from 10.1.0.2", far6 + " from fd00:1::2"
		routed, routed6    = "via 10.1.0.1 dev net1", "via fd00:1::1 dev net1"
		sbr                = `,{"type":"sbr"}`
		toFar              = `{"dst":"203.0.113.0/24"}`
	)
	network := func(keys, ipam, routes, chain string) string {
		return fmt.Sprintf(`{"cniVersion":"1.0.0","plugins":[{%s,"capabilities":{"ips":true},`+
			`"ipam":{%s,"routes":[%s]}}%s]}`, keys, ipam, routes, chain)
	}
	lab := func(ipam, routes, chain string) string {
		return network(`"type":"macvlan","master":"lan0"`, ipam, routes, chain)
	}
	for name, tc := range map[string]struct{ configs, request, packet, meant, rule string }{
		"second default":  {lab(v4, `{"dst":"0.0.0.0/0"}`, ""), "", service, "eth0", "default-route-taken"},
		"worse default":   {lab(v4, `{"dst":"0.0.0.0/0","priority":9}`, ""), "", service, "eth0", ""},
		"default and sbr": {lab(v4, `{"dst":"0.0.0.0/0"}`, sbr), "", service, "eth0", ""},
		"isDefaultGateway": {
			network(`"type":"bridge","isDefaultGateway":true`, static, "", ""), ips, service, "eth0",
			"default-route-taken",
		},

		"own subnet":        {lab(v4, `{"dst":"10.1.0.0/24"}`, ""), "", "10.1.0.9", "9 dev net1", "route-shadowed"},
		"own subnet, worse": {lab(v4, `{"dst":"10.1.0.0/24","priority":9}`, ""), "", "10.1.0.9", "9 dev net1", ""},
		"own subnet, sbr":   {lab(v4, `{"dst":"10.1.0.0/24"}`, sbr), "", "10.1.0.9 from 10.1.0.2", "2 dev net1", ""},
		"own subnet, IPv6":  {lab(v6, `{"dst":"fd00:1::/64"}`, ""), "", "fd00:1::9", ":: dev net1", ""},
		"own subnet, IPv6, better": {
			lab(v6, `{"dst":"fd00:1::/64","priority":9}`, ""), "", "fd00:1::9", ":: dev net1", "route-shadowed",
		},
		"own subnet, ptp": {
			network(`"type":"ptp"`, v4, `{"dst":"10.1.0.0/24"}`, ""), "", "10.1.0.9", routed, "route-invalid",
		},
		"one route twice": {lab(v4, toFar, "") + "," + lab(other, toFar, ""), "", far, routed, "route-shadowed"},
		"a standby route": {
			lab(v4, toFar, "") + "," + lab(other, `{"dst":"203.0.113.0/24","priority":9}`, ""), "", far, routed, "",
		},
		"a later network's subnet": {
			lab(v4, `{"dst":"10.2.0.0/24"}`, "") + "," + lab(other, "", ""), "", "10.2.0.9", "net2", "route-shadowed",
		},

		"gateway replaced": {lab(written, toFar, ""), ips, far, routed, "gateway-missing"},
		"gateway kept":     {lab(written, toFar, ""), "", far, routed, ""},
		"sbr":              {lab(static, "", sbr), ips, reply, routed, "gateway-missing"},
		"sbr, IPv6":        {lab(static, "", sbr), ips6, reply6, routed6, "gateway-missing"},
		"sbr, direct":      {lab(static, `{"dst":"0.0.0.0/0"}`, sbr), ips, reply, routed, "gateway-missing"},
		"sbr, route":       {lab(static, `{"dst":"0.0.0.0/0","gw":"10.1.0.1"}`, sbr), ips, reply, routed, ""},
		"sbr, gateways":    {lab(static, "", `,{"type":"sbr","gateways":["10.1.0.1"]}`), ips, reply, routed, ""},
		"sbr, IPv6 route": {
			lab(static, `{"dst":"::/0","gw":"fd00:1::1","priority":2048}`, sbr), ips6, reply6, routed6, "",
		},
		// Only a spec tells that eth0 has an IPv6 default route, which this one joins.
		"sbr, merged route": {lab(v6, `{"dst":"::/0"}`, sbr), "", "fibmatch " + far6, "nexthop " + routed6, ""},
		"sbr, link-local": {
			lab(static, `{"dst":"2001:db8:7::/48","gw":"fe80::1"}`, sbr), ips6, reply6, "net1", "gateway-missing",
		},
		"sbr, request":       {lab(v4, "", sbr), `"default-route":["10.1.0.1"]`, reply, routed, "request-unfit"},
		"sbr, request, IPv6": {lab(v6, "", sbr), `"default-route":["fd00:1::1"]`, reply6, routed6, "request-unfit"},
		"sbr, request, hints": {
			lab(v4, "", `,{"type":"sbr","addSourceHints":true}`), `"default-route":["10.1.0.1"]`, reply, routed, "",
		},

		"empty table":  {lab(v4, "", `,{"type":"sbr","table":9}`), "", reply, routed, "gateway-missing"},
		"unread table": {lab(v4, `{"dst":"0.0.0.0/0","table":9}`, ""), "", reply, routed, "key-ignored"},
		"table":        {lab(v4, `{"dst":"0.0.0.0/0","table":9}`, `,{"type":"sbr","table":9}`), "", reply, routed, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var s scenario
			var request object
			testenv.Must(t, json.Unmarshal([]byte("["+tc.configs+"]"), &s.configs))
			testenv.Must(t, json.Unmarshal([]byte("{"+tc.request+"}"), &request))
			for i := range s.configs {
				request["name"] = networkNames[i]
				s.annotation = append(s.annotation, clone(request))
			}
			tr, way := newTrial(t, s), ""
			// Multus gives up on an API that is slow.
			testenv.WaitUntil(t, "Multus gets its answers", func() bool {
				testenv.Must(t, onNode(s, func() (err error) {
					tr.outcome.failure, err = startPod(t.Context(), binDir, s, routedPrimary())
					if err == nil && tr.outcome.failure == "" {
						way, err = wayOf(tc.packet)
					}
					return err
				}))
				return !isTimeout(tr.outcome)
			})
			rules := ""
			for _, f := range tr.findings {
				rules += f.Rule
			}
			if rules != tc.rule || strings.Contains(way, tc.meant) != (tc.rule == "") ||
				(tr.findings.Count(source.Error) > 0) != (tr.outcome.failure != "") {
				t.Errorf("want the rule %q, and a way other than %q only with it:%s\n  %s",
					tc.rule, tc.meant, tr.report(), way)
			}
		})
	}
}

// routedPrimary is the IPAM of an eth0 that has only default routes to the cluster.
func routedPrimary() object {
	return object{
		"type":   "host-local",
		"ranges": list{list{object{"subnet": "10.42.0.0/24"}}, list{object{"subnet": "fd00:42::/64"}}},
		"routes": list{object{"dst": "0.0.0.0/0"}, object{"dst": "::/0"}},
	}
}

// wayOf looks up a route in the pod, and sends nothing.
func wayOf(packet string) (way string, err error) {
	err = ns.WithNetNSPath(podNetNS, func(ns.NetNS) error {
		output, err := exec.Command("ip", strings.Fields("route get "+packet)...).Output()
		way = string(output)
		return err
	})
	return way, err
}
