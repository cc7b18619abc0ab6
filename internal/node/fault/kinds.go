package fault

// Every kind of fault is declared here, and nowhere else. make generate writes docs/faults.md from these.

// The image.
var (
	LayerBroken = declare(declaration{
		name: "layer-broken", severity: severityError, failsHealth: true,
		meaning: "a binary or the CNI config is missing or broken",
	})
	ModuleMissing = declare(declaration{
		name: "module-missing", severity: severityError, failsHealth: true,
		meaning: "the kernel lacks a module that a network needs",
	})
	PlatformMissing = declareConditional(declaration{
		name: "platform-missing", severity: severityError,
		meaning:       "systemd has no unit of the spec's platform",
		failsHealthIf: "the platform has no installer (k3s and RKE2 do), or the device has been a node",
	})
)

// The kernel. None fails health: the cause is the machine or the route by which the image came, which a rollback keeps.
var (
	KernelArgsMissing = declare(declaration{
		name: "kernel-args-missing", severity: severityWarning,
		meaning: "the kernel runs without the image's [arguments](kernel-arguments.md)",
	})
	IOMMUMissing = declare(declaration{
		name: "iommu-missing", severity: severityWarning,
		meaning: "the kernel found no IOMMU",
	})
	HugepagesShort = declare(declaration{
		name: "hugepages-short", severity: severityWarning,
		meaning: "fewer huge pages are reserved than `[host]` asks",
	})
)

// The site. Only health can tell whether an update is to blame, and then adds SiteLost.
var (
	SiteLost = declare(declaration{
		name: "site-lost", severity: severityError, failsHealth: true,
		meaning: "`health` finds that an update has [lost](rollback.md#sites) the row, the values or a network",
	})
	SiteUnsettled = declare(declaration{
		name: "site-unsettled", severity: severityError, transient: true, failsHealth: true,
		meaning: "`netlayer-site.service` has not run",
	})
	SiteFileBad = declare(declaration{
		name: "site-file-bad", severity: severityError,
		meaning: "the site file cannot be read, or one of its values does not fit",
	})
	SiteUnknown = declare(declaration{
		name: "site-unknown", severity: severityError,
		meaning: "the site file names a site that the table lacks",
	})
	SeveralRows = declare(declaration{
		name: "several-rows", severity: severityError,
		meaning: "rows of several sites match the device",
	})
	NoRow = declare(declaration{
		name: "no-row", severity: severityWarning,
		meaning: "no row of the table matches the device",
	})
	NetworkWaiting = declare(declaration{
		name: "network-waiting", severity: severityError,
		meaning: "a network lacks a value, so its pods wait",
	})
	SiteFileUnknownName = declare(declaration{
		name: "site-file-unknown-name", severity: severityWarning,
		meaning: "the site file has a name that this image does not know",
	})
	SiteFileChanged = declare(declaration{
		name: "site-file-changed", severity: severityWarning,
		meaning: "the site file has changed since the boot or the last `apply`",
	})
	SiteFileRolledBack = declare(declaration{
		name: "site-file-rolled-back", severity: severityWarning,
		meaning: "a rollback has undone a change to the site file",
	})
	SiteDisagrees = declareConditional(declaration{
		name: "site-disagrees", severity: severityWarning, errorIf: "its NADs differ from this node's",
		meaning: "a server has another site, or other values",
	})
)

