package device

// The kinds of object that are baked.
const (
	KindNamespace = "Namespace"
	KindNAD       = "NetworkAttachmentDefinition"
	NADAPIVersion = "k8s.cni.cncf.io/v1"
)

// ResourceNameAnnotation is the one by which a NAD asks for a device plugin's device.
const ResourceNameAnnotation = "k8s.v1.cni.cncf.io/resourceName"

// DefaultNamespace holds a NAD or a pod that names none.
const DefaultNamespace = "default"

// The annotations by which a pod requests networks.
const (
	NetworksAnnotation = "k8s.v1.cni.cncf.io/networks"
	// DefaultNetworkAnnotation replaces the primary network.
	DefaultNetworkAnnotation = "v1.multus-cni.io/default-network"
	// DefaultNetworkNamespace holds the NAD of a DefaultNetworkAnnotation that names no namespace.
	DefaultNetworkNamespace = "kube-system"
)

// NetworkStatusAnnotation is the one in which Multus lists what a pod has got.
const NetworkStatusAnnotation = "k8s.v1.cni.cncf.io/network-status"

// ObjectList is a Kubernetes List, Namespaces first, that kubectl can apply as it is.
type ObjectList struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Items      []Object `json:"items"`
}

// Object is a Namespace or a NAD.
type Object struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       NADSpec  `json:"spec,omitzero"`
}

// Metadata is the part of an object's metadata that a user writes.
type Metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// NADSpec holds a NAD's CNI config as JSON text.
type NADSpec struct {
	Config string `json:"config,omitempty"`
}

// ID is a NAD's namespace/name.
func (o Object) ID() string { return o.Metadata.Namespace + "/" + o.Metadata.Name }

// ReadObjects reads the file at path, which on a device is ObjectsPath.
func ReadObjects(path string) (*ObjectList, error) {
	return ReadJSON[ObjectList](path)
}
