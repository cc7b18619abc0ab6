// Package spec reads netlayer.toml and its lock file, keeping positions.
package spec

import "github.com/netlayer/netlayer/pkg/source"

// DefaultFile is the spec's usual name.
const DefaultFile = "netlayer.toml"

// Path is a file or directory that a spec names. Load makes it relative to the
// working directory, so it can be opened as it is.
type Path string

// Spec is a netlayer.toml with its defaults filled in. The json tags are the
// TOML keys, and the doc tags feed the schema and the manual.
type Spec struct {
	Extends   Path     `json:"extends"   doc:"Another spec that this one starts from."`
	Name      string   `json:"name"      doc:"Names the layer and its RPM: lower-case letters, digits and hyphens."`
	Version   string   `json:"version"   doc:"The layer's version, as MAJOR.MINOR.PATCH."`
	Base      string   `json:"base"      doc:"The bootc or ostree image to build on: a registry reference or any containers-transports(5) name. The blueprint and its RPM need none."`
	Platform  string   `json:"platform"  doc:"The Kubernetes distribution in the base. The default is microshift."`
	Runtime   string   `json:"runtime"   doc:"The container runtime. The default is crio for microshift and containerd for the others."`
	Manifests []Path   `json:"manifests" doc:"Files, directories and kustomizations that hold NADs."`
	Plugins   []string `json:"plugins"   doc:"Plugins to bake beyond the defaults and those that a network names."`
	Blueprint Path     `json:"blueprint" doc:"An osbuild blueprint of yours to merge into."`
	Bundle    Path     `json:"bundle"    doc:"An archive from netlayer bundle, with which a build needs no Go and no network."`
	Lock      Path     `json:"lock"      doc:"A lock to share with other specs, such as fleet.lock. By default NAME.toml has NAME.lock to itself."`

	Sites     Sites             `json:"sites"     doc:"The table with which one image serves many sites."`
	Values    map[string]Value  `json:"values"    doc:"The default of each value, which networks, uplinks, bridges and pools use as ${name}."`
	Multus    Multus            `json:"multus"    doc:"How Multus behaves on the device."`
	Health    Health            `json:"health"    doc:"What the boot's health check demands."`
	Kustomize Kustomize         `json:"kustomize" doc:"What a kustomization among the manifests may do."`
	Check     Check             `json:"check"     doc:"How netlayer check treats the directory that holds the spec."`
	Networks  []Network         `json:"network"   doc:"A network. Beside the keys below, it takes the plugin's own keys as upstream spells them; a chain is written as [[network.plugins]]."`
	OVN       OVN               `json:"ovn"       doc:"The node's side of OVN-Kubernetes localnet networks."`
	Uplinks   map[string]Uplink `json:"uplinks"   doc:"A name for a physical interface, which networks use as their master or device. NAME.VLAN is a VLAN on it."`
	Bridges   map[string]Bridge `json:"bridges"   doc:"Joins a Linux bridge, by its name, to an uplink."`
	SRIOV     map[string]Pool   `json:"sriov"     doc:"A pool of SR-IOV virtual functions (VFs), which a network of the type sriov names as its pool."`
	Host      Host              `json:"host"      doc:"Kernel arguments, which come and go with the image."`
	Protected Interfaces        `json:"protected" doc:"Interfaces that never become an uplink and that no pod may take, such as the one by which the device is managed."`
	Assets    map[string]Asset  `json:"assets"    doc:"Where a plugin comes from, by its name."`

	// File is the path that the spec was read from.
	File string `json:"-"`
	// Tree locates any key, as in Tree.At("multus", "ignore_k8s_api").
	Tree *source.Node `json:"-"`
}

// Multus is the [multus] table.
type Multus struct {
	IgnoreK8sAPI    bool `json:"ignore_k8s_api"   doc:"Start pods even when the Kubernetes API is unavailable."`
	RemoveLeftovers bool `json:"remove_leftovers" doc:"Have sync delete an earlier Multus's DaemonSets from the cluster, and its config from each node."`

	NamespaceIsolation bool `json:"namespace_isolation" doc:"Refuse a pod that asks for a network of another namespace, unless that is a global one."`
	// The lists are nil if the spec has none: see the methods of Spec. As pointers, they keep Multus comparable.
	GlobalNamespaces  *[]string `json:"global_namespaces"   doc:"The namespaces whose networks any pod may use under namespace_isolation. The default is [\"default\"]."`
	KeepClusterRoutes bool      `json:"keep_cluster_routes" doc:"Keep the cluster's ranges on eth0 when another network takes a pod's default route."`
	ClusterRanges     *[]string `json:"cluster_ranges"      doc:"The cluster's pod and service ranges, as CIDRs. The default is the platform's."`
}

// Health is the [health] table.
type Health struct {
	Required []string `json:"required" doc:"Networks from the manifests, as NAME or NAMESPACE/NAME, that count as required."`
}

// Kustomize is the [kustomize] table.
type Kustomize struct {
	AllowRemote bool `json:"allow_remote" doc:"Let kustomizations fetch remote bases and files."`
}

// Check is the [check] table.
type Check struct {
	Exclude []string `json:"exclude" doc:"Patterns as for --exclude, relative to the spec. What a spec bakes is checked all the same."`
}

// Network is one [[network]].
type Network struct {
	Name        string            `json:"name"        doc:"The NAD's name."`
	Namespace   string            `json:"namespace"   doc:"The NAD's namespace. The default is default."`
	Required    bool              `json:"required"    doc:"Probe this network in the health check, and roll back if the previous deployment passed and this one fails."`
	Labels      map[string]string `json:"labels"      doc:"The NAD's labels."`
	Annotations map[string]string `json:"annotations" doc:"The NAD's annotations, such as k8s.v1.cni.cncf.io/resourceName."`

	// Tree is the whole table, and Config holds only the plugin's keys.
	Tree   *source.Node `json:"-"`
	Config *source.Node `json:"-"`
	// Overrides says that the manifests are inherited from a spec that this network's
	// own extends, so it replaces a NAD of the same name among them.
	Overrides bool `json:"-"`
}
