package device

// Platform is a Kubernetes distribution.
type Platform string

// The platforms.
const (
	MicroShift Platform = "microshift"
	K3s        Platform = "k3s"
	Kubeadm    Platform = "kubeadm"
)

// Runtime is a container runtime.
type Runtime string

// The runtimes.
const (
	CRIO       Runtime = "crio"
	Containerd Runtime = "containerd"
)

// Layout is where a platform keeps what the layer depends on.
type Layout struct {
	// PrimaryConfDir is where the primary network writes its CNI config.
	PrimaryConfDir string
	// PluginDirs hold the primary network's plugins.
	PluginDirs      []string
	NodeKubeconfig  string
	AdminKubeconfig string
}

// Layout returns the platform's usual paths.
func (p Platform) Layout() Layout {
	switch p {
	case K3s:
		const root = "/var/lib/rancher/k3s"
		return Layout{
			PrimaryConfDir:  root + "/agent/etc/cni/net.d",
			PluginDirs:      []string{root + "/data/cni"},
			NodeKubeconfig:  root + "/agent/kubelet.kubeconfig",
			AdminKubeconfig: "/etc/rancher/k3s/k3s.yaml",
		}
	case Kubeadm:
		return Layout{
			PrimaryConfDir:  "/etc/cni/net.d",
			PluginDirs:      []string{"/opt/cni/bin", "/usr/libexec/cni"},
			NodeKubeconfig:  "/etc/kubernetes/kubelet.conf",
			AdminKubeconfig: "/etc/kubernetes/admin.conf",
		}
	default:
		const resources = "/var/lib/microshift/resources"
		return Layout{
			PrimaryConfDir:  "/etc/cni/net.d",
			PluginDirs:      []string{"/run/cni/bin", "/usr/libexec/cni"},
			NodeKubeconfig:  resources + "/kubelet/kubeconfig",
			AdminKubeconfig: resources + "/kubeadmin/kubeconfig",
		}
	}
}
