package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/nadsync"
)

// Server is another node that writes the cluster's NADs.
type Server struct {
	nadsync.ServerSite
	// Agrees is false if it has another site, or has written a NAD that differs from this node's.
	Agrees bool `json:"agrees"`
}

func (r *inspection) findServers(ctx context.Context, layer *host.Layer, node, admin *kube.Client) {
	if r.Site == nil || layer.Generation == "" {
		return
	}
	found, err := nadsync.ServerSites(ctx, node, admin, layer)
	if !errors.Is(err, nadsync.ErrForbidden) { // That has a fault of its own.
		r.addIncomplete(err)
	}
	for _, server := range found {
		if server.Node != r.Node {
			r.Site.Servers = append(r.Site.Servers, Server{server, r.Site.isAt(server.Site)})
		}
	}
}

func (s *Site) isAt(name string) bool { return strings.EqualFold(s.Name, name) }

// inspectServers needs the networks' states in the cluster.
func (r *inspection) inspectServers() {
	if r.Site == nil {
		return
	}
	for i := range r.Site.Servers {
		server := &r.Site.Servers[i]
		differs := slices.ContainsFunc(r.Networks, func(n Network) bool {
			return n.Changed != nil && n.Changed.Server == server.Node
		})
		if server.Agrees = server.Agrees && !differs; !server.Agrees {
			r.add(fault.SiteDisagrees.When(differs).New(
				"the server "+r.Site.describe(*server), cureOfDisagreement(server.Node)))
		}
	}
}

func (s *Site) describe(server Server) string {
	theirs, own := host.SiteTitle(printable(server.Site)), host.SiteTitle(printable(s.Name))
	switch {
	case server.Agrees:
		return server.Node + " agrees"
	case s.isAt(server.Site):
		return fmt.Sprintf("%s disagrees: it has %s too, but other values or another image", server.Node, theirs)
	}
	return fmt.Sprintf("%s disagrees: it has %s, and this node has %s", server.Node, theirs, own)
}

func cureOfDisagreement(server string) string {
	return "compare netlayer-node status here and on " + server + ", and give both the same site, values and image"
}
