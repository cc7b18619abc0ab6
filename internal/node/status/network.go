package status

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/containernetworking/cni/pkg/invoke"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/dhcp"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

func (r *inspection) addNetwork(layer *host.Layer, image image, described device.Network) {
	network := Network{
		ID:       described.ID(),
		Required: described.Required,
		Plugins:  []Dependency{},
		Modules:  []Dependency{},
		Cluster:  NADUnknown,
		Pods:     []string{},
	}
	for _, name := range described.Plugins {
		presence, baked := image.binaries[name]
		if !baked {
			presence = r.findExternalPlugin(network.ID, name)
		}
		network.Plugins = append(network.Plugins, Dependency{name, presence})
	}
	for _, name := range described.Modules {
		network.Modules = append(network.Modules, Dependency{name, image.modules[name]})
	}
	nad, _ := layer.NAD(network.ID)
	// The build has checked the config. One that lives in a file on the node is not inspected.
	if config, err := cniconf.ParseNAD(nad); err == nil {
		if network.Interface = host.InterfaceOf(config.Main()); network.Interface != nil {
			r.inspectInterface(network.ID, config.Main().Type, network.Interface)
		}
	}
	r.Networks = append(r.Networks, network)
}

// findExternalPlugin looks for a plugin that something else, such as a DaemonSet, is to install.
func (r *inspection) findExternalPlugin(network, name string) Presence {
	// The first directory has only links to netlayer-node, which would look further too.
	if _, err := invoke.FindInPath(name, r.settings.PluginPath()[1:]); err == nil {
		return Present
	}
	r.add(fault.PluginMissing.New(
		fmt.Sprintf("plugin %s is neither in the image nor in %s", name, strings.Join(r.settings.PluginDirs, " or ")),
		fmt.Sprintf("name its source as [assets.%s] in the spec and rebuild, or install it on the node", name),
	).On(network))
	return Absent
}

func (r *inspection) inspectInterface(network, pluginType string, found *host.Interface) {
	switch name := found.Name; {
	case found.State == host.InterfaceMissing:
		r.add(fault.InterfaceMissing.New(
			"the node has no interface "+name,
			"compare with ip link; if the name differs between devices, give it an uplink in the spec",
		).On(network))
	case found.State == host.InterfaceDown && pluginType != "host-device": // That plugin switches it on in the pod.
		r.add(fault.InterfaceDown.New(
			fmt.Sprintf("interface %s is switched off", name),
			fmt.Sprintf("run ip link set %s up, and give it an uplink in the spec so that it stays up", name),
		).On(network))
	case found.State == host.InterfaceUnplugged:
		message := fmt.Sprintf("interface %s has no carrier", name)
		if pluginType == "bridge" {
			message = fmt.Sprintf("the uplink of bridge %s has no carrier", name)
		}
		r.add(fault.InterfaceUnplugged.New(message, "check the cable and the switch port").On(network))
	}
}

func (r *inspection) inspectPrimary(layer *host.Layer) {
	_, err := r.settings.PrimaryNetwork()
	if err == nil {
		return
	}
	// A config that is there and that the shim cannot use may well have served the previous image.
	_, unusable := errors.AsType[*cni.UnusableConfigError](err)
	r.add(fault.PrimaryMissing.When(unusable && !layer.Platform.Primary.HealthChecked).New(
		"no pod can start, as there is no primary network: "+err.Error(),
		"see why the cluster's own network plugin has not installed its config and binaries",
	))
}

func (r *inspection) inspectAttachments(layer *host.Layer) {
	attachments, err := host.Attachments(layer.Path(host.AttachmentDir)).List()
	r.addIncomplete(err)
	for _, attachment := range attachments {
		pod := attachment.Pod
		restart := "once the API server answers, " + deletePod(pod)
		if attachment.FailedDels > 0 {
			r.add(fault.DetachFailing.New(
				fmt.Sprintf("the networks of pod %s could not be detached, in %d tries", pod, attachment.FailedDels),
				"see the plugin's error in journalctl -t netlayer",
			))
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
			const format = "pod %s started without the API, so it may lack networks or its network-status: %s"
			r.add(fault.PodWithoutAPI.New(fmt.Sprintf(format, pod, attachment.WithoutAPI), restart))
		}
		for _, skipped := range attachment.Skipped {
			message := fmt.Sprintf("pod %s runs without this network: %s", pod, skipped.Reason)
			r.add(fault.PodLacksNetwork.New(message, restart).On(skipped.Network))
		}
	}
}

func (r *inspection) inspectLeases(layer *host.Layer) {
	store := dhcp.Leases()
	store.Dir = layer.Path(store.Dir)
	leases, err := store.List()
	r.addIncomplete(err)
	for _, lease := range leases {
		if lease.Problem != "" {
			r.add(fault.LeaseLost.New(
				fmt.Sprintf("pod %s: %s", lease.Pod, lease.Problem),
				"check the DHCP server; for a new lease, "+deletePod(lease.Pod),
			))
		}
	}
}

func deletePod(pod host.Pod) string {
	return fmt.Sprintf("run kubectl delete pod -n %s %s", pod.Namespace, pod.Name)
}

func (r *inspection) addIncomplete(err error) {
	if err != nil {
		r.add(fault.Incomplete.New("this report is incomplete: "+err.Error(), "run netlayer-node status again"))
	}
}
