package check_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// expectMarked checks a spec whose faulty lines end in "#! SEVERITY RULE TEXT",
// and wants those findings alone among the rules with the prefix.
func expectMarked(t *testing.T, prefix, text string, more map[string]string) {
	t.Helper()
	files := map[string]string{spec.DefaultFile: specHead + text}
	for name, content := range more {
		files[name] = content
	}
	left := slices.DeleteFunc(run(t, files), func(f source.Finding) bool { return !strings.HasPrefix(f.Rule, prefix) })
	for name, content := range files {
		for i, line := range strings.Split(content, "\n") {
			for _, mark := range strings.Split(line, "#! ")[1:] {
				want := append(strings.SplitN(strings.TrimSpace(mark), " ", 3), "")
				found := slices.IndexFunc(left, func(f source.Finding) bool {
					return strings.HasSuffix(f.File, name) && f.Line == i+1 && string(f.Severity) == want[0] &&
						f.Rule == want[1] && strings.Contains(f.Message, want[2])
				})
				if found < 0 {
					t.Errorf("nothing at %s:%d is: %s", name, i+1, mark)
				} else {
					left = slices.Delete(left, found, found+1)
				}
			}
		}
	}
	if len(left) > 0 {
		t.Errorf("unexpected:%s", lines(left))
	}
}

const (
	kubeadm     = "platform = 'kubeadm'\n"
	blueMapping = kubeadm + "[ovn.bridge_mappings]\nblue = 'breth0'\n"
)

func ovnNetwork(name, topology string, keys ...string) string {
	return fmt.Sprintf("[[network]]\nname = %q\ntype = 'ovn-k8s-cni-overlay'\ntopology = %s\n%s\n",
		name, topology, strings.Join(keys, "\n"))
}

func localnet(name string, keys ...string) string {
	return ovnNetwork(name, "'localnet'", append(keys, "physicalNetworkName = 'blue'")...)
}

