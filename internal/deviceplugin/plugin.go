// Package deviceplugin offers the VFs in device.PoolsPath to the kubelet. It changes no VF.
package deviceplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/netlayer/netlayer/internal/device"
)

const (
	// firstRetry is short because the kubelet's socket appears just before it listens, and pods are admitted soon
	// after. It doubles up to pollInterval.
	firstRetry = time.Millisecond
	// pollInterval is how often the VFs are looked at, as sysfs tells inotify nothing.
	pollInterval = 5 * time.Second
)

type plugin struct {
	// root is / but in tests.
	root     string
	pools    []device.PoolState
	names    names
	sessions map[string]*session
	// wake tells the loop that a session has begun or ended.
	wake chan struct{}

	// These are what has been logged and written, so that nothing is said twice.
	poolsError, writeError string
	logged, written        device.Registrations
}

// Run serves until ctx ends. It needs neither the kubelet nor the pools to be there yet.
// After an error it must be started again.
func Run(ctx context.Context) error {
	preload()
	return run(ctx, "/")
}

// preload reads the program into the page cache. The kubelet may admit pods within milliseconds of making its
// socket, and gRPC's code would otherwise be fetched only then, from a disk that is busy with the boot.
func preload() {
	if program, err := os.Open("/proc/self/exe"); err == nil {
		defer program.Close()
		_, _ = io.Copy(io.Discard, program) // It would only be slower.
	}
}

func run(ctx context.Context, root string) error {
	p := &plugin{root: root, names: names{}, sessions: map[string]*session{}, wake: make(chan struct{}, 1)}
	defer p.closeSessions()
	watcher := newWatcher(filepath.Join(root, device.PoolsPath), filepath.Join(root, kubeletSocket))
	defer watcher.close()
	for retry := firstRetry; ; {
		watcher.follow()
		failed, err := p.reconcile(ctx)
		if err != nil {
			return err
		}
		wait := pollInterval
		if failed {
			wait, retry = retry, min(2*retry, pollInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.changed:
			retry = firstRetry
		case <-p.wake:
		case <-time.After(wait):
		}
	}
}

// reconcile gives each resource a session with its present VFs, and reports whether one is worth another try.
func (p *plugin) reconcile(ctx context.Context) (failed bool, err error) {
	p.readPools()
	offers := makeOffers(p.root, p.pools)
	for resource, offer := range offers {
		p.names.apply(filepath.Join(p.root, checkpointPath), resource, offer)
	}
	failures := map[string]error{}
	for resource, s := range p.sessions {
		if offers[resource] == nil || s.isOver() {
			s.close()
			delete(p.sessions, resource)
			// It is opened again after a pause, lest a kubelet that keeps hanging up make us spin.
			failures[resource] = errHungUp
		}
	}
	p.openSessions(ctx, offers, failures)
	registrations := device.Registrations{}
	for resource, offer := range offers {
		switch err := failures[resource]; {
		case errors.Is(err, syscall.EROFS):
			// The unit's sandbox opens the kubelet's directory only as it was when the unit started.
			return false, fmt.Errorf("starting again, as the kubelet's directory is new or read-only: %w", err)
		case err != nil:
			registrations[resource], failed = device.Registration{Problem: err.Error()}, true
		default:
			p.sessions[resource].update(offer)
			registrations[resource] = p.sessions[resource].registration()
		}
	}
	if ctx.Err() == nil {
		p.report(registrations)
	}
	return failed, nil
}

// readPools keeps the last pools if the file cannot be read, since pods may be about to need them.
func (p *plugin) readPools() {
	pools, err := device.ReadJSON[[]device.PoolState](filepath.Join(p.root, device.PoolsPath))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		p.pools, err = nil, nil
	case err == nil:
		p.pools = *pools
	}
	logOnce(&p.poolsError, "the pools stay as they were", err)
}

// openSessions registers all resources at once, so that none waits for another while the kubelet admits pods.
func (p *plugin) openSessions(ctx context.Context, offers map[string]offer, failures map[string]error) {
	var mu sync.Mutex
	var running sync.WaitGroup
	lacking := maps.Clone(offers)
	maps.DeleteFunc(lacking, func(resource string, _ offer) bool {
		return p.sessions[resource] != nil || failures[resource] != nil
	})
	for resource, offer := range lacking {
		running.Go(func() {
			s, err := openSession(ctx, p.root, resource, offer, p.wake)
			mu.Lock()
			defer mu.Unlock()
			if failures[resource] = err; err == nil {
				p.sessions[resource] = s
			}
		})
	}
	running.Wait()
}

func (p *plugin) closeSessions() {
	for _, s := range p.sessions {
		s.close()
	}
}

// report tells the journal and status what has changed. Pods need neither, so a full /run stops nothing.
func (p *plugin) report(registrations device.Registrations) {
	for _, resource := range slices.Sorted(maps.Keys(registrations)) {
		switch r := registrations[resource]; {
		case r == p.logged[resource] || r.Problem == notAskedYet:
		case r.Taken:
			log.Printf("%s: the kubelet has %d VFs, %d of them healthy", resource, r.VFs, r.Healthy)
		default:
			log.Printf("%s: %s", resource, r.Problem)
		}
	}
	for resource := range p.logged {
		if _, kept := registrations[resource]; !kept {
			log.Printf("%s: withdrawn, as no pool has it", resource)
		}
	}
	p.logged = registrations
	if p.written != nil && maps.Equal(registrations, p.written) {
		return
	}
	err := writeRegistrations(filepath.Join(p.root, device.RegistrationsPath), registrations)
	if logOnce(&p.writeError, "status will be out of date", err); err == nil {
		p.written = registrations
	}
}

func writeRegistrations(path string, registrations device.Registrations) error {
	data, err := json.Marshal(registrations)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// logOnce logs an error unless it is the last one again.
func logOnce(last *string, effect string, err error) {
	if err == nil {
		*last = ""
	} else if *last != err.Error() {
		*last = err.Error()
		log.Printf("%s: %v", effect, err)
	}
}

// notify never blocks. The channel has room for one signal, which stands for any number.
func notify(signals chan<- struct{}) {
	select {
	case signals <- struct{}{}:
	default:
	}
}
