// Package nadsync makes the cluster's NADs those of the booted image, and tells the shim when they are.
package nadsync

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
)

// Command is netlayer-node sync.
func Command(ctx context.Context, args []string, stdout, _ io.Writer) error {
	flags := flag.NewFlagSet("sync", flag.ContinueOnError)
	timeout := flags.Duration("timeout", 0, "give up after this long (default never)")
	grace := flags.Duration("grace", 2*time.Minute,
		"how long a worker waits for a server to apply the NADs of the worker's own image")
	if err := command.Parse(flags, args, stdout); err != nil {
		return err
	}
	layer, err := host.LoadLayer("/")
	if err != nil {
		return err
	}
	if *timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, *timeout)
		defer cancel()
	}
	return Run(ctx, layer, *grace, stdout)
}

type syncer struct {
	layer       *host.Layer
	node, admin *kube.Client
	bootID      string
	grace       time.Duration
	log         io.Writer
	// nadsOnly is set for Await.
	nadsOnly bool
	progress
}

// progress holds for one set of the site's values.
type progress struct {
	// differingSince is when a worker first saw that the cluster has other NADs.
	differingSince time.Time
	// applied means that the NADs were applied and verified. They are not applied
	// again, or a server that retries something else would undo a later boot's.
	applied bool
	synced  bool
	warned  bool
	granted bool
}

// Run tries until all is done or ctx ends. Every step can be interrupted and repeated.
func Run(ctx context.Context, layer *host.Layer, grace time.Duration, log io.Writer) error {
	return (&syncer{layer: layer, grace: grace, log: log}).run(ctx)
}

func (s *syncer) run(ctx context.Context) (err error) {
	if s.bootID, err = s.layer.BootID(); err != nil {
		return err
	}
	adminKubeconfig, _ := s.layer.AdminKubeconfig()
	s.node, s.admin = kube.New(s.layer.NodeKubeconfig()), kube.New(adminKubeconfig)
	defer s.node.Close()
	defer s.admin.Close()

	var lastErr error
	for start := time.Now(); ; {
		err := s.attemptForSite(ctx)
		if err == nil {
			return s.setWaiting(nil)
		}
		if lastErr == nil || ctx.Err() == nil && err.Error() != lastErr.Error() {
			lastErr = err
			s.logf("waiting: %v", err)
			// Ending here, on a full /run, would start a worker's grace period again and again.
			if err := s.setWaiting(err); err != nil {
				s.logf("%v", err)
			}
		}
		// Pods wait for us, so the pause is a small share of the wait so far.
		if !command.Sleep(ctx, min(100*time.Millisecond+time.Since(start)/40, 15*time.Second)) {
			return fmt.Errorf("not done: %w", lastErr)
		}
	}
}

// setWaiting tells the shim and status why the service is not done, or with nil that it is.
func (s *syncer) setWaiting(reason error) error {
	switch path := s.layer.Path(device.SyncWaitingPath); {
	case s.nadsOnly:
		return nil
	case reason == nil:
		return os.RemoveAll(path)
	default:
		return host.WriteFile(path, []byte(reason.Error()), 0o644)
	}
}

// attempt does what it can. Only a failure to apply the NADs keeps pods waiting.
func (s *syncer) attempt(ctx context.Context) error {
	name, err := s.node.NodeName(ctx)
	if err != nil {
		return err
	}
	server := s.layer.IsServer()
	recordErr := s.record(ctx, name, server)
	if !server {
		if err := s.awaitServer(ctx); err != nil {
			return err
		}
		if s.nadsOnly {
			return s.markSynced()
		}
		return errors.Join(s.markSynced(), recordErr, s.removeLeftovers(ctx, name, false))
	}

	var applyErr, pruneErr error
	if !s.applied {
		var unverified []device.Object
		if unverified, applyErr = s.apply(ctx, name); applyErr != nil {
			// Without an admin's kubeconfig, the cluster may still be right from an earlier boot.
			unverified = s.layer.NADs
		}
		if err := s.verify(ctx, unverified); err != nil {
			if applyErr != nil {
				return applyErr
			}
			return err
		}
		s.applied = applyErr == nil && recordErr == nil
	}
	if applyErr == nil {
		pruneErr = s.prune(ctx)
	}
	err = errors.Join(s.markSynced(), recordErr, applyErr, pruneErr)
	if s.nadsOnly {
		return err
	}
	if err == nil {
		err = s.removeLeftovers(ctx, name, true)
	}
	return errors.Join(err, s.setUpWhereabouts(ctx))
}

// setUpWhereabouts comes last, so that only pods that use it wait for it.
func (s *syncer) setUpWhereabouts(ctx context.Context) error {
	if _, exists := s.layer.AdminKubeconfig(); !exists || !s.layer.Whereabouts {
		return nil
	}
	namespace, err := whereabouts.SetUp(ctx, s.admin, s.layer)
	if err == nil && !s.granted {
		s.granted = true
		s.logf("whereabouts keeps its pools in namespace %s", namespace)
	}
	return err
}

// awaitServer waits for a server to apply this image's NADs. The server may rightly
// run another image, so after the grace period the cluster's NADs are accepted.
func (s *syncer) awaitServer(ctx context.Context) error {
	if s.synced {
		return nil
	}
	err := s.verify(ctx, s.layer.NADs)
	if !errors.Is(err, errDiffers) {
		return err
	}
	if s.differingSince.IsZero() {
		s.differingSince = time.Now()
	}
	if time.Since(s.differingSince) < s.grace {
		return err
	}
	s.logf("%v; pods get the cluster's NADs, as this node is not a server", err)
	return nil
}

// markSynced lets pods that ask for networks start. The generation keeps it from vouching for later values.
func (s *syncer) markSynced() error {
	if s.synced {
		return nil
	}
	if err := host.WriteFile(s.layer.Path(device.SyncedPath), []byte(s.layer.Generation), 0o644); err != nil {
		return err
	}
	s.synced = true
	if !s.nadsOnly {
		s.logf("synced %s: pods may have their networks", s.layer.Title())
	}
	return nil
}

func (s *syncer) logf(format string, args ...any) { fmt.Fprintf(s.log, format+"\n", args...) }
