package check_test

import (
	"fmt"
	"strings"
	"testing"
)

const (
	radio  = "[uplinks.radio]\nmatch.names = ['eth1']\n"
	radio2 = "[uplinks.radio2]\nmatch.paths = ['pci-0000:02:00.0']\n"
	iommu  = "[host]\niommu = true\n"
)

func table(head string, keys ...string) string { return head + "\n" + strings.Join(keys, "\n") + "\n" }

func networkOf(name, typ string, keys ...string) string {
	return table(fmt.Sprintf("[[network]]\nname = %q\ntype = '%s'", name, typ), keys...)
}

// duPool is the pool du, with two VFs of the uplink radio.
func duPool(keys ...string) string {
	return radio + table("[sriov.du]\nuplink = 'radio'\nvfs = 2", keys...)
}

func onDU(name string, keys ...string) string {
	return networkOf(name, "sriov", append([]string{"pool = 'du'"}, keys...)...)
}

func vfioPool() string { return iommu + duPool("driver = 'vfio-pci'", "resource = 'example.com/du'") }

func TestPoolRules(t *testing.T) {
	const (
		subnet     = "ipam = { type = 'host-local', subnet = '192.0.2.0/24' } "
		annotation = "annotations.'k8s.v1.cni.cncf.io/resourceName' = "
	)
	used := duPool() + onDU("a")
	pool := func(keys ...string) string { return radio + table("[sriov.du]", keys...) + onDU("a") }
	second := func(keys ...string) string { return radio2 + table("[sriov.ru]\nuplink = 'radio2'\nvfs = 1", keys...) }
	chain := func(plugins ...string) string {
		return "[[network]]\nname = 'a'\nplugins = [\n" + strings.Join(plugins, "\n") + "\n]\n"
	}
	const first = "{ type = 'sriov', pool = 'du', ipam = { type = 'host-local', subnet = '192.0.2.0/24' } },"
	cases := map[string]string{
		"good": duPool() + onDU("a", "vlan = 5", "vlanQoS = 3", "trust = 'on'", "ipam.type = 'dhcp'") +
			onDU("b", subnet),
		"good vfio":            vfioPool() + onDU("a", subnet, annotation+"'example.com/du'"),
		"good with no network": vfioPool(),
		"good beside the PF's other uses": used + networkOf("b", "macvlan", "master = 'radio'") +
			networkOf("c", "host-device", "device = 'radio.7'") +
			networkOf("d", "macvlan", "master = 'radio.8'", "mode = 'passthru'"),
		"good bridge on the PF": used + "[bridges.br0]\nuplink = 'radio'\n" +
			networkOf("b", "bridge", "bridge = 'br0'"),
		"good shared PF": radio + "if_in_use = 'share'\n[sriov.du]\nuplink = 'radio'\nvfs = 200\n" + onDU("a"),
		"good own plugin": used + "[assets.sriov]\npath = 'sriov'\n" +
			networkOf("b", "sriov", annotation+"'intel.com/other'", "logLevel = 'debug'"),

		"unknown pool": used + networkOf("b", "sriov", `pool = 'dU' #! error sriov-pool did you mean "du"`),
		"no pools":     networkOf("a", "sriov", "pool = 'du' #! error sriov-pool [sriov.NAME]"),
		"no pool": "[[network]]\nname = 'a'\n" +
			"type = 'sriov' #! error device-missing set pool #! warning plugin-not-in-image a pool",
		"unused": radio + "[sriov.du] #! warning uplink-unused\nuplink = 'radio'\nvfs = 1",
		"name":   radio + "[sriov.'../du'] #! error sriov-pool\nuplink = 'radio'\nvfs = 1",

		"unknown uplink": used + "[sriov.ru]\nvfs = 1\nresource = 'example.com/ru'\n" +
			`uplink = 'radi' #! error uplink-unknown did you mean "radio"`,
		"no uplinks": "[sriov.du]\nvfs = 1\nuplink = 'eth0' #! error uplink-unknown declare\n" + onDU("a"),
		"no uplink":  "[sriov.du] #! error uplink-unknown names no uplink\nvfs = 1\n" + onDU("a"),
		"VLAN as PF": pool("vfs = 1", "uplink = 'radio.5' #! error uplink-unknown set vlan") +
			networkOf("b", "macvlan", "master = 'radio'"),
		"no vfs":       radio + "[sriov.du] #! error sriov-pool vfs = 4\nuplink = 'radio'\n" + onDU("a"),
		"no VFs":       pool("uplink = 'radio'", "vfs = 0 #! error sriov-pool"),
		"too many VFs": pool("uplink = 'radio'", "vfs = 256 #! error sriov-pool at most 200"),
		"vfs as text":  pool("uplink = 'radio'", "vfs = '4' #! error spec-value-type"),
		"half a VF":    pool("uplink = 'radio'", "vfs = 0.5 #! error spec-value-type"),
		"not a table":  "sriov.du = 4 #! error spec-value-type",

		"two pools": used + "[sriov.ru]\nvfs = 1\nresource = 'example.com/ru'\n" +
			"uplink = 'radio' #! error uplink-conflict the pool du",
		"PF moved": used + networkOf("b", "host-device", "device = 'radio' #! error uplink-conflict the pool du"),
		"PF moved by its name": used +
			networkOf("b", "host-device", "device = 'eth1' #! error uplink-conflict the pool du"),
		"PF moved by its address": second("resource = 'example.com/ru'") +
			networkOf("b", "host-device", "pciBusID = '0000:02:00.0' #! error uplink-conflict the pool ru") +
			networkOf("c", "host-device", "pciBusID = '0000:02:00.1'"),
		"PF passed through": used +
			networkOf("b", "macvlan", "mode = 'passthru'", "master = 'radio' #! error uplink-conflict the pool du"),

		"vfio, no resource":    iommu + duPool("driver = 'vfio-pci' #! error sriov-pool example.com/du"),
		"vfio, no IOMMU":       duPool("driver = 'vfio-pci' #! warning sriov-iommu", "resource = 'example.com/du'"),
		"good shared resource": vfioPool() + second("driver = 'vfio-pci'", "resource = 'example.com/du'"),
		"shared resource":      vfioPool() + second("resource = 'example.com/du' #! error sriov-pool another driver"),
		"DHCP on vfio":         vfioPool() + onDU("a", "ipam.type = 'dhcp' #! error dhcp-unreachable"),
		"MTU on vfio":          vfioPool() + onDU("a", "mtu = 1400 #! warning key-ignored"),
		"good chain": duPool() +
			chain(first, "{ type = 'tuning', mtu = 1400 },", "{ type = 'vrf', vrfname = 'red' },", "{ type = 'sbr' },"),
		"good chain on vfio": vfioPool() +
			chain(first, "{ type = 'tuning', promisc = false, sysctl = { 'net.core.somaxconn' = '64' } },",
				"{ type = 'sbr', table = 100 },"),
		"chain on vfio": vfioPool() + chain(first,
			"{ type = 'tuning', mtu = 1400 }, #! error chain-mismatch vfio",
			"{ type = 'tuning', sysctl = { 'net.ipv4.conf.IFNAME.rp_filter' = '1' } }, #! error chain-mismatch vfio",
			"{ type = 'vrf', vrfname = 'red' }, #! error chain-mismatch vfio",
			"{ type = 'sbr' }, #! error chain-mismatch vfio",
			"{ type = 'bandwidth', ingressRate = 800, ingressBurst = 800 }, #! error chain-mismatch veth"),

		"deviceID":        duPool() + onDU("a", "deviceID = '0000:02:10.0' #! error key-conflict"),
		"other resource":  vfioPool() + onDU("a", annotation+"'intel.com/du' #! error key-conflict"),
		"no resource":     duPool() + onDU("a", annotation+"'intel.com/du' #! error key-conflict"),
		"not first":       duPool() + chain("{ type = 'loopback' },", first+" #! error chain-order front"),
		"after another":   duPool() + chain("{ type = 'macvlan' },", first+" #! error chain-order already"),
		"on another type": used + networkOf("b", "macvlan", `pool = 'du' #! warning key-unknown "type": "sriov"`),
		"pool's key":      duPool() + onDU("a", "vfs = 4 #! warning key-unknown [sriov.NAME]"),
		"neither on nor off": duPool() +
			onDU("a", "trust = 'yes' #! error value-unknown", `spoofchk = true #! error value-type "on" or "off"`),
		"logs": duPool() +
			onDU("a", "logLevel = 'debug' #! warning key-ignored", "logFile = '/tmp/x' #! warning key-ignored"),
		"MTU": radio + "mtu = 2000\n[sriov.du]\nuplink = 'radio'\nvfs = 1\n" + onDU("a", "mtu = 2000") +
			onDU("b", "mtu = 2001 #! error uplink-mtu"),

		"good segments": duPool() + onDU("a", "vlan = 5", subnet) + onDU("b", "vlan = 6", subnet) +
			onDU("c", "vlan = 5", "vlanProto = '802.1ad'", subnet) +
			networkOf("d", "macvlan", "master = 'radio'", subnet),
		"one segment": duPool() + onDU("a", "vlan = 5", subnet) +
			networkOf("b", "macvlan", "master = 'radio.5'", subnet+"#! error pool-overlap VLAN 5 of radio"),
	}
	for _, name := range []string{
		"du", "/du", "example.com/", "Example.com/du", "example..com/du", "example.com/a/b", "example.com/d u",
		"kubernetes.io/du", "vf.kubernetes.io/du", "requests.example.com/du", "example.com/" + strings.Repeat("d", 64),
		strings.Repeat("e", 245) + "/du",
	} {
		cases["resource "+name] = duPool("resource = '" + name + "' #! error sriov-pool the kubelet refuses")
	}
	for _, name := range []string{"intel.com/sriov_DU-1.a", "local/du", strings.Repeat("e", 244) + "/du"} {
		cases["good resource "+name] = duPool("resource = '" + name + "'")
	}
	for name, text := range cases {
		t.Run(name, func(t *testing.T) { expectMarked(t, "", text, nil) })
	}
}

