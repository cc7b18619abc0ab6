package shim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/kube"
)

const (
	apiServer cni.Server = device.RunDir + "/silent/api"

	strictTimeout = 10 * time.Second
	// lenientTimeout is half of the 3 s in which a pod must have its primary network under ignoreK8sAPI.
	lenientTimeout = 1500 * time.Millisecond
	// crowdTimeout allows for a healthy API that a node full of starting pods slows down.
	crowdTimeout = 5 * time.Second
)

var errSilentAPI = errors.New("no answer")

// askAPI makes requests, unless the queue has just waited for the API in vain.
func (c *call) askAPI(ctx context.Context, requests func(context.Context) error) error {
	again, done, err := apiServer.Ask()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(c.awaitTimeout(ctx, again)) }()
	err = requests(ctx)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, errSilentAPI) {
		err = cause
	}
	done(errors.Is(err, errSilentAPI))
	return err
}

func (c *call) awaitTimeout(ctx context.Context, knownOutage bool) error {
	timeout := strictTimeout
	if c.IgnoreK8sAPI {
		timeout = lenientTimeout
	}
	if command.Sleep(ctx, timeout) && timeout < crowdTimeout && !knownOutage && c.turn.InCrowd() {
		command.Sleep(ctx, crowdTimeout-timeout)
		timeout = crowdTimeout
	}
	return fmt.Errorf("%w within %v", errSilentAPI, timeout)
}

func (c *call) readPod(ctx context.Context) (pod kube.Pod, err error) {
	err = c.askAPI(ctx, func(ctx context.Context) error {
		return kube.New(c.platform.NodeKubeconfig).Get(ctx, kube.PodPath(c.pod.Namespace, c.pod.Name), &pod)
	})
	return pod, err
}
