package status

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/containernetworking/cni/pkg/invoke"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/cri"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/netconf"
)

func (r *Report) addNetwork(layer *host.Layer, image image, described device.Network) {
	network := Network{ID: described.ID(), Required: described.Required, Plugins: []Need{}, Modules: []Need{}, Cluster: Unread, Pods: []string{}}
	for _, name := range described.Plugins {
		presence, baked := image.binaries[name]
		if !baked {
			presence = r.findForeignPlugin(layer, network.ID, name)
		}
		network.Plugins = append(network.Plugins, Need{name, presence})
	}
	for _, name := range described.Modules {
		network.Modules = append(network.Modules, Need{name, image.modules[name]})
	}
	nad, _ := layer.NAD(network.ID)
	// The build has checked the config. One that lives in a file on the node is out of our sight.
	if config, err := netconf.Parse(nad); err == nil {
		if network.Interface = config.Main().Interface(); network.Interface != nil {
			r.judgeInterface(network.ID, config.Main().Type, network.Interface)
		}
	}
	r.Networks = append(r.Networks, network)
}

// findForeignPlugin looks for a plugin that something else, such as a DaemonSet, is to install.
func (r *Report) findForeignPlugin(layer *host.Layer, network, name string) Presence {
	source := cni.LocateSource(layer.Platform)
	if _, err := invoke.FindInPath(name, source.PluginPath()); err == nil {
		return Present
	}
	r.add(fault.Fault{
		Kind: "plugin-missing", Severity: fault.Error, Network: network,
		Message: fmt.Sprintf("plugin %s is neither in the image nor in %s", name, strings.Join(source.PluginDirs, " or ")),
		Cure:    fmt.Sprintf("name its source as [assets.%s] in the spec and rebuild, or install it on the node", name),
	})
	return Absent
}

func (r *Report) judgeInterface(network, pluginType string, host *netconf.Interface) {
	f := fault.Fault{Kind: "interface-" + string(host.State), Severity: fault.Error, Network: network}
	switch {
	case host.State == netconf.Missing:
		f.Message = fmt.Sprintf("the node has no interface %s", host.Name)
		f.Cure = "compare with ip link; if the name differs between devices, give it an uplink in the spec"
	case host.State == netconf.Down && pluginType != "host-device": // That plugin switches it on in the pod.
		f.Message = fmt.Sprintf("interface %s is switched off", host.Name)
		f.Cure = fmt.Sprintf("run ip link set %s up, and give it an uplink in the spec so that it stays up", host.Name)
	case host.State == netconf.Unplugged:
		f.Message = fmt.Sprintf("interface %s has no carrier", host.Name)
		if pluginType == "bridge" {
			f.Message = fmt.Sprintf("the uplink of bridge %s has no carrier", host.Name)
		}
		f.Cure = "check the cable and the switch port"
	default:
		return
	}
	r.add(f)
}

func (r *Report) inspectPrimary(layer *host.Layer) {
	source := cni.LocateSource(layer.Platform)
	if embedded := layer.Platform.Embedded; embedded != nil && cri.Done(layer.Description) {
		if dir := cri.StrayConfDir(embedded); dir != "" {
			r.add(fault.Fault{
				Kind: "runtime-bypasses", Severity: fault.Error, Transient: true, FailsHealth: true,
				Message: fmt.Sprintf("%s's containerd reads its CNI config from %s, so pods get no extra networks", layer.Platform.Title, dir),
				Cure:    embedded.ConfDirCure,
			})
			return
		}
	}
	_, err := source.Read()
	if err == nil {
		return
	}
	// A config that is there and that the shim cannot use may well have served the previous image.
	_, unusable := errors.AsType[*cni.UnusableError](err)
	r.add(fault.Fault{
		Kind: "primary-missing", Severity: fault.Error, Transient: true, FailsHealth: unusable && !layer.Platform.Primary.HealthChecked,
		Message: fmt.Sprintf("no pod can start, as there is no primary network: %v", err),
		Cure:    "see why the cluster's own network plugin has not installed its config and binaries",
	})
}

func (r *Report) inspectAttachments() {
	attachments, err := host.Attachments(host.AttachmentDir).List()
	r.addUnreadable(err)
	for _, attachment := range attachments {
		pod := attachment.Pod
		restart := fmt.Sprintf("once the API server answers, run kubectl delete pod -n %s %s", pod.Namespace, pod.Name)
		if attachment.FailedDels > 0 {
			r.add(fault.Fault{
				Kind: "detach-failing", Severity: fault.Warning,
				Message: fmt.Sprintf("the networks of pod %s could not be detached, in %d tries", pod, attachment.FailedDels),
				Cure:    "see the plugin's error in journalctl -t netlayer",
			})
		}
		if !attachment.Complete {
			continue
		}
		for i, network := range r.Networks {
			if slices.Contains(attachment.Networks, network.ID) {
				r.Networks[i].Pods = append(network.Pods, pod.String())
			}
		}
		if attachment.WithoutAPI != "" {
			r.add(fault.Fault{
				Kind: "pod-without-api", Severity: fault.Warning, Cure: restart,
				Message: fmt.Sprintf("pod %s started without the API, so it may lack networks or its network-status: %s", pod, attachment.WithoutAPI),
			})
		}
		for _, skipped := range attachment.Skipped {
			r.add(fault.Fault{
				Kind: "pod-lacks-network", Severity: fault.Error, Network: skipped.Network, Cure: restart,
				Message: fmt.Sprintf("pod %s runs without this network: %s", pod, skipped.Reason),
			})
		}
	}

	leases, err := dhcp.Leases().List()
	r.addUnreadable(err)
	for _, lease := range leases {
		if lease.Problem != "" {
			r.add(fault.Fault{
				Kind: "lease-lost", Severity: fault.Error, Message: fmt.Sprintf("pod %s: %s", lease.Pod, lease.Problem),
				Cure: fmt.Sprintf("check the DHCP server; for a new lease, run kubectl delete pod -n %s %s", lease.Pod.Namespace, lease.Pod.Name),
			})
		}
	}
}

func (r *Report) addUnreadable(err error) {
	if err != nil {
		r.add(fault.Fault{Kind: "incomplete", Severity: fault.Warning, Message: "this report is incomplete: " + err.Error(), Cure: "run netlayer-node status again"})
	}
}
