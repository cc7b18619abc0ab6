package shim

import (
	"context"
	"errors"
	"fmt"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/types"
)

// check covers each of the pod's networks that is new enough. Multus would check only the primary.
func (c *call) check(ctx context.Context) error {
	if record, err := c.records.Get(c.key()); err != nil || !record.Complete {
		return types.NewError(types.ErrUnknownContainer, fmt.Sprintf("container %s has no %s", c.ContainerID, c.IfName),
			"")
	}
	plugins := c.libcni(multusDir)
	attachments, err := plugins.GetCachedAttachments(c.ContainerID)
	if err != nil {
		return err
	}
	for _, attachment := range attachments {
		if err := checkAttachment(ctx, plugins, attachment); err != nil && !errors.Is(err, libcni.ErrorCheckNotSupp) {
			return types.NewError(types.ErrInternal,
				fmt.Sprintf("network %q on %s: %v", attachment.Network, attachment.IfName, err), "")
		}
	}
	return nil
}

func checkAttachment(ctx context.Context, plugins *libcni.CNIConfig, attachment *libcni.NetworkAttachment) error {
	runtime := &libcni.RuntimeConf{
		ContainerID: attachment.ContainerID, NetNS: attachment.NetNS, IfName: attachment.IfName,
		Args: attachment.CniArgs, CapabilityArgs: attachment.CapabilityArgs,
	}
	if single, err := libcni.NetworkPluginConfFromBytes(attachment.Config); err == nil {
		return plugins.CheckNetwork(ctx, single, runtime)
	}
	list, err := libcni.NetworkConfFromBytes(attachment.Config)
	if err != nil {
		return err
	}
	return plugins.CheckNetworkList(ctx, list, runtime)
}
