package dhcp

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/host"
)

const (
	// idleStatus is the one exit after which the unit is not restarted.
	idleStatus   = command.ExitStatus(75)
	idleInterval = 5 * time.Second
	retryDelay   = 5 * time.Second
)

// Daemon runs the upstream daemon on the socket that systemd passed, until no lease is left.
func Daemon(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	if err := command.Parse(flag.NewFlagSet("dhcp", flag.ContinueOnError), args, stdout); err != nil {
		return err
	}
	if os.Getenv("LISTEN_FDS") != "1" {
		return errors.New("no socket was passed; start netlayer-dhcp.socket instead")
	}
	log := host.Journal{Socket: host.JournalSocket, Fallback: stderr}
	// Read before the daemon starts, so that these are only the leases that it does not know.
	leases, err := Leases().List()
	if err != nil {
		log.Write(host.JournalEntry{Priority: host.PriorityWarning, Message: err.Error()})
	}

	var restoring sync.WaitGroup
	defer restoring.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended, err := startUpstream(ctx, stderr)
	if err != nil {
		return err
	}
	for _, lease := range leases {
		if lease.Address != nil {
			restoring.Go(func() { restore(ctx, lease, log) })
		}
	}

	for {
		select {
		case err := <-ended:
			if ctx.Err() != nil {
				return nil
			}
			return err
		case <-time.After(idleInterval):
			if unlock, idle := lockIfIdle(); idle {
				stop()
				<-ended
				unlock()
				return idleStatus
			}
		}
	}
}

func lockIfIdle() (unlock func(), idle bool) {
	unlock, err := lock(unix.LOCK_EX | unix.LOCK_NB)
	if err != nil {
		return nil, false
	}
	if leases, err := Leases().List(); err != nil || slices.ContainsFunc(leases, Lease.inUse) {
		unlock()
		return nil, false
	}
	return unlock, true
}

// inUse reports whether the lease is still recorded and its pod still there.
func (l Lease) inUse() bool {
	_, recordErr := Leases().Get(l.Key())
	_, netnsErr := os.Stat(l.Netns)
	return !errors.Is(recordErr, fs.ErrNotExist) && !errors.Is(netnsErr, fs.ErrNotExist)
}

// restore asks again under the same client ID, until a server answers or the pod goes.
func restore(ctx context.Context, lease Lease, log host.Journal) {
	for lease.inUse() {
		granted, _, err := lease.acquire(ctx)
		if ctx.Err() != nil {
			return
		}
		lease.Server, lease.Problem = granted.Server, problem(lease, granted.Address.String(), err)
		recordErr := Leases().Replace(lease)
		if errors.Is(recordErr, fs.ErrNotExist) {
			// The pod's DEL ran meanwhile.
			_ = granted.release(ctx)
			return
		}
		report(lease, recordErr, log)
		if err == nil || !command.Sleep(ctx, retryDelay) {
			return
		}
	}
}

func problem(lease Lease, offered string, err error) string {
	switch {
	case err != nil:
		return fmt.Sprintf("the lease of %s on %s is not being renewed: %v", lease.Address, lease.IfName, explain(err))
	case offered != lease.Address.String():
		return fmt.Sprintf("the lease of %s on %s is lost, as the DHCP server now gives %s; delete the pod",
			lease.Address, lease.IfName, offered)
	}
	return ""
}

func report(lease Lease, recordErr error, log host.Journal) {
	entry := host.JournalEntry{
		Priority:    host.PriorityError,
		Pod:         lease.Pod.String(),
		Networks:    []string{lease.Network},
		ContainerID: lease.ContainerID,
		Message:     lease.Problem,
	}
	if lease.Problem == "" {
		entry.Priority, entry.Message = host.PriorityInfo,
			fmt.Sprintf("the lease of %s on %s is being renewed again", lease.Address, lease.IfName)
	}
	if recordErr != nil {
		entry.Priority, entry.Message = host.PriorityError, entry.Message+"; "+recordErr.Error()
	}
	log.Write(entry)
}
