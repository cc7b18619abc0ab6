package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

var errStalled = errors.New("the registry has gone silent")

type watchdogKey struct{}

// retry runs a request again for as long as it fails transiently, and adds the
// cure to the last error.
func (c *Client) retry(ctx context.Context, request func(context.Context) error) error {
	delay := c.options.RetryDelay
	for attempt := 1; ; attempt++ {
		err := c.attempt(ctx, request)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !transient(err):
			return explain(err)
		case attempt > c.options.Retries:
			return fmt.Errorf("%w (attempts: %d)", explain(err), attempt)
		}
		c.progress.Printf("Trying again in %s: %v", delay, explain(err))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
		delay = max(delay, min(2*delay, time.Minute))
	}
}

// attempt gives up on a request in which no byte moves, as containers/image
// would wait for a dead connection for ever.
func (c *Client) attempt(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.stallLimit, func() { cancel(errStalled) })
	defer watchdog.Stop()

	err := request(context.WithValue(ctx, watchdogKey{}, func() { watchdog.Reset(c.stallLimit) }))
	if err != nil && errors.Is(context.Cause(ctx), errStalled) {
		return fmt.Errorf("%w for %s", errStalled, c.stallLimit)
	}
	return err
}

// watched is a stream that ends with its context, and that keeps its attempt alive.
type watched struct {
	ctx context.Context
	io.Reader
}

func (w watched) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	if alive, ok := w.ctx.Value(watchdogKey{}).(func()); ok {
		alive()
	}
	return w.Reader.Read(p)
}
