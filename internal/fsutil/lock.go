package fsutil

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

const lockPollInterval = 100 * time.Millisecond

// Lock takes an exclusive lock on a file or directory, until that is closed. If it has to wait, it first calls
// onWait, which may be nil. On a file system with no locks, it succeeds without one.
func Lock(ctx context.Context, file *os.File, onWait func()) error {
	// A blocking flock could not be cancelled.
	for errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if onWait != nil {
			onWait()
			onWait = nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPollInterval):
		}
	}
	return nil
}