func TestOVNRulesOnSpecs(t *testing.T) {
	layer2 := func(keys ...string) string { return kubeadm + ovnNetwork("a", "'layer2'", keys...) }
	layer3 := func(keys ...string) string { return kubeadm + ovnNetwork("a", "'layer3'", keys...) }
	one := func(keys ...string) string { return blueMapping + localnet("a", keys...) }
	const subnet = "subnets = '10.1.0.0/24'"
	for name, text := range map[string]string{
		"good localnet": one("vlanID = 4094", "mtu = 9000", "subnets = '10.1.0.0/24, fd00::/64'",
			"excludeSubnets = '10.1.0.1/32,fd00::/120'", "role = 'secondary'", "ipam = {}"),
		"good layer3":        layer3("subnets = '10.128.0.0/16/26,10.130.0.0/16/26,fd00::/48'"),
		"topology":           kubeadm + ovnNetwork("a", `'locanet' #! error ovn-topology did you mean "localnet"`),
		"role":               layer2("role = 'main' #! error ovn-value"),
		"primary localnet":   one("role = 'primary' #! error ovn-value"),
		"primary, no subnet": layer2("role = 'primary' #! error ovn-value"),
		"persistent layer3":  layer3("subnets = '10.128.0.0/16'", "allowPersistentIPs = true #! error ovn-value"),
		"layer2 keys": one("joinSubnet = '10.9.0.0/16' #! error ovn-value",
			"reservedSubnets = '10.1.0.0/28' #! error ovn-value"),
		"SNAT":              layer2("outboundSNAT = 'enabled' #! error ovn-value"),
		"VLAN on overlay":   layer2("vlanID = 5 #! warning ovn-value"),
		"VLAN range":        one("vlanID = 4095 #! error ovn-value"),
		"MTU":               one("mtu = 70000 #! error ovn-value"),
		"MTU for IPv6":      one("subnets = 'fd00::/64'", "mtu = 1200 #! error ovn-value IPv6"),
		"bare exclude":      one(subnet, "excludeSubnets = '10.1.0.1' #! error ovn-subnet 10.1.0.1/32"),
		"exclude outside":   one(subnet, "excludeSubnets = '10.1.0.0/23' #! error ovn-subnet not inside"),
		"exclude alone":     one("excludeSubnets = '10.1.0.1/32' #! error ovn-subnet not inside"),
		"trailing comma":    one("subnets = '10.1.0.0/24,' #! error ovn-subnet"),
		"share on localnet": one("subnets = '10.1.0.0/16/24' #! error ovn-subnet only the subnets of layer3"),
		"host bits":         one("subnets = '10.1.0.5/24' #! warning ovn-subnet 10.1.0.0/24"),
		"share too large":   layer3("subnets = '10.1.0.0/24' #! error ovn-subnet share"),
		"unequal shares":    layer3("subnets = '10.1.0.0/16/25,10.2.0.0/16' #! error ovn-subnet /25"),
		"join subnet":       layer2("subnets = '100.64.0.0/10' #! error ovn-subnet 100.65.0.0/16"),
		"join excluded":     layer2("subnets = '100.64.0.0/10'", "excludeSubnets = '100.65.0.0/16'"),

		"overlap": one(subnet, "vlanID = 5") +
			localnet("b", "vlanID = 5", "subnets = '10.1.0.128/25' #! error ovn-localnet-overlap 10.1.0.129"),
		"overlap, IPv6": one("subnets = '10.1.0.0/24,fd00::/64'") +
			localnet("b", "subnets = '10.2.0.0/24,fd00::/56' #! error ovn-localnet-overlap fd00::1"),
		"overlap, by name": one(subnet) +
			ovnNetwork("blue", "'localnet'", subnet+" #! error ovn-localnet-overlap untagged"),
		"other VLAN": one(subnet, "vlanID = 5") + localnet("b", subnet, "vlanID = 6"),
		"divided": one(subnet, "excludeSubnets = '10.1.0.0/25'") +
			localnet("b", subnet, "excludeSubnets = '10.1.0.128/25'"),
		"one bridge": blueMapping + "red = 'breth0'\n" + localnet("a", subnet) +
			ovnNetwork("red", "'localnet'", subnet+" #! warning ovn-localnet-overlap breth0"),
		"two bridges": blueMapping + "red = 'br1'\n" + localnet("a", subnet) +
			ovnNetwork("red", "'localnet'", subnet),
		"shared network": one(subnet) + localnet("a", subnet, "namespace = 'other'"),
		"disagreement": one("vlanID = 5") +
			localnet("a", "namespace = 'other'", "vlanID = 6 #! error ovn-network-disagrees vlanID"),
		"default MTU": one() +
			localnet("a", "namespace = 'other'", "mtu = 1400 #! warning ovn-network-disagrees mtu"),

		"unmapped": blueMapping +
			ovnNetwork("a", "'localnet'", `physicalNetworkName = 'bleu1' #! warning ovn-localnet-unmapped`),
		"physnet":       kubeadm + ovnNetwork("a", "'localnet'", "physicalNetworkName = 'physnet'"),
		"physical name": kubeadm + ovnNetwork("a", "'localnet'", "physicalNetworkName = 'a:b' #! error ovn-value"),
		"microshift":    ovnNetwork("physnet", "'localnet' #! warning ovn-platform MicroShift"),
		"k3s":           "platform = 'k3s'\n" + ovnNetwork("physnet", "'localnet' #! warning ovn-platform Flannel"),
		"mappings": `[ovn.bridge_mappings]
			physnet = "br0" #! error ovn-mapping-invalid itself
			"a,b" = "br0" #! error ovn-mapping-invalid cannot hold
			c = "br0,d:br1" #! error ovn-mapping-invalid
			d = 3
			e = "" #! error ovn-mapping-invalid
			f = "a-very-long-bridge" #! error ovn-mapping-invalid
			g = "br-int" #! error ovn-mapping-invalid`,
	} {
		t.Run(name, func(t *testing.T) { expectMarked(t, "ovn-", text, nil) })
	}
}