func TestPodsOnPools(t *testing.T) {
	template := func(networks, limit string) string {
		text := "metadata: {name: p}\n"
		if networks != "" {
			text = "metadata:\n  name: p\n  annotations:\n    k8s.v1.cni.cncf.io/networks: " + networks + "\n"
		}
		text += "spec:\n  containers:\n  - name: c\n"
		if limit != "" {
			text += "    resources:\n      limits:\n        example.com/du: " + limit + "\n"
		}
		return text
	}
	bare := func(networks, limit string) string { return "apiVersion: v1\nkind: Pod\n" + template(networks, limit) }
	deployment := func(keys, networks, limit string) string {
		return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: p}\nspec:\n  " + keys + "\n  template:\n    " +
			strings.ReplaceAll(template(networks, limit), "\n", "\n    ")
	}
	const recreate = "strategy: {type: Recreate}"
	kernel, offered := duPool()+onDU("a"), vfioPool()+onDU("a")
	asking := `'[{"name": "a", "mac": "02:00:00:00:00:01", "ips": ["192.0.2.5/24"]}]'`
	for name, files := range map[string][2]string{
		"good kernel":  {kernel, bare("a,a", "")},
		"good offered": {offered, deployment(recreate, "a,a", "2")},
		"good shared resource": {
			offered + radio2 +
				"[sriov.ru]\nuplink = 'radio2'\nvfs = 1\ndriver = 'vfio-pci'\nresource = 'example.com/du'",
			deployment(recreate, "a", "3"),
		},
		"good init container": {
			offered,
			deployment(recreate, "a", "2") + "  initContainers: [{resources: {limits: {example.com/du: 2}}}]",
		},
		"no request":   {offered, deployment(recreate, "a #! warning device-missing example.com/du", "")},
		"few requests": {offered, deployment(recreate, "a,a #! warning device-missing asks for 1", "1")},
		"bare":         {offered, bare("a", "1 #! warning sriov-bare-pod")},
		"bare, no network": {
			vfioPool(), bare("", "3 #! warning sriov-bare-pod #! error device-taken example.com/du has 2"),
		},
		"too many":           {kernel, bare("a,a,a #! error device-taken the pool du has 2", "")},
		"too many replicas":  {kernel, deployment("replicas: 3", "a #! warning device-taken 2 of the 3", "")},
		"good on many nodes": {kubeadm + kernel, deployment("replicas: 3", "a", "")},
		"none to spare":      {kernel, deployment("replicas: 2", "a #! warning device-taken Recreate", "")},
		"good spare":         {kernel, deployment("replicas: 1", "a", "")},
		"fixed MAC": {
			kernel + "mac = '02:00:00:00:00:01'",
			deployment("replicas: 2\n  "+recreate, "a #! warning request-repeated 02:00:00:00:00:01", ""),
		},
		"good requests": {kernel + "capabilities = { mac = true, ips = true }\nipam.type = 'static'", bare(asking, "")},
		"no capabilities": {
			kernel + "ipam.type = 'static'",
			bare(asking+" #! warning capability-missing mac #! warning capability-missing ips", ""),
		},
		"route on vfio": {
			offered,
			deployment(recreate, `'[{"name": "a", "default-route": ["192.0.2.1"]}]' #! error request-unfit vfio`, "1"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			expectMarked(t, "", "manifests = ['pod.yaml']\n"+files[0], map[string]string{"pod.yaml": files[1]})
		})
	}
}

