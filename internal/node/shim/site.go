package shim

import (
	"cmp"
	"context"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
)

// awaitSite reads the site for this ADD, and holds back a pod that the site cannot serve yet.
func (c *call) awaitSite(ctx context.Context) (err error) {
	if !c.PerSite {
		return nil
	}
	if c.site, err = host.LoadLayer(cmp.Or(c.root, "/")); err != nil {
		if c.annotations != nil && !cni.RequestsNetworks(c.annotations) {
			return nil
		}
		return cni.TryAgain("cannot read the device's site: %v", err)
	}
	// Read after the site, so that a change which is over by now is one that the uplinks have followed.
	c.siteWasChanging = c.isSiteChanging()
	if !c.siteWasChanging && len(c.site.Site.Waiting) == 0 {
		return nil
	}
	annotations := c.annotations
	if annotations == nil {
		pod, _ := c.readPod(ctx) // Without it, confirmSite judges what the pod has got.
		annotations = pod.Metadata.Annotations
	}
	var ids []string
	for _, selection := range cni.Requested(annotations, c.pod.Namespace) {
		ids = append(ids, selection.ID())
	}
	return c.admit(ctx, ids)
}

// confirmSite fails an ADD during which the site changed, as its networks may be of both sites.
func (c *call) confirmSite(ctx context.Context, attached []string) error {
	if !c.PerSite || len(attached) == 0 {
		return nil
	}
	state, err := host.LoadSiteState(cmp.Or(c.root, "/"))
	if err != nil || c.site == nil || state.Generation != c.site.Generation || c.isSiteChanging() {
		return siteIsChanging()
	}
	return c.admit(ctx, attached)
}

func (c *call) admit(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if c.siteWasChanging {
			return siteIsChanging()
		}
		// A name that lacks a value fits many, and so may fit a NAD that has nothing to do with the image.
		if waiting, found := c.site.Waits(id); found && (waiting.Network == id || !c.isForeign(ctx, id)) {
			return cni.TryAgain("network %s is waiting: %s", id, c.site.Site.WhyWaiting(waiting))
		}
	}
	return nil
}

// isForeign reports whether the cluster has a NAD of that name which no image applied.
func (c *call) isForeign(ctx context.Context, id string) bool {
	var live kube.NAD
	namespace, name, _ := strings.Cut(id, "/")
	err := c.withAPITimeout(ctx, func(ctx context.Context) error {
		return c.api.Get(ctx, kube.NADPath(namespace, name), &live)
	})
	return err == nil && !live.IsFromImage()
}

func (n node) isSiteChanging() bool { return host.Exists(n.path(host.SiteChangingPath)) }

func siteIsChanging() error { return cni.TryAgain("the device is changing to other site values") }

// bakedNADs are those of the site, if the layer has one.
func (c *call) bakedNADs() ([]device.Object, error) {
	if c.site != nil {
		return c.site.NADs, nil
	} else if c.PerSite {
		return nil, nil
	}
	baked, err := device.ReadObjects(c.path(device.ObjectsPath))
	if err != nil {
		return nil, err
	}
	return baked.Items, nil
}
