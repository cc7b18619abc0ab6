package shim

import (
	"context"
	"encoding/json"
	"os"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/relay"
	"github.com/netlayer/netlayer/internal/node/upstream"
)

const (
	relayDir = device.RunDir + "/relay"
	// slowAPIPath spares the boot's later pods a run of Multus that would time out.
	slowAPIPath   = device.RunDir + "/slow-api"
	relayAttempts = 10
)

// addEvenIfSlow runs Multus's ADD. Multus gives up on reading the pod after 250 ms,
// TLS handshake included, which a distant API or a busy device never meets, and it
// tries an absent API for seconds. The shim then reads the pod for it.
func (c *call) addEvenIfSlow(ctx context.Context, primary json.RawMessage, kubeconfig string) ([]byte, error) {
	if _, err := os.Stat(c.path(slowAPIPath)); err != nil {
		output, err := c.multus(ctx, "ADD", primary, kubeconfig)
		if cause := podReadFailure(err); cause == "" || upstream.IsUnknownPod(cause) {
			return output, err
		}
		if err := host.WriteFile(c.path(slowAPIPath), nil, 0o600); err != nil {
			return nil, err
		}
	}
	api, err := relay.New(ctx, relay.Options{
		API: kube.New(kubeconfig), WithTimeout: c.withAPITimeout, Pod: c.pod, Synced: true, RequireAPI: true,
	})
	if err != nil {
		return nil, unreadablePod(err.Error())
	}
	relayed, stop, err := api.Serve(c.path(relayDir))
	if err != nil {
		return nil, err
	}
	defer stop()
	return c.addRelayed(ctx, primary, relayed)
}

// addRelayed runs Multus's ADD against a relay. On a busy device even loopback can be too slow for it.
func (c *call) addRelayed(ctx context.Context, primary json.RawMessage, kubeconfig string) ([]byte, error) {
	for try := 1; ; try++ {
		output, err := c.multus(ctx, "ADD", primary, kubeconfig)
		if !upstream.IsTimeout(podReadFailure(err)) || try == relayAttempts {
			return output, err
		}
	}
}

// podReadFailure says why Multus could not read the pod, if that is how it failed.
func podReadFailure(err error) (cause string) {
	if err != nil {
		cause, _ = upstream.PodReadFailure(err.Error())
	}
	return cause
}
