package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/boot"
	"github.com/netlayer/netlayer/internal/node/cri"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
	"github.com/netlayer/netlayer/internal/node/upstream"
)

const resync = "run systemctl restart netlayer-sync"

// schedulingTime is how long a node that has become ready may take to be given its first pod.
const schedulingTime = 2 * time.Minute

func (r *inspection) inspectCluster(ctx context.Context, layer *host.Layer) {
	node := kube.New(layer.NodeKubeconfig())
	defer node.Close()
	var err error
	if r.Node, err = node.NodeName(ctx); err != nil {
		r.addAPIUnreachable(layer, err)
		return
	}
	r.inspectSync(layer)
	// Until the node is ready, its pods' statuses may be those of the last boot.
	if readySince, ready := r.inspectNode(ctx, layer, node); ready {
		r.inspectPods(ctx, layer, node, readySince)
	}
	var admin *kube.Client
	if path, exists := layer.AdminKubeconfig(); exists {
		admin = kube.New(path)
		defer admin.Close()
	}
	r.findServers(ctx, layer, node, admin)
	r.inspectNADs(ctx, layer, node)
	r.inspectServers()
	r.inspectWhereabouts(ctx, layer, node, admin)
	if admin != nil {
		r.inspectDropped(ctx, layer, admin)
	}
	r.inspectLeftoverWorkloads(ctx, layer, node, admin)
	r.inspectEarlierWhereabouts(ctx, layer, admin)
}

// addAPIUnreachable blames the image only on a server, whose API server the image brings.
func (r *inspection) addAPIUnreachable(layer *host.Layer, err error) {
	blamesImage, cure := false, "check the server, and the way to it"
	if plugged, unplugged := r.ports(); len(plugged) == 0 && len(unplugged) > 0 {
		cure = "no interface has a carrier, so check the cables"
	} else if r.Server && !cri.LastStart(layer).NeedsOtherServers() {
		blamesImage, cure = true, "see why the control plane has not started, in journalctl -b"
	}
	r.add(fault.APIUnreachable.When(blamesImage).New("the node cannot use the API server: "+err.Error(), cure))
}

func (r *inspection) inspectSync(layer *host.Layer) {
	reason, err := os.ReadFile(layer.Path(device.SyncWaitingPath))
	// sync may have ended since the report began.
	r.Synced = layer.IsSynced()
	const cure = "see journalctl -b -u netlayer-sync"
	const blocked = "pods that ask for a network are waiting for sync"
	switch waiting := err == nil; {
	case !r.Synced && waiting:
		r.add(fault.NotSynced.When(r.Server).New(blocked+": "+string(reason), cure))
	case !r.Synced:
		r.add(fault.NotSynced.When(true).New(blocked+", which has not run", resync))
	case waiting:
		r.add(fault.SyncUnfinished.New("sync has not finished: "+string(reason), cure))
	}
}

func (r *inspection) inspectNode(
	ctx context.Context, layer *host.Layer, client *kube.Client,
) (readySince time.Time, ready bool) {
	blamesImage, message := false, "the kubelet has not reported in this boot"
	node, err := client.Node(ctx, r.Node)
	bootID, bootErr := layer.BootID()
	if err := errors.Join(err, bootErr); err != nil {
		message = err.Error()
	}
	started, soft := boot.Time(layer)
	for _, condition := range node.Status.Conditions {
		// A soft reboot keeps the ID. After a full one the clock may have been set since the kubelet's report.
		earlier := node.Status.NodeInfo.BootID != bootID || soft && condition.Reported.Before(started)
		if condition.Type != "Ready" || earlier {
			continue
		}
		if condition.Status == "True" {
			return condition.Since, true
		}
		message = "the node is not ready: " + condition.Message
		// With the primary network in place, what the runtime misses is ours.
		blamesImage = upstream.IsNetworkNotReady(condition.Message) &&
			!slices.ContainsFunc(r.Faults, func(f fault.Fault) bool { return f.Is(fault.PrimaryMissing) })
	}
	r.add(fault.NodeNotReady.When(blamesImage).New(message, "see kubectl describe node "+r.Node))
	return time.Time{}, false
}

