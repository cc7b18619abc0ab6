package nadsync

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
)

const recordKey = "netlayer.github.io/image"

// record is the annotation by which a node tells the servers what it has booted.
type record struct {
	Layer  string `json:"layer"`
	Server bool   `json:"server,omitempty"`
	// BootIDs are this boot and the one that the Node showed at the time, since the
	// kubelet may report after us. When it reports any other, the record is stale:
	// that boot either writes a new one or has no netlayer.
	BootIDs []string `json:"bootIDs"`
	// Networks are those of a server's image. A worker keeps no NAD in the cluster.
	// Those that wait are among them, and their names may hold a ${name}.
	Networks []string `json:"networks,omitempty"`
	// Site is nil unless the layer is PerSite, and empty for a device that has none.
	Site *string `json:"site,omitempty"`
	// Whereabouts says that the node needs no other install of it.
	Whereabouts bool `json:"whereabouts,omitempty"`

	node string
}

func (r record) has(id string) bool {
	return slices.Contains(r.Networks, id) || r.Site != nil &&
		slices.ContainsFunc(r.Networks, func(network string) bool { return host.MayName(network, id) })
}

func (s *syncer) record(ctx context.Context, name string, server bool) error {
	node, err := s.node.Node(ctx, name)
	if err == nil {
		own := record{
			Layer:       s.layer.Title(),
			Server:      server,
			BootIDs:     slices.Compact([]string{s.bootID, node.Status.NodeInfo.BootID}),
			Whereabouts: s.layer.Whereabouts,
		}
		if server {
			for _, nad := range s.layer.NADs {
				own.Networks = append(own.Networks, nad.ID())
			}
			own.Networks = append(own.Networks, waitingNetworks(s.layer)...)
		}
		if s.layer.Site != nil {
			own.Site = &s.layer.Site.Name
		}
		err = s.node.AnnotateNode(ctx, name, recordKey, own)
	}
	if err != nil {
		return fmt.Errorf("record the image on node %s: %w", name, err)
	}
	return nil
}

// otherServers returns the records of the servers that may be pruning. A server that starts later will see our record.
func (s *syncer) otherServers(ctx context.Context, name string) ([]record, error) {
	nodes, err := listNodes(ctx, s.admin)
	if err != nil {
		return nil, err
	}
	var others []record
	for _, node := range nodes {
		if found, _ := recordOf(node); found.Server && node.Metadata.Name != name {
			others = append(others, found)
		}
	}
	return others, nil
}

func listNodes(ctx context.Context, admin *kube.Client) ([]kube.Node, error) {
	nodes, err := kube.List[kube.Node](ctx, admin, kube.Nodes, nil)
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	return nodes, nil
}

// recordOf returns a node's record, if it has one that holds for its present boot.
func recordOf(node kube.Node) (record, bool) {
	found := record{node: node.Metadata.Name}
	err := json.Unmarshal([]byte(node.Metadata.Annotations[recordKey]), &found)
	if err != nil || !slices.Contains(found.BootIDs, node.Status.NodeInfo.BootID) {
		return record{}, false
	}
	return found, true
}

// AllRunWhereabouts reports whether every node has booted an image with the baked whereabouts.
func AllRunWhereabouts(ctx context.Context, admin *kube.Client) (bool, error) {
	nodes, err := listNodes(ctx, admin)
	return err == nil && !slices.ContainsFunc(nodes, func(node kube.Node) bool {
		found, _ := recordOf(node)
		return !found.Whereabouts
	}), err
}
