package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
)

// status is the primary network's. Neither the API nor sync counts, since pods that bring those up must start.
func (c *call) status(ctx context.Context) error {
	network, err := c.settings.PrimaryNetwork()
	if err != nil {
		return types.NewError(types.ErrPluginNotAvailable, "the primary network is not ready: "+err.Error(), "")
	}
	return c.libcni().GetStatusNetworkList(ctx, network)
}

// check covers each of the pod's networks that is new enough. Multus would check only the primary.
func (c *call) check(ctx context.Context) error {
	if record, err := c.records.Get(c.key()); err != nil || !record.Complete {
		return types.NewError(types.ErrUnknownContainer, fmt.Sprintf("container %s has no %s", c.ContainerID, c.IfName), "")
	}
	cni := c.libcni()
	attachments, err := cni.GetCachedAttachments(c.ContainerID)
	if err != nil {
		return err
	}
	for _, attachment := range attachments {
		if err := checkAttachment(ctx, cni, attachment); err != nil && !errors.Is(err, libcni.ErrorCheckNotSupp) {
			return types.NewError(types.ErrInternal, fmt.Sprintf("network %q on %s: %v", attachment.Network, attachment.IfName, err), "")
		}
	}
	return nil
}

func checkAttachment(ctx context.Context, cni *libcni.CNIConfig, attachment *libcni.NetworkAttachment) error {
	runtime := &libcni.RuntimeConf{
		ContainerID: attachment.ContainerID, NetNS: attachment.NetNS, IfName: attachment.IfName,
		Args: attachment.CniArgs, CapabilityArgs: attachment.CapabilityArgs,
	}
	if single, err := libcni.NetworkPluginConfFromBytes(attachment.Config); err == nil {
		return cni.CheckNetwork(ctx, single, runtime)
	}
	list, err := libcni.NetworkConfFromBytes(attachment.Config)
	if err != nil {
		return err
	}
	return cni.CheckNetworkList(ctx, list, runtime)
}

// gc frees what the runtime no longer lists. Multus's own GC ignores that list.
func (c *call) gc(ctx context.Context) error {
	// No list is not an empty list.
	if c.ValidAttachments == nil {
		return nil
	}
	var valid []types.GCAttachment
	if err := json.Unmarshal(c.ValidAttachments, &valid); err != nil {
		return types.NewError(types.ErrDecodingFailure, "read the valid attachments: "+err.Error(), "")
	}
	records, err := c.records.List()
	for _, record := range records {
		if !slices.Contains(valid, types.GCAttachment{ContainerID: record.ContainerID, IfName: record.IfName}) {
			stale := *c
			stale.ContainerID, stale.IfName, stale.Netns, stale.Args, stale.pod = record.ContainerID, record.IfName, record.Netns, record.Args, record.Pod
			err = errors.Join(err, stale.del(ctx))
		}
	}
	if network, readErr := c.settings.PrimaryNetwork(); readErr == nil {
		// In Multus's cache, libcni would take a NAD of the primary's name for a stale attachment.
		cni := libcni.NewCNIConfigWithCacheDir(c.settings.PluginPath(), device.RunDir+"/no-cache", cni.Executor())
		err = errors.Join(err, cni.GCNetworkList(ctx, network, &libcni.GCArgs{ValidAttachments: valid}))
	}
	return err
}
