package check_test

import "testing"

const (
	k3s          = "platform = 'k3s'\n"
	withWorkload = "manifests = ['pods.yaml']\n"
)

// workload is a Pod with one annotation, whose line ends in the mark.
func workload(namespace, annotation, mark, podSpec string) map[string]string {
	return map[string]string{"pods.yaml": "apiVersion: v1\nkind: Pod\nspec: {" + podSpec + "}\nmetadata:\n  name: p\n" +
		"  namespace: '" + namespace + "'\n  annotations:\n    " + annotation + " " + mark + "\n"}
}

func asksFor(networks string) string { return "k8s.v1.cni.cncf.io/networks: '" + networks + "'" }

func TestAPodThatLosesTheClusterIsWarnedOf(t *testing.T) {
	const (
		warning = "#! warning default-route-taken "
		bridge  = "type = 'bridge'\nbridge = 'br-a'\n"
		plain   = bridge + "ipam = { type = 'host-local', subnet = '10.1.0.0/24' }\n"
		never   = "annotations = { 'netlayer.github.io/default-route' = 'never' }\n"
		asks    = `[{"name":"a","default-route":["10.1.0.1"]}]`
	)
	routes := func(keys string) string {
		return "ipam = { type = 'host-local', ranges = [[{ subnet = '10.1.0.0/24' }], [{ subnet = 'fd00:1::/64' }]], " +
			"routes = [{ " + keys + " }] }\n"
	}
	for name, c := range map[string]struct{ head, network, pod, podSpec, mark string }{
		"default-route":        {k3s, plain, asks, "", warning + "keep_cluster_routes"},
		"kept":                 {k3s + "multus.keep_cluster_routes = true\n", plain, asks, "", ""},
		"kept by the platform": {"", plain, asks, "", ""},
		"its own DNS":          {k3s, plain, asks, "dnsPolicy: None", ""},
		"no default route":     {k3s, bridge + routes("dst = '10.8.0.0/16'"), "a", "", ""},
		"a wide route":         {k3s, bridge + routes("dst = '10.0.0.0/8'"), "a", "", warning + "narrow it"},
		"a wide route, kept":   {"", bridge + routes("dst = '10.0.0.0/8'"), "a", "", ""},
		"on MicroShift":        {"", bridge + routes("dst = '0.0.0.0/0'"), "a", "", ""},
		"IPAM":                 {k3s, bridge + routes("dst = '0.0.0.0/0'"), "a", "", warning + `= "never"`},
		"never":                {k3s, bridge + routes("dst = '0.0.0.0/0'") + never, "a", "", ""},
		"a worse metric":       {k3s, bridge + routes("dst = '0.0.0.0/0', priority = 9"), "a", "", ""},
		"a half":               {k3s, bridge + routes("dst = '0.0.0.0/1', priority = 9"), "a", "", warning + "/1"},
		"another table":        {k3s, bridge + routes("dst = '0.0.0.0/0', table = 9"), "a", "", ""},
		"another family":       {k3s, bridge + routes("dst = '::/0'"), "a", "", ""},
		"isDefaultGateway":     {k3s, plain + "isDefaultGateway = true\n", "a", "", warning + "isDefaultGateway"},
		"DHCP":                 {k3s, bridge + "ipam.type = 'dhcp'\n", "a", "", ""},
		"IPv6": {
			k3s + "multus.cluster_ranges = ['fd00:43::/112']\n", bridge + routes("dst = '::/0'"), "a", "",
			warning + "::/0",
		},
		"sbr and IPv6": {
			k3s + "multus.cluster_ranges = ['fd00:43::/112']\n",
			"[[network.plugins]]\n" + bridge + routes("dst = '::/0'") + "[[network.plugins]]\ntype = 'sbr'\n",
			"a", "", warning + "merges",
		},
		"sbr": {
			k3s, "[[network.plugins]]\n" + bridge + routes("dst = '0.0.0.0/0'") + "[[network.plugins]]\ntype = 'sbr'\n",
			"a", "", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			expectMarked(t, "default-route-", withWorkload+c.head+"[[network]]\nname = 'a'\n"+c.network,
				workload("default", asksFor(c.pod), c.mark, c.podSpec))
		})
	}
}

func TestIsolationIsCheckedAsOnTheDevice(t *testing.T) {
	const (
		on, none  = "multus.namespace_isolation = true\n", "multus.global_namespaces = []\n"
		refused   = "#! error namespace-isolated to global_namespaces"
		asDefault = "v1.multus-cni.io/default-network: "
	)
	for name, c := range map[string]struct{ head, namespace, annotation, mark, podSpec string }{
		"off":                   {"", "shop", asksFor("vault/a"), "", ""},
		"own and global":        {on, "shop", asksFor("a, shop/b, default/c"), "", ""},
		"another's":             {on, "shop", asksFor(`[{"name":"a","namespace":"vault"}]`), refused, ""},
		"no global one":         {on + none, "shop", asksFor("default/a"), refused, ""},
		"listed":                {on + "multus.global_namespaces = ['vault']\n", "shop", asksFor("vault/a"), "", ""},
		"namespace not known":   {on, "", asksFor("vault/a"), "#! warning namespace-isolated only in", ""},
		"default network":       {on, "shop", asDefault + "vault/a", refused, ""},
		"Multus's own default":  {on + none, "shop", asDefault + "kube-system/a", "", ""},
		"kube-system as extra":  {on, "shop", asksFor("kube-system/a"), refused, ""},
		"with the host's links": {on, "shop", asDefault + "vault/a", "", "hostNetwork: true"},
	} {
		t.Run(name, func(t *testing.T) {
			expectMarked(t, "namespace-isolated", withWorkload+c.head,
				workload(c.namespace, c.annotation, c.mark, c.podSpec))
		})
	}
}

func TestAValueMayDecideOnTheDefaultRoute(t *testing.T) {
	expectMarked(t, "default-route-", withWorkload+k3s+`sites.table = 'sites.csv'
values.route = ''
[[network]]
name = 'a'
type = 'bridge'
bridge = 'br-a'
annotations = { 'netlayer.github.io/default-route' = '${route}' }
`, map[string]string{
		"pods.yaml": workload("default", asksFor("a"), "", "")["pods.yaml"],
		"sites.csv": "site,hostname,route\nnorth,n,never\nsouth,s,\n" +
			"east,e,#! error default-route-annotation cannot be\n",
	})
}

func TestAKustomizationMayAnnotateEveryObject(t *testing.T) {
	expectMarked(t, "default-route-", "manifests = ['k']\n", map[string]string{
		"k/kustomization.yaml": "resources: [all.yaml]\ncommonAnnotations: {netlayer.github.io/default-route: never}\n",
		"k/all.yaml": `{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: a}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {template: {spec: {}}}}
`,
	})
}
