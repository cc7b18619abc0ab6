package shim

import (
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

// reportVFs adds the PCI address of each of the pod's VFs to its network-status.
// Multus would ask a plugin for that only if a device plugin had chosen the device.
func (c *call) reportVFs(ctx context.Context, record host.Attachment) error {
	vfs := sriov.AttachedTo(c.path("/"), c.ContainerID)
	if len(vfs) == 0 || record.WithoutAPI != "" {
		return nil
	}
	err := c.withAPITimeout(ctx, func(ctx context.Context) error {
		api, path := kube.New(c.kubeconfig()), kube.PodPath(c.pod.Namespace, c.pod.Name)
		defer api.Close()
		var pod kube.Pod
		if err := api.Get(ctx, path, &pod); err != nil {
			return err
		}
		status, err := withDeviceInfo(pod.Metadata.Annotations[device.NetworkStatusAnnotation], vfs)
		if err != nil {
			return err
		}
		// With the UID, the patch cannot reach a later pod of the same name.
		var patch kube.Object
		patch.Metadata.Name, patch.Metadata.UID = c.pod.Name, pod.Metadata.UID
		patch.Metadata.Annotations = map[string]string{device.NetworkStatusAnnotation: status}
		return api.Patch(ctx, path+"/status", patch, nil)
	})
	switch {
	case err == nil:
	case c.IgnoreK8sAPI:
		c.log(host.PriorityWarning, record.Networks, "the network-status lacks the VFs' PCI addresses: %v", err)
	default:
		return cni.TryAgain("cannot write the pod's network-status to the Kubernetes API: %v", err)
	}
	return nil
}

// withDeviceInfo follows the Network Plumbing Working Group's device information specification.
func withDeviceInfo(status string, vfs []sriov.Attached) (string, error) {
	var entries []map[string]json.RawMessage
	if err := json.Unmarshal([]byte(status), &entries); err != nil {
		return "", fmt.Errorf("read what Multus wrote: %w", err)
	}
	for _, entry := range entries {
		var ifName string
		_ = json.Unmarshal(entry["interface"], &ifName) // An entry may have none.
		if i := slices.IndexFunc(vfs, func(vf sriov.Attached) bool { return vf.IfName == ifName }); i >= 0 {
			entry["device-info"] = fmt.Appendf(nil,
				`{"type":"pci","version":"1.1.0","pci":{"pci-address":%q,"pf-pci-address":%q}}`,
				vfs[i].PCIAddress, vfs[i].PF)
		}
	}
	text, err := json.MarshalIndent(entries, "", "    ")
	return string(text), err
}
