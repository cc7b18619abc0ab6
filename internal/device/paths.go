// Package device is the contract between the build and the device: where the
// layer's files are, and what its description says. netlayer-node links it, so
// it stays small.
package device

import "path"

// Files that the layer ships.
const (
	BinDir     = "/usr/libexec/netlayer/cni"
	NodeBinary = "/usr/bin/netlayer-node"
	// DevicePluginBinary is there only if a pool has a resource.
	DevicePluginBinary = "/usr/libexec/netlayer/" + DevicePluginName
	DevicePluginName   = "netlayer-device-plugin"
	// ShimName is the CNI type of the shim: a link in BinDir to NodeBinary.
	ShimName = "netlayer"
	// IPAMDir is searched before BinDir. It holds links to NodeBinary, which runs in front of those plugins.
	IPAMDir = "/usr/libexec/netlayer/ipam"

	LibDir  = "/usr/lib/netlayer"
	ConfDir = LibDir + "/net.d"
	// ConfName is the one CNI config in ConfDir. It sorts before any other network's.
	ConfName = "00-00-netlayer.conflist"
	// NetworkName is the name inside that config.
	NetworkName = "netlayer"
	// ClusterDir holds the CRD and the RBAC objects, one JSON file each.
	ClusterDir = LibDir + "/cluster"
	// DescriptionPath holds a Description.
	DescriptionPath = LibDir + "/layer.json"
	// ObjectsPath holds an ObjectList of the Namespaces and NADs.
	ObjectsPath = LibDir + "/networks.json"
	// TemplatePath holds a site.Template, if the description is PerSite.
	TemplatePath = LibDir + "/template.json"
	// TablePath holds a site.Table, unless the spec has none or leaves it out.
	TablePath = LibDir + "/sites.json"
	// FilesPath lists every file and link of the layer, one path a line.
	FilesPath  = LibDir + "/files"
	LicenseDir = "/usr/share/licenses/netlayer"
)

// What an owner may give a device. netlayer only reads them.
const (
	SiteFilePath   = "/etc/netlayer/site.toml"
	SiteCredential = "netlayer.site"
)

// State that lasts for one boot.
const (
	RunDir = "/run/netlayer"
	// SyncedPath exists once the cluster holds this image's NADs. Until then the
	// shim makes a pod that asks for a network wait.
	SyncedPath = RunDir + "/synced"
	// SyncWaitingPath holds the reason why sync is not done, while it is not.
	SyncWaitingPath = RunDir + "/sync-waiting"
	// SiteStatePath holds the device's site, and what it gets.
	SiteStatePath = RunDir + "/site.json"
	// PoolsPath holds a list of PoolState. It is replaced by a rename.
	PoolsPath = RunDir + "/pools.json"
)

// BinaryPath is where the layer has a binary of one of its components.
func BinaryPath(name string) string {
	for _, own := range []string{NodeBinary, DevicePluginBinary} {
		if name == path.Base(own) {
			return own
		}
	}
	return path.Join(BinDir, name)
}

// The labels of an image that holds a layer.
const (
	// NameLabel has the layer's name.
	NameLabel = "io.github.netlayer.name"
	// VersionLabel is the one that bootc reads first. Its composefs backend reads the annotation of that name.
	VersionLabel = "org.opencontainers.image.version"
)

// Architectures are those that a device may have, as Go names them.
func Architectures() []string { return []string{"amd64", "arm64"} }
