package platform

import (
	"net/netip"
	"strings"
)

// All lists the platforms, the default first.
var All = []*Platform{MicroShift, K3s, Kubeadm, RKE2}

// MicroShiftMultus is the RPM of MicroShift's own Multus. No layer can be installed beside it, on any platform.
const MicroShiftMultus = "microshift-multus"

// KeepCRD warns whoever is about to remove another Multus.
const KeepCRD = "do not delete that Multus by its manifests or chart, which would delete the CRD and every NAD"

// DevicePluginDir is where the kubelet of every platform meets device plugins. Its --root-dir does not move it.
const DevicePluginDir = "/var/lib/kubelet/device-plugins"

// MicroShift is OpenShift's distribution for one device.
var MicroShift = &Platform{
	Name: "microshift", Title: "MicroShift",
	Runtimes:      []Runtime{CRIO},
	ServerUnit:    "microshift.service",
	OwnsDatastore: true,
	Package: &Package{Name: "microshift", InstalledBy: func(name string) bool {
		// Its other packages require it, but for some of those that only list images.
		return strings.HasPrefix(name, "microshift") && !strings.Contains(name, "release-info")
	}},
	SingleNode:      true,
	NodeKubeconfig:  "/var/lib/microshift/resources/kubelet/kubeconfig",
	AdminKubeconfig: "/var/lib/microshift/resources/kubeadmin/kubeconfig",
	InCluster:       ClusterSign{ConfigMap: "kube-public/microshift-version"},
	Primary: PrimaryNetwork{
		ConfDir:    "/etc/cni/net.d",
		PluginDirs: []string{"/run/cni/bin", "/usr/libexec/cni"},
		Pods:       netip.MustParsePrefix("10.42.0.0/16"),
		Services:   netip.MustParsePrefix("10.43.0.0/16"),
		Bridges:    []string{"br-ex", "br-int"},
		// OVN-Kubernetes does.
		RoutesRanges: true,
		// The network's config outlives a boot, and its plugin does not.
		HealthChecked: true,
		WithoutOVN: "MicroShift runs OVN-Kubernetes with multi-network switched off, so pods on this %s network " +
			"do not start; use the bridge or macvlan plugin, or your own OVN-Kubernetes",
	},
	Config: Config{File: "/etc/microshift/config.yaml", DropInDir: "/etc/microshift/config.d"},
	Manifests: Manifests{Kustomizations: []string{
		"/usr/lib/microshift/manifests", "/usr/lib/microshift/manifests.d/*",
		"/etc/microshift/manifests", "/etc/microshift/manifests.d/*",
	}},
	OwnMultus: &OwnMultus{
		Manifests: "/usr/lib/microshift/manifests.d/000-microshift-multus",
		Setting:   []string{"network", "multus", "status"}, Enabled: "Enabled",
		Cure: "take " + MicroShiftMultus + " out of the base image, and set network.multus.status to Disabled; " +
			KeepCRD,
	},
}

// k3sSocket is RKE2's too, which is built on k3s.
const k3sSocket = "/run/k3s/containerd/containerd.sock"

// K3s is k3s with its own containerd, and with its flannel or another primary network.
var K3s = &Platform{
	Name: "k3s", Title: "k3s",
	Runtimes: []Runtime{Containerd},
	Embedded: &EmbeddedContainerd{
		DataDir:     "/var/lib/rancher/k3s",
		ConfigPath:  "/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
		Socket:      k3sSocket,
		OptionsFile: "/etc/rancher/k3s/config.yaml", VariablePrefix: "K3S_",
		BuiltIn: &BuiltInNetwork{
			Option: "flannel-backend", Off: "none", Sign: "/var/lib/rancher/k3s/agent/etc/flannel",
		},
	},
	ServerUnit: "k3s.service", AgentUnit: "k3s-agent.service",
	OwnsDatastore:   true,
	HasInstaller:    true,
	ServerSigns:     []string{"/var/lib/rancher/k3s/server/tls"},
	NodeKubeconfig:  "/var/lib/rancher/k3s/agent/kubelet.kubeconfig",
	AdminKubeconfig: "/etc/rancher/k3s/k3s.yaml",
	InCluster:       ClusterSign{Version: "+k3s"},
	Primary: PrimaryNetwork{
		ConfDir:    "/var/lib/rancher/k3s/agent/etc/cni/net.d",
		PluginDirs: []string{"/var/lib/rancher/k3s/data/cni"},
		Pods:       netip.MustParsePrefix("10.42.0.0/16"),
		Services:   netip.MustParsePrefix("10.43.0.0/16"),
		Bridges:    []string{"cni0"},
		WithoutOVN: "k3s comes with Flannel, so pods on this %s network start only if you replace it with " +
			"OVN-Kubernetes; otherwise use the bridge or macvlan plugin",
	},
	Manifests: Manifests{Dir: "/var/lib/rancher/k3s/server/manifests"},
}

