package nadsync

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/cri"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// isMultus goes by exact names, since what it finds may be deleted. Add-ons such
// as whereabouts often have "multus" in theirs.
func isMultus(daemonSet string, spec kube.PodSpec) bool {
	switch daemonSet {
	case "openshift-multus/multus", "openshift-multus/dhcp-daemon", "kube-system/kube-multus-ds":
		return true
	}
	for _, container := range spec.Containers {
		image, _, _ := strings.Cut(container.Image, "@")
		name, _, _ := strings.Cut(path.Base(image), ":")
		if name == "multus-cni" || name == "hardened-multus-cni" || name == "hardened-multus-thick" {
			return true
		}
	}
	return false
}

// LeftoverDaemonSets lists the cluster's Multus DaemonSets.
func LeftoverDaemonSets(ctx context.Context, admin *kube.Client) ([]kube.Metadata, error) {
	type daemonSet struct {
		Metadata kube.Metadata
		Spec     struct{ Template struct{ Spec kube.PodSpec } }
	}
	sets, err := kube.List[daemonSet](ctx, admin, kube.DaemonSets, nil)
	if err != nil {
		return nil, fmt.Errorf("list DaemonSets: %w", err)
	}
	var found []kube.Metadata
	for _, set := range sets {
		if isMultus(set.Metadata.ID(), set.Spec.Template.Spec) {
			found = append(found, set.Metadata)
		}
	}
	return found, nil
}

// LeftoverPods lists the pods that those DaemonSets have on one node.
func LeftoverPods(ctx context.Context, client *kube.Client, node string) ([]string, error) {
	pods, err := client.PodsOn(ctx, node)
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	var found []string
	for _, pod := range pods {
		if slices.ContainsFunc(pod.Metadata.OwnerReferences, func(owner kube.Owner) bool {
			return owner.Kind == "DaemonSet" && isMultus(pod.Metadata.Namespace+"/"+owner.Name, pod.Spec)
		}) {
			found = append(found, pod.Metadata.ID())
		}
	}
	return found, nil
}

// LeftoverFiles lists the CNI configs and the credentials that Multus's pods wrote, as paths of the device.
func LeftoverFiles(layer *host.Layer) []string {
	dir := cni.LoadSettings(layer.Root, layer.Platform).ConfDir
	entries, _ := os.ReadDir(layer.Path(dir)) // Without the directory there are none.
	var found []string
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		if entry.Name() == "multus.d" || entry.Name() != device.ConfName && isGenerated(layer.Path(file)) {
			found = append(found, file)
		}
	}
	return found
}

// isGenerated spares a config that a person wrote, which may be the only copy of the primary network's.
func isGenerated(file string) bool {
	if name := filepath.Base(file); name != "00-multus.conf" && name != "00-multus.conflist" {
		return false
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return false
	}
	// A power cut can leave the file empty or truncated.
	return !json.Valid(data) || slices.ContainsFunc(cniconf.MultusTypes(), func(name string) bool {
		return strings.Contains(string(data), `"`+name+`"`)
	})
}

// MultusInstallers lists the files, flags and variables that make the platform deploy its own Multus at each start.
func MultusInstallers(layer *host.Layer) []string {
	own := layer.Platform.OwnMultus
	if own == nil {
		return nil
	}
	if own.Option != "" {
		// An agent ignores the option.
		if layer.IsServer() {
			return cri.LastStart(layer).Options[own.Option].Giving(own.Enabled)
		}
		return nil
	}
	var found []string
	if layer.Has(own.Manifests) {
		found = append(found, own.Manifests)
	}
	// The last file to give the setting a value decides.
	for _, file := range slices.Backward(layer.PlatformConfigs()) {
		if value := settingIn(layer.Path(file), own.Setting); value == own.Enabled {
			return append(found, file)
		} else if value != "" {
			break
		}
	}
	return found
}

// settingIn is the text under the keys in a YAML file, and is empty if the file has none or cannot be read.
func settingIn(path string, keys []string) (text string) {
	var node yaml.Node
	if data, err := os.ReadFile(path); err != nil || yaml.Unmarshal(data, &node) != nil {
		return ""
	}
	for _, key := range keys {
		var table map[string]yaml.Node
		if node.Decode(&table) != nil {
			return ""
		}
		node = table[key]
	}
	_ = node.Decode(&text) // A value of another type leaves it empty.
	return text
}
