package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/types/create"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/relay"
)

func (c *call) add(ctx context.Context) error {
	record := host.Attachment{
		ContainerID: c.ContainerID,
		IfName:      c.IfName,
		Netns:       c.Netns,
		Args:        c.Args,
		Pod:         c.pod,
		Created:     time.Now().UTC(),
	}
	result, err := c.attach(ctx, &record)
	if err != nil {
		priority := host.PriorityError
		if cni.IsTryAgain(err) {
			priority = host.PriorityWarning
		}
		c.log(priority, c.requested(), "not attached: %v", err)
		return err
	}
	c.logAttached(record)
	return result.PrintTo(c.stdout)
}

func (c *call) attach(ctx context.Context, record *host.Attachment) (types.Result, error) {
	if c.pod.Name == "" || c.pod.Namespace == "" {
		return nil, types.NewError(types.ErrInvalidEnvironmentVariables,
			"CNI_ARGS names no pod: it needs K8S_POD_NAMESPACE and K8S_POD_NAME", "")
	}
	// Multus would answer a repeated ADD by tearing down the running pod's networks.
	if earlier, err := c.records.Get(c.key()); err == nil && earlier.Complete {
		return nil, fmt.Errorf("container %s has %s already", c.ContainerID, c.IfName)
	}
	// This comes before all that a pod may wait for, as waiting would not cure it.
	err := c.isolate(c.annotations)
	if err != nil {
		return nil, err
	}
	if record.Primary, err = c.readPrimary(); err != nil {
		return nil, err
	}
	if err := c.awaitSite(ctx); err != nil {
		return nil, err
	}
	if err := c.records.Put(*record); err != nil {
		return nil, err
	}

	run := c.addRequiringAPI
	if c.IgnoreK8sAPI {
		run = c.addIgnoringAPI
	}
	output, err := run(ctx, record)
	var result types.Result
	if err == nil {
		result, err = c.convert(output)
	}
	if err == nil {
		err = c.applyRoutes()
	}
	if err == nil {
		record.Networks = c.cachedNADs()
		err = c.confirmSite(ctx, record.Networks)
	}
	if err == nil {
		err = c.amendStatus(ctx, *record)
	}
	if err == nil {
		record.Complete = true
		err = c.records.Put(*record)
	}
	if err != nil {
		c.rollBack(ctx, *record)
		return nil, err
	}
	return result, nil
}

// addRequiringAPI gives the pod all that the API says it asks for, or nothing.
func (c *call) addRequiringAPI(ctx context.Context, record *host.Attachment) ([]byte, error) {
	if _, err := os.Stat(c.kubeconfig()); err != nil {
		return nil, cni.TryAgain("the node has no credentials for the Kubernetes API yet: %v", err)
	}
	if output, done, err := c.addDirectly(ctx, *record); done {
		return output, explain(err)
	}
	synced := c.isSynced()
	if !synced && cni.RequestsNetworks(c.annotations) {
		return nil, c.notSynced()
	}
	api, err := c.newRelay(ctx, relay.Options{Synced: synced, RequireAPI: true})
	if err != nil {
		return nil, err
	}
	kubeconfig, stop, err := api.Serve(c.path(relayDir))
	if err != nil {
		return nil, err
	}
	defer stop()
	output, err := c.addRelayed(ctx, record.Primary, kubeconfig)
	return output, explain(err)
}

func (c *call) isSynced() bool {
	if c.site != nil {
		return c.site.IsSynced()
	}
	return host.Exists(c.path(device.SyncedPath))
}

func (n node) notSynced() error {
	reason, _ := os.ReadFile(n.path(device.SyncWaitingPath))
	return cni.TryAgain("waiting for this image's networks to reach the cluster: %s",
		cmp.Or(strings.TrimSpace(string(reason)), "netlayer-sync.service has not finished"))
}

// convert gives the result in the runtime's version. Multus leaves it in the primary's.
func (c *call) convert(output []byte) (types.Result, error) {
	result, err := create.CreateFromBytes(output)
	if err != nil {
		return nil, fmt.Errorf("read Multus's result: %w", err)
	}
	current, err := types100.NewResultFromResult(result)
	if err != nil {
		return nil, fmt.Errorf("read Multus's result: %w", err)
	}
	// For a pod that is not found, Multus attaches nothing and reports 0.0.0.0/0.
	if len(current.IPs) == 1 && current.IPs[0].Address.IP.IsUnspecified() {
		return nil, unknownPod()
	}
	return current.GetAsVersion(c.CNIVersion)
}

// rollBack undoes a failed ADD as far as it can. What failed to attach often fails
// to detach too, so that must not be left for the runtime's DEL to retry for ever.
func (c *call) rollBack(ctx context.Context, record host.Attachment) {
	if len(c.cachedDelegates()) > 0 {
		_ = c.delCached(ctx, record.Primary)
	}
	if err := os.Remove(c.cachePath()); err != nil && !errors.Is(err, os.ErrNotExist) {
		c.log(host.PriorityWarning, nil, "%v", err)
	}
}

// requested lists the NADs that the pod asks for, as far as the runtime tells.
func (c *call) requested() []string {
	selections, _ := cni.ParseSelections(c.annotations[device.NetworksAnnotation], c.pod.Namespace)
	var ids []string
	for _, selection := range selections {
		ids = append(ids, selection.ID())
	}
	return ids
}

func (c *call) logAttached(record host.Attachment) {
	attached := strings.Join(append([]string{"the primary network"}, record.Networks...), ", ")
	if record.WithoutAPI == "" {
		c.log(host.PriorityInfo, record.Networks, "attached to %s", attached)
		return
	}
	c.log(host.PriorityWarning, record.Networks, "attached to %s without the Kubernetes API: %s",
		attached, record.WithoutAPI)
	for _, skipped := range record.Skipped {
		c.log(host.PriorityWarning, []string{skipped.Network}, "skipped %s: %s", skipped.Network, skipped.Reason)
	}
}