// Kubeadm is a kubelet in a cluster that kubeadm made, with any primary network.
var Kubeadm = &Platform{
	Name: "kubeadm", Title: "kubeadm",
	Runtimes:   []Runtime{Containerd, CRIO},
	ServerUnit: "kubelet.service",
	Package: &Package{Name: "kubelet", InstalledBy: func(name string) bool {
		// Fedora's kubelet is in kubernetes or kubernetesVERSION.
		isPart := strings.HasSuffix(name, "-client") || strings.HasSuffix(name, "-cni")
		return strings.HasPrefix(name, "kubelet") || strings.HasPrefix(name, "kubernetes") && !isPart
	}},
	JoinsByCommand:  true,
	ServerSigns:     []string{"/etc/kubernetes/manifests/kube-apiserver.yaml", "/etc/kubernetes/pki/apiserver.crt"},
	NodeKubeconfig:  "/etc/kubernetes/kubelet.conf",
	AdminKubeconfig: "/etc/kubernetes/admin.conf",
	InCluster:       ClusterSign{ConfigMap: "kube-system/kubeadm-config"},
	Primary: PrimaryNetwork{
		ConfDir:    "/etc/cni/net.d",
		PluginDirs: []string{"/opt/cni/bin", "/usr/libexec/cni"},
		Services:   netip.MustParsePrefix("10.96.0.0/12"),
	},
}

// RKE2 is Rancher's distribution, from its RPMs or its tarball, with any primary network.
var RKE2 = &Platform{
	Name: "rke2", Title: "RKE2",
	Runtimes: []Runtime{Containerd},
	Embedded: &EmbeddedContainerd{
		DataDir:     "/var/lib/rancher/rke2",
		ConfigPath:  "/var/lib/rancher/rke2/agent/etc/containerd/config.toml",
		Socket:      k3sSocket,
		OptionsFile: "/etc/rancher/rke2/config.yaml", VariablePrefix: "RKE2_",
	},
	ServerUnit: "rke2-server.service", AgentUnit: "rke2-agent.service",
	OwnsDatastore: true,
	OwnLayersOnly: true,
	Package: &Package{Name: "rke2-server or rke2-agent", InstalledBy: func(name string) bool {
		return strings.HasPrefix(name, "rke2-server") || strings.HasPrefix(name, "rke2-agent")
	}},
	HasInstaller:    true,
	ServerSigns:     []string{"/var/lib/rancher/rke2/server/tls"},
	NodeKubeconfig:  "/var/lib/rancher/rke2/agent/kubelet.kubeconfig",
	AdminKubeconfig: "/etc/rancher/rke2/rke2.yaml",
	InCluster:       ClusterSign{Version: "+rke2"},
	Primary: PrimaryNetwork{
		ConfDir:    "/etc/cni/net.d",
		PluginDirs: []string{"/opt/cni/bin"},
		Pods:       netip.MustParsePrefix("10.42.0.0/16"),
		Services:   netip.MustParsePrefix("10.43.0.0/16"),
		WithoutOVN: "RKE2 comes with Canal, so pods on this %s network start only if you replace it with " +
			"OVN-Kubernetes; otherwise use the bridge or macvlan plugin",
	},
	Manifests: Manifests{Dir: "/var/lib/rancher/rke2/server/manifests"},
	OwnMultus: &OwnMultus{
		Option: "cni", Enabled: "multus",
		Cure: "once every node runs netlayer, take multus out of cni on every server; that uninstalls its charts, " +
			"which deletes the CRD and every NAD unless the CRD has the annotation helm.sh/resource-policy, " +
			"so save your own NADs first, and afterwards run systemctl restart netlayer-sync",
	},
}