func TestBondRules(t *testing.T) {
	const portA, portB = "[uplinks.a]\nmatch.names = ['eth1']\n", "[uplinks.b]\nmatch.names = ['eth2']\n"
	onLAN := networkOf("lan", "macvlan", "master = 'lan'")
	lan := func(keys ...string) string { return onLAN + table("[uplinks.lan]", keys...) }
	const both = "bond.ports = ['a', 'b']"
	bond := func(keys ...string) string { return portA + portB + lan(append(keys, both)...) }
	other := func(ports string) string {
		return networkOf("wan", "macvlan", "master = 'wan'") + "[uplinks.c]\nmatch.names = ['eth3']\n" +
			"[uplinks.wan]\nbond.ports = " + ports
	}
	for name, text := range map[string]string{
		"good": bond("bond.miimon = 1") + networkOf("b", "host-device", "device = 'lan.7'") +
			"[bridges.br0]\nuplink = 'lan'\nvlan = 8\n" + networkOf("c", "bridge", "bridge = 'br0'"),
		"good LACP": bond("bond.mode = '802.3ad'", "bond.lacp_rate = 'fast'", "bond.xmit_hash_policy = 'layer3+4'"),
		"good MTUs": portA + "mtu = 9000\nif_in_use = 'take'\n" + portB + lan("mtu = 9000", both),

		"no ports":      lan("bond = {} #! error uplink-bond no ports"),
		"empty ports":   lan("bond.ports = [] #! error uplink-bond no ports"),
		"ports as text": lan("bond.ports = 'a' #! error spec-value-type"),
		"not a table":   lan("bond = true #! error spec-value-type"),
		"one port":      portA + lan("bond.ports = ['a'] #! warning uplink-bond one port"),
		"repeated port": portA + lan("bond.ports = ['a', 'a'] #! error uplink-bond already"),
		"unknown port":  portA + lan("bond.ports = ['a', 'eth2'] #! error uplink-unknown with a match"),
		"own port":      portA + lan("bond.ports = ['a', 'lan'] #! error uplink-bond is a bond"),
		"nested":        bond() + other("['c', 'lan'] #! error uplink-bond is a bond"),
		"two bonds":     bond() + other("['c', 'a'] #! error uplink-conflict the bond lan"),
		"shared port":   portA + "if_in_use = 'share' #! error uplink-bond cut off\n" + portB + lan(both),
		"match":         bond("match.names = ['eth3'] #! error uplink-bond move it to the ports"),
		"if_in_use":     bond("if_in_use = 'take' #! error uplink-bond move it to the ports"),

		"a port's name": portA + portB + networkOf("b", "macvlan", "master = 'eth2'") +
			table("[uplinks.eth2] #! warning uplink-name uplinks.b.match", both),
		"a protected name": portA + portB + onLAN + "[protected]\nnames = ['la*']\n" +
			table("[uplinks.lan] #! warning uplink-name [protected]", both),
		"a name that a wildcard fits": portA + "[uplinks.b]\nmatch.names = ['l*']\n" + lan(both),

		"port as master":   bond() + networkOf("b", "macvlan", "master = 'a.5' #! error uplink-conflict on the bond"),
		"port by its name": bond() + networkOf("b", "macvlan", "master = 'eth1' #! error uplink-conflict on the bond"),
		"port moved":       bond() + networkOf("b", "host-device", "device = 'b' #! error uplink-conflict another"),
		"port bridged": bond() + networkOf("b", "bridge", "bridge = 'br0'", "vlan = 5") +
			"[bridges.br0]\nuplink = 'a' #! error uplink-conflict the bridge br0",
		"pool on a port": bond() + onDU("b") + "[sriov.du]\nvfs = 1\nuplink = 'a' #! error uplink-conflict a port",
		"pool on a bond": bond() + onDU("b") + "[sriov.du]\nvfs = 1\nuplink = 'lan' #! error uplink-conflict no VFs",
		"bond moved": portA + portB + table("[uplinks.lan]", both) +
			networkOf("b", "host-device", "device = 'lan' #! error uplink-conflict does not move a bond"),
		"unused bond": portA + portB + table("[uplinks.lan] #! warning uplink-unused", both),

		"port's MTU":      portA + "mtu = 1500 #! error uplink-mtu 9000\n" + portB + lan("mtu = 9000", both),
		"only port's MTU": portA + "mtu = 9000 #! error uplink-mtu [uplinks.lan]\n" + portB + lan(both),
		"no monitoring":   bond("bond.miimon = 0 #! error uplink-bond"),
		"slow monitoring": bond("bond.miimon = 60000 #! warning uplink-bond 60 seconds"),
		"LACP's key":      bond("bond.lacp_rate = 'fast' #! warning key-ignored"),
		"LACP's other key": bond("bond.mode = 'active-backup'",
			"bond.xmit_hash_policy = 'layer2' #! warning key-ignored"),
	} {
		t.Run(name, func(t *testing.T) { expectMarked(t, "", text, nil) })
	}
}
