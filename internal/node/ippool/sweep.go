package ippool

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
)

// attempts bounds the tries against ADDs that go on after they have lost the Lease.
const attempts = 5

type sweeper struct {
	admin     *kube.Client
	namespace string
	log       io.Writer
	changes   int
}

// sweep may be killed at any point, and may run on several servers at once.
func (s *sweeper) sweep(ctx context.Context, grace time.Duration) error {
	doubts, err := s.pass(ctx, nil)
	if err != nil || len(doubts) == 0 {
		return err
	}
	fmt.Fprintf(s.log, "looking again in %s, as a static pod or a new sandbox may not have shown itself yet\n", grace)
	if !command.Sleep(ctx, grace) {
		return ctx.Err()
	}
	_, err = s.pass(ctx, doubts)
	return err
}

func (s *sweeper) pass(ctx context.Context, earlier map[doubt]bool) (map[doubt]bool, error) {
	// Most sweeps find nothing, and hold up no ADD.
	_, p, err := s.look(ctx, earlier)
	if err != nil {
		return nil, err
	}
	if p.isEmpty() {
		return p.doubts, nil
	}
	for range attempts {
		if err = s.change(ctx, earlier); !isConflict(err) {
			break
		}
	}
	return p.doubts, err
}

func (s *sweeper) look(ctx context.Context, earlier map[doubt]bool) (*Ledger, *plan, error) {
	ledger, err := Read(ctx, s.admin, s.namespace)
	if err != nil {
		return nil, nil, fmt.Errorf("read the pools: %w", err)
	}
	if len(ledger.entries)+len(ledger.reservations) == 0 {
		return ledger, &plan{}, nil
	}
	census, err := takeCensus(ctx, s.admin)
	if err != nil {
		return nil, nil, fmt.Errorf("read the pods and nodes: %w", err)
	}
	draws, err := ClusterDraws(ctx, s.admin)
	if err != nil {
		return nil, nil, fmt.Errorf("read the networks: %w", err)
	}
	return ledger, newPlan(ledger, census, draws, earlier), nil
}

// change looks again under the Lease. It writes in the order of a DEL, so that a cut leaves the address reserved.
func (s *sweeper) change(ctx context.Context, earlier map[doubt]bool) error {
	lease, err := acquire(ctx, s.admin, whereabouts.LeasePath(s.namespace))
	if err != nil {
		return err
	}
	defer lease.release(ctx)
	ledger, p, err := s.look(ctx, earlier)
	if err != nil {
		return err
	}
	for _, pool := range ledger.pools {
		if err := s.free(ctx, lease, pool, p.entries); err != nil {
			return fmt.Errorf("change pool %s: %w", pool.Metadata.Name, err)
		}
	}
	for _, leak := range p.reservations {
		if err := s.unreserve(ctx, lease, leak); err != nil {
			return fmt.Errorf("delete reservation %s: %w", leak.what.Metadata.Name, err)
		}
	}
	for _, r := range p.missing {
		if err := s.reserve(ctx, lease, r); err != nil {
			return fmt.Errorf("restore reservation %s: %w", r.Metadata.Name, err)
		}
	}
	return nil
}

// free fails with a conflict if the pool has changed since it was read.
func (s *sweeper) free(ctx context.Context, lease *lease, from whereabouts.Pool, leaks []leak[entry]) error {
	var patch struct {
		Metadata kube.Metadata `json:"metadata"`
		Spec     struct {
			Allocations map[string]*whereabouts.Allocation `json:"allocations"`
		} `json:"spec"`
	}
	patch.Metadata.Name, patch.Metadata.ResourceVersion = from.Metadata.Name, from.Metadata.ResourceVersion
	patch.Spec.Allocations = map[string]*whereabouts.Allocation{}
	var lines []string
	for _, leak := range leaks {
		if e := leak.what; e.pool == from.Metadata.Name {
			patch.Spec.Allocations[e.offset] = nil
			lines = append(lines,
				fmt.Sprintf("freed %s of pod %s in pool %s: %s", e.address, e.Pod, e.pool, leak.reason))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if err := lease.renew(ctx); err != nil {
		return err
	}
	path := whereabouts.PoolsPath(s.namespace) + "/" + url.PathEscape(from.Metadata.Name)
	if err := s.admin.Patch(ctx, path, patch, nil); err != nil {
		return err
	}
	s.changed(lines...)
	return nil
}

func (s *sweeper) unreserve(ctx context.Context, lease *lease, leak leak[reservation]) error {
	if err := lease.renew(ctx); err != nil {
		return err
	}
	r := leak.what
	path := whereabouts.ReservationsPath(s.namespace) + "/" + url.PathEscape(r.Metadata.Name)
	if err := s.admin.Delete(ctx, path, r.Metadata.ResourceVersion); err != nil {
		return err
	}
	// One that goes with its entry has no reason of its own.
	if leak.reason != "" {
		s.changed(fmt.Sprintf("freed the stranded reservation %s of pod %s: %s",
			r.Metadata.Name, r.Spec.Pod, leak.reason))
	}
	return nil
}

func (s *sweeper) reserve(ctx context.Context, lease *lease, r reservation) error {
	if err := lease.renew(ctx); err != nil {
		return err
	}
	object := struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		reservation
	}{whereabouts.APIVersion, "OverlappingRangeIPReservation", r}
	if err := s.admin.Create(ctx, whereabouts.ReservationsPath(s.namespace), object, nil); err != nil {
		return err
	}
	s.changed(fmt.Sprintf("restored the reservation %s of pod %s, which has the address", r.Metadata.Name, r.Spec.Pod))
	return nil
}

func (s *sweeper) changed(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(s.log, line)
		s.changes++
	}
}
