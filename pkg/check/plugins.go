package check

import (
	"math"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

// pluginType is a plugin of the catalogue whose keys are known too.
type pluginType struct {
	cniconf.Kind
	// keys are those beside type, which for IPAM is inside ipam.
	keys keys
	// check applies the rules that involve several keys.
	check func(*checker, *network, plugin)
}

const (
	ovnOverlay             = cniconf.OVNOverlay
	resourceNameAnnotation = device.ResourceNameAnnotation
)

var (
	aVLAN = between(0, maxVLANID)
	aDNS  = objectOf(keys{
		"nameservers": someStrings, "domain": aString, "search": someStrings, "options": someStrings,
	})
	anOnOff  = oneOfOr("off", "on", "off")
	aSysctls = &shape{kind: source.Map, item: aString, check: checkSysctls}

	someRoutes = listOf(objectOf(keys{
		"dst":      aCIDR,
		"gw":       anIP,
		"mtu":      anInteger,
		"advmss":   anInteger,
		"priority": anInteger,
		"table":    anInteger,
		"scope":    anInteger,
	}))
	hostLocalRangeKeys   = keys{"subnet": aCIDR, "rangeStart": anIP, "rangeEnd": anIP, "gateway": anIP}
	whereaboutsRangeKeys = keys{
		"range":       stringThat(checkWhereaboutsRangeText).withForm(site.Form{Type: site.Range}),
		"range_start": anIP,
		"range_end":   anIP,
		"exclude":     listOf(anIPOrCIDR),
	}
	someAddresses = listOf(objectOf(keys{"address": aCIDR, "gateway": anIP}))

	// commonKeys are read from every plugin's config by libcni and Multus.
	commonKeys = keys{
		"cniVersion": aString, "name": aString, "type": aString,
		"capabilities": {kind: source.Map, item: aBool, check: checkCapabilityNames},
		"ipam":         anyObject, "dns": aDNS, "args": anyObject, "runtimeConfig": anyObject,
	}
)

func trunkOf(id *shape) *shape {
	return listOf(&shape{kind: source.Map, keys: keys{"id": id, "minID": id, "maxID": id}})
}

// pluginTypes has the keys of each plugin, the reference plugins' at the version that netlayer bakes.
var pluginTypes = withKinds(map[string]*pluginType{
	"bridge": {check: checkBridge, keys: commonKeys.with(keys{
		"bridge":                    aNewLink,
		"mtu":                       anMTU,
		"vlan":                      aVLAN,
		"vlanTrunk":                 trunkOf(between(1, maxVLANID)),
		"preserveDefaultVlan":       aBool,
		"isGateway":                 aBool,
		"isDefaultGateway":          aBool,
		"forceAddress":              aBool,
		"ipMasq":                    aBool,
		"ipMasqBackend":             aString,
		"hairpinMode":               aBool,
		"promiscMode":               aBool,
		"macspoofchk":               aBool,
		"enabledad":                 aBool,
		"disableContainerInterface": aBool,
		"portIsolation":             aBool,
	})},
	"dummy": {keys: commonKeys},
	"host-device": {check: checkHostDevice, keys: commonKeys.with(keys{
		"device":              anOldLink,
		"hwaddr":              aString,
		"kernelpath":          aString,
		"pciBusID":            aString,
		"useInterfaceNetwork": aBool,
	})},
	"ipvlan": {check: checkIPVLAN, keys: commonKeys.with(keys{
		"master": anOldLink, "mode": oneOf("l2", "l3", "l3s"), "mtu": anMTU, "linkInContainer": aBool,
	})},
	"loopback": {keys: commonKeys},
	"macvlan": {keys: commonKeys.with(keys{
		"master": anOldLink, "mode": oneOf("bridge", "private", "vepa", "passthru"), "mtu": anMTU, "mac": aMAC,
		"linkInContainer": aBool, "bcqueuelen": aUint32,
	})},
	"ptp": {check: checkPTP, keys: commonKeys.with(keys{"ipMasq": aBool, "ipMasqBackend": aString, "mtu": anMTU})},
	"tap": {keys: commonKeys.with(keys{
		"bridge":         anOldLink,
		"mtu":            anMTU,
		"mac":            aMAC,
		"multiQueue":     aBool,
		"owner":          aUint32,
		"group":          aUint32,
		"selinuxContext": aString,
	})},
	"vlan": {
		check: checkVLANPlugin,
		keys:  commonKeys.with(keys{"master": anOldLink, "vlanId": aVLAN, "mtu": anMTU, "linkInContainer": aBool}),
	},

	"bandwidth": {check: checkBandwidth, keys: commonKeys.with(keys{
		"ingressRate":  aCount,
		"ingressBurst": between(0, 8*math.MaxUint32-1),
		"egressRate":   aCount,
		"egressBurst":  between(0, 8*math.MaxUint32-1),
	})},
	"firewall": {keys: commonKeys.with(keys{
		"backend":                oneOfOr("a request to choose for itself", "iptables", "firewalld"),
		"iptablesAdminChainName": aString,
		"firewalldZone":          aString,
		"ingressPolicy":          oneOf("open", "same-bridge", "isolated"),
	})},
	"portmap": {check: checkPortmap, keys: commonKeys.with(keys{
		"backend": oneOf("iptables", "nftables"), "snat": aBool, "masqAll": aBool, "markMasqBit": between(0, 31),
		"externalSetMarkChain": aString, "conditionsV4": someStrings, "conditionsV6": someStrings,
	})},
	"sbr": {
		check: checkSBR,
		keys:  commonKeys.with(keys{"table": anInteger, "gateways": someStrings, "addSourceHints": aBool}),
	},
	"tuning": {check: checkTuning, keys: commonKeys.with(keys{
		"sysctl":   aSysctls,
		"mac":      aMAC,
		"mtu":      anMTU,
		"txQLen":   aUint32,
		"promisc":  aBool,
		"allmulti": aBool,
		"dataDir":  aString,
	})},
	"vrf": {check: checkVRF, keys: commonKeys.with(keys{"vrfname": aNewLink, "table": aUint32})},

	"dhcp": {keys: keys{
		"type": aString, "daemonSocketPath": aString, "priority": anInteger,
		"request": listOf(objectOf(keys{"option": stringThat(checkDHCPOption), "skipDefault": aBool})),
		"provide": listOf(objectOf(keys{"option": stringThat(checkDHCPOption), "value": aString, "fromArg": aString})),
	}},
	"host-local": {keys: hostLocalRangeKeys.with(keys{
		"type":       aString,
		"ranges":     listOf(listOf(objectOf(hostLocalRangeKeys))),
		"routes":     someRoutes,
		"dataDir":    aString,
		"resolvConf": aString,
	})},
	"static": {keys: keys{"type": aString, "addresses": someAddresses, "routes": someRoutes, "dns": aDNS}},

	cniconf.Whereabouts: {keys: whereaboutsRangeKeys.with(keys{
		"type":                       aString,
		"ipRanges":                   listOf(objectOf(whereaboutsRangeKeys)),
		"addresses":                  someAddresses,
		"gateway":                    anIP,
		"routes":                     someRoutes,
		"dns":                        aDNS,
		"network_name":               aString,
		"node_slice_size":            aString,
		"enable_overlapping_ranges":  aBool,
		"configuration_path":         aString,
		"datastore":                  aString,
		"kubernetes":                 anyObject,
		"log_file":                   aString,
		"log_level":                  aString,
		"leader_lease_duration":      anInteger,
		"leader_renew_deadline":      anInteger,
		"leader_retry_period":        anInteger,
		"reconciler_cron_expression": aString,
		"sleep_for_race":             anInteger,
		"etcd_host":                  aString,
		"etcd_username":              aString,
		"etcd_password":              aString,
		"etcd_key_file":              aString,
		"etcd_cert_file":             aString,
		"etcd_ca_cert_file":          aString,
	})},
	"sriov": {check: checkSRIOV, keys: commonKeys.with(keys{
		"pool":        aString,
		"deviceID":    aString,
		"mac":         aMAC,
		"mtu":         anInteger,
		"vlan":        aVLAN,
		"vlanQoS":     between(0, 7),
		"vlanProto":   aString,
		"min_tx_rate": aCount,
		"max_tx_rate": aCount,
		"spoofchk":    anOnOff,
		"trust":       anOnOff,
		"link_state":  oneOf("auto", "enable", "disable"),
		"logLevel":    aString,
		"logFile":     aString,
	})},
	"bond": {check: checkBond, keys: commonKeys.with(keys{
		"mode": oneOf("balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb",
			"balance-alb"),
		"links":            listOf(objectOf(keys{"name": anOldLink})),
		"linksInContainer": aBool,
		"miimon":           aString,
		"failOverMac":      between(0, 2),
		"mtu":              anMTU,
		// Only some releases have these.
		"ifname":          nil,
		"allSlavesActive": nil,
		"tlbDynamicLb":    nil,
		"xmitHashPolicy":  nil,
	})},
	"ovs": {check: checkOVS, keys: commonKeys.with(keys{
		"bridge":                    aString,
		"vlan":                      between(0, 4095),
		"trunk":                     trunkOf(between(0, 4095)),
		"mtu":                       anMTU,
		"deviceID":                  aString,
		"ofport_request":            between(0, 65279),
		"interface_type":            aString,
		"configuration_path":        aString,
		"socket_file":               aString,
		"link_state_check_retries":  anInteger,
		"link_state_check_interval": anInteger,
	})},
	ovnOverlay: {keys: commonKeys.with(keys{
		"topology":              aString,
		"netAttachDefName":      aString,
		"role":                  aString,
		"mtu":                   anInteger,
		"vlanID":                anInteger,
		"physicalNetworkName":   aString,
		"subnets":               aString,
		"excludeSubnets":        aString,
		"reservedSubnets":       aString,
		"infrastructureSubnets": aString,
		"joinSubnet":            aString,
		"transitSubnet":         aString,
		"defaultGatewayIPs":     aString,
		"allowPersistentIPs":    aBool,
		"transport":             aString,
		"outboundSNAT":          aString,
		"evpn":                  anyObject,
		"deviceID":              aString,
		"uplink":                aString,
		"logFile":               aString,
		"logLevel":              aString,
		"logfile-maxsize":       anInteger,
		"logfile-maxbackups":    anInteger,
		"logfile-maxage":        anInteger,
	})},
})

func withKinds(types map[string]*pluginType) map[string]*pluginType {
	for name, known := range types {
		known.Kind = cniconf.Lookup(name)
	}
	return types
}

// rewritesIPAM names the plugins that complete or replace ipam before they pass it on.
var rewritesIPAM = []string{"antrea", "calico", "cilium-cni", "flannel", "multus", "weave-net"}
