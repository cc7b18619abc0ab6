package shim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/kube"
)

const (
	apiBreakerPath = cni.BreakerDir + "/api"

	apiTimeout = 10 * time.Second
	// ignoreAPITimeout applies under ignoreK8sAPI, where a pod must have its primary network within 3 s.
	ignoreAPITimeout = 1500 * time.Millisecond
	// contendedTimeout allows for a healthy API that a node full of starting pods slows down.
	contendedTimeout = 5 * time.Second
)

var errAPITimeout = errors.New("no answer")

// withAPITimeout makes requests, unless another call's have timed out while this one was queued.
func (c *call) withAPITimeout(ctx context.Context, requests func(context.Context) error) error {
	probe, done, err := cni.Breaker(c.path(apiBreakerPath)).Allow()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(c.awaitTimeout(ctx, probe)) }()
	err = requests(ctx)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, errAPITimeout) {
		err = cause
	}
	done(errors.Is(err, errAPITimeout))
	return err
}

func (c *call) awaitTimeout(ctx context.Context, knownOutage bool) error {
	timeout := apiTimeout
	if c.IgnoreK8sAPI {
		timeout = c.shortTimeout
	}
	if command.Sleep(ctx, timeout) && timeout < contendedTimeout && !knownOutage && c.slot.Contended() {
		command.Sleep(ctx, contendedTimeout-timeout)
		timeout = contendedTimeout
	}
	return fmt.Errorf("%w within %v", errAPITimeout, timeout)
}

func (c *call) readPod(ctx context.Context) (pod kube.Pod, err error) {
	err = c.withAPITimeout(ctx, func(ctx context.Context) error {
		return c.api.Get(ctx, kube.PodPath(c.pod.Namespace, c.pod.Name), &pod)
	})
	return pod, err
}
