package shim

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
)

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
			stale.ContainerID, stale.IfName, stale.Netns, stale.Args, stale.pod = record.ContainerID, record.IfName,
				record.Netns, record.Args, record.Pod
			err = errors.Join(err, stale.del(ctx))
		}
	}
	if network, readErr := c.settings.PrimaryNetwork(); readErr == nil {
		// In Multus's cache, libcni would take a NAD of the primary's name for a stale attachment.
		plugins := c.libcni(device.RunDir + "/no-cache")
		err = errors.Join(err, plugins.GCNetworkList(ctx, network, &libcni.GCArgs{ValidAttachments: valid}))
	}
	return err
}
