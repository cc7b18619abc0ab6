// Package transport makes requests to registries dependable. It retries them, ends those that stall, classifies
// their errors, verifies streams, and finds the logins and blob locations that containers/image does not.
package transport

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/netlayer/netlayer/internal/progress"
)

// Retrier runs requests.
type Retrier struct {
	// Retries is how often a request is repeated. The first pause is Delay, and each later one is twice as long.
	Retries int
	Delay   time.Duration
	// Tick is the watchdog's unit of time. Zero means a second.
	Tick     time.Duration
	Progress *progress.Reporter

	// mirrors are the hosts that registries.conf put before an image that was opened.
	mirrors []string
}

// Do runs a request again for as long as it fails transiently, and adds a hint to the last error.
// A stall takes long to detect, so it is retried only once.
func (r *Retrier) Do(ctx context.Context, request func(context.Context) error) error {
	delay, stalledBefore := r.Delay, false
	for attempt := 1; ; attempt++ {
		err := r.attempt(ctx, request)
		stalled := errors.Is(err, errStalled)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !IsTransient(err):
			return withHint(err)
		case attempt > r.Retries || stalled && stalledBefore:
			return fmt.Errorf("%w (attempts: %d)", withHint(err), attempt)
		}
		stalledBefore = stalledBefore || stalled
		r.Progress.Printf("Trying again in %s: %v", delay, withHint(err))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
		delay = max(delay, min(2*delay, time.Minute))
	}
}