func TestOVNRulesOnManifests(t *testing.T) {
	nad := func(name, config, marks string) string {
		return fmt.Sprintf("---\napiVersion: k8s.cni.cncf.io/v1\nkind: NetworkAttachmentDefinition\n"+
			"metadata: {name: %s}\nspec:\n  config: '{\"cniVersion\":\"1.0.0\",%s}' %s\n", name, config, marks)
	}
	const plugin = `"type":"ovn-k8s-cni-overlay"`
	keys := func(topology, nadName string) string {
		return fmt.Sprintf(`%s,"topology":%q,"netAttachDefName":"default/%s"`, plugin, topology, nadName)
	}
	const policy = `---
apiVersion: nmstate.io/v1
kind: NodeNetworkConfigurationPolicy
metadata: {name: mappings}
spec:
  desiredState:
    ovn:
      bridge-mappings:
        - {localnet: red, bridge: br1}
        - {localnet: gone, bridge: br1, state: absent}
`
	for name, text := range map[string]string{
		"list": nad("a", `"name":"a","plugins":[{`+keys("layer2", "a")+`}]`, ""),
		"chain": nad("a", `"name":"a","plugins":[{`+keys("layer2", "a")+`},{"type":"tuning"}]`,
			"#! error ovn-chain"),
		"IPAM":            nad("a", `"name":"a","ipam":{"type":"dhcp"},`+keys("layer2", "a"), "#! error ovn-ipam"),
		"no name":         nad("a", keys("layer2", "a"), "#! error ovn-name"),
		"reserved name":   nad("a", `"name":"default",`+keys("layer2", "a"), "#! error ovn-name"),
		"other NAD":       nad("a", `"name":"a",`+keys("layer2", "b"), `#! error ovn-nad-name "default/a"`),
		"no NAD name":     nad("a", `"name":"a","topology":"layer2",`+plugin, "#! error ovn-nad-name"),
		"no topology":     nad("a", `"name":"a","vlanID":5,`+plugin, "#! error ovn-topology"),
		"default network": nad("a", `"name":"ovn-kubernetes",`+plugin, ""),
		"one switch": nad("a", `"name":"x-y",`+keys("layer2", "a"), "") +
			nad("b", `"name":"x.y",`+keys("layer2", "b"), "#! error ovn-name one switch"),
		"nmstate": policy + nad("a", `"name":"red",`+keys("localnet", "a"), "") +
			nad("b", `"name":"gone",`+keys("localnet", "b"), "#! warning ovn-localnet-unmapped"),
		"nmstate differs": policy + "        - {localnet: blue, bridge: br1} #! warning ovn-mapping-invalid\n",
	} {
		t.Run(name, func(t *testing.T) {
			expectMarked(t, "ovn-", "manifests = ['nads.yaml']\n"+blueMapping, map[string]string{"nads.yaml": text})
		})
	}
}

func TestHostExamplesHaveNoFindings(t *testing.T) {
	for _, name := range []string{"localnet", "uplink"} {
		if findings := runSpec(t, testenv.Repo(t, "examples", name, spec.DefaultFile)); len(findings) > 0 {
			t.Errorf("%s:%s", name, lines(findings))
		}
	}
}

func TestLocalnetOverlapAgreesWithCountingAddresses(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 1))
	verdicts := map[bool]int{}
	for round := range 300 {
		base := []netip.Addr{netip.MustParseAddr("255.255.255.224"), netip.MustParseAddr("fd00::")}[round%2]
		// within picks a prefix inside another.
		within := func(outer netip.Prefix) netip.Prefix {
			addr := outer.Addr()
			for range random.IntN(1 << (addr.BitLen() - outer.Bits())) {
				addr = addr.Next()
			}
			return netip.PrefixFrom(addr, min(outer.Bits()+random.IntN(3), addr.BitLen())).Masked()
		}
		text, assigners, want := blueMapping, map[netip.Addr]int{}, false
		for _, name := range []string{"a", "b", "c"} {
			subnet := within(netip.PrefixFrom(base, base.BitLen()-5))
			first, second := within(subnet), within(within(subnet))
			text += localnet(name, fmt.Sprintf("subnets = '%s'\nexcludeSubnets = '%s,%s'", subnet, first, second))
			for addr := subnet.Addr().Next(); subnet.Contains(addr); addr = addr.Next() {
				if broadcast := addr.Is4() && !subnet.Contains(addr.Next()); !broadcast && !first.Contains(addr) &&
					!second.Contains(addr) {
					assigners[addr]++
					want = want || assigners[addr] > 1
				}
			}
		}
		findings := run(t, map[string]string{spec.DefaultFile: specHead + text})
		if got := slices.ContainsFunc(findings,
			func(f source.Finding) bool { return f.Rule == "ovn-localnet-overlap" }); got != want {
			t.Fatalf("want an overlap: %v\n%s%s", want, text, lines(findings))
		}
		verdicts[want]++
	}
	if verdicts[true] < 50 || verdicts[false] < 50 {
		t.Errorf("the cases are lopsided: %v", verdicts)
	}
}
