package cni

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Turns bound how many calls of the shim work at once, with nothing resident.
// Every place is a lock on one byte of an empty file, so the kernel frees a killed caller's.
//
// A caller takes a place in its lane, which holds the calls that would wait for the same
// things, and then one of the node's turns. Should it come to wait, it gives the turn
// back and keeps the place. So a stuck lane neither grows nor holds up another.

const (
	// maxWidth keeps the memory down: a call at work takes about 20 MB.
	maxWidth = 8
	// A pool is a gate, at which its queue stands, and then its places.
	poolSize     = 1 + maxWidth
	turnsPool    = 0
	pollInterval = 5 * time.Millisecond
)

// Width is the number of turns on this machine, and of places in each lane.
func Width() int { return min(max(2*runtime.NumCPU(), 4), maxWidth) }

// Turn is one caller's. The zero value holds nothing.
type Turn struct {
	file *os.File
	// place is the locked byte among the turns.
	place  int64
	queued bool
}

// TakeTurn waits for a turn among the callers that share the file at path.
func TakeTurn(path, lane string) (Turn, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return Turn{}, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return Turn{}, err
	}
	t := Turn{file: file}
	if _, err = t.enter((1 + int64(crc32.ChecksumIEEE([]byte(lane)))) * poolSize); err == nil {
		t.place, err = t.enter(turnsPool)
	}
	if err != nil {
		file.Close()
		return Turn{}, fmt.Errorf("lock %s: %w", path, err)
	}
	return t, nil
}

// enter returns a place of the pool. Only the head of the queue polls; the rest sleep at the gate.
func (t *Turn) enter(gate int64) (place int64, err error) {
	if err := t.lock(unix.F_OFD_SETLKW, unix.F_WRLCK, gate); err != nil {
		return 0, err
	}
	for ; ; time.Sleep(pollInterval) {
		for place = gate + 1; place <= gate+int64(Width()); place++ {
			if err := t.lock(unix.F_OFD_SETLK, unix.F_WRLCK, place); !errors.Is(err, unix.EAGAIN) {
				return place, errors.Join(err, t.lock(unix.F_OFD_SETLK, unix.F_UNLCK, gate))
			}
		}
		t.queued = true
	}
}

func (t Turn) lock(command int, kind int16, offset int64) error {
	for {
		if err := unix.FcntlFlock(t.file.Fd(), command, &unix.Flock_t{Type: kind, Start: offset, Len: 1}); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// InCrowd reports whether the caller had to queue, or every turn is taken by now.
func (t Turn) InCrowd() bool {
	if t.queued || t.file == nil {
		return t.queued
	}
	for place := int64(turnsPool + 1); place <= turnsPool+int64(Width()); place++ {
		holder := unix.Flock_t{Type: unix.F_WRLCK, Start: place, Len: 1}
		if place != t.place && (unix.FcntlFlock(t.file.Fd(), unix.F_OFD_GETLK, &holder) != nil || holder.Type == unix.F_UNLCK) {
			return false
		}
	}
	return true
}

// Yield lets another caller work, and keeps the place in the lane.
func (t Turn) Yield() {
	if t.file != nil {
		_ = t.lock(unix.F_OFD_SETLK, unix.F_UNLCK, t.place) // End frees it in any case.
	}
}

// End frees all that the caller holds.
func (t Turn) End() {
	if t.file != nil {
		t.file.Close()
	}
}
