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
)

// Command is netlayer-node sync.
func Command(ctx context.Context, args []string, stdout, _ io.Writer) error {
	flags := flag.NewFlagSet("sync", flag.ContinueOnError)
	timeout := flags.Duration("timeout", 0, "give up after this long (default never)")
	grace := flags.Duration("grace", 2*time.Minute, "how long a worker waits for a server to apply the NADs of the worker's own image")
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

	// differingSince is when a worker first saw that the cluster has other NADs.
	differingSince time.Time
	// published means that the NADs were applied and seen. They are not applied
	// again, or a server that retries something else would undo a later boot's.
	published bool
	released  bool
}

// Run tries until all is done or ctx ends. Every step can be cut short and repeated.
func Run(ctx context.Context, layer *host.Layer, grace time.Duration, log io.Writer) error {
	bootID, err := layer.BootID()
	if err != nil {
		return err
	}
	adminKubeconfig, _ := layer.AdminKubeconfig()
	s := &syncer{layer: layer, node: kube.New(layer.NodeKubeconfig()), admin: kube.New(adminKubeconfig), bootID: bootID, grace: grace, log: log}
	defer s.node.Close()
	defer s.admin.Close()

	var obstacle error
	for start := time.Now(); ; {
		err := s.round(ctx)
		if err == nil {
			return os.RemoveAll(layer.Path(device.SyncWaitingPath))
		}
		if obstacle == nil || ctx.Err() == nil && err.Error() != obstacle.Error() {
			obstacle = err
			s.logf("waiting: %v", err)
			// Ending here, on a full /run, would start a worker's grace again and again.
			if err := host.WriteFile(layer.Path(device.SyncWaitingPath), []byte(err.Error()), 0o644); err != nil {
				s.logf("%v", err)
			}
		}
		// Pods wait for us, so the pause is a small share of the wait so far.
		select {
		case <-time.After(min(100*time.Millisecond+time.Since(start)/40, 15*time.Second)):
		case <-ctx.Done():
			return fmt.Errorf("not done: %w", obstacle)
		}
	}
}

// round does what it can. Only a failure to publish the NADs keeps pods waiting.
func (s *syncer) round(ctx context.Context) error {
	name, err := s.node.NodeName(ctx)
	if err != nil {
		return err
	}
	server := s.layer.IsServer()
	recordErr := s.record(ctx, name, server)
	if !server {
		if err := s.follow(ctx); err != nil {
			return err
		}
		return errors.Join(s.release(), recordErr, s.removeLeftovers(ctx, name, false))
	}

	var applyErr, pruneErr error
	if !s.published {
		var unseen []device.Object
		if unseen, applyErr = s.apply(ctx, name); applyErr != nil {
			// Without an admin's kubeconfig, the cluster may still be right from an earlier boot.
			unseen = s.layer.NADs
		}
		if err := s.verify(ctx, unseen); err != nil {
			if applyErr != nil {
				return applyErr
			}
			return err
		}
		s.published = applyErr == nil && recordErr == nil
	}
	if applyErr == nil {
		pruneErr = s.prune(ctx)
	}
	if err := errors.Join(s.release(), recordErr, applyErr, pruneErr); err != nil {
		return err
	}
	return s.removeLeftovers(ctx, name, true)
}

// follow waits for a server to apply this image's NADs. The server may rightly
// run another image, so after the grace the cluster's NADs are accepted.
func (s *syncer) follow(ctx context.Context) error {
	if s.released {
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

// release lets pods that ask for networks start.
func (s *syncer) release() error {
	if s.released {
		return nil
	}
	if err := host.WriteFile(s.layer.Path(device.SyncedPath), nil, 0o644); err != nil {
		return err
	}
	s.released = true
	s.logf("synced %s: pods may have their networks", s.layer.Title())
	return nil
}

func (s *syncer) logf(format string, args ...any) { fmt.Fprintf(s.log, format+"\n", args...) }
