package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"sync"
	"syscall"
	"time"
)

var errStalled = errors.New("the registry has gone silent")

// stallError is errStalled, with the host and the duration.
type stallError struct {
	host     string
	duration time.Duration
}

func (s *stallError) Unwrap() error { return errStalled }

func (s *stallError) Error() string {
	return fmt.Sprintf("%v: nothing from %s for %s", errStalled, s.host, s.duration)
}

// How long a registry may be silent, in ticks of a second.
const (
	responseTimeout = 30
	// IdleTimeout applies once a response has begun. It outlasts the minute that containers/image may wait
	// after a 429.
	IdleTimeout = 90
	// A registry may be busy storing a blob, or fetching it from another, at this many bytes a tick.
	blobRate       = 4 << 20
	maxBlobTimeout = 270
)

// watchdog ends an attempt in which no byte moves, as containers/image would wait for ever.
type watchdog struct {
	sync.Mutex
	host        string
	connections []syscall.RawConn
	traffic     uint64
	// These count ticks. timeout is 0 while no registry is being waited for.
	idle, timeout, blobTimeout int64
	// disconnect makes a stall end the connections, and not the attempt. firstStall is the first that did.
	disconnect bool
	firstStall *stallError
}

type watchdogKey struct{}

// watchdogOf returns an idle one outside an attempt.
func watchdogOf(ctx context.Context) *watchdog {
	if w, ok := ctx.Value(watchdogKey{}).(*watchdog); ok {
		return w
	}
	return &watchdog{}
}

func (r *Retrier) attempt(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w, tick := &watchdog{}, cmp.Or(r.Tick, time.Second)
	go func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-ticker.C:
				if err := w.check(tick); err != nil {
					cancel(err)
				}
			}
		}
	}()
	err := request(httptrace.WithClientTrace(context.WithValue(ctx, watchdogKey{}, w), w.trace()))
	if stall, ok := errors.AsType[*stallError](context.Cause(ctx)); ok && err != nil {
		return r.addMirrorHint(stall)
	}
	return err
}

// update records activity, and applies a change under the lock.
func (w *watchdog) update(change func()) {
	w.Lock()
	defer w.Unlock()
	w.idle = 0
	change()
}

func (w *watchdog) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GetConn:              func(host string) { w.update(func() { w.host, w.timeout = host, responseTimeout }) },
		GotFirstResponseByte: func() { w.update(func() { w.timeout = IdleTimeout }) },
		GotConn: func(info httptrace.GotConnInfo) {
			if secure, ok := info.Conn.(*tls.Conn); ok {
				info.Conn = secure.NetConn()
			}
			if tcp, ok := info.Conn.(*net.TCPConn); ok {
				if raw, err := tcp.SyscallConn(); err == nil {
					w.update(func() { w.connections = append(w.connections, raw) })
				}
			}
		},
	}
}

// check asks the kernel what has moved. Only it sees a manifest come in, or a full send buffer drain.
func (w *watchdog) check(tick time.Duration) error {
	w.Lock()
	defer w.Unlock()
	var traffic uint64
	for _, connection := range w.connections {
		_ = connection.Control(func(fd uintptr) { traffic += bytesMoved(int(fd)) }) // A closed one moves nothing.
	}
	if w.idle++; traffic != w.traffic || w.timeout == 0 {
		w.idle, w.traffic = 0, traffic
	}
	if w.idle == 0 || w.idle < w.timeout+w.blobTimeout {
		return nil
	}
	stall := &stallError{w.host, time.Duration(w.idle) * tick}
	if !w.disconnect {
		return stall
	}
	// A connection that is still being made has a timeout of its own.
	for _, connection := range w.connections {
		// It may be closed already.
		_ = connection.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
	}
	w.idle, w.firstStall = 0, cmp.Or(w.firstStall, stall)
	return nil
}

// ExpectBlob tells a request's watchdog that a blob is about to be opened. If it is local that may take long,
// and is no stall. A registry gets more time for a larger one.
func ExpectBlob(ctx context.Context, size int64) {
	w := watchdogOf(ctx)
	w.update(func() { w.timeout, w.blobTimeout = 0, min(max(size, 0)/blobRate, maxBlobTimeout) })
}
