// Package nad reads NetworkAttachmentDefinitions from a spec, from YAML and JSON
// files and from kustomizations, keeping positions.
package nad

import "github.com/netlayer/netlayer/pkg/source"

// Set is everything that was read, in the order of the input.
type Set struct {
	Networks   []Network
	Namespaces []Object
	// Others are the objects that are not baked, workloads among them.
	Others []Object
	// Files are those that were read. PassedOver are the others that lie in the directories.
	Files, PassedOver []string
}

// Object is a Kubernetes object, without the metadata that a server adds.
type Object struct {
	APIVersion  string
	Kind        string
	Namespace   string
	Name        string
	Labels      map[string]string
	Annotations map[string]string
	// Tree locates the object's keys, also for one made from a [[network]].
	Tree *source.Node
	// Overlay is the directory of the kustomization that built the object, or that Flux applies it from.
	// A number follows if Flux applies that directory in several ways.
	Overlay string
	// Within is set for an object that was found inside another, which happens only with no spec.
	// It is the place of the list or string that it shares with those that are applied with it, or else its own.
	Within source.Position
	Doubt  Doubt
}

// Network is a NAD. Its Namespace is never empty.
type Network struct {
	Object
	// Config is the text of spec.config, as it is baked.
	Config string
	// ConfigTree is Config parsed. It is nil if Config is empty or is not JSON.
	ConfigTree *source.Node
	// Plugins are the binaries that Config runs, IPAM included, each once.
	Plugins []string
	// Required says that the spec wants the network probed by the health check.
	Required bool
}

// ID is the namespace/name by which pods ask for the network.
func (n Network) ID() string { return n.Namespace + "/" + n.Name }
