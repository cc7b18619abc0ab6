// Package platform says what each Kubernetes distribution is. All other code asks a Platform's fields,
// and never compares its name.
package platform

import (
	"net/netip"
	"slices"
)

// Platform is a Kubernetes distribution. Its paths are the usual ones.
type Platform struct {
	// Name is its value in the spec and in layer.json. Title is its name in a sentence.
	Name, Title string

	// Runtimes are those that it can run on, the default first.
	Runtimes []Runtime
	// Embedded is set if it starts its own containerd, which then has no unit to hook into.
	Embedded *EmbeddedContainerd
	// ServerUnit runs Kubernetes on a server, and on a worker too unless there is an AgentUnit.
	ServerUnit, AgentUnit string
	// OwnsDatastore says that ServerUnit may start again on restored or wiped data, with no reboot.
	OwnsDatastore bool
	// OwnLayersOnly keeps its units out of other platforms' layers, whose files would otherwise all change.
	OwnLayersOnly bool

	// Package installs it in an image, if it has one.
	Package *Package
	// HasInstaller says that a script may install it on the device, after the image has booted.
	HasInstaller bool
	// JoinsByCommand says that its unit is enabled before the node has a cluster.
	JoinsByCommand bool
	// SingleNode says that each node is a whole cluster, so it is a server and always has the platform's own pods.
	SingleNode bool
	// ServerSigns are files, any of which marks a server. They appear before NodeKubeconfig does.
	ServerSigns                     []string
	NodeKubeconfig, AdminKubeconfig string
	// InCluster tells it by its API server.
	InCluster ClusterSign

	Primary PrimaryNetwork
	// Config is where it reads its own YAML settings, as far as netlayer-node needs them.
	Config    Config
	Manifests Manifests
	// OwnMultus is set if it can deploy a Multus of its own.
	OwnMultus *OwnMultus
}

// ClusterSign is a part of the API server's Version, or a ConfigMap as NAMESPACE/NAME, that only one platform has.
type ClusterSign struct{ Version, ConfigMap string }

// Runtime is a container runtime.
type Runtime string

// The runtimes.
const (
	CRIO       Runtime = "crio"
	Containerd Runtime = "containerd"
)

// Unit is the runtime's service, unless a platform embeds it.
func (r Runtime) Unit() string { return string(r) + ".service" }

// EmbeddedContainerd is a containerd whose config the platform writes at each start.
type EmbeddedContainerd struct {
	// DataDir is the platform's default data-dir.
	DataDir string
	// ConfigPath is that config. Users' templates and drop-ins lie beside it.
	ConfigPath string
	Socket     string
	// OptionsFile holds the platform's flags as YAML, and VariablePrefix starts those in its environment.
	OptionsFile, VariablePrefix string
	// BuiltIn is set if the platform runs its primary network itself, and only then names that network's
	// directories to containerd.
	BuiltIn *BuiltInNetwork
}

// BuiltInNetwork is a primary network that a server's Option switches off, on all nodes, with the value Off.
type BuiltInNetwork struct {
	Option, Off string
	// Sign exists once it has run on the node.
	Sign string
}

// Package is the RPM that installs a platform.
type Package struct {
	Name string
	// InstalledBy reports whether the RPM of the given name is it, or requires it.
	InstalledBy func(name string) bool
}

// PrimaryNetwork is the network that a platform comes with.
type PrimaryNetwork struct {
	// ConfDir is where it writes its CNI config, and PluginDirs hold its plugins.
	ConfDir    string
	PluginDirs []string
	// Pods and Services are the default ranges. One that has no default is zero.
	Pods, Services netip.Prefix
	Bridges        []string
	// RoutesRanges says that it gives each pod routes to those ranges, apart from the default route.
	RoutesRanges bool
	// HealthChecked says that the platform's own greenboot check waits for the network's plugins.
	HealthChecked bool
	// WithoutOVN, if set, says why OVN-Kubernetes's secondary networks do not work. Its %s is their topology.
	WithoutOVN string
}

// Ranges are those of Pods and Services that it has.
func (n PrimaryNetwork) Ranges() []netip.Prefix {
	return slices.DeleteFunc([]netip.Prefix{n.Pods, n.Services}, func(p netip.Prefix) bool { return !p.IsValid() })
}

// Config is a file and a directory of drop-ins, which outrank it in the order of their names.
type Config struct{ File, DropInDir string }

// Manifests are what a platform applies to the cluster at each start.
type Manifests struct {
	// Dir holds plain files. The platform deletes an object that leaves them.
	Dir string
	// Kustomizations are patterns of directories, which manifests.kustomizePaths in its Config replaces.
	Kustomizations []string
}

// OwnMultus is the Multus that a platform deploys.
type OwnMultus struct {
	// Option, if set, is the option of an embedding platform that deploys it, if it lists Enabled.
	Option string
	// Manifests is otherwise the path whose presence deploys it.
	Manifests string
	// Setting is the key of the platform's Config that deploys it, if its value is Enabled.
	Setting []string
	Enabled string
	// Cure says how to switch it off, and what that may delete.
	Cure string
}

func (p *Platform) String() string { return p.Name }

// Units are those of which one runs Kubernetes on a node.
func (p *Platform) Units() []string {
	if p.AgentUnit == "" {
		return []string{p.ServerUnit}
	}
	return []string{p.ServerUnit, p.AgentUnit}
}

// RuntimeUnit is the service whose start is that of the runtime.
func (p *Platform) RuntimeUnit(runtime Runtime, server bool) string {
	switch {
	case p.Embedded == nil:
		return runtime.Unit()
	case server || p.AgentUnit == "":
		return p.ServerUnit
	}
	return p.AgentUnit
}

// Named returns the platform of that name, and for any other name the default.
func Named(name string) *Platform {
	return All[max(0, slices.IndexFunc(All, func(p *Platform) bool { return p.Name == name }))]
}

// Names lists the platforms' names, the default first.
func Names() []string {
	var names []string
	for _, p := range All {
		names = append(names, p.Name)
	}
	return names
}

// Runtimes lists every runtime that some platform runs on.
func Runtimes() []Runtime {
	var runtimes []Runtime
	for _, p := range All {
		for _, runtime := range p.Runtimes {
			if !slices.Contains(runtimes, runtime) {
				runtimes = append(runtimes, runtime)
			}
		}
	}
	return runtimes
}

// RuntimeNames is Runtimes as the spec spells them.
func RuntimeNames() []string {
	var names []string
	for _, runtime := range Runtimes() {
		names = append(names, string(runtime))
	}
	return names
}
