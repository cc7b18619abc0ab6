package shim

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/sriov"
)

// amendStatus corrects the network-status that Multus wrote. It adds the PCI address of each VF, for which Multus
// would ask a plugin only if a device plugin had chosen the device, and drops the gateways that are gone.
func (c *call) amendStatus(ctx context.Context, record host.Attachment) error {
	vfs := sriov.AttachedTo(c.path("/"), c.ContainerID)
	if len(vfs)+len(c.neverDefault) == 0 || record.WithoutAPI != "" {
		return nil
	}
	err := c.withAPITimeout(ctx, func(ctx context.Context) error {
		path := kube.PodPath(c.pod.Namespace, c.pod.Name)
		var pod kube.Pod
		if err := c.api.Get(ctx, path, &pod); err != nil {
			return err
		}
		status, err := amended(pod.Metadata.Annotations[device.NetworkStatusAnnotation], vfs, c.neverDefault)
		if err != nil || status == "" {
			return err
		}
		// With the UID, the patch cannot reach a later pod of the same name.
		var patch kube.Object
		patch.Metadata.Name, patch.Metadata.UID = c.pod.Name, pod.Metadata.UID
		patch.Metadata.Annotations = map[string]string{device.NetworkStatusAnnotation: status}
		return c.api.Patch(ctx, path+"/status", patch, nil)
	})
	switch {
	case err == nil:
	case !c.IgnoreK8sAPI:
		return cni.TryAgain("cannot write the pod's network-status to the Kubernetes API: %v", err)
	case len(vfs) > 0:
		c.log(host.PriorityWarning, record.Networks, "the network-status lacks the VFs' PCI addresses: %v", err)
	default:
		c.log(host.PriorityWarning, c.neverDefault, "the network-status may name a gateway that the pod lacks: %v", err)
	}
	return nil
}

// amended is empty if the status needs no change.
func amended(status string, vfs []sriov.Attached, neverDefault []string) (string, error) {
	var entries []map[string]json.RawMessage
	if err := json.Unmarshal([]byte(cmp.Or(status, "[]")), &entries); err != nil {
		return "", fmt.Errorf("read what Multus wrote: %w", err)
	}
	changed := false
	for _, entry := range entries {
		var name, ifName string
		// An entry may lack either.
		_, _ = json.Unmarshal(entry["name"], &name), json.Unmarshal(entry["interface"], &ifName)
		if i := slices.IndexFunc(vfs, func(vf sriov.Attached) bool { return vf.IfName == ifName }); i >= 0 {
			// This follows the Network Plumbing Working Group's device information specification.
			entry["device-info"] = fmt.Appendf(nil,
				`{"type":"pci","version":"1.1.0","pci":{"pci-address":%q,"pf-pci-address":%q}}`,
				vfs[i].PCIAddress, vfs[i].PF)
			changed = true
		}
		if entry["gateway"] != nil && slices.Contains(neverDefault, name) {
			delete(entry, "gateway")
			changed = true
		}
	}
	if !changed {
		return "", nil
	}
	text, err := json.MarshalIndent(entries, "", "    ")
	return string(text), err
}
