package nadsync

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
)

const (
	// siteKey is on the NADs of a layer that is PerSite, for workers, which may not read another Node's record.
	siteKey  = "netlayer.github.io/site"
	lockPath = device.RunDir + "/sync.lock"
)

var errSiteChanged = errors.New("the device's site has changed meanwhile")

// Await is Run for netlayer-node apply. It ends once the cluster has the NADs, which on a worker only a server can
// bring about, and leaves the rest to netlayer-sync.service.
func Await(ctx context.Context, layer *host.Layer, log io.Writer) error {
	return (&syncer{layer: layer, grace: math.MaxInt64, log: log, nadsOnly: true}).run(ctx)
}

// attemptForSite takes turns with any other sync, and reads the site in its turn. So the last to write has the
// latest values.
func (s *syncer) attemptForSite(ctx context.Context) error {
	if s.layer.Site == nil {
		return s.attempt(ctx)
	}
	unlock, err := host.AwaitLock(ctx, s.layer.Path(lockPath))
	if err == nil {
		defer unlock()
	} else if ctx.Err() != nil {
		return errors.New("netlayer-sync.service is still waiting for the API server")
	} else {
		return err
	}
	if _, err := s.reload(); err != nil {
		return err
	}
	attemptErr := s.attempt(ctx)
	changed, err := s.reload()
	if changed {
		return errSiteChanged
	}
	return errors.Join(attemptErr, err)
}

// reload starts afresh if the site has changed.
func (s *syncer) reload() (changed bool, err error) {
	layer, err := host.LoadLayer(s.layer.Root)
	if err != nil || layer.Generation == s.layer.Generation {
		return false, err
	}
	s.layer, s.progress = layer, progress{}
	return true, nil
}

// ServerSite is the site that a server believes in.
type ServerSite struct {
	Node string `json:"node"`
	// Site is empty for a server that has none.
	Site string `json:"site"`
}

// ServerSites lists the sites of the servers, this node's too if it is one. With a nil admin, as on a worker, it
// knows only of those that last wrote one of the layer's networks. Servers whose images have no values are left out.
func ServerSites(ctx context.Context, node, admin *kube.Client, layer *host.Layer) ([]ServerSite, error) {
	var sites []ServerSite
	if admin != nil {
		nodes, err := listNodes(ctx, admin)
		for _, node := range nodes {
			if found, _ := recordOf(node); found.Server && found.Site != nil {
				sites = append(sites, ServerSite{node.Metadata.Name, *found.Site})
			}
		}
		return sites, err
	}
	sites, err := writersOf(ctx, node, layer.NADs)
	if err != nil || sites != nil {
		return sites, err
	}
	// These come last, since a server at which they wait too has left them as they were at an earlier site.
	var waiting []device.Object
	for _, id := range waitingNetworks(layer) {
		if namespace, name, _ := strings.Cut(id, "/"); !strings.Contains(id, "${") {
			waiting = append(waiting, device.Object{Metadata: device.Metadata{Namespace: namespace, Name: name}})
		}
	}
	return writersOf(ctx, node, waiting)
}

func writersOf(ctx context.Context, node *kube.Client, nads []device.Object) (sites []ServerSite, err error) {
	found, err := Read(ctx, node, nads)
	for _, nad := range nads {
		if writer, known := siteOf(found[nad.ID()]); known && !slices.Contains(sites, writer) {
			sites = append(sites, writer)
		}
	}
	return sites, err
}

// siteOf tells who wrote a NAD, if that server's layer is PerSite.
func siteOf(live kube.NAD) (writer ServerSite, known bool) {
	name, marked := live.Metadata.Annotations[siteKey]
	by := live.Metadata.Annotations[appliedByKey]
	words := strings.Fields(by[:max(0, strings.LastIndex(by, ", boot "))])
	if !marked || origin(live) == "" || len(words) == 0 {
		return writer, false
	}
	return ServerSite{words[len(words)-1], name}, true
}

// disagreement says that the server who wrote a NAD is of another site, and is empty if it is not.
func (s *syncer) disagreement(live kube.NAD) string {
	writer, known := siteOf(live)
	if !known || s.layer.Site == nil || strings.EqualFold(writer.Site, s.layer.Site.Name) {
		return ""
	}
	return fmt.Sprintf(" (this node has %s, and the server %s has %s)",
		host.SiteTitle(s.layer.Site.Name), writer.Node, host.SiteTitle(writer.Site))
}

// warnOfOtherSites does not stop this server: when a cluster moves to another site, one must be the first.
func (s *syncer) warnOfOtherSites(others []record) {
	if s.layer.Site == nil || s.warned {
		return
	}
	for _, other := range others {
		if other.Site != nil && !strings.EqualFold(*other.Site, s.layer.Site.Name) {
			s.warned = true
			s.logf("warning: this server has %s, and the server %s has %s; the cluster gets the NADs of "+
				"whichever synced last, so give both one site",
				host.SiteTitle(s.layer.Site.Name), other.node, host.SiteTitle(*other.Site))
		}
	}
}

// waitingNetworks may hold a ${name}.
func waitingNetworks(layer *host.Layer) (ids []string) {
	if layer.Site != nil {
		for _, waiting := range layer.Site.Waiting {
			ids = append(ids, waiting.Network)
		}
	}
	return ids
}
