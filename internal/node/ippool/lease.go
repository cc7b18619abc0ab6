package ippool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/kube"
)

const (
	// leaseSeconds is how long ADD and DEL wait for a sweep that was killed.
	leaseSeconds = 10
	leasePoll    = 100 * time.Millisecond
	leaseWait    = 2 * time.Minute
)

type leaseObject struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Spec struct {
		Holder  string `json:"holderIdentity"`
		Seconds int    `json:"leaseDurationSeconds"`
		Renewed string `json:"renewTime"`
	} `json:"spec"`
}

// lease is whereabouts' own lock. An ADD that takes over a reservation does not write to it,
// so no precondition could keep the sweep from deleting that.
type lease struct {
	client *kube.Client
	path   string
	last   leaseObject
}

// acquire waits as client-go does: until the Lease is given up, or has not changed for its duration by our clock.
func acquire(ctx context.Context, client *kube.Client, path string) (*lease, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseWait)
	defer cancel()
	l := &lease{client: client, path: path}
	for since := time.Now(); ; {
		var seen leaseObject
		if err := client.Get(ctx, path, &seen); err != nil {
			return nil, fmt.Errorf("read whereabouts' Lease: %w", err)
		}
		if seen != l.last {
			l.last, since = seen, time.Now()
		}
		if seen.Spec.Holder == "" || time.Since(since) > time.Duration(seen.Spec.Seconds+1)*time.Second {
			if err := l.write(ctx, "netlayer-sweep-"+rand.Text(), leaseSeconds); !isConflict(err) {
				return l, err
			}
		}
		if !command.Sleep(ctx, leasePoll) {
			return nil, errors.New("whereabouts' Lease did not come free; it is held by " + seen.Spec.Holder)
		}
	}
}

// renew fails with a conflict if another has had the Lease meanwhile.
func (l *lease) renew(ctx context.Context) error {
	return l.write(ctx, l.last.Spec.Holder, leaseSeconds)
}

// release also works for a sweep that is told to stop. If it fails, the Lease runs out.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseSeconds*time.Second)
	defer cancel()
	_ = l.write(ctx, "", 1)
}

func (l *lease) write(ctx context.Context, holder string, seconds int) error {
	next := l.last
	next.Spec.Holder, next.Spec.Seconds = holder, seconds
	next.Spec.Renewed = time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	return l.client.Patch(ctx, l.path, next, &l.last)
}

func isConflict(err error) bool { return kube.Code(err) == http.StatusConflict }
