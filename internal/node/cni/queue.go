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

	"github.com/netlayer/netlayer/internal/device"
)

// The queue limits how many calls of the shim work at once, with nothing resident. It is a set of semaphores, whose
// slots are locks on single bytes of an empty file, so the kernel frees those of a killed call.
//
// A call takes a slot of its group, which holds the calls that would wait for the same things, and then a slot of the
// node. If it comes to wait, it yields the node's and keeps the group's. So a stuck group neither grows nor holds up
// another.

// QueuePath is the file that a device's calls lock.
const QueuePath = device.RunDir + "/queue"

const (
	// maxSlots keeps the memory down: a call at work takes about 20 MB.
	maxSlots = 8
	// A semaphore is a mutex, on which its waiters sleep, and then its slots.
	semaphoreSize = 1 + maxSlots
	nodeSemaphore = 0
	pollInterval  = 5 * time.Millisecond
)

// SlotCount is the number of slots of this node, and of each group.
func SlotCount() int { return min(max(2*runtime.NumCPU(), 4), maxSlots) }

// Slot is one call's right to work. The zero value holds nothing.
type Slot struct {
	file *os.File
	// offset is the locked byte in the node's semaphore.
	offset int64
	waited bool
}

// AcquireSlot waits for a slot among the calls that share the file at path.
func AcquireSlot(path, group string) (Slot, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return Slot{}, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return Slot{}, err
	}
	s := Slot{file: file}
	if _, err = s.acquire((1 + int64(crc32.ChecksumIEEE([]byte(group)))) * semaphoreSize); err == nil {
		s.offset, err = s.acquire(nodeSemaphore)
	}
	if err != nil {
		file.Close()
		return Slot{}, fmt.Errorf("lock %s: %w", path, err)
	}
	return s, nil
}

// acquire locks a slot of the semaphore. Only the first waiter polls; the rest sleep on the mutex.
func (s *Slot) acquire(semaphore int64) (offset int64, err error) {
	if err := s.lock(unix.F_OFD_SETLKW, unix.F_WRLCK, semaphore); err != nil {
		return 0, err
	}
	for ; ; time.Sleep(pollInterval) {
		for offset = semaphore + 1; offset <= semaphore+int64(SlotCount()); offset++ {
			if err := s.lock(unix.F_OFD_SETLK, unix.F_WRLCK, offset); !errors.Is(err, unix.EAGAIN) {
				return offset, errors.Join(err, s.lock(unix.F_OFD_SETLK, unix.F_UNLCK, semaphore))
			}
		}
		s.waited = true
	}
}

func (s Slot) lock(command int, kind int16, offset int64) error {
	for {
		err := unix.FcntlFlock(s.file.Fd(), command, &unix.Flock_t{Type: kind, Start: offset, Len: 1})
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Contended reports whether the call had to wait, or every slot of the node is taken by now.
func (s Slot) Contended() bool {
	if s.waited || s.file == nil {
		return s.waited
	}
	for offset := int64(nodeSemaphore + 1); offset <= nodeSemaphore+int64(SlotCount()); offset++ {
		if offset == s.offset {
			continue
		}
		holder := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
		if unix.FcntlFlock(s.file.Fd(), unix.F_OFD_GETLK, &holder) != nil || holder.Type == unix.F_UNLCK {
			return false
		}
	}
	return true
}

// Yield frees the node's slot for another call, and keeps the group's.
func (s Slot) Yield() {
	if s.file != nil {
		_ = s.lock(unix.F_OFD_SETLK, unix.F_UNLCK, s.offset) // Release frees it in any case.
	}
}

// Release frees all that the call holds.
func (s Slot) Release() {
	if s.file != nil {
		s.file.Close()
	}
}