// The runtime and the node's services.
var (
	RuntimeDown = declare(declaration{
		name: "runtime-down", severity: severityError, transient: true, failsHealth: true,
		meaning: "CRI-O or containerd is not running",
	})
	RuntimeBypasses = declare(declaration{
		name: "runtime-bypasses", severity: severityError, transient: true, failsHealth: true,
		meaning: "the runtime started without netlayer's drop-in, " +
			"or [does not load its CNI config](platforms.md#what-defeats-the-hook)",
	})
	RebootNeeded = declare(declaration{
		name: "reboot-needed", severity: severityError, failsHealth: true,
		meaning: "a [soft reboot](device.md#soft-reboot) has kept an uplink or bridge that this image changes or drops",
	})
	DHCPSocketMissing = declare(declaration{
		name: "dhcp-socket-missing", severity: severityError, transient: true, failsHealth: true,
		meaning: "a network uses DHCP, and the daemon's socket is missing",
	})
	ResourceNotOffered = declareConditional(declaration{
		name: "resource-not-offered", severity: severityError, transient: true,
		meaning:       "the kubelet has not taken a pool's `resource`",
		failsHealthIf: "the device plugin is not running",
	})
	PrimaryMissing = declareConditional(declaration{
		name: "primary-missing", severity: severityError, transient: true,
		meaning:       "the cluster's own network has no usable config",
		failsHealthIf: "a config exists, except on MicroShift, which checks that itself",
	})
	RunFull = declareConditional(declaration{
		name: "run-full", severity: severityWarning, errorIf: "pods cannot start",
		meaning: "`/run` has under a tenth of its bytes or inodes left",
	})
	UnitFailed = declare(declaration{
		name: "unit-failed", severity: severityWarning,
		meaning: "a netlayer unit has failed",
	})
	HealthCheckOff = declare(declaration{
		name: "health-check-off", severity: severityWarning,
		meaning: "greenboot skips netlayer's check, as under [Flight Control](flight-control.md#rollbacks)",
	})
	Leftover = declare(declaration{
		name: "leftover", severity: severityWarning,
		meaning: "something of [an earlier Multus](migrating.md#removing-the-leftovers) remains, " +
			"or the platform deploys its own",
	})
	WhereaboutsSplit = declare(declaration{
		name: "whereabouts-split", severity: severityWarning,
		meaning: "[another install](migrating.md#taking-over-whereabouts) may give an address out twice",
	})
)

// The cluster.
var (
	APIUnreachable = declareConditional(declaration{
		name: "api-unreachable", severity: severityError, transient: true,
		meaning:       "the node cannot use the API server",
		failsHealthIf: "this is a server with its own API and datastore, unless all its cables are out",
	})
	NotSynced = declareConditional(declaration{
		name: "not-synced", severity: severityError, transient: true,
		meaning:       "pods that ask for a network wait for `sync`",
		failsHealthIf: "this is a server, or `sync` never ran",
	})
	SyncUnfinished = declare(declaration{
		name: "sync-unfinished", severity: severityWarning,
		meaning: "`sync` let pods start, and is still retrying",
	})
	NodeNotReady = declareConditional(declaration{
		name: "node-not-ready", severity: severityError, transient: true,
		meaning:       "the kubelet has not reported Ready in this boot",
		failsHealthIf: "the kubelet blames the network, though the primary one is there",
	})
	NADsForbidden = declare(declaration{
		name: "nads-forbidden", severity: severityError,
		meaning: "the node may not read NADs",
	})
	NADMissing = declare(declaration{
		name: "nad-missing", severity: severityError,
		meaning: "the cluster lacks one of the image's NADs",
	})
	Drift = declare(declaration{
		name: "drift", severity: severityWarning,
		meaning: "the cluster's NAD differs from the image's",
	})
	Dropped = declare(declaration{
		name: "dropped", severity: severityWarning,
		meaning: "an earlier image's NAD is still in the cluster",
	})
	NADInManifests = declareConditional(declaration{
		name: "nad-in-manifests", severity: severityWarning, errorIf: "it deletes",
		meaning: "[a manifest](migrating.md#nads-in-the-platforms-manifests) " +
			"overwrites or deletes an image's NAD, or deletes the CRD",
	})
)

// Pods.
var (
	PodsBypassed = declare(declaration{
		name: "pods-bypassed", severity: severityError, transient: true, failsHealth: true,
		meaning: "a pod of this boot bypassed the shim",
	})
	NoPodStarted = declare(declaration{
		name: "no-pod-started", severity: severityWarning,
		meaning: "no pod went through the shim while `health` waited",
	})
	PodWithoutAPI = declare(declaration{
		name: "pod-without-api", severity: severityWarning,
		meaning: "`ignore_k8s_api` let a pod start without the API",
	})
	PodLacksNetwork = declare(declaration{
		name: "pod-lacks-network", severity: severityError,
		meaning: "`ignore_k8s_api` let a pod start without a network",
	})
	LeaseLost = declare(declaration{
		name: "lease-lost", severity: severityError,
		meaning: "a pod's DHCP lease is not being renewed",
	})
	DetachFailing = declare(declaration{
		name: "detach-failing", severity: severityWarning,
		meaning: "a plugin fails when a pod is deleted",
	})
)

