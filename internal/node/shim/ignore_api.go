package shim

import (
	"context"

	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/relay"
	"github.com/netlayer/netlayer/internal/node/upstream"
)

// addIgnoringAPI is ADD under ignoreK8sAPI: Multus talks to a relay that answers when the API does not.
func (c *call) addIgnoringAPI(ctx context.Context, record *host.Attachment) ([]byte, error) {
	baked, err := c.bakedNADs()
	if err != nil {
		return nil, err
	}
	api, err := c.newRelay(ctx, relay.Options{Baked: baked, Synced: c.isSynced()})
	if err != nil {
		return nil, err
	}
	kubeconfig, stop, err := api.Serve(c.path(relayDir))
	if err != nil {
		return nil, err
	}
	defer stop()

	for {
		output, err := c.addRelayed(ctx, record.Primary, kubeconfig)
		if err == nil {
			record.WithoutAPI, record.Skipped = api.Outcome()
			return output, nil
		}
		explained := explain(err)
		network, _, _ := upstream.NetworkFailure(err.Error())
		// Each round leaves out at least one network, so this ends.
		if cni.IsTryAgain(explained) || !api.Skip(network, explained.Error()) {
			return nil, explained
		}
		c.rollBack(ctx, *record)
	}
}
