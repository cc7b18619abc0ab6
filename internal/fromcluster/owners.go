package fromcluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

const (
	// sriovOwnerKey is the SR-IOV operator's mark, since an ownerReference cannot lead to another namespace.
	sriovOwnerKey = "sriovnetwork.openshift.io/owner-ref"
	// ovnDefaultNetwork is the config's name in the NAD that OVN-Kubernetes makes for eth0, which has no mark.
	ovnDefaultNetwork = "ovn-kubernetes"
)

// whyNotOurs is empty for a NAD that the image may take over. Any other it would fight a controller for, or bring back.
func whyNotOurs(n NAD) string {
	config, err := cniconf.Parse(n.Spec.Config)
	switch owners := n.Metadata.OwnerReferences; {
	case n.Metadata.DeletionTimestamp != "":
		return "it is being deleted"
	case len(owners) > 0:
		return fmt.Sprintf("%s %q owns it", owners[0].Kind, owners[0].Name)
	case n.Metadata.Annotations[sriovOwnerKey] != "":
		return "the SR-IOV operator owns it"
	case err == nil && config.Name == ovnDefaultNetwork && config.Main().Type == cniconf.OVNOverlay:
		return "it is OVN-Kubernetes's default network"
	}
	return ""
}

// withoutMarks has the labels and annotations that would be baked from a dump of the NAD. pkg/nad knows which.
func withoutMarks(ctx context.Context, n NAD) (device.Object, error) {
	dump, _ := json.Marshal(struct { // It has only strings.
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Metadata   Metadata `json:"metadata"`
	}{device.NADAPIVersion, device.KindNAD, n.Metadata})
	set, findings := nad.FromPaths(ctx, &source.Files{}, []string{"-"}, nad.Options{Stdin: bytes.NewReader(dump)})
	if len(set.Networks) != 1 {
		return device.Object{}, fmt.Errorf("cannot read the metadata of the NAD %q: %v", n.id(), findings)
	}
	object := device.Object{Metadata: n.Metadata.Metadata, Spec: n.Spec}
	object.Metadata.Labels, object.Metadata.Annotations = set.Networks[0].Labels, set.Networks[0].Annotations
	delete(object.Metadata.Annotations, sriovOwnerKey)
	return object, nil
}
