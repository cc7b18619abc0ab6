package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/containernetworking/cni/libcni"

	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
)

// delAttempts bounds how long an extra network can keep a pod in Terminating.
const delAttempts = 3

// placeholder stands for the primary network where Multus demands one but uses its cache.
const placeholder = `{"cniVersion":"1.0.0","name":"unused","type":"loopback"}`

func (c *call) del(ctx context.Context) error {
	record, err := c.records.Get(c.key())
	recorded := err == nil
	if err := c.detach(ctx, record); err != nil {
		c.log(host.PriorityError, record.Networks, "not detached: %v", err)
		if recorded {
			record.FailedDels++
			return errors.Join(err, c.records.Put(record))
		}
		return err
	}
	if record.Complete {
		c.log(host.PriorityInfo, record.Networks, "detached")
	}
	return c.records.Delete(c.key())
}

// detach takes an empty record for a pod that is older than this boot.
func (c *call) detach(ctx context.Context, record host.Attachment) error {
	if record.Complete {
		c.endLeases(ctx, c.releaseLeases)
	}
	if len(c.cachedDelegates()) > 0 {
		err := c.delCached(ctx, record.Primary)
		if err == nil {
			return nil
		}
		if record.Complete && !c.settings.NoDelRetry && record.FailedDels+1 < delAttempts {
			return err
		}
		c.log(host.PriorityWarning, record.Networks, "leaving the extra networks to end with the pod's namespace: %v",
			err)
	}
	if err := os.Remove(c.cachePath()); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return c.delUncached(ctx, record)
}

// delCached has Multus undo what its cache lists, which needs no API.
func (c *call) delCached(ctx context.Context, primary json.RawMessage) error {
	c.endLeases(ctx, c.stopRenewingLeases)
	c.dropDamagedResults()
	if primary == nil {
		primary = json.RawMessage(placeholder)
	}
	_, err := c.multus(ctx, "DEL", primary, "")
	return err
}

// delUncached frees the primary network itself, for Multus would report success and free nothing.
func (c *call) delUncached(ctx context.Context, record host.Attachment) error {
	c.endLeases(ctx, c.stopRenewingLeases)
	primary := record.Primary
	if primary == nil {
		var err error
		if primary, err = c.readPrimary(); err != nil {
			c.log(host.PriorityWarning, nil, "nothing to detach from, as %v", err)
			return nil
		}
	}
	failedAdd := record.ContainerID != "" && !record.Complete
	if !failedAdd && record.FailedDels == 0 && cni.RequestsNetworks(c.annotations) {
		c.delByAnnotation(ctx, primary)
	}
	network, err := libcni.NetworkConfFromBytes(primary)
	if err != nil {
		return err
	}
	runtime := &libcni.RuntimeConf{
		ContainerID: c.ContainerID, NetNS: c.Netns, IfName: c.IfName, Args: cni.ParseArgs(c.Args),
	}
	if err := c.libcni(multusDir).DelNetworkList(ctx, network, runtime); err != nil {
		return fmt.Errorf("primary network %q: %w", network.Name, err)
	}
	return nil
}

// delByAnnotation lets Multus work the extra networks out again, for an IPAM whose
// state outlives a boot. It needs the API, so the pod does not depend on it.
func (c *call) delByAnnotation(ctx context.Context, primary json.RawMessage) {
	// Multus would try an absent API for seconds, for each pod of the last boot.
	if _, err := c.readPod(ctx); err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if _, err := c.multus(ctx, "DEL", primary, c.kubeconfig()); err != nil {
		c.log(host.PriorityWarning, c.requested(), "could not detach the extra networks of a pod with no cache: %v",
			err)
	}
}

func (c *call) endLeases(ctx context.Context, end func(ctx context.Context, containerID string) error) {
	if err := end(ctx, c.ContainerID); err != nil {
		c.log(host.PriorityWarning, nil, "release DHCP leases: %v", err)
	}
}
