package relay

import (
	"encoding/json"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// plan is the part of a pod's requested networks that the image alone can give.
type plan struct {
	pod      host.Pod
	networks []plannedNetwork
	skipped  []host.Skipped
}

type plannedNetwork struct {
	cni.Selection
	annotation string
	// configName is the name by which Multus reports a failure.
	configName string
}

func newPlan(pod host.Pod, annotations map[string]string, baked []device.Object) *plan {
	p := &plan{pod: pod}
	p.add(device.DefaultNetworkAnnotation, annotations, device.DefaultNetworkNamespace, baked)
	p.add(device.NetworksAnnotation, annotations, pod.Namespace, baked)
	return p
}

func (p *plan) add(annotation string, annotations map[string]string, namespace string, baked []device.Object) {
	selections, err := cni.ParseSelections(annotations[annotation], namespace)
	if err != nil {
		p.skipped = append(p.skipped, host.Skipped{Network: annotation, Reason: err.Error()})
	}
	for _, selection := range selections {
		object, ok := findNAD(baked, selection.ID())
		config, _ := cniconf.ParseNAD(object) // Multus judges one that cannot be read.
		switch plugin := config.NeedsAPI(); {
		case !ok:
			p.skipped = append(p.skipped, host.Skipped{Network: selection.ID(), Reason: "it is not in the image"})
		case plugin != "":
			p.skipped = append(p.skipped, host.Skipped{
				Network: selection.ID(), Reason: plugin + " itself needs the Kubernetes API",
			})
		default:
			p.networks = append(p.networks, plannedNetwork{selection, annotation, config.Name})
		}
	}
}

func (p *plan) skip(configName, reason string) bool {
	before := len(p.networks)
	p.networks = slices.DeleteFunc(p.networks, func(n plannedNetwork) bool {
		failed := configName == "" || n.configName == configName
		if failed {
			p.skipped = append(p.skipped, host.Skipped{Network: n.ID(), Reason: reason})
		}
		return failed
	})
	return len(p.networks) < before
}

// podJSON is a pod that asks for the planned networks.
func (p *plan) podJSON() (json.RawMessage, error) {
	byAnnotation := map[string][]cni.Selection{}
	for _, n := range p.networks {
		if n.annotation == device.DefaultNetworkAnnotation {
			// It takes the primary's interface, not that of a position.
			n.Interface = ""
		}
		byAnnotation[n.annotation] = append(byAnnotation[n.annotation], n.Selection)
	}
	metadata := kube.Metadata{UID: p.pod.UID}
	metadata.Namespace, metadata.Name, metadata.Annotations = p.pod.Namespace, p.pod.Name, map[string]string{}
	for annotation, selections := range byAnnotation {
		text, err := cni.FormatSelections(selections)
		if err != nil {
			return nil, err
		}
		metadata.Annotations[annotation] = text
	}
	return json.Marshal(struct {
		APIVersion string        `json:"apiVersion"`
		Kind       string        `json:"kind"`
		Metadata   kube.Metadata `json:"metadata"`
	}{"v1", "Pod", metadata})
}

func findNAD(objects []device.Object, id string) (device.Object, bool) {
	for _, object := range objects {
		if object.Kind == device.KindNAD && object.ID() == id {
			return object, true
		}
	}
	return device.Object{}, false
}
