package check_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestWorkloadsMeetTheNetworksOfOtherKustomizations(t *testing.T) {
	const (
		static = `{"cniVersion":"1.0.0","type":"macvlan","capabilities":{"ips":true},"ipam":{"type":"static"}}`
		dhcp   = `{"cniVersion":"1.0.0","type":"macvlan","ipam":{"type":"dhcp"}}`
		fixed  = `[{"name":"things","ips":["192.0.2.8/24"]}]`
	)
	podText := func(name, networks string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: "+
			"{k8s.v1.cni.cncf.io/networks: '%s'}}}\n", name, networks)
	}
	built := func(dir, namespace, text string) map[string]string {
		return map[string]string{
			dir + "/kustomization.yaml": "{namespace: '" + namespace + "', resources: [all.yaml]}",
			dir + "/all.yaml":           text,
		}
	}
	overlay := func(dir, networks string) map[string]string {
		return map[string]string{
			dir + "/kustomization.yaml": "{resources: [../app], nameSuffix: -" + dir + ", patches: [{path: p.yaml}]}",
			dir + "/p.yaml":             podText("p", networks),
		}
	}
	things := nadText("things", static)
	net, app := built("net", "home", things), built("app", "home", podText("p", "things"))
	type parts = []map[string]string
	for name, scene := range map[string]struct {
		parts parts
		want  string
	}{
		"fit":          {parts{net, built("app", "home", podText("p", fixed))}, ""},
		"unfit":        {parts{net, app}, "warning request-unfit"},
		"in one part":  {parts{built("app", "home", things+podText("p", "things"))}, "error request-unfit"},
		"a plain file": {parts{{"things.yaml": things}, app}, "warning request-unfit"},
		"own errors stay": {
			parts{net, built("app", "home", podText("p", "things@eth0"))},
			"error interface-name-taken, warning request-unfit",
		},
		"a pod with no namespace": {parts{net, built("app", "", podText("p", "things"))}, "warning request-unfit"},
		"sites that agree":        {parts{net, built("west", "home", things), app}, "warning request-unfit"},
		"sites that differ":       {parts{net, built("west", "home", nadText("things", dhcp)), app}, ""},
		"its own comes first": {
			parts{net, built("app", "home", nadText("things", dhcp)+podText("p", "things"))}, "",
		},
		"another namespace": {parts{built("net", "lab", things), app}, "warning network-unknown"},
		"a typo":            {parts{net, built("app", "home", podText("p", "thinngs"))}, "warning network-unknown"},
		"another number":    {parts{net, built("app", "home", podText("p", "things2"))}, ""},
		"one address twice": {
			parts{net, built("a", "home", podText("a", fixed)), built("b", "home", podText("b", fixed))},
			"warning request-repeated",
		},
		"a request by the older path": {
			parts{
				built("net", "home", strings.Replace(things, `"capabilities":{"ips":true},`, "", 1)),
				built("app", "home", podText("p", fixed)),
			}, "",
		},
		"one address at each site": {
			parts{built("a", "home", things+podText("a", fixed)), built("b", "home", things+podText("b", fixed))}, "",
		},
		"one workload built twice": {
			parts{
				{"things.yaml": things}, built("app", "", podText("p", "things")),
				overlay("east", fixed), overlay("west", fixed),
			}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{}
			for _, part := range scene.parts {
				maps.Copy(files, part)
			}
			findings := run(t, files)
			var got []string
			for _, f := range findings {
				got = append(got, string(f.Severity)+" "+f.Rule)
			}
			if slices.Sort(got); strings.Join(got, ", ") != scene.want {
				t.Errorf("want %q, got:%s", scene.want, lines(findings))
			}
		})
	}
}
