package nadsync

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// Dropped is a NAD that some image applied and that this one does not have.
type Dropped struct {
	Network string `json:"network"`
	// Pods use it, and Servers have it in their images. With neither, sync removes it.
	Pods    []string `json:"pods"`
	Servers []string `json:"servers"`

	live kube.NAD
}

// KeptFor says why the NAD stays, and is empty if it need not.
func (d Dropped) KeptFor() string {
	var reasons []string
	if len(d.Pods) > 0 {
		reasons = append(reasons, "used by pod "+strings.Join(d.Pods, ", "))
	}
	if len(d.Servers) > 0 {
		reasons = append(reasons, "in the image of server "+strings.Join(d.Servers, ", "))
	}
	return strings.Join(reasons, " and ")
}

// FindDropped lists the NADs of ours that the layer lacks. It does not lack one that waits for a value.
func FindDropped(ctx context.Context, admin *kube.Client, layer *host.Layer) ([]Dropped, error) {
	// NADs come before Nodes: a server whose record is missed here applies its NADs
	// after this list, so our delete either conflicts or comes first.
	nads, err := kube.ListAtOnce[kube.NAD](ctx, admin, kube.NADs, url.Values{"labelSelector": {originLabel}})
	if err != nil {
		return nil, fmt.Errorf("list NADs: %w", err)
	}
	nads = slices.DeleteFunc(nads, func(nad kube.NAD) bool {
		_, baked := layer.NAD(nad.Metadata.ID())
		_, waits := layer.Waits(nad.Metadata.ID())
		return baked || waits || origin(nad) == ""
	})
	if len(nads) == 0 {
		return nil, nil
	}
	nodes, err := listNodes(ctx, admin)
	if err != nil {
		return nil, err
	}
	pods, err := kube.List[kube.Pod](ctx, admin, kube.Pods, nil)
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	servers, users := map[string][]string{}, map[string][]string{}
	for _, node := range nodes {
		found, _ := recordOf(node)
		for _, nad := range nads {
			if id := nad.Metadata.ID(); found.has(id) {
				servers[id] = append(servers[id], node.Metadata.Name)
			}
		}
	}
	for _, pod := range pods {
		for _, id := range networksNeeded(pod) {
			users[id] = append(users[id], pod.Metadata.ID())
		}
	}
	var dropped []Dropped
	for _, nad := range nads {
		id := nad.Metadata.ID()
		dropped = append(dropped, Dropped{
			Network: id, Pods: append([]string{}, users[id]...), Servers: append([]string{}, servers[id]...), live: nad,
		})
	}
	return dropped, nil
}

func (s *syncer) prune(ctx context.Context) error {
	dropped, err := FindDropped(ctx, s.admin, s.layer)
	errs := []error{err}
	for _, nad := range dropped {
		if reason := nad.KeptFor(); reason != "" {
			s.logf("kept NAD %s, which this image does not have: %s", nad.Network, reason)
		} else if err := s.remove(ctx, nad.live); err != nil {
			errs = append(errs, fmt.Errorf("remove NAD %s: %w", nad.Network, err))
		}
	}
	return errors.Join(errs...)
}

// remove deletes a NAD that sync made, and restores one that it adopted.
func (s *syncer) remove(ctx context.Context, nad kube.NAD) error {
	live := nad.Metadata
	var err error
	action := "deleted"
	if origin(nad) == originAdopted {
		action = "gave back"
		bare := kube.Metadata{
			Metadata:        device.Metadata{Namespace: live.Namespace, Name: live.Name},
			ResourceVersion: live.ResourceVersion,
		}
		err = s.writeNAD(ctx, bare, live.Annotations[replacedKey])
	} else {
		err = s.admin.Delete(ctx, kube.NADPath(live.Namespace, live.Name), live.ResourceVersion)
	}
	if err == nil {
		s.logf("%s NAD %s", action, live.ID())
	}
	return err
}