// Networks.
var (
	ProbeFailed = declareConditional(declaration{
		name: "probe-failed", severity: severityError,
		meaning:       "`health` finds that a required network does not work",
		failsHealthIf: "the previous deployment passed, among [other conditions](rollback.md#required-networks)",
	})
	PluginMissing = declare(declaration{
		name: "plugin-missing", severity: severityError,
		meaning: "a plugin is neither baked nor on the node",
	})
	InterfaceMissing = declare(declaration{
		name: "interface-missing", severity: severityError,
		meaning: "the node lacks the network's interface",
	})
	InterfaceDown = declare(declaration{
		name: "interface-down", severity: severityError,
		meaning: "the network's interface is switched off",
	})
	InterfaceUnplugged = declare(declaration{
		name: "interface-unplugged", severity: severityError,
		meaning: "the network's interface has no carrier",
	})
)

// Pools.
var (
	PoolIncomplete = declareConditional(declaration{
		name: "pool-incomplete", severity: severityWarning, errorIf: "none is",
		meaning: "not all VFs of a [pool](sriov.md) are ready",
	})
	PoolEmpty = declare(declaration{
		name: "pool-empty", severity: severityWarning,
		meaning: "pods have all VFs",
	})
	PoolKept = declareConditional(declaration{
		name: "pool-kept", severity: severityWarning, errorIf: "the pool has a resource, so it takes a reboot",
		meaning: "VFs of earlier values are still in use",
	})
)

// whereabouts. None fails health, as its pools are the cluster's and outlive a rollback.
var (
	WhereaboutsNotGranted = declare(declaration{
		name: "whereabouts-not-granted", severity: severityError,
		meaning: "no server has set whereabouts up",
	})
	RangeFull = declare(declaration{
		name: "range-full", severity: severityWarning,
		meaning: "a whereabouts range has no address left",
	})
	RangeNearlyFull = declare(declaration{
		name: "range-nearly-full", severity: severityWarning,
		meaning: "it has a tenth or less left",
	})
	AddressesHeld = declare(declaration{
		name: "addresses-held", severity: severityWarning,
		meaning: "pods on an unreachable node hold addresses",
	})
	SweepFailing = declare(declaration{
		name: "sweep-failing", severity: severityWarning,
		meaning: "three sweeps in a row have failed",
	})
)

// Uplinks.
var (
	UplinkNoMatch = declare(declaration{
		name: "uplink-no-match", severity: severityError,
		meaning: "no interface matches, or only a protected one",
	})
	UplinkAmbiguous = declareConditional(declaration{
		name: "uplink-ambiguous", severity: severityWarning, errorIf: "the uplink holds no interface yet",
		meaning: "several interfaces match, two uplinks match one, or another has the uplink's name",
	})
	UplinkInUse = declare(declaration{
		name: "uplink-in-use", severity: severityError,
		meaning: "the node uses the interface, or may come to",
	})
	UplinkIncomplete = declare(declaration{
		name: "uplink-incomplete", severity: severityError,
		meaning: "a VLAN, bridge, MTU or zone is not in place",
	})
	UplinkNoCarrier = declare(declaration{
		name: "uplink-no-carrier", severity: severityError,
		meaning: "the uplink's cable is out",
	})
	BondPortDown = declareConditional(declaration{
		name: "bond-port-down", severity: severityWarning, errorIf: "no port works",
		meaning: "a bond's port is missing, in use or unplugged",
	})
	BondNotAggregated = declare(declaration{
		name: "bond-not-aggregated", severity: severityWarning,
		meaning: "the switch does not answer LACP, or splits the ports",
	})
	LinkKept = declareConditional(declaration{
		name: "link-kept", severity: severityWarning, errorIf: "the node itself uses it, so it takes a reboot",
		meaning: "a link or address of [earlier values](uplinks.md#when-the-values-change) is still in use",
	})
	UplinkUnknown = declare(declaration{
		name: "uplink-unknown", severity: severityWarning,
		meaning: "the interfaces could not be read",
	})
)

// Bridge mappings.
var (
	OVSUnreachable = declare(declaration{
		name: "ovs-unreachable", severity: severityError, transient: true,
		meaning: "Open vSwitch's database does not answer",
	})
	MappingMissing = declare(declaration{
		name: "mapping-missing", severity: severityError, transient: true,
		meaning: "a bridge mapping is not applied yet, or was overwritten",
	})
	MappingConflict = declare(declaration{
		name: "mapping-conflict", severity: severityError,
		meaning: "the name maps to another bridge, or a malformed entry precedes ours",
	})
	MappingBridgeMissing = declare(declaration{
		name: "mapping-bridge-missing", severity: severityError, transient: true,
		meaning: "the mapped bridge does not exist; pods start anyway",
	})
)

// Incomplete is about the report itself.
var Incomplete = declare(declaration{
	name: "incomplete", severity: severityWarning,
	meaning: "something could not be read or recorded",
})