func (r *inspection) inspectNADs(ctx context.Context, layer *host.Layer, node *kube.Client) {
	found, err := nadsync.Read(ctx, node, layer.NADs)
	if errors.Is(err, nadsync.ErrForbidden) {
		r.add(fault.NADsForbidden.New(err.Error(), "on a server that has netlayer, "+resync))
		return
	} else if err != nil {
		r.addIncomplete(err)
		return
	}
	for i := range r.Networks {
		network := &r.Networks[i]
		baked, _ := layer.NAD(network.ID)
		switch live, exists := found[network.ID]; {
		case !exists:
			network.Cluster = NADMissing
			r.add(fault.NADMissing.New("the cluster has no such NAD", r.cureOfNAD(network)).On(network.ID))
		case nadsync.Matches(baked, live):
			network.Cluster = NADSame
		default:
			change := nadsync.LastChange(baked, live)
			network.Cluster, network.Changed = NADDrifted, &change
			own := "the image's"
			if r.Site != nil {
				own = "what this node's image and values give"
			}
			message := "the cluster's NAD differs from " + own + "; it was changed by " + change.By
			if change.At != "" {
				message += " at " + change.At
			}
			r.add(fault.Drift.New(message, r.cureOfNAD(network)).On(network.ID))
		}
	}
}

// cureOfNAD is for one that is missing from the cluster, or differs there.
func (r *inspection) cureOfNAD(network *Network) string {
	for _, f := range r.Faults {
		// A manifest would undo any other cure.
		if f.Is(fault.NADInManifests) && (f.Network() == network.ID || f.Network() == "") {
			return f.Cure()
		}
	}
	switch changed := network.Changed; {
	case r.Site == nil && r.Server:
		return resync + " to restore the image's version"
	case r.Site == nil:
		return "boot the servers into this node's image, or this node into theirs"
	case changed != nil && changed.Server != "" && changed.Server != r.Node:
		return cureOfDisagreement(changed.Server)
	case r.Server:
		return resync + " to restore this site's version"
	}
	return "see that the servers have this node's site, values and image; then on a server, " + resync
}

// inspectPods finds pods that the runtime started in this boot without calling the shim.
func (r *inspection) inspectPods(ctx context.Context, layer *host.Layer, node *kube.Client, readySince time.Time) {
	pods, err := node.PodsOn(ctx, r.Node)
	// Read second, so that a pod that is running above has its record here.
	attachments, listErr := host.Attachments(layer.Path(host.AttachmentDir)).List()
	// In a larger cluster a node may have none, which shows only after a while.
	due := layer.Platform.SingleNode || err != nil || time.Since(readySince) < schedulingTime ||
		slices.ContainsFunc(pods, kube.Pod.NeedsNetwork)
	r.AwaitsPod = due && !slices.ContainsFunc(attachments, func(a host.Attachment) bool { return a.Complete })
	if err != nil || listErr != nil {
		r.addIncomplete(err)
		return
	}

	attached := map[string]bool{}
	for _, attachment := range attachments {
		attached[attachment.Pod.String()] = true
	}
	started, _ := boot.Time(layer)
	var bypassed []string
	for _, pod := range pods {
		if pod.NeedsNetwork() && pod.RunsSince().After(started) && !attached[pod.Metadata.ID()] {
			bypassed = append(bypassed, pod.Metadata.ID())
		}
	}
	if len(bypassed) > 0 {
		r.add(fault.PodsBypassed.New(
			fmt.Sprintf("the runtime started pod %s without netlayer", strings.Join(bypassed, ", ")),
			cmp.Or(r.bypassCure,
				"reboot if the layer is new; else see which setting leads the runtime to another CNI config"),
		))
	}
}

func (r *inspection) inspectDropped(ctx context.Context, layer *host.Layer, admin *kube.Client) {
	dropped, err := nadsync.FindDropped(ctx, admin, layer)
	if !kube.IsNotFound(err) { // Before the first sync there is no CRD.
		r.addIncomplete(err)
	}
	for _, nad := range dropped {
		message, cure := "the image no longer has this network", resync+" to remove it"
		if r.Site != nil {
			message = "this node's image and values no longer give this network"
		}
		if reason := nad.KeptFor(); reason != "" {
			message += ", and it is kept, as it is " + reason
			cure = "once nothing needs it, reboot or " + cure
		}
		r.Dropped = append(r.Dropped, nad)
		r.add(fault.Dropped.New(message, cure).On(nad.Network))
	}
}
