package shim

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/relay"
	"github.com/netlayer/netlayer/internal/node/upstream"
)

const (
	relayDir = device.RunDir + "/relay"
	// slowAPIPath spares the boot's later pods a run of Multus that would time out.
	slowAPIPath   = device.RunDir + "/slow-api"
	relayAttempts = 10
)

// addDirectly lets Multus ask the API itself, for a pod that has only the primary network. It is not done, and has
// attached nothing, if the pod needs a relay:
//   - Multus does not tell which annotations a NAD had, so the shim reads the NADs for it.
//   - Multus gives up on reading the pod after 250 ms, TLS handshake included, which a distant API or a busy device
//     never meets, and it tries an absent API for seconds.
func (c *call) addDirectly(ctx context.Context, record host.Attachment) (output []byte, done bool, err error) {
	if c.annotations == nil || cni.RequestsNetworks(c.annotations) || host.Exists(c.path(slowAPIPath)) {
		return nil, false, nil
	}
	output, err = c.multus(ctx, "ADD", record.Primary, c.kubeconfig())
	if cause := podReadFailure(err); cause != "" && !upstream.IsUnknownPod(cause) {
		err := host.WriteFile(c.path(slowAPIPath), nil, 0o600)
		return nil, err != nil, err
	}
	// The pod has got an annotation since the kubelet read it.
	if err == nil && len(c.cachedNADs()) > 0 || err != nil && upstream.IsIsolationRefusal(err.Error()) {
		c.rollBack(ctx, record)
		return nil, false, nil
	}
	return output, true, err
}

// newRelay reads the pod and its NADs, and refuses a pod that may not have what it asks for.
func (c *call) newRelay(ctx context.Context, options relay.Options) (*relay.Relay, error) {
	options.API, options.WithTimeout, options.Pod, options.Annotations = c.api, c.withAPITimeout, c.pod, c.annotations
	api, err := relay.New(ctx, options)
	switch refusal := c.isolate(api.Annotations()); {
	case refusal != nil:
		return nil, refusal
	case errors.Is(err, relay.ErrNotSynced):
		return nil, c.notSynced()
	case err != nil:
		return nil, unreadablePod(err.Error())
	}
	c.neverDefault, err = c.findNeverDefault(api)
	return api, err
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
